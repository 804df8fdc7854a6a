"""How much a row of a card tempts the person who looks at it."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from maylike.simulate import cities
from maylike.simulate.catalogue import NO_ITEM, Catalogue
from maylike.simulate.clock import hour_online
from maylike.simulate.demands import ANYWHERE
from maylike.simulate.draws import Floats, Ints, repeat_rows
from maylike.simulate.hidden import People, interest, mood, utility
from maylike.simulate.population import Population
from maylike.simulate.vocabulary import Kind
from maylike.simulate.wishes import list_wishes

# The chance of tapping with no wish behind it.
_DISTANT_PLACE, _LOCAL_SIGHTS, _LOCAL_BED, _WRONG_AIRPORT = 0.003, 0.01, 0.001, 0.0002
# A picture and a price beat a bare search when the item suits, and lose to it when it does not.
_PERFECT_ITEM = 1.6
# A search for a whole city only half answers a wish to be near one spot.
_UNPLACED_SHARE = 0.5
_NEAR_KILOMETRES = 5


@dataclass(frozen=True)
class Attraction:
    """The hidden state of every visit, arranged for look-up."""

    people: People
    catalogue: Catalogue
    visits: pl.DataFrame
    wishes: pl.DataFrame  # sorted by `key`
    held: Ints  # visit * the number of items + a booked item

    @classmethod
    def of(cls, population: Population, catalogue: Catalogue, visits: pl.DataFrame) -> Self:
        held = population.held(visits)
        wishes = list_wishes(population, catalogue, visits, held)
        wishes = wishes.with_columns(key=_keys(wishes), nearest=_nearest(wishes, catalogue))
        held_keys = held["visit"].to_numpy() * len(catalogue.table) + held["item"].to_numpy()
        return cls(population.people, catalogue, visits, wishes.sort("key"), held_keys)

    def chances(self, rows: pl.DataFrame) -> Floats:
        """The chance of a tap, once seen, for rows of a `visit` and a known demand's columns."""
        visit, listing = rows["visit"].to_numpy(), rows["listing"].to_numpy()
        chance = self._strongest_wish(rows) + self._curiosity(rows)
        is_item = listing != NO_ITEM
        chance[is_item] *= self._suitability(visit[is_item], listing[is_item])
        return chance

    def _strongest_wish(self, rows: pl.DataFrame) -> Floats:
        keys, wanted = self.wishes["key"].to_numpy(), _keys(rows)
        first = np.searchsorted(keys, wanted)
        counts = np.searchsorted(keys, wanted, side="right") - first
        row = repeat_rows(counts)
        wishes = self.wishes[np.arange(len(row)) + (first + counts - counts.cumsum())[row]]
        origin, listing = (rows[name].to_numpy()[row] for name in ("origin", "listing"))

        right_airport = (origin == ANYWHERE) | (origin == wishes["origin"].to_numpy())
        spot = wishes.select("lat", "lon").to_numpy()
        place = self.catalogue.table.select("lat", "lon").to_numpy()[listing]
        detour = _kilometres(spot, place) - wishes["nearest"].to_numpy()
        nearness = np.where(
            listing == NO_ITEM, _UNPLACED_SHARE, 0.5 ** (detour.clip(0) / _NEAR_KILOMETRES)
        )
        fit = right_airport * np.where(np.isnan(spot[:, 0]), 1.0, nearness)
        strongest = np.zeros(len(rows))
        np.maximum.at(strongest, row, wishes["strength"].to_numpy() * fit)
        return strongest

    def _curiosity(self, rows: pl.DataFrame) -> Floats:
        visit, kind, market, origin = rows.select("visit", "kind", "market", "origin").to_numpy().T
        person, home, city = (
            self.visits[name].to_numpy()[visit] for name in ("person", "home", "city")
        )
        # People wonder about the sort of place that they would choose to go to.
        allure = np.sqrt(
            cities.PULL[home, market]
            / cities.PULL.mean(axis=1)[home]
            * np.exp(self.people.sea_love[person] * cities.SEASIDE[market])
            * cities.COST[market] ** (1.5 * self.people.budget[person])
        )
        local = (market == city) | (market == home)
        wrong_airport = (origin != ANYWHERE) & (origin != home) & (origin != city)
        return np.select(
            [
                wrong_airport | (local & (kind == Kind.FLIGHT)),
                (market == city) & (kind == Kind.ATTRACTION),
                local,
            ],
            [_WRONG_AIRPORT, _LOCAL_SIGHTS, _LOCAL_BED],
            _DISTANT_PLACE * np.minimum(allure, 4),
        )

    def _suitability(self, visit: Ints, item: Ints) -> Floats:
        people, catalogue = self.people, self.catalogue
        person, day, home = (
            self.visits[name].to_numpy()[visit] for name in ("person", "day", "home")
        )
        liking = utility(
            people, person, catalogue.qualities, item, _markets(catalogue)[item] == home
        )
        urge = liking + mood(catalogue.qualities, item, hour_online(people.token[person], day))
        booked = np.isin(visit * len(catalogue.table) + item, self.held)
        return np.where(catalogue.on_sale(item, day) & ~booked, _PERFECT_ITEM * interest(urge), 0.0)


def _keys(rows: pl.DataFrame) -> Ints:
    visit, kind, market = (rows[name].to_numpy() for name in ("visit", "kind", "market"))
    keys: Ints = (visit * len(Kind) + kind) * cities.COUNT + market
    return keys


def _markets(catalogue: Catalogue) -> Ints:
    return catalogue.table["market"].cast(pl.Enum(cities.NAME)).to_physical().to_numpy()


def _nearest(wishes: pl.DataFrame, catalogue: Catalogue) -> Floats:
    """Kilometres from each wish's spot to the closest thing that could meet it; NaN for no spot.

    Some airports are far from every hotel, and people then settle for the least far.
    """
    nearest = np.full(len(wishes), np.nan)
    places, markets = catalogue.table.select("lat", "lon").to_numpy(), _markets(catalogue)
    placed = wishes.with_row_index("row").drop_nulls("lat")
    for (kind, market), shelf in placed.partition_by("kind", "market", as_dict=True).items():
        of_kind = (catalogue.table["kind"] == Kind(kind).name.lower()).to_numpy()
        spots = shelf.select("lat", "lon").to_numpy()[:, None]
        distances = _kilometres(spots, places[of_kind & (markets == market)])
        nearest[shelf["row"].to_numpy()] = distances.min(axis=1)
    return nearest


def _kilometres(start: Floats, end: Floats) -> Floats:
    """Between points of latitude and longitude in one city, where the earth is flat enough."""
    north = end[..., 0] - start[..., 0]
    east = (end[..., 1] - start[..., 1]) * np.cos(np.radians(start[..., 0]))
    kilometres: Floats = cities.KILOMETRES_PER_DEGREE * np.hypot(north, east)
    return kilometres
