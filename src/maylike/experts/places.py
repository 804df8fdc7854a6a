"""Popularity by place: what people like this one want, where they are now."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from maylike.config import Config
from maylike.data.catalogue import Catalogue
from maylike.data.profile import profiles_of
from maylike.data.queries import Queries
from maylike.errors import NothingToLearn
from maylike.experts.expert import Expert, Lessons, Proposals
from maylike.experts.merging import merged_lists
from maylike.experts.popularity import favourites_of
from maylike.experts.transitions import smoothed
from maylike.experts.visits import HALF_LIVES, JOINT, LEVELS, Visits, cells_of
from maylike.kernels.arrays import Array, Floats, Int32s
from maylike.kernels.columns import side_by_side
from maylike.kernels.jit import kernel, step
from maylike.kernels.ragged import Ragged, position

PROPOSED = 100
# A marketplace is local if at most this share of its interest goes to other cities.
LOCAL = 0.2
# Each level's strength of back-off is whichever of these predicts its left-out visits best.
STRENGTHS = np.geomspace(3, 100_000, 10)
# Past this many counts of a demand in a cell, the slightest are dropped.
MOST_COUNTS = 20_000_000


@dataclass(frozen=True)
class PlacePopularity(Expert):
    """A cell is a city, then its residents or visitors, then one home's, then one device's.

    Cell 0 is everywhere. `counts` lists each cell's demands in order, with their decayed visits.
    A cell's rate is (count + m × its parent's rate) / (total + m), with m its level's strength.
    `elsewhere` is the share of interest that goes to markets other than the person's city. Where
    that is small, a city backs off to its own market, so its unvisited demands have a chance too.
    """

    name = "places"

    catalogue: Catalogue
    cells: pl.Series
    counts: Ragged
    totals: Floats
    strengths: Floats
    favourites: Ragged
    elsewhere: float

    @classmethod
    def fit(cls, lessons: Lessons) -> Self:
        catalogue, count = lessons.catalogue, len(lessons.catalogue)
        if not lessons.shards.map(lambda log: "city" in log.context).first():
            raise NothingToLearn('no "city" column says where people are')
        visits = lessons.shards.map(
            lambda log: Visits.of(catalogue.grouped(log.interests), log, count)
        ).stored()
        profiles = visits.map(lambda each: each.profiles).reduce(
            lambda one, other: pl.concat([one, other]).unique(maintain_order=True)
        )
        cells = cells_of(profiles)
        totals, away, placed = visits.total(lambda each: _tallied(each, cells, catalogue))
        elsewhere = float((away + 10) / (placed + 10))
        strengths = visits.map(lambda each: _strengths(each, cells, catalogue, elsewhere)).first()

        def finish(demands: Array, lists: Ragged) -> Ragged:
            room = MOST_COUNTS * lists.size // count
            if len(lists.keys) <= room:
                return lists
            bar = np.partition(lists.values[:, 0], -room)[-room]
            return lists.where((lists.values[:, 0] >= bar) | (lists.keys == 0))

        shards, threads = visits.map(lambda each: each.counts(cells)), lessons.config.threads
        counts = merged_lists(shards, Ragged.take, count, finish, threads).transposed(len(cells))
        favourites = favourites_of(counts.with_values(counts.values[:, 0]), catalogue, PROPOSED)
        totals = totals.astype(np.float32)
        return cls(catalogue, cells, counts, totals, strengths, favourites, elsewhere)

    def adapted(self, catalogue: Catalogue, config: Config) -> Self:
        return replace(self, catalogue=catalogue)

    @property
    def signals(self) -> tuple[str, ...]:
        rates = [f"{level}{span}" for span in ("", "_lately") for level in LEVELS[1:]]
        return ("confidence", *rates, "over_city", "in_city", "in_home", "resident", "moved")

    def propose(self, queries: Queries) -> Proposals:
        paths = queries.once(self._paths)
        seeds = Ragged(*_cell_weights(paths, self._totals, self._strengths))
        return Proposals.along(seeds, self._favourites)

    def score(self, queries: Queries, candidates: Ragged, proposed: Floats) -> Floats:
        rates = self.rates(queries.once(self._paths), candidates)
        asking, codes = queries.once(self._asking), self.catalogue.markets.codes
        whereabouts = _whereabouts(asking, queries.latest, candidates, codes)
        return side_by_side(proposed, rates, rates[:, 3] / rates[:, 0], whereabouts)

    def doubts(self, queries: Queries, lists: Ragged) -> Floats | None:
        """Where people act only on what is around them, other cities are of little use."""
        if self.elsewhere > LOCAL:
            return None
        asking, codes = queries.once(self._asking), self.catalogue.markets.codes
        return _doubts(asking, lists, codes, max(self.elsewhere, 0.01))

    def rates(self, paths: Int32s, candidates: Ragged) -> Floats:
        """Each level's rate from the city down, for each half-life."""
        return _rates(paths, candidates, self._counts, self._totals, self._strengths)

    def path(
        self, city: str | None, resident: bool | None, home: str | None, device: str | None
    ) -> list[int]:
        """The cell at each level, or -1. The city's market comes after the first."""
        role = "" if resident is None else "residents" if resident else "visitors"
        if not city:
            return [0] + [-1] * len(LEVELS)
        keys = (
            (city,),
            (city, role),
            (city, role, home or ""),
            (city, role, home or "", device or ""),
        )
        market = self.catalogue.markets.numbers.get(city) if self.elsewhere <= LOCAL else None
        of_market = -1 if market is None else len(self.cells) + market
        return [0, of_market, *(self._numbers.get(JOINT.join(key), -1) for key in keys)]

    def cities(self) -> list[str]:
        return self.cells.filter(~self.cells.str.contains(JOINT)).to_list()

    def explain(self, cause: int, catalogue: Catalogue) -> str:
        if cause >= len(self.cells):
            market = [*catalogue.markets.numbers][cause - len(self.cells)]
            return f"In {catalogue.markets.names[str(market)]}"
        city, *finer = self.cells[cause].split(JOINT)
        who = {"residents": "with locals in", "visitors": "with visitors to"}.get(
            finer[0] if finer else "", "in"
        )
        return f"Popular {who} {catalogue.markets.names.get(city) or city.title()}"

    def _asking(self, queries: Queries) -> Floats:
        """The markets of each request's city and home, and whether it is a resident's; or NaN."""
        profiles, number = queries.once(profiles_of), self.catalogue.markets.numbers.get
        cities, homes = map(number, profiles.cities), map(number, profiles.homes)
        rows = [*zip(cities, homes, profiles.residents, strict=True)]
        return np.array(rows, np.float32).reshape(-1, 3)

    def _paths(self, queries: Queries) -> Int32s:
        profiles = queries.once(profiles_of)
        rows = map(
            self.path,
            profiles.cities,
            profiles.residents,
            profiles.homes,
            profiles.devices,
            strict=True,
        )
        return np.array(list(rows), np.int32).reshape(-1, len(LEVELS) + 1)

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {name: number for number, name in enumerate(self.cells.to_list())}

    @cached_property
    def _totals(self) -> Floats:
        return np.concatenate([self.totals, _members(self.catalogue).totals()])

    @cached_property
    def _strengths(self) -> Floats:
        return np.insert(self.strengths, 1, _odds(min(self.elsewhere, LOCAL)))

    @cached_property
    def _counts(self) -> Ragged:
        """The cells, and then the markets."""
        return Ragged.stack([self.counts, _members(self.catalogue)])

    @cached_property
    def _favourites(self) -> Ragged:
        members = _members(self.catalogue)
        members = members.where(self.catalogue.offered[members.keys])
        # Demands are numbered as they first appear, so in a replay that order tells the future.
        draws = np.random.default_rng(0).random(len(members.keys))
        members = members.pick(*members.best(draws, len(draws)))
        own = favourites_of(members.with_values(members.values[:, 0]), self.catalogue, PROPOSED)
        return Ragged.stack([self.favourites, own])


