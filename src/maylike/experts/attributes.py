"""Items that share attributes with the history. It alone can propose an item nobody has seen."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from maylike.config import Config
from maylike.data.catalogue import Catalogue
from maylike.data.queries import EVEN, LATEST, RECENT, Queries
from maylike.data.traits import PLACE, Traits
from maylike.errors import NothingToLearn
from maylike.experts.expert import Expert, Lessons, Proposals
from maylike.experts.popularity import Popularity
from maylike.kernels.arrays import Floats, Int32s
from maylike.kernels.jit import kernel
from maylike.kernels.ragged import Ragged, preload_list, rows_of
from maylike.kernels.slots import locate, longest, new_table
from maylike.kernels.spread import spread

# A request follows its strongest traits, each to its most popular holders.
FOLLOWED, HOLDERS = 10, 60
OWN_SIGNALS = 12

_PROFILE = np.array([[RECENT, 0], [LATEST, 0], [EVEN, 0]])
_OVERALL = ("recent", "latest", "even", "rarest_shared")


@dataclass(frozen=True)
class SharedAttributes(Expert):
    """Compares items by their traits. The first `own_columns` columns get a signal each."""

    name = "attributes"

    catalogue: Catalogue
    popularity: Popularity
    holders: Ragged
    own_columns: int

    @classmethod
    def fit(cls, lessons: Lessons) -> Self:
        catalogue = lessons.catalogue
        if not len(catalogue.traits):
            given = len(catalogue.table.columns) > 1
            raise NothingToLearn("no two items share a value" if given else "no item attributes")
        popularity, columns = lessons.fitted(Popularity), lessons.chosen(cls)
        if columns is None:
            columns = min(len(catalogue.traits.columns), OWN_SIGNALS)
        return cls(catalogue, popularity, _holders(catalogue, popularity), columns)

    def adapted(self, catalogue: Catalogue, config: Config) -> Self:
        return replace(self, catalogue=catalogue, holders=_holders(catalogue, self.popularity))

    @property
    def choices(self) -> int:
        return self.own_columns

    @property
    def traits(self) -> Traits:
        return self.catalogue.traits

    @property
    def signals(self) -> tuple[str, ...]:
        same = [f"same_{column}" for column in self.traits.columns[: self.own_columns]]
        return (*_OVERALL, *same, "price_gap", "km_from_latest")

    def propose(self, queries: Queries) -> Proposals:
        strongest = spread(queries.seeds, self.traits.vectors).lists.top(FOLLOWED)
        return Proposals.along(strongest, self.holders)

    def score(self, queries: Queries, candidates: Ragged, proposed: Floats) -> Floats:
        vectors, column_of = self.traits.vectors, self.traits.column_of
        profiles = spread(queries.seeds, vectors, _PROFILE).lists
        signals = _likeness(profiles, candidates, vectors, column_of, self.own_columns)
        if self._has_measures:
            latest, prices = queries.latest.repeat(candidates.lengths), self.catalogue.log_prices
            signals[:, -2:-1] = rows_of(prices, candidates.keys) - rows_of(prices, latest)
            signals[:, -1] = self.catalogue.places.km(latest, candidates.keys)
        return signals

    @cached_property
    def _has_measures(self) -> bool:
        return bool(self.catalogue.places.known.any() or (self.catalogue.log_prices >= 0).any())

    def explain(self, cause: int, catalogue: Catalogue) -> str:
        column = self.traits.columns[self.traits.column_of[cause]]
        if column == PLACE:
            return "Close to a place that you viewed"
        return f"Like what you viewed ({column}: {self.traits.values[cause]})"


def _holders(catalogue: Catalogue, popularity: Popularity) -> Ragged:
    holders = catalogue.traits.vectors.transposed(len(catalogue.traits))
    appeal = np.sqrt(np.nan_to_num(rows_of(popularity.table, holders.keys)[:, :1]) + 0.1)
    return holders.with_values(holders.values * appeal).normalised().top(HOLDERS)


@kernel
def _likeness(
    profiles: Ragged, candidates: Ragged, vectors: Ragged, column_of: Int32s, columns: int
) -> Floats:
    """The last two signals, which are not of traits, are left NaN."""
    signals = np.full((len(candidates.keys), len(_OVERALL) + columns + 2), np.nan, np.float32)
    table = new_table(4 * longest(profiles.offsets))
    for query in range(len(profiles.offsets) - 1):
        start, stop = profiles.offsets[query], profiles.offsets[query + 1]
        for entry in range(start, stop):
            table[locate(table, profiles.keys, start, profiles.keys[entry])] = entry
        for row in range(candidates.offsets[query], candidates.offsets[query + 1]):
            preload_list(vectors, candidates.keys[min(row + 6, len(candidates.keys) - 1)])
            item = candidates.keys[row]
            if start == stop or item >= len(vectors.offsets) - 1:
                continue
            for column in range(len(_OVERALL) + columns):
                signals[row, column] = 0
            for held in range(vectors.offsets[item], vectors.offsets[item + 1]):
                trait, weight = vectors.keys[held], vectors.values[held, 0]
                entry = table[locate(table, profiles.keys, start, trait)]
                if entry >= start:
                    for column in range(3):
                        signals[row, column] += weight * profiles.values[entry, column]
                    signals[row, 3] = max(signals[row, 3], weight)
                    if column_of[trait] < columns:
                        own = len(_OVERALL) + column_of[trait]
                        signals[row, own] += weight * profiles.values[entry, 0]
    return signals
