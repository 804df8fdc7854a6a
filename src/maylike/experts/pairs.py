"""Counts how many users do B in a window around A, for transitions and co-visits alike."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from maylike.data.histories import Histories
from maylike.experts.merging import Finish, merged_lists
from maylike.kernels.arrays import Bools, Doubles, Floats, Int32s, Int64s
from maylike.kernels.jit import kernel
from maylike.kernels.ragged import Ragged, group
from maylike.kernels.slots import locate, new_table
from maylike.parts import Parts

# A window holds at most this many events on a side, which keeps counting linear in the log.
MAX_STEPS = 30


class Windows(NamedTuple):
    """For each event (row) and horizon (column), a range of events, and whether it counts."""

    starts: Int64s
    ends: Int64s
    usable: Bools


@dataclass(frozen=True)
class PairCounter:
    """Each event is an anchor, which succeeds once for each demand in its window.

    A user with k usable anchors on a demand gives each the weight 1/k, so sums count users,
    and the sums of logs with different users add up. `outcomes` is what each event stands for
    inside a window, where that differs from what it stands for as an anchor.
    """

    log: Histories
    windows: Windows
    demand_count: int
    outcomes: Int32s | None = None

    @cached_property
    def anchors(self) -> Doubles:
        """The number of users with a usable anchor, by demand and horizon."""
        sums = [np.bincount(self.log.demands, each, self.demand_count) for each in self._weights.T]
        return np.column_stack(sums)

    def successes(self, sources: slice) -> Ragged:
        """For each of these demands, the weight of the anchors that reached each other demand."""
        offsets, events = self._occurrences
        spans = self.windows.starts, self.windows.ends, self._weights
        bounds = np.column_stack([offsets[:-1][sources], offsets[1:][sources]])
        outcomes = self.log.demands if self.outcomes is None else self.outcomes
        return Ragged(*_count(bounds, events, outcomes, *spans, self._room[sources].copy()))

    @cached_property
    def _occurrences(self) -> tuple[Int64s, Int64s]:
        return group(self.log.demands, self.demand_count)

    @cached_property
    def _weights(self) -> Floats:
        # Grouped by demand, one user's anchors lie side by side.
        events = self._occurrences[1]
        keys = self.log.demands[events].astype(np.int64) * len(self.log) + self.log.owners[events]
        runs = np.empty(len(events), np.int64)
        runs[events] = (np.diff(keys, prepend=-1) != 0).cumsum()
        shares = [
            usable / np.maximum(np.bincount(runs, usable)[runs], 1)
            for usable in self.windows.usable.T
        ]
        return np.column_stack(shares).astype(np.float32)

    @cached_property
    def _room(self) -> Int64s:
        """The most demands that each source can reach."""
        widths = self.windows.ends.max(axis=1) - self.windows.starts.min(axis=1)
        reach = np.bincount(self.log.demands, widths, self.demand_count)
        return np.minimum(
            reach, self.demand_count if self.outcomes is None else self.outcomes.max(initial=0) + 1
        ).astype(np.int64)


def anchors_of(counters: Parts[PairCounter]) -> Floats:
    return counters.total(lambda counter: counter.anchors).astype(np.float32)


def links_of(counters: Parts[PairCounter], count: int, finish: Finish, threads: int) -> Ragged:
    """Each source's successes in all the shards. `finish` gets each pair's source, and prunes."""
    return merged_lists(counters, PairCounter.successes, count, finish, threads)


def bounds_of(opens: Bools) -> tuple[Int64s, Int64s]:
    """For each event, the start and end of its stretch, given where stretches open."""
    edges = np.append(opens.nonzero()[0], len(opens))
    stretch = opens.cumsum()
    return edges[stretch - 1], edges[stretch]


@kernel
def _count(
    bounds: Int64s,
    events: Int64s,
    demands: Int32s,
    starts: Int64s,
    ends: Int64s,
    weights: Floats,
    room: Int64s,
) -> tuple[Int64s, Int32s, Floats]:
    capacity = widest = 0
    for width in room:
        capacity, widest = capacity + width, max(widest, width)
    horizons = weights.shape[1]
    table = new_table(widest)
    offsets = np.empty(len(bounds) + 1, np.int64)
    keys = np.empty(capacity, np.int32)
    counts = np.empty((capacity, horizons), np.float32)
    # Summed in double precision, since a popular demand has millions of anchors.
    sums = np.empty((widest, horizons), np.float64)
    counted_for = np.empty((widest, horizons), np.int64)
    offsets[0] = end = 0
    for source in range(len(bounds)):
        start = end
        for anchor in events[bounds[source, 0] : bounds[source, 1]]:
            for horizon in range(horizons):
                if weights[anchor, horizon] == 0:
                    continue
                for event in range(starts[anchor, horizon], ends[anchor, horizon]):
                    slot = locate(table, keys, start, demands[event])
                    if table[slot] < start:
                        table[slot], keys[end] = end, demands[event]
                        for each in range(horizons):
                            sums[end - start, each], counted_for[end - start, each] = 0, -1
                        end += 1
                    place = table[slot] - start
                    if counted_for[place, horizon] != anchor:
                        counted_for[place, horizon] = anchor
                        sums[place, horizon] += weights[anchor, horizon]
        for entry in range(start, end):
            for horizon in range(horizons):
                counts[entry, horizon] = sums[entry - start, horizon]
        offsets[source + 1] = end
    return offsets, keys[:end], counts[:end]
