"""Which displayed list each click came from, and what was passed over in it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from maylike.data.histories import Histories
from maylike.kernels.arrays import Bools, Int32s, Int64s
from maylike.kernels.jit import kernel
from maylike.kernels.ragged import Ragged, ranges


@dataclass(frozen=True)
class Choices:
    """The `events` that chose an item from a list: the row that showed it, and its slot from 0.

    That is the event's own list, or else the session's latest search or impression.
    """

    log: Histories
    events: Int64s
    rows: Int64s
    slots: Int64s

    @staticmethod
    def of(log: Histories) -> Choices:
        if not len(log.shown.keys):
            return Choices(log, *np.empty((3, 0), np.int64))
        found = _choose(log.demands, log.shows_interest, log.opens_session, log.rows, log.shown)
        return Choices(log, *found)

    def __len__(self) -> int:
        return len(self.events)

    def __getitem__(self, part: slice | Bools | Int64s) -> Choices:
        return Choices(self.log, self.events[part], self.rows[part], self.slots[part])

    @property
    def lists(self) -> Ragged:
        return self.log.shown.take(self.rows)

    @cached_property
    def is_final(self) -> Bools:
        """Whether each choice is the last of its session."""
        return np.diff(self.log.opens_session.cumsum()[self.events], append=-1) != 0

    def skipped(self, most: int) -> Ragged:
        """The items just above each choice, which were seen and passed over."""
        shown = self.log.shown
        ends = shown.offsets[self.rows] + self.slots
        return shown.pick(*ranges(ends - np.minimum(self.slots, most), ends))


@kernel
def _choose(
    demands: Int32s, interested: Bools, opens_session: Bools, rows: Int64s, shown: Ragged
) -> tuple[Int64s, Int64s, Int64s]:
    events = np.empty(len(demands), np.int64)
    chosen_rows, slots = np.empty_like(events), np.empty_like(events)
    count, standing = 0, -1
    for event in range(len(demands)):
        if opens_session[event]:
            standing = -1
        row = rows[event]
        has_list = shown.offsets[row + 1] > shown.offsets[row]
        # Saving or booking the item just opened is not another choice.
        if not has_list and (standing < 0 or demands[event] == demands[event - 1]):
            continue
        row = row if has_list else standing
        start, stop = shown.offsets[row], shown.offsets[row + 1]
        entry = start
        while entry < stop and shown.keys[entry] != demands[event]:
            entry += 1
        if entry < stop and interested[event]:
            events[count], chosen_rows[count], slots[count] = event, row, entry - start
            count += 1
        elif has_list:
            standing = row
    return events[:count], chosen_rows[:count], slots[:count]
