"""Users' events as flat arrays: the form in which training and requests both see them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from maylike.kernels.arrays import Array, Bools, Floats, Int32s, Int64s, Uint64s
from maylike.kernels.ragged import Ragged, ranges

SECOND = 1_000_000
DAY = 86_400 * SECOND
ANONYMOUS = 0


@dataclass(frozen=True)
class Histories:
    """History i owns the events from `offsets[i]` up to `offsets[i + 1]`, oldest first."""

    offsets: Int64s
    users: Uint64s  # per history: a keyed hash of the user's id, or ANONYMOUS
    demands: Int32s  # the item, or else the query or group searched for, or NO_DEMAND
    actions: Int32s  # an index into KNOWN_ACTIONS; other actions follow them
    weights: Floats  # the interest shown: 1 for a view, 0 for none
    times: Int64s  # microseconds; zero in a log with no times
    opens_session: Bools
    given_dwell: Floats  # seconds; NaN where the log does not say
    rows: Int64s  # the event's place in the whole log, which indexes the next two
    shown: Ragged
    context: Mapping[str, Array]
    has_times: bool

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def lengths(self) -> Int64s:
        return self.offsets[1:] - self.offsets[:-1]

    @cached_property
    def owners(self) -> Int64s:
        """The history that each event is in."""
        return np.arange(len(self)).repeat(self.lengths)

    @cached_property
    def dwell(self) -> Floats:
        """Seconds on the page: as given, or else the gap to the session's next event, or NaN."""
        if not self.has_times:
            return self.given_dwell
        gaps = np.full(len(self.times), np.nan, np.float32)
        gaps[:-1] = np.where(
            self.opens_session[1:], np.nan, (self.times[1:] - self.times[:-1]) / SECOND
        )
        return np.where(np.isnan(self.given_dwell), gaps, self.given_dwell)

    @property
    def shows_interest(self) -> Bools:
        return (self.weights > 0) & (self.demands >= 0)

    @cached_property
    def interests(self) -> "Histories":
        """Only the events that show interest in a demand."""
        return self.where(self.shows_interest)

    @cached_property
    def ages(self) -> Floats:
        """The share of the log that came after each event: a clock that needs no times."""
        later = np.bincount(self.rows)[::-1].cumsum()[::-1] - 1
        return (later[self.rows] / max(len(self.rows), 1)).astype(np.float32)

    def where(self, keep: Bools) -> "Histories":
        """The same histories with only some events. Sessions and dwell stay as they were."""
        events = keep.nonzero()[0]
        sessions = self.opens_session.cumsum()[events]
        kept = self._pick(events.searchsorted(self.offsets), events, self.users)
        opens_session = np.diff(sessions, prepend=0) > 0
        return replace(kept, opens_session=opens_session, given_dwell=self.dwell[events])

    def windows(self, histories: Array, starts: Array, ends: Array) -> "Histories":
        """Stretches of histories, copied so that nothing after a stretch's end can be seen."""
        offsets, events = ranges(starts, ends)
        windows = self._pick(offsets, events, self.users[histories])
        windows.opens_session[offsets[:-1][ends > starts]] = True
        return windows

    def _pick(self, offsets: Int64s, events: Int64s, users: Uint64s) -> "Histories":
        return replace(
            self,
            offsets=offsets,
            users=users,
            demands=self.demands[events],
            actions=self.actions[events],
            weights=self.weights[events],
            times=self.times[events],
            opens_session=self.opens_session[events],
            given_dwell=self.given_dwell[events],
            rows=self.rows[events],
        )


def session_openings(offsets: Int64s, times: Int64s, sessions: Array, idle: float) -> Bools:
    """A session opens with a history, at a new session id, or with no id after `idle` seconds.

    `sessions` numbers the ids, and is negative for none.
    """
    opens = np.ones(len(times) + 1, np.bool_)
    lapsed = times[1:] - times[:-1] > idle * SECOND
    both_named = (sessions[1:] >= 0) & (sessions[:-1] >= 0)
    opens[1:-1] = np.where(both_named, sessions[1:] != sessions[:-1], lapsed)
    opens[offsets] = True
    return opens[:-1]