def _cities_and_absences(visits: Visits, catalogue: Catalogue) -> tuple[Floats, Floats]:
    """The market number of each visit's city, and whether its demand is in another; or NaN."""
    markets, lists = catalogue.markets, visits.by_demand
    cities = visits.profiles["city"].replace_strict(
        markets.numbers, default=None, return_dtype=pl.Float32
    )
    here = cities.to_numpy()[lists.keys]
    return here, np.abs(np.sign(markets.codes[:, 0].repeat(lists.lengths) - here))


def _tallied(visits: Visits, cells: pl.Series, catalogue: Catalogue) -> tuple[Array, float, int]:
    """Each cell's weights, and of the visits whose market is known, those elsewhere and all."""
    lists, paths = visits.by_demand, visits.paths(cells)
    by_profile = [np.bincount(lists.keys, each, len(paths)) for each in lists.values.T]
    rows, levels = (paths >= 0).nonzero()
    totals = [np.bincount(paths[rows, levels], each[rows], len(cells)) for each in by_profile]
    away = _cities_and_absences(visits, catalogue)[1]
    return np.column_stack(totals), float(np.nansum(away)), int(np.isfinite(away).sum())


def _strengths(visits: Visits, cells: pl.Series, catalogue: Catalogue, elsewhere: float) -> Floats:
    """They describe how cells differ and not how much was seen, so one shard can tell them."""
    lists, counts = visits.by_demand, visits.counts(cells)
    inherited, strengths = np.full(len(lists.keys), 1 / len(catalogue)), []
    for level, path in enumerate(visits.paths(cells).T):
        inside = path[lists.keys] >= 0
        placed = lists._replace(keys=path[lists.keys]).where(inside)
        own, parent = placed.values[:, 0].astype(np.float64), inherited[inside]
        others = (counts.values[counts.find(placed), 0] - own).clip(0)
        rest = np.bincount(placed.keys, own)[placed.keys] - own
        fits = [own @ np.log(smoothed(others, rest, parent, m)) for m in STRENGTHS]
        strengths.append(STRENGTHS[np.argmax(fits)])
        inherited[inside] = smoothed(others, rest, parent, strengths[-1])
        if level == 0 and elsewhere <= LOCAL:
            here, away = _cities_and_absences(visits, catalogue)
            shares, members = np.zeros(len(catalogue)), _members(catalogue)
            shares[members.keys] = members.values[:, 0]
            local = (1 - elsewhere) * shares[lists.owners] * (away == 0) + elsewhere * inherited
            inherited = np.where(np.isnan(here), inherited, local)
    return np.array(strengths, np.float32)


