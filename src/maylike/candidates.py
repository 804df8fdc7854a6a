"""Pools the experts' proposals into one table of signals, a row for each candidate."""

from dataclasses import dataclass

import numpy as np

from maylike.data.histories import SECOND
from maylike.data.queries import COUNT, SESSIONS_AGO, Queries
from maylike.experts import Expert, Proposals
from maylike.kernels.arrays import Array, Bools, Floats, Int32s
from maylike.kernels.ragged import Ragged, ranges, rows_of
from maylike.kernels.spread import spread

# The source of a candidate that no expert proposed.
NOBODY = -1

_POOL_SIGNALS = ("pool.chance", "pool.share", "pool.rank")
_HISTORY_SIGNALS = ("events", "distinct", "latest_count", "sessions", "last_action", "idle_seconds")
# Below this, the wait before a request says when it was sent and not what its user wants.
_LEAST_IDLE = 1800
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
class Eligibility:
    """What a batch may be given: the demands `allowed` to all, less those `barred` to each.

    `spares` are allowed demands, best first, which fill a pool that the experts leave short.
    """

    allowed: Bools
    barred: Ragged
    spares: Int32s

    def filling(self, count: int) -> Ragged:
        """Enough spares that `count` of them pass, each with a chance below any expert's."""
        wanted = np.minimum(count + self.barred.lengths, len(self.spares))
        _, places = ranges(np.zeros_like(wanted), wanted)
        return Ragged.of(wanted, self.spares[places], 1e-20 / (1 + places))

    def passes(self, lists: Ragged) -> Bools:
        known = lists.keys < len(self.allowed)
        passes: Bools = known & self.allowed.take(lists.keys, mode="clip")
        if len(self.barred.keys):
            passes &= self.barred.find(lists) < 0
        return passes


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
    def untried(experts: tuple[Expert, ...]) -> "Panel":
        own = [f"{expert.name}.{signal}" for expert in experts for signal in expert.signals]
        columns = (*_POOL_SIGNALS, *(f"history.{signal}" for signal in _HISTORY_SIGNALS), *own)
        return Panel(experts, np.ones((len(experts), 2), np.float32), columns)

    def propose(self, queries: Queries) -> list[Proposals]:
        return [expert.propose(queries) for expert in self.experts]

    def gather(self, queries: Queries, eligibility: Eligibility, limit: int) -> Candidates:
        """The `limit` likeliest eligible demands for each request."""
        proposals = self.propose(queries)
        pool, sources = self._pool(proposals, eligibility.filling(limit))
        chances = np.where(eligibility.passes(pool), pool.values[:, 0], np.nan)
        offsets, entries = pool.best(chances, limit)
        return self._describe(queries, proposals, pool.pick(offsets, entries), sources[entries])

    def judge(self, queries: Queries, given: Ragged) -> Candidates:
        """Signals for the caller's own lists, in the caller's order."""
        proposals = self.propose(queries)
        pool, sources = self._pool(proposals, given.with_values(1e-20 / (1 + given.ranks)))
        entries = pool.find(given)
        return self._describe(
            queries, proposals, pool.pick(given.offsets, entries), sources[entries]
        )

    def _pool(self, proposals: list[Proposals], extras: Ragged) -> tuple[Ragged, Int32s]:
        """Each demand's summed chance, and the expert who gave it the most."""
        chances = [
            lists.with_values(scale * lists.values[:, 0] ** power)
            for (lists, _), (scale, power) in zip(proposals, self.trust, strict=True)
        ]
        # Request q draws on list q of every part of the stack.
        parts, count = len(chances) + 1, extras.size
        lists = (np.arange(count)[:, None] + np.arange(parts) * count).ravel()
        seeds = Ragged.of(np.full(count, parts), lists, np.ones(len(lists)))
        reached = spread(seeds, Ragged.stack([*chances, extras]))
        return reached.lists, reached.seed

    def _describe(
        self, queries: Queries, proposals: list[Proposals], pool: Ragged, seeds: Array
    ) -> Candidates:
        sources = seeds % (len(self.experts) + 1)
        sources[sources == len(self.experts)] = NOBODY
        causes = np.zeros(len(sources), np.int32)
        _, by_chance = pool.best(pool.values[:, 0], len(sources))
        ranks = np.empty((len(sources), 1), np.float32)
        ranks[by_chance, 0] = pool.ranks
        history = _history_signals(queries).repeat(pool.lengths, axis=0)
        blocks = [pool.values, pool.normalised().values, ranks, history]
        for index, (expert, proposed) in enumerate(zip(self.experts, proposals, strict=True)):
            entries = proposed.lists.find(pool)
            blocks.append(expert.score(queries, pool, rows_of(proposed.lists.values, entries)))
            credited = sources == index
            causes[credited] = proposed.causes[entries[credited]]
        signals = np.concatenate(blocks, axis=1, dtype=np.float32)
        return Candidates(pool.with_values(signals), self.columns, sources, causes)


def _history_signals(queries: Queries) -> Floats:
    seen, past = queries.seen, queries.histories
    signals = np.full((len(queries), len(_HISTORY_SIGNALS)), np.nan, np.float32)
    signals[:, 0] = seen.totals()[:, COUNT]
    signals[:, 1] = seen.lengths
    some = seen.lengths > 0
    signals[some, 2] = seen.values[seen.offsets[:-1][some], COUNT]
    signals[some, 3] = seen.values[seen.offsets[1:][some] - 1, SESSIONS_AGO]
    last = past.offsets[1:][some] - 1
    signals[some, 4] = past.actions[last]
    idle = (queries.times[some] - past.times[last]) / SECOND if past.has_times else 0
    signals[some, 5] = np.maximum(idle, _LEAST_IDLE)
    return signals
