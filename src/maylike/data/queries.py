"""A batch of requests. Serving is a batch of one; training replays batches of thousands."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from maylike.data.demands import NO_DEMAND
from maylike.data.histories import SECOND, Histories
from maylike.kernels.arrays import Array, Bools, Floats, Int32s, Int64s
from maylike.kernels.jit import kernel
from maylike.kernels.ragged import Ragged, ranges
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
    ) -> "Queries":
        """Requests that each see one history of `log`, up to but not including an event."""
        starts = np.maximum(log.offsets[histories], ends - HISTORY_LIMIT)
        return Queries(log.windows(histories, starts, ends), times, context)

    def __len__(self) -> int:
        return len(self.times)

    @cached_property
    def latest(self) -> Int32s:
        """The demand that each history last showed interest in, or `NO_DEMAND`."""
        seen = self.seen
        return np.where(
            seen.lengths > 0, np.append(seen.keys, 0)[seen.offsets[:-1]], NO_DEMAND
        ).astype(np.int32)

    @cached_property
    def seen(self) -> Ragged:
        """The distinct demands that each history shows interest in, latest first."""
        past = self.histories
        seen = Ragged(
            *_summarise(
                past.offsets,
                past.demands,
                past.actions,
                past.weights,
                past.times,
                past.opens_session,
                past.dwell,
            )
        )
        if not past.has_times:
            seen.values[:, SECONDS_AGO] = np.nan
        return seen

    @cached_property
    def seeds(self) -> Ragged:
        """The latest of those, from which the experts start."""
        starts = self.seen.offsets[:-1]
        ends = np.minimum(self.seen.offsets[1:], starts + SEED_LIMIT)
        latest = self.seen.pick(*ranges(starts, ends))
        weights = np.empty((len(latest.keys), 3), np.float32)
        weights[:, RECENT] = latest.values[:, HEAT]
        weights[:, LATEST] = latest.values[:, STEPS_AGO] == 0
        weights[:, EVEN] = 1
        return latest.with_values(weights).normalised()


@kernel
def _summarise(
    offsets: Int64s,
    demands: Int32s,
    actions: Int32s,
    weights: Floats,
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
            if weights[event] > 0 and demands[event] >= 0:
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
