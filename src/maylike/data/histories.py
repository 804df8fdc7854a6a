"""Users' events as flat arrays: the form in which training and requests both see them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from maylike.kernels.arrays import Array, Bools, Floats, Int32s, Int64s, Uint64s
from maylike.kernels.jit import kernel
from maylike.kernels.ragged import Ragged, ranges, repeated
from maylike.kernels.slots import locate, longest, new_table
from maylike.reading.actions import KNOWN_ACTIONS
from maylike.reading.cells import distinct

SECOND = 1_000_000
DAY = 86_400 * SECOND
ANONYMOUS = 0
BOOK, CANCEL, DISLIKE = map(KNOWN_ACTIONS.index, ("book", "cancel", "dislike"))
PER_EVENT = (
    "demands",
    "actions",
    "weights",
    "times",
    "opens_session",
    "given_dwell",
    "groups",
    "starts_in",
    "ends_in",
)


@dataclass(frozen=True)
class Texts:
    """A column of text: each row's index into the distinct `values`, or -1 for none."""

    codes: Int32s
    values: tuple[str, ...]

    @staticmethod
    def of(column: pl.Series) -> Texts:
        values = distinct(column)
        codes = column.cast(pl.Enum(values)).to_physical().cast(pl.Int32).fill_null(-1)
        return Texts(codes.to_numpy(writable=True), tuple(values.to_list()))

    @staticmethod
    def of_few(column: Sequence[str | None]) -> Texts:
        numbers: dict[str, int] = {}
        codes = [-1 if each is None else numbers.setdefault(each, len(numbers)) for each in column]
        return Texts(np.array(codes, np.int32), tuple(numbers))

    @staticmethod
    def joined(parts: Sequence[Texts]) -> Texts:
        values = tuple(dict.fromkeys(value for part in parts for value in part.values))
        numbers = {value: number for number, value in enumerate(values)}
        codes = [
            np.array([*map(numbers.get, part.values), -1], np.int32)[part.codes] for part in parts
        ]
        return Texts(np.concatenate(codes), values)

    def take(self, rows: Array) -> Texts:
        return Texts(self.codes[rows], self.values)

    def column(self) -> pl.Series:
        return pl.Series([*self.values, None], dtype=pl.String).gather(self.codes)

    def at(self, rows: Array) -> Array:
        """The text, or None, of some rows."""
        return self.named(self.codes[rows])

    def named(self, codes: Int32s) -> Array:
        return self._objects[codes]

    @cached_property
    def _objects(self) -> Array:
        return np.array([*self.values, None], object)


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
    groups: Int32s  # the kind × market that the event itself names, or NO_DEMAND
    starts_in: Floats  # days from the event to its trip's first day, or NaN
    ends_in: Floats
    rows: Int64s  # the event's place in its shard of the log, which indexes the next two
    shown: Ragged
    context: Mapping[str, Texts]
    has_times: bool
    # By row: the row of the impression that an event's `request` names, or -1.
    cards: Int64s | None = None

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

    @cached_property
    def shows_interest(self) -> Bools:
        """A booking that was cancelled shows none."""
        return _interested(self.offsets, self.demands, self.actions, self.weights)

    @cached_property
    def interests(self) -> Histories:
        """Only the events that show interest in a demand."""
        keep = self.shows_interest
        return self if keep.all() else self.where(keep)

    @cached_property
    def is_revisit(self) -> Bools:
        """Whether each event's demand is earlier in its history too."""
        return repeated(self.offsets, self.demands)

    @cached_property
    def ages(self) -> Floats:
        """The share of the log that came after each event: a clock that needs no times.

        A shard is a large random sample of users, so its clock is as good as the whole log's.
        """
        later = np.bincount(self.rows)[::-1].cumsum()[::-1] - 1
        return (later[self.rows] / max(len(self.rows), 1)).astype(np.float32)

    def users_by_demand(self, demand_count: int) -> Int64s:
        return np.bincount(self.demands[~self.is_revisit], minlength=demand_count)

    def texts(self, name: str) -> Texts:
        """A context column, by row; all missing if the log lacks it."""
        return self.context.get(name) or Texts(np.full(self.shown.size, -1, np.int32), ())

    def where(self, keep: Bools) -> Histories:
        """The same histories with only some events. Sessions and dwell stay as they were."""
        events = keep.nonzero()[0]
        sessions = self.opens_session.cumsum()[events]
        kept = self._pick(events.searchsorted(self.offsets), events, self.users)
        opens_session = np.diff(sessions, prepend=0) > 0
        return replace(kept, opens_session=opens_session, given_dwell=self.dwell[events])

    def followed_by(self, extras: Int32s) -> Histories:
        """After each event that has an extra demand, a copy of the event with that demand."""
        copies = 1 + ((extras >= 0) & (extras != self.demands))
        events = np.arange(len(copies)).repeat(copies)
        whole = self._pick(events.searchsorted(self.offsets), events, self.users)
        is_copy = np.diff(events, prepend=-1) == 0
        whole.demands[is_copy], whole.opens_session[is_copy] = extras[events[is_copy]], False
        return whole

    def without(self, later: Bools) -> Histories:
        """As if the `later` events had not yet happened, so no dwell is derived from them."""
        return replace(self.where(~later), given_dwell=self.given_dwell[~later])

    def windows(self, histories: Array, starts: Array, ends: Array) -> Histories:
        """Stretches of histories, copied so that nothing after a stretch's end can be seen."""
        offsets, events = ranges(starts, ends)
        windows = self._pick(offsets, events, self.users[histories])
        windows.opens_session[offsets[:-1][ends > starts]] = True
        return windows

    def _pick(self, offsets: Int64s, events: Int64s, users: Uint64s) -> Histories:
        picked = {name: getattr(self, name)[events] for name in (*PER_EVENT, "rows")}
        return replace(self, offsets=offsets, users=users, **picked)


@kernel
def _interested(offsets: Int64s, demands: Int32s, actions: Int32s, weights: Floats) -> Bools:
    interested = np.empty(len(demands), np.bool_)
    table = new_table(longest(offsets))
    # By a demand's first booking in a history: its latest that stands, and the one under each.
    tops, under = np.empty(len(demands), np.int64), np.empty(len(demands), np.int64)
    for history in range(len(offsets) - 1):
        start = offsets[history]
        for event in range(start, offsets[history + 1]):
            interested[event] = weights[event] > 0 and demands[event] >= 0
            if actions[event] == BOOK and interested[event]:
                slot = locate(table, demands, start, demands[event])
                if table[slot] < start:
                    table[slot], tops[event] = event, -1
                under[event] = tops[table[slot]]
                tops[table[slot]] = event
            elif actions[event] == CANCEL:
                first = table[locate(table, demands, start, demands[event])]
                if first >= start and tops[first] >= 0:
                    interested[tops[first]] = False
                    tops[first] = under[tops[first]]
    return interested


@kernel
def session_openings(offsets: Int64s, times: Int64s, sessions: Int64s, idle: float) -> Bools:
    """A session opens with a history, at a new session id, or with no id after `idle` seconds.

    `sessions` numbers the ids, and is negative for none.
    """
    opens = np.empty(len(times), np.bool_)
    for history in range(len(offsets) - 1):
        for event in range(offsets[history], offsets[history + 1]):
            if event == offsets[history]:
                opens[event] = True
            elif sessions[event] >= 0 and sessions[event - 1] >= 0:
                opens[event] = sessions[event] != sessions[event - 1]
            else:
                opens[event] = times[event] - times[event - 1] > idle * SECOND
    return opens
