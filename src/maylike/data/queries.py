"""A batch of requests. Serving is a batch of one; training replays batches of thousands."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from maylike.data.demands import NO_DEMAND
from maylike.data.histories import SECOND, Histories
from maylike.kernels.arrays import Array, Bools, Floats, Int32s, Int64s
from maylike.kernels.jit import kernel
from maylike.kernels.ragged import Ragged, shares
from maylike.kernels.slots import locate, longest, new_table

# A request reads this many of its user's latest events, so that a bot's stays cheap.
HISTORY_LIMIT = 10_000
SEED_LIMIT = 20

# The columns of `Queries.seen`. "Ago" counts back from the history's last event.
SEEN_COLUMNS = (
    "heat", "count", "steps_ago", "first_steps_ago", "sessions_ago", "seconds_ago",
    "top_weight", "last_action", "dwell",
)  # fmt: skip
HEAT, COUNT, STEPS_AGO, FIRST_STEPS_AGO, SESSIONS_AGO, SECONDS_AGO = range(6)
TOP_WEIGHT, LAST_ACTION, DWELL = range(6, 9)

# The columns of `Queries.seeds`: three ways to share a weight of 1 among a history's demands.
RECENT, LATEST, EVEN = range(3)


@dataclass(frozen=True)
class Queries:
    """Each request's history so far, its time, and its context (text or None, by column)."""

    histories: Histories
    times: Int64s
    context: Mapping[str, Array]

    @staticmethod
    def before(
        log: Histories, histories: Array, ends: Array, times: Int64s, context: Mapping[str, Array]
    ) -> Queries:
        """Requests that each see one history of `log`, up to but not including an event."""
        starts = np.maximum(log.offsets[histories], ends - HISTORY_LIMIT)
        return Queries(log.windows(histories, starts, ends), times, context)

    def __len__(self) -> int:
        return len(self.times)

    def once[Result](self, work: Callable[[Queries], Result]) -> Result:
        """The result of an expert's method, worked out once however many others build on it."""
        if work not in self._results:
            self._results[work] = work(self)
        return self._results[work]

    @cached_property
    def _results(self) -> dict[object, Any]:
        return {}

    @cached_property
    def idle_seconds(self) -> Floats:
        """The wait between each history's last event and its request, or NaN."""
        past = self.histories
        return _waits(past.offsets, past.times, self.times, past.has_times)

    @cached_property
    def latest(self) -> Int32s:
        """The demand that each history last showed interest in, or `NO_DEMAND`."""
        return _first_keys(self.seen)

    @cached_property
    def seen(self) -> Ragged:
        """The distinct demands that each history shows interest in, latest first."""
        past = self.histories
        events = past.demands, past.actions, past.weights, past.shows_interest
        seen = Ragged(
            *_summarise(past.offsets, *events, past.times, past.opens_session, past.dwell)
        )
        if not past.has_times:
            seen.values[:, SECONDS_AGO] = np.nan
        return seen

    @cached_property
    def seeds(self) -> Ragged:
        """The latest of those, from which the experts start."""
        return Ragged(*_seeds(self.seen))


@kernel
def _waits(offsets: Int64s, times: Int64s, now: Int64s, has_times: bool) -> Floats:
    waits = np.empty(len(now), np.float32)
    for history in range(len(now)):
        is_timed = has_times and offsets[history + 1] > offsets[history]
        last = offsets[history + 1] - 1
        waits[history] = (now[history] - times[last]) / SECOND if is_timed else np.nan
    return waits


@kernel
def _first_keys(lists: Ragged) -> Int32s:
    firsts = np.empty(len(lists.offsets) - 1, np.int32)
    for index in range(len(firsts)):
        start = lists.offsets[index]
        firsts[index] = lists.keys[start] if start < lists.offsets[index + 1] else NO_DEMAND
    return firsts


@kernel
def _seeds(seen: Ragged) -> tuple[Int64s, Int32s, Floats]:
    offsets, keys = np.empty_like(seen.offsets), np.empty_like(seen.keys)
    weights = np.empty((len(keys), 3), np.float32)
    offsets[0] = end = 0
    for history in range(len(offsets) - 1):
        first = seen.offsets[history]
        for entry in range(first, min(seen.offsets[history + 1], first + SEED_LIMIT)):
            keys[end], weights[end, RECENT] = seen.keys[entry], seen.values[entry, HEAT]
            weights[end, LATEST], weights[end, EVEN] = entry == first, 1
            end += 1
        offsets[history + 1] = end
    return offsets, keys[:end], shares(Ragged(offsets, keys[:end], weights[:end]))


@kernel
def _summarise(
    offsets: Int64s,
    demands: Int32s,
    actions: Int32s,
    weights: Floats,
    shows_interest: Bools,
    times: Int64s,
    opens_session: Bools,
    dwell: Floats,
) -> tuple[Int64s, Int32s, Floats]:
    table = new_table(longest(offsets))
    seen_offsets = np.empty(len(offsets), np.int64)
    keys = np.empty(len(demands), np.int32)
    values = np.empty((len(demands), len(SEEN_COLUMNS)), np.float32)
    seen_offsets[0] = end = 0
    for history in range(len(offsets) - 1):
        start, last = end, offsets[history + 1] - 1
        steps = sessions = 0
        for event in range(last, offsets[history] - 1, -1):
            if shows_interest[event]:
                slot = locate(table, keys, start, demands[event])
                if table[slot] < start:
                    table[slot], keys[end] = end, demands[event]
                    values[end, HEAT] = values[end, COUNT] = values[end, TOP_WEIGHT] = 0
                    values[end, STEPS_AGO] = steps
                    values[end, SESSIONS_AGO] = sessions
                    values[end, SECONDS_AGO] = (times[last] - times[event]) / SECOND
                    values[end, LAST_ACTION] = actions[event]
                    values[end, DWELL] = np.nan
                    end += 1
                entry = table[slot]
                values[entry, HEAT] += weights[event] / (1 + steps)
                values[entry, COUNT] += 1
                values[entry, FIRST_STEPS_AGO] = steps
                values[entry, TOP_WEIGHT] = max(values[entry, TOP_WEIGHT], weights[event])
                if dwell[event] >= 0 and not values[entry, DWELL] > dwell[event]:
                    values[entry, DWELL] = dwell[event]
                steps += 1
            sessions += opens_session[event]
        seen_offsets[history + 1] = end
    return seen_offsets, keys[:end], values[:end]