def _members(catalogue: Catalogue) -> Ragged:
    """Each market's demands, with an equal share of one visit."""
    codes = catalogue.markets.codes[:, 0]
    placed = ~np.isnan(codes)
    ones = np.ones((placed.sum(), len(HALF_LIVES)))
    by_demand = Ragged.of(placed.astype(np.int64), codes[placed], ones)
    return by_demand.transposed(len(catalogue.markets.numbers)).normalised()


def _odds(share: float) -> float:
    return share / (1 - share)


@step
def _is_in(market: float, codes: Floats, demand: int) -> float:
    """1 or 0, or NaN where either market is unknown."""
    own = codes[demand, 0] if 0 <= demand < len(codes) else np.nan
    return np.nan if np.isnan(own + market) else 1.0 * (own == market)


@kernel
def _whereabouts(asking: Floats, latest: Int32s, candidates: Ragged, codes: Floats) -> Floats:
    """The signals from `in_city` on."""
    signals = np.empty((len(candidates.keys), 4), np.float32)
    for query in range(len(asking)):
        city, home, resident = asking[query, 0], asking[query, 1], asking[query, 2]
        moved = 1 - _is_in(city, codes, latest[query])
        for row in range(candidates.offsets[query], candidates.offsets[query + 1]):
            signals[row, 0] = _is_in(city, codes, candidates.keys[row])
            signals[row, 1] = _is_in(home, codes, candidates.keys[row])
            signals[row, 2], signals[row, 3] = resident, moved
    return signals


@kernel
def _doubts(asking: Floats, lists: Ragged, codes: Floats, if_away: float) -> Floats:
    factors = np.empty(len(lists.keys), np.float32)
    for query in range(len(asking)):
        for entry in range(lists.offsets[query], lists.offsets[query + 1]):
            is_away = _is_in(asking[query, 0], codes, lists.keys[entry]) == 0
            factors[entry] = if_away if is_away else 1
    return factors


@kernel
def _cell_weights(paths: Int32s, totals: Floats, strengths: Floats) -> tuple[Array, Int32s, Floats]:
    """What a visit in each cell below the first adds to the finest rate."""
    offsets, cells = np.empty(len(paths) + 1, np.int64), np.empty(paths.size, np.int32)
    weights = np.empty((paths.size, 1), np.float32)
    offsets[0] = end = 0
    for query in range(len(paths)):
        passed_up = 1.0
        for level in range(paths.shape[1] - 1, 0, -1):
            if paths[query, level] >= 0:
                cells[end] = paths[query, level]
                weights[end, 0] = passed_up / (totals[cells[end], 0] + strengths[level])
                passed_up, end = weights[end, 0] * strengths[level], end + 1
        offsets[query + 1] = end
    return offsets, cells[:end], weights[:end]


@kernel
def _rates(
    paths: Int32s, candidates: Ragged, counts: Ragged, totals: Floats, strengths: Floats
) -> Floats:
    spans, levels = totals.shape[1], paths.shape[1]
    rates, rate = (
        np.empty((len(candidates.keys), spans * (levels - 2)), np.float32),
        np.empty(spans),
    )
    for query in range(len(paths)):
        for row in range(candidates.offsets[query], candidates.offsets[query + 1]):
            rate[:] = 1 / counts.offsets[1]
            for level in range(levels):
                cell = paths[query, level]
                entry = position(counts, cell, candidates.keys[row]) if cell >= 0 else -1
                for span in range(spans):
                    if cell >= 0:
                        count = counts.values[entry, span] if entry >= 0 else 0
                        rate[span] = (count + strengths[level] * rate[span]) / (
                            totals[cell, span] + strengths[level]
                        )
                    if level > 1:
                        is_placed = max(paths[query, 1], paths[query, 2]) >= 0
                        column = span * (levels - 2) + level - 2
                        rates[row, column] = rate[span] if is_placed else np.nan
    return rates
