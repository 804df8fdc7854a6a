"""Histories as the networks read them. Nothing in a step depends on a later event."""

from typing import NamedTuple

import numpy as np

from maylike.data.histories import SECOND, Histories
from maylike.kernels.arrays import Bools, Floats, Int32s, Int64s
from maylike.kernels.jit import kernel, step

# How many codes actions have, and how many a duration has. Later actions share the last one.
ACTIONS = 32
DURATIONS = 20
# A step has a code for each of these, from one table. Each one's first code is a bare item id's.
_ACTION = 0
_DWELL = ACTIONS
_GAP = ACTIONS + DURATIONS
BARE_CODES = np.array([_ACTION, _DWELL, _GAP])
CODES = _GAP + 2 * DURATIONS


class Steps(NamedTuple):
    """History i owns the steps from `offsets[i]` up to `offsets[i + 1]`, oldest first.

    `events` is each step's place in its log. A dwell that is derived from the next event would
    give the future away, so it appears as the next step's gap, and `codes` has only a given one.
    """

    offsets: Int64s
    events: Int64s
    demands: Int32s
    codes: Int64s
    times: Int64s

    @staticmethod
    def of(log: Histories, known: Bools, limit: int) -> Steps:
        """Each history's latest `limit` events that show interest in a known demand."""
        offsets, events = _latest(log.offsets, log.demands, log.shows_interest, known, limit)
        described = log.actions, log.given_dwell, log.times, log.opens_session
        codes = _codes(offsets, events, *described, log.has_times)
        return Steps(offsets, events, log.demands[events], codes, log.times[events])

    @property
    def lengths(self) -> Int64s:
        return self.offsets[1:] - self.offsets[:-1]


def minutes_between(starts: Int64s, times: Int64s) -> Floats:
    return ((times - starts) / (60 * SECOND)).astype(np.float32)


@kernel
def _latest(
    offsets: Int64s, demands: Int32s, shows_interest: Bools, known: Bools, limit: int
) -> tuple[Int64s, Int64s]:
    kept_offsets = np.empty_like(offsets)
    events = np.empty(len(demands), np.int64)
    kept_offsets[-1] = first = len(demands)
    for history in range(len(offsets) - 2, -1, -1):
        for event in range(offsets[history + 1] - 1, offsets[history] - 1, -1):
            if kept_offsets[history + 1] - first == limit:
                break
            if shows_interest[event] and demands[event] < len(known) and known[demands[event]]:
                first -= 1
                events[first] = event
        kept_offsets[history] = first
    return kept_offsets - first, events[first:]


@step
def _duration_code(seconds: float) -> int:
    """0 for none; then each code covers e times the span of the last, up to about a year."""
    return 1 + int(min(np.log1p(seconds), DURATIONS - 2)) if seconds >= 0 else 0


@kernel
def _codes(
    offsets: Int64s,
    events: Int64s,
    actions: Int32s,
    dwell: Floats,
    times: Int64s,
    opens_session: Bools,
    has_times: bool,
) -> Int64s:
    codes = np.empty((len(events), 3), np.int64)
    for history in range(len(offsets) - 1):
        for place in range(offsets[history], offsets[history + 1]):
            event = events[place]
            codes[place, 0] = _ACTION + min(actions[event], ACTIONS - 1)
            codes[place, 1] = _DWELL + _duration_code(dwell[event])
            codes[place, 2] = _GAP
            if place > offsets[history]:
                previous = events[place - 1]
                if has_times:
                    codes[place, 2] += _duration_code((times[event] - times[previous]) / SECOND)
                is_new_session = False
                for between in range(previous + 1, event + 1):
                    is_new_session |= opens_session[between]
                codes[place, 2] += DURATIONS * is_new_session
    return codes
