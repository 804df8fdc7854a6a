"""A2B: the share of users who do B soon after A."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from maylike.data.histories import DAY, Histories
from maylike.data.joining import Extent
from maylike.data.queries import LATEST, RECENT, Queries
from maylike.errors import NothingToLearn
from maylike.experts.expert import Follower, Lessons, Proposals
from maylike.experts.pairs import MAX_STEPS, PairCounter, Windows, anchors_of, bounds_of, links_of
from maylike.kernels.arrays import Array, Int64s
from maylike.kernels.jit import kernel
from maylike.kernels.ragged import Ragged

SUCCESSORS = 100
# How many users' worth of evidence the base rate counts for.
SMOOTHING = 5
# The horizons of a log with no times.
STEPS = (1, 3, MAX_STEPS)

MIXED, NEXT, SOON, LATER = range(4)
_MIX = np.array([0.5, 0.3, 0.2], np.float32)
_SIGNALS = {
    "recent": (RECENT, MIXED),
    "recent_next": (RECENT, NEXT),
    "recent_later": (RECENT, LATER),
    "latest_next": (LATEST, NEXT),
    "latest_soon": (LATEST, SOON),
}
_PRODUCTS = np.array(list(_SIGNALS.values()))


@dataclass(frozen=True)
class Transitions(Follower):
    """Proposes what people tend to do next.

    `successors` holds P(B | A) for the next step, the same session and the next days,
    after a mix of the three.
    """

    name = "transitions"
    phrase = "Often viewed after"

    successors: Ragged

    @classmethod
    def fit(cls, lessons: Lessons) -> Self:
        count, extent = len(lessons.catalogue), lessons.extent
        counters = lessons.interests.map(
            lambda log: PairCounter(log, windows_after(log, extent), count)
        )
        anchors = anchors_of(counters)
        if not anchors.any():
            raise NothingToLearn("no user has two events")
        users = lessons.interests.total(lambda log: log.users_by_demand(count))
        base_rates = (users / users.sum()).astype(np.float32)[:, None]

        def finish(sources: Array, pairs: Ragged) -> Ragged:
            rates = smoothed(pairs.values, anchors[sources], base_rates[pairs.keys], SMOOTHING)
            mixed = (rates * _MIX).sum(axis=1)
            return pairs.with_values(np.column_stack([mixed, rates])).top(SUCCESSORS)

        return cls(links_of(counters, count, finish, lessons.config.threads))

    @property
    def signals(self) -> tuple[str, ...]:
        return tuple(_SIGNALS)

    def propose(self, queries: Queries) -> Proposals:
        return Proposals.along(queries.seeds, self.successors, _PRODUCTS)


def smoothed(successes: Array, trials: Array, prior: Array | float, strength: float) -> Array:
    return (successes + strength * prior) / (trials + strength)


def windows_after(log: Histories, extent: Extent) -> Windows:
    """The next step, the rest of the session and the next days; with no times, steps."""
    following = np.arange(1, len(log.demands) + 1)
    history_ends = log.offsets[1:][log.owners]
    if log.has_times and len(following):
        days, complete = within_time(log, horizon_of(extent, 7 * DAY), extent)
        reach = np.column_stack([following + 1, bounds_of(log.opens_session)[1], days])
    else:
        reach = following[:, None] + STEPS
    ends = np.minimum(reach, np.minimum(history_ends, following + MAX_STEPS)[:, None])
    starts = np.repeat(following[:, None], ends.shape[1], axis=1)
    # Steps and sessions ask "what came next, if anything did"; days ask "did it happen".
    usable = ends > starts
    if log.has_times and len(following):
        usable[:, -1] = complete
    return Windows(starts, ends, usable)


def horizon_of(extent: Extent, wanted: int) -> int:
    """A quarter of a short log, so that most anchors keep their whole window."""
    return min(wanted, (extent.last - extent.first) // 4)


def within_time(log: Histories, horizon: int, extent: Extent) -> tuple[Int64s, Array]:
    """Where each event's window ends, and whether the log lasts that long.

    An anchor whose window is cut short must not count even if it succeeded, or rates run high.
    """
    return _window_ends(log.offsets, log.times, horizon), log.times + horizon <= extent.last


@kernel
def _window_ends(offsets: Int64s, times: Int64s, horizon: int) -> Int64s:
    ends = np.empty(len(times), np.int64)
    for history in range(len(offsets) - 1):
        end = offsets[history]
        for event in range(offsets[history], offsets[history + 1]):
            while end < offsets[history + 1] and times[end] - times[event] <= horizon:
                end += 1
            ends[event] = end
    return ends
