"""What everyone looks at, lately and in the long run."""

from dataclasses import dataclass
from functools import reduce
from typing import Self

import numpy as np

from maylike.data.catalogue import Catalogue
from maylike.data.demands import DemandType
from maylike.data.histories import Histories
from maylike.data.queries import Queries
from maylike.experts.expert import Expert, Lessons, Proposals
from maylike.kernels.arrays import Array, Floats, Int32s, Int64s
from maylike.kernels.jit import kernel
from maylike.kernels.ragged import Ragged

# As shares of the log, so that they suit a week of clicks and ten years of reviews alike.
HALF_LIVES = (0.1, 0.02)
PROPOSED = 50
# How many users' worth of evidence "no trend" counts for.
SMOOTHING = 2

_TABLE = ("recent", "overall", "latest", "recent_trend", "latest_trend", "late_in_histories")
_OVERALL = _TABLE.index("overall")


@dataclass(frozen=True)
class Popularity(Expert):
    """Proposes the same demands to everyone.

    `table` has a row of signals for each demand. A level of 1 is the average demand's.
    """

    name = "popularity"

    table: Floats
    favourites: Ragged

    @classmethod
    def fit(cls, lessons: Lessons) -> Self:
        count = len(lessons.catalogue)
        users, *weighed = lessons.with_groups.total(lambda log: _weighed_users(log, count))
        levels, trends = [users * count / max(users.sum(), 1)], []
        for recent in weighed:
            mean = max(recent.sum(), 1e-9) / max(users.sum(), 1)
            levels.append(recent / mean * count / max(users.sum(), 1))
            trends.append((recent / mean + SMOOTHING) / (users + SMOOTHING))
        table = np.column_stack([levels[1], levels[0], levels[2], *trends]).astype(np.float32)
        shares = np.where(users > 0, table[:, 0] / count, np.nan)
        everything = Ragged.of(np.array([count]), np.arange(count), shares)
        return cls(table, favourites_of(everything, lessons.catalogue, PROPOSED))

    @property
    def signals(self) -> tuple[str, ...]:
        return (*_TABLE, "of_latest", "over_latest")

    def propose(self, queries: Queries) -> Proposals:
        offsets, keys, values = _repeated(self.favourites, len(queries))
        return Proposals(Ragged(offsets, keys, values), np.zeros(len(keys), np.int32))

    def score(self, queries: Queries, candidates: Ragged, proposed: Floats) -> Floats:
        return _beside_latest(self.table, candidates, queries.latest)

    def explain(self, cause: int, catalogue: Catalogue) -> str:
        return "Popular right now"


def _weighed_users(log: Histories, count: int) -> tuple[Array, ...]:
    """Each user counts once for a demand, however often they come back: fully, and by recency."""
    first = (~log.is_revisit).nonzero()[0]
    decays = [np.exp2(log.ages[first] / -half_life) for half_life in HALF_LIVES]
    # With no times, the ends of the histories are the best guess at the present.
    lateness = 1 / (log.offsets[1:][log.owners[first]] - first)
    return tuple(np.bincount(log.demands[first], each, count) for each in (None, *decays, lateness))


def favourites_of(lists: Ragged, catalogue: Catalogue, count: int) -> Ragged:
    """Each list's best `count` items, and a fifth as many of its queries and of its groups."""
    items, *wider = (lists.where(catalogue.types[lists.keys] == each) for each in DemandType)
    return reduce(Ragged.joined, (each.top(count // 5) for each in wider), items.top(count))


@kernel
def _repeated(one: Ragged, count: int) -> tuple[Int64s, Int32s, Floats]:
    size = len(one.keys)
    keys, shares = np.empty(count * size, np.int32), np.empty((count * size, 1), np.float32)
    offsets = np.zeros(count + 1, np.int64)
    for query in range(count):
        offsets[query + 1] = (query + 1) * size
        for place in range(size):
            keys[query * size + place] = one.keys[place]
            shares[query * size + place, 0] = one.values[place, 0]
    return offsets, keys, shares


@kernel
def _beside_latest(table: Floats, candidates: Ragged, latest: Int32s) -> Floats:
    """Each candidate's row, the level of the history's latest demand, and their ratio."""
    signals = np.empty((len(candidates.keys), len(_TABLE) + 2), np.float32)
    for query in range(len(latest)):
        is_known = 0 <= latest[query] < len(table)
        level = table[latest[query], _OVERALL] if is_known else np.float32(np.nan)
        for row in range(candidates.offsets[query], candidates.offsets[query + 1]):
            key = candidates.keys[row]
            for column in range(len(_TABLE)):
                signals[row, column] = table[key, column] if 0 <= key < len(table) else np.nan
            signals[row, -2] = level
            signals[row, -1] = signals[row, _OVERALL] / (level + np.float32(0.01))
    return signals
