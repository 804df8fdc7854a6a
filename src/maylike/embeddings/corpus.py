"""Which events skip-gram learns from, and what stands around each."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from maylike.config import EmbeddingSettings
from maylike.data.histories import BOOK, DAY, SECOND, Histories
from maylike.data.lists import Choices
from maylike.kernels.arrays import Array, Bools, Floats, Int32s, Int64s
from maylike.kernels.jit import kernel
from maylike.kernels.ragged import Ragged
from maylike.kernels.threads import in_parallel, spans
from maylike.reading.actions import KNOWN_ACTIONS

INGREDIENTS = ("action weights", "bookings as context", "skipped items as negatives")
_BROWSING = KNOWN_ACTIONS.index("view"), KNOWN_ACTIONS.index("click")


class Corpus(NamedTuple):
    """Users' sequences of items. `weights`, `booked` and `skipped` are empty where unused."""

    offsets: Int64s
    items: Int32s
    reach: Array  # for each event, how many events before and after it may be its context
    weights: Floats
    booked: Int32s  # what the user booked that day, or else the event's own item
    skipped: Ragged  # for each event, the items passed over to reach it
    touched: Ragged  # for each user, sorted: the items that are never their negatives

    @staticmethod
    def of_sequences(sequences: Ragged, settings: EmbeddingSettings, threads: int = 1) -> Corpus:
        kept = sequences
        if settings.min_count > 1:
            kept = sequences.where((np.bincount(sequences.keys) >= settings.min_count)[kept.keys])
        reach = _reach(kept.offsets, np.empty(0, np.int64), settings.window, 0)
        unused = np.empty(0, np.float32), np.empty(0, np.int32), Ragged.empty(0)
        return Corpus(kept.offsets, kept.keys, reach, *unused, _each_sorted(sequences, threads))

    @staticmethod
    def of(log: Histories, is_item: Bools, is_common: Bools, settings: EmbeddingSettings) -> Corpus:
        """`is_common` marks the items that have enough usable events in the whole log."""
        acts = log.shows_interest & is_item[log.demands]
        touched = _each_sorted(Ragged.of(log.lengths, log.demands).where(acts))
        usable = _filtered(log, acts, settings)[0] & is_common[log.demands]
        # A run of events on one item is one step, with the weight of its strongest.
        events, steps = _runs(log.offsets, log.demands, usable)
        offsets, items = events.searchsorted(log.offsets), log.demands[events]

        times = log.times[events] if log.has_times and settings.minutes else np.empty(0, np.int64)
        reach = _reach(offsets, times, settings.window, int(60 * SECOND * settings.minutes))
        weights, booked, skipped = np.empty(0, np.float32), np.empty(0, np.int32), Ragged.empty(0)
        if settings.weighted and (log.weights[usable] != 1).any():
            weights = np.zeros(len(events), np.float32)
            np.maximum.at(weights, steps[usable], log.weights[usable])
        if settings.booking_weight and (is_booking := usable & (log.actions == BOOK)).any():
            booked = _booked(log.offsets, log.demands, _days(log), is_booking)[events]
        if settings.skipped and len(choices := Choices.of(log)):
            choices = choices[usable[choices.events]]
            passed = choices.skipped(settings.skipped)
            passed = passed.where((passed.keys >= 0) & is_common[passed.keys])
            lengths = np.bincount(steps[choices.events], passed.lengths, len(events))
            skipped = Ragged.of(lengths.astype(np.int64), passed.keys)
        return Corpus(offsets, items, reach, weights, booked, skipped, touched)

    def counts(self, item_count: int) -> Int64s:
        """How many events of each item have anything to learn from."""
        return _counts(self.items, self.reach, self.booked, item_count)

    def ingredients(self) -> set[str]:
        parts = zip(INGREDIENTS, (self.weights, self.booked, self.skipped.keys), strict=True)
        return {name for name, part in parts if len(part)}


