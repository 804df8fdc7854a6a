"""A simulated marketplace whose people also react to a card on its home page."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
import polars as pl
from numpy.random import Generator

from maylike.errors import InputError
from maylike.simulate.attraction import Attraction
from maylike.simulate.demands import list_demands
from maylike.simulate.draws import Bools, Floats, happens
from maylike.simulate.generation import Crowd, simulate
from maylike.simulate.hidden import attention
from maylike.simulate.log import publish_visits
from maylike.simulate.marketplace import Marketplace
from maylike.simulate.population import Population
from maylike.simulate.visits import draw_visits

_CARD_COLUMNS = ("visit", "rank", "type", "item")


@dataclass(frozen=True, eq=False)
class World:
    """What people do by themselves (`marketplace`), and each opening of the home page (`visits`).

    Cards are a frame of `visit`, `rank` (from 1), `type` and `item`. The type "item" goes with an
    item id, "query" with a lower-case search text, and "group" with a name like "Sanya hotel".
    Cards change nothing that people do later.
    """

    marketplace: Marketplace
    visits: pl.DataFrame
    _demands: pl.DataFrame = field(repr=False)
    _attraction: Attraction = field(repr=False)

    @classmethod
    def draw(cls, events: int = 60_000, seed: int = 0, *, items: int | None = None) -> Self:
        """The world behind `travel` with the same arguments."""
        crowds: list[Crowd] = []
        marketplace, catalogue = simulate(events, seed, items, observe=crowds.append)
        population = Population.gather(crowds)
        # A stream of its own, so that visits do not repeat the draws that made the log.
        visits = draw_visits(np.random.default_rng([seed, 1]), population)
        attraction = Attraction.of(population, catalogue, visits)
        return cls(marketplace, publish_visits(visits), list_demands(catalogue), attraction)

    def chances(self, cards: pl.DataFrame) -> Floats:
        """The true chance that each row is clicked, whatever else is on its card; 0 if unknown."""
        self._check(cards)
        rows = (
            cards.select(
                pl.col("visit", "rank").cast(pl.Int64), pl.col("type", "item").cast(pl.String)
            )
            .with_row_index("row")
            .join(self._demands, on=["type", "item"])
        )
        chances = np.zeros(len(cards))
        seen = attention(rows["rank"].to_numpy() - 1)
        chances[rows["row"].to_numpy()] = seen * self._attraction.chances(rows)
        return chances

    def react(self, cards: pl.DataFrame, random: Generator) -> tuple[Bools, pl.DataFrame]:
        """Whether each row is clicked, and a frame of `visit` and `bounced` in order of visit.

        Rows are drawn independently. A visit bounces if it has no click and no search.
        """
        clicked = happens(random, self.chances(cards), len(cards))
        visit = cards["visit"].cast(pl.Int64).to_numpy()
        shown = np.unique(visit)
        searched = self._attraction.visits["searched"].to_numpy()[shown]
        bounced = ~searched & ~np.isin(shown, visit[clicked])
        return clicked, pl.DataFrame({"visit": shown, "bounced": bounced})

    def _check(self, cards: pl.DataFrame) -> None:
        if missing := [name for name in _CARD_COLUMNS if name not in cards.columns]:
            raise InputError(f"Cards need the columns {_CARD_COLUMNS}. Add {', '.join(missing)}.")
        if cards.is_empty():
            return
        last = len(self.visits) - 1
        limits = {"visit": (0, last, f"from 0 to {last}"), "rank": (1, np.inf, "from 1")}
        for name, (least, most, allowed) in limits.items():
            column = cards[name]
            if not (
                column.dtype.is_integer() and column.is_between(least, most).all(ignore_nulls=False)
            ):
                raise InputError(f'Column "{name}" of the cards must hold whole numbers {allowed}.')
