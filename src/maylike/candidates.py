"""Pools the experts' proposals into one table of signals, a row for each candidate."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from maylike.data.queries import COUNT, LAST_ACTION, SESSIONS_AGO, Queries
from maylike.experts import Expert, Proposals
from maylike.kernels.arrays import Floats, Int32s, Int64s
from maylike.kernels.columns import side_by_side
from maylike.kernels.jit import kernel
from maylike.kernels.pool import Cut, Pool, pooled
from maylike.kernels.ragged import Ragged, rows_of
from maylike.policy.eligibility import FAINT, Eligibility

# The source of a candidate that no expert proposed.
NOBODY = -1

_OWN_SIGNALS = (
    "pool.chance", "pool.share", "pool.rank", "history.events", "history.distinct",
    "history.latest_count", "history.sessions", "history.last_action", "history.idle_seconds",
)  # fmt: skip
# Below this, the wait before a request says when it was sent and not what its user wants.
_LEAST_IDLE = 1800
_NO_ROWS = np.empty(0, np.int64)
_NO_CAUSE = np.zeros(1, np.int32)
_LEAST_CHANCE = np.float32(1e-6)


@dataclass(frozen=True)
class Candidates:
    """The ranker's input, the training rows and the explanation, all in one.

    `lists` holds each request's demands. Their values are the signals named by `columns`, with
    NaN for no opinion. `sources` is the expert who gave each the best chance, for `causes`.
    """

    lists: Ragged
    columns: tuple[str, ...]
    sources: Int32s
    causes: Int32s

    @property
    def prior(self) -> Floats:
        """The log of the pooled chance: the score that a ranker adds to."""
        return np.log(self.lists.values[:, 0] + _LEAST_CHANCE)


@dataclass(frozen=True)
class Panel:
    """The experts, and how far to trust each.

    A proposal's chance of being next is `scale × confidence ** power`, from its expert's row
    of `trust`. That puts all experts on one scale, for the cut and for choosing the reason.
    """

    experts: tuple[Expert, ...]
    trust: Floats
    columns: tuple[str, ...]

    @staticmethod
    def untried(experts: tuple[Expert, ...]) -> Panel:
        own = [f"{expert.name}.{signal}" for expert in experts for signal in expert.signals]
        return Panel(experts, np.ones((len(experts), 2), np.float32), (*_OWN_SIGNALS, *own))

    def propose(self, queries: Queries) -> list[Proposals]:
        return [queries.once(expert.propose) for expert in self.experts]

    def gather(
        self, queries: Queries, eligibility: Eligibility, limit: int, reserved: Ragged | None = None
    ) -> tuple[Candidates, Int64s]:
        """The `limit` likeliest eligible demands for each request, and the row of each reserved."""
        proposals, extras = self.propose(queries), [eligibility.filling(limit)]
        if reserved is not None:
            extras.append(reserved.with_values(np.full(len(reserved.keys), FAINT, np.float32)))
        pool = self._pool(queries, proposals, extras)
        chances = np.where(eligibility.passes(pool.lists), pool.lists.values[:, 0], np.nan)
        (offsets, kept), rows = pool.lists.best(chances, limit), _NO_ROWS
        if reserved is not None:
            offsets, kept, rows = pool.including(offsets, kept, reserved)
        return self._describe(queries, proposals, pool.cut(offsets, kept)), rows

    def judge(self, queries: Queries, given: Ragged) -> Candidates:
        """Signals for the caller's own lists, in the caller's order.

        `pool.rank` is then the place in that list.
        """
        proposals = self.propose(queries)
        pool = self._pool(queries, proposals, [given.with_values(FAINT / (1 + given.ranks))])
        return self._describe(queries, proposals, pool.cut(given.offsets, pool.lists.find(given)))

    def _pool(self, queries: Queries, proposals: list[Proposals], extras: list[Ragged]) -> Pool:
        parts = [*(each.lists for each in proposals), *extras]
        pool = pooled(parts, self._trust_with_extras[: len(parts)])
        for factors in self.doubts(queries, pool.lists):
            pool.lists.values[:, 0] *= factors
        return pool

    def doubts(self, queries: Queries, lists: Ragged) -> list[Floats]:
        found = (expert.doubts(queries, lists) for expert in self.experts)
        return [factors for factors in found if factors is not None]

    @cached_property
    def _trust_with_extras(self) -> Floats:
        return np.append(self.trust, np.ones((2, 2), np.float32), axis=0)

    def _describe(self, queries: Queries, proposals: list[Proposals], cut: Cut) -> Candidates:
        lists, sources, origins, offers = cut
        blocks = [_own_signals(lists, queries.seen, queries.idle_seconds)]
        for expert, (proposed, _), entries in zip(self.experts, proposals, origins, strict=False):
            blocks.append(expert.score(queries, lists, rows_of(proposed.values, entries)))
        described = Ragged(lists.offsets, lists.keys, side_by_side(*blocks))
        causes = np.concatenate([*(each.causes for each in proposals), _NO_CAUSE], dtype=np.int32)
        sources[sources >= len(self.experts)] = NOBODY
        return Candidates(described, self.columns, sources, causes.take(offers, mode="clip"))


@kernel
def _own_signals(pool: Ragged, seen: Ragged, idle: Floats) -> Floats:
    """The signals that belong to no expert, in the order of their names."""
    signals = np.empty((len(pool.keys), len(_OWN_SIGNALS)), np.float32)
    for query in range(len(idle)):
        first, stop = pool.offsets[query], pool.offsets[query + 1]
        latest, oldest = seen.offsets[query], seen.offsets[query + 1] - 1
        total = events = 0.0
        for entry in range(first, stop):
            total += pool.values[entry, 0]
        for entry in range(latest, oldest + 1):
            events += seen.values[entry, COUNT]
        for entry in range(first, stop):
            row, chance = signals[entry], pool.values[entry, 0]
            row[0], row[1], row[2] = chance, chance / max(total, 1e-30), entry - first
            row[3], row[4] = events, oldest + 1 - latest
            row[5] = seen.values[latest, COUNT] if events else np.nan
            row[6] = seen.values[oldest, SESSIONS_AGO] if events else np.nan
            row[7] = seen.values[latest, LAST_ACTION] if events else np.nan
            row[8] = _LEAST_IDLE if idle[query] < _LEAST_IDLE else idle[query]
    return signals
