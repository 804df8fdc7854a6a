"""Shards of histories seen together: their extent in time, and some of them as one."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from maylike.config import Config
from maylike.data.histories import PER_EVENT, Histories, Texts
from maylike.kernels.arrays import Bools, Int64s
from maylike.kernels.ragged import Ragged, offsets_of
from maylike.parts import Parts

_LIMITS = np.iinfo(np.int64)


class Extent(NamedTuple):
    """How many events there are, and the times of the first and the last."""

    events: int
    first: int
    last: int

    @staticmethod
    def of(shards: Parts[Histories]) -> Extent:
        def measure(log: Histories) -> Extent:
            first, last = log.times.min(initial=_LIMITS.max), log.times.max(initial=_LIMITS.min)
            return Extent(len(log.times), int(first), int(last))

        return shards.map(measure).reduce(Extent.merged)

    def merged(self, other: Extent) -> Extent:
        first, last = min(self.first, other.first), max(self.last, other.last)
        return Extent(self.events + other.events, first, last)


def sampled[Part](shards: Parts[Part], config: Config) -> list[Part]:
    """The shards that make up the sample. Each is a random draw of users, so the first will do."""
    return list(shards.head(max(config.sample_events // config.shard_events, 1)))


def some_times(times: Parts[Int64s]) -> Int64s:
    """About one shard's worth, drawn evenly from all of them."""
    step = len(times)
    return np.concatenate(list(times.map(lambda each: each[::step].copy())))


class Marked(NamedTuple):
    """Some whole histories. Each row of `marks` says something of their events."""

    log: Histories
    marks: Bools

    @staticmethod
    def of(log: Histories, wanted: Bools, *marks: Bools) -> Marked:
        """The users who have a `wanted` event."""
        keep = (np.bincount(log.owners[wanted], minlength=len(log)) > 0)[log.owners]
        return Marked(only(log, keep), np.stack(marks)[:, keep])

    @staticmethod
    def gathered(shards: Parts[Marked]) -> Marked:
        logs, marks = zip(*shards, strict=True)
        return Marked(joined(logs), np.hstack(marks))


def only(log: Histories, keep: Bools) -> Histories:
    """Some events, and no trace of the others or of users who have none left."""
    kept = log.where(keep)
    is_kept_row = np.bincount(kept.rows, minlength=log.shown.size) > 0
    rows, numbers = is_kept_row.nonzero()[0], np.where(is_kept_row, is_kept_row.cumsum() - 1, -1)
    some = kept.lengths > 0
    return replace(
        kept,
        offsets=offsets_of(kept.lengths[some]),
        users=kept.users[some],
        given_dwell=log.given_dwell[keep],
        rows=numbers[kept.rows],
        shown=log.shown.take(rows),
        context={name: texts.take(rows) for name, texts in log.context.items()},
        cards=None if log.cards is None else np.append(numbers, -1)[log.cards[rows]],
    )


def joined(logs: Sequence[Histories]) -> Histories:
    """Logs of different users as one, in which their histories follow one another."""
    if len(logs) == 1:
        return logs[0]
    sizes = np.array([log.shown.size for log in logs])
    starts = sizes.cumsum() - sizes
    # Each log's rows are spread evenly over the whole, or with times are in time order.
    moments = np.concatenate([np.arange(size) / size for size in sizes])
    rows = np.concatenate([log.rows + start for log, start in zip(logs, starts, strict=True)])
    events = {name: np.concatenate([getattr(log, name) for log in logs]) for name in PER_EVENT}
    if logs[0].has_times:
        moments[rows] = events["times"]
    order = moments.argsort(kind="stable")
    numbers = np.full(len(order) + 1, -1)
    numbers[order] = np.arange(len(order))
    cards = None
    if any(log.cards is not None for log in logs):
        cards = numbers[np.concatenate([*map(_cards_from, logs, starts, strict=True)])[order]]
    names = dict.fromkeys(name for log in logs for name in log.context)
    return Histories(
        **events,
        offsets=offsets_of(np.concatenate([log.lengths for log in logs])),
        users=np.concatenate([log.users for log in logs]),
        rows=numbers[rows],
        shown=Ragged.stack([log.shown for log in logs]).take(order),
        context={
            name: Texts.joined([log.texts(name) for log in logs]).take(order) for name in names
        },
        has_times=logs[0].has_times,
        cards=cards,
    )


def _cards_from(log: Histories, start: int) -> np.ndarray:
    if log.cards is None:
        return np.full(log.shown.size, -1)
    return np.where(log.cards < 0, -1, log.cards + start)