def usable_counts(
    log: Histories, is_item: Bools, settings: EmbeddingSettings
) -> tuple[Int64s, Counter[str]]:
    """Each item's events that pass the filters on users and dwell, and how many each dropped."""
    usable, dropped = _filtered(log, log.shows_interest & is_item[log.demands], settings)
    return np.bincount(log.demands[usable], minlength=len(is_item)), dropped


def _filtered(
    log: Histories, acts: Bools, settings: EmbeddingSettings
) -> tuple[Bools, Counter[str]]:
    usable, dropped = acts.copy(), Counter[str]()

    def drop(cause: str, events: Bools) -> None:
        if count := int((usable & events).sum()):
            dropped[cause] = count
            usable[events] = False

    if settings.max_daily_clicks:
        days = _days(log)
        opens_day = np.diff(days, prepend=-1) != 0
        opens_day[log.offsets[:-1][log.lengths > 0]] = True
        day = opens_day.cumsum()
        is_excessive = np.bincount(day, acts)[day] > settings.max_daily_clicks
        drop("users with excessive clicks", (np.bincount(log.owners, is_excessive) > 0)[log.owners])
    if settings.min_dwell:
        drop("short dwells", (log.dwell < settings.min_dwell) & np.isin(log.actions, _BROWSING))
    return usable, dropped


def _days(log: Histories) -> Int64s:
    """With no times, each session stands for a day."""
    return log.times // DAY if log.has_times else log.opens_session.cumsum()


def _each_sorted(lists: Ragged, threads: int = 1) -> Ragged:
    keys, lengths = np.empty_like(lists.keys), lists.lengths

    def sort(some: slice) -> None:
        own = slice(lists.offsets[some.start], lists.offsets[some.stop])
        pairs = (np.arange(some.stop - some.start) << 32).repeat(lengths[some]) | lists.keys[own]
        pairs.sort()
        keys[own] = pairs

    # A few lists at a time are sorted within the cache.
    list(in_parallel(sort, spans(lists.size, 8192), threads))
    return lists._replace(keys=keys)


@kernel
def _runs(offsets: Int64s, demands: Int32s, usable: Bools) -> tuple[Int64s, Int64s]:
    """The first event of each run, and the run that each usable event is in."""
    firsts, runs = np.empty(len(demands), np.int64), np.empty(len(demands), np.int64)
    count = 0
    for history in range(len(offsets) - 1):
        previous = -1
        for event in range(offsets[history], offsets[history + 1]):
            if usable[event] and demands[event] != previous:
                firsts[count], previous = event, demands[event]
                count += 1
            runs[event] = count - 1
    return firsts[:count], runs


@kernel
def _reach(offsets: Int64s, times: Int64s, window: int, limit: int) -> Array:
    reach = np.empty((offsets[-1], 2), np.uint8)
    for sequence in range(len(offsets) - 1):
        first, stop = offsets[sequence], offsets[sequence + 1]
        for event in range(first, stop):
            back, ahead = min(window, event - first), min(window, stop - 1 - event)
            while len(times) and times[event] - times[event - back] > limit:
                back -= 1
            while len(times) and times[event + ahead] - times[event] > limit:
                ahead -= 1
            reach[event, 0], reach[event, 1] = back, ahead
    return reach


@kernel
def _booked(offsets: Int64s, demands: Int32s, days: Int64s, is_booking: Bools) -> Int32s:
    """For each event, its user's next booking that day, or else the day's last."""
    booked = np.empty(len(demands), np.int32)
    for history in range(len(offsets) - 1):
        stop, item = offsets[history + 1], -1
        for event in range(stop - 1, offsets[history] - 1, -1):
            if days[event] != days[stop - 1]:
                stop, item = event + 1, -1
            if is_booking[event]:
                if item < 0:
                    booked[event:stop] = demands[event]
                item = demands[event]
            booked[event] = demands[event] if item < 0 else item
    return booked


@kernel
def _counts(items: Int32s, reach: Array, booked: Int32s, item_count: int) -> Int64s:
    counts = np.zeros(item_count, np.int64)
    for event in range(len(items)):
        leads = len(booked) > 0 and booked[event] != items[event]
        counts[items[event]] += leads or reach[event, 0] > 0 or reach[event, 1] > 0
    return counts
