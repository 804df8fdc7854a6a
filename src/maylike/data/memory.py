"""The latest events that a model learned from, kept so that an update can build on them."""

from dataclasses import replace

import numpy as np
import polars as pl

from maylike.data.histories import PER_EVENT, Histories, Texts
from maylike.data.joining import Extent, joined, only
from maylike.errors import InputError
from maylike.kernels.arrays import Array, Bools
from maylike.kernels.ragged import Ragged, offsets_of
from maylike.parts import Parts

REMEMBERED = 5_000_000
# Other context can be anything, personal details included.
KEPT_CONTEXT = ("city", "home", "device")


def remembered(shards: Parts[Histories]) -> Histories:
    """The log's latest events, and nothing about the others."""
    events = Extent.of(shards).events
    kept = min(REMEMBERED, events)

    def latest(log: Histories) -> Histories:
        context = {name: log.context[name] for name in KEPT_CONTEXT if name in log.context}
        keep = _latest(log, len(log.rows) * kept // max(events, 1))
        return only(replace(log, context=context, cards=None), keep)

    return joined(list(shards.map(latest)))


def _latest(log: Histories, most: int) -> Bools:
    if log.has_times or most >= len(log.rows):
        return log.rows >= len(log.rows) - most
    # With no times only a whole history can be recognised when it is given again.
    order = (-log.rows[log.offsets[1:] - 1]).argsort()
    order = order[log.lengths[order] <= most]
    return np.isin(log.owners, order[log.lengths[order].cumsum() <= most])


def with_memory(
    memory: Histories, shards: Parts[Histories], idle_seconds: float
) -> Parts[tuple[Histories, Bools]]:
    """Each shard `merged` with what is remembered of its users, and with a share of the others."""
    users = memory.users
    found = shards.numbered_map(lambda number, log: np.isin(users, log.users) * (number + 1))
    homes = found.reduce(np.maximum) - 1
    homes = np.where(homes < 0, np.arange(len(users)) % len(shards), homes)

    def merge(number: int, log: Histories) -> tuple[Histories, Bools]:
        return merged(only(memory, (homes == number).repeat(memory.lengths)), log, idle_seconds)

    return shards.numbered_map(merge)


def merged(memory: Histories, log: Histories, idle_seconds: float) -> tuple[Histories, Bools]:
    """Both logs as one, with events that are in both counted once, and which events are new.

    So an update may be given the whole log, or only what came since.
    """
    if memory.has_times != log.has_times:
        raise InputError(
            f"The model's log had {'' if memory.has_times else 'no '}times, and these events "
            f"{'do' if log.has_times else 'do not'}, so they have no common order. Train again."
        )
    repeated = _repeats(memory, log)
    is_new = np.ones(len(log.demands), np.bool_)
    is_new[repeated[repeated >= 0]] = False
    # The remembered copy is kept, since the new table may have fewer columns.
    log = replace(log.where(is_new), given_dwell=log.given_dwell[is_new])

    def both(name: str) -> Array:
        return np.concatenate([getattr(memory, name), getattr(log, name)])

    # An event's place in the whole is by time, then the memory first, then as it stood.
    rows = np.concatenate([memory.rows, memory.shown.size + log.rows])
    chronology = np.lexsort((rows, both("times"))) if len(memory.demands) else rows.argsort()
    users = np.concatenate([memory.users[memory.owners], log.users[log.owners]])
    by_user = pl.DataFrame({"user": users[chronology]}).with_row_index()
    by_user = by_user.group_by("user", maintain_order=True).all()
    places = by_user["index"].explode().to_numpy().astype(np.int64)
    order, rows = chronology[places], rows[chronology]
    context = {
        name: Texts.joined([memory.texts(name), log.texts(name)]).take(rows)
        for name in KEPT_CONTEXT
        if name in memory.context or name in log.context
    }
    whole = Histories(
        **{name: both(name)[order] for name in PER_EVENT},
        offsets=offsets_of(by_user["index"].list.len().to_numpy()),
        users=by_user["user"].to_numpy(writable=True),
        rows=places,
        shown=Ragged.stack([memory.shown, log.shown]).take(rows),
        context=context,
        has_times=log.has_times,
    )
    # A session that ran across the two logs goes on.
    crosses = np.diff(order >= len(memory.demands), prepend=False)
    whole.opens_session[crosses & (np.diff(whole.times, prepend=0) <= idle_seconds * 1e6)] = False
    whole.opens_session[whole.offsets[:-1]] = True
    return whole, order >= len(memory.demands)


def _repeats(memory: Histories, log: Histories) -> Array:
    """For each remembered event, the same event in the log, or -1."""
    names = ["user", "times", "demands", "actions"]

    def identities(events: Histories) -> pl.DataFrame:
        columns = {name: getattr(events, name) for name in names[1:]}
        frame = pl.DataFrame({"user": events.users[events.owners], **columns})
        # Equal events are told apart by how many came before.
        identity = frame.hash_rows().to_numpy()
        order = identity.argsort(kind="stable")
        turns = np.empty(len(order), np.uint64)
        turns[order] = np.arange(len(order)) - identity[order].searchsorted(identity[order])
        return pl.DataFrame({"identity": identity + turns})

    found = identities(memory).join(
        identities(log).with_row_index(), "identity", "left", maintain_order="left"
    )
    repeated = found["index"].cast(pl.Int64).fill_null(-1).to_numpy()
    if memory.has_times or not len(log.demands):
        return repeated
    # With no times, a revisit looks like a repeat; only a history given from its start is one.
    places = np.arange(len(repeated)) - memory.offsets[memory.owners]
    is_astray = (repeated < 0) | (repeated - log.offsets[log.owners[repeated]] != places)
    is_partial = np.bincount(memory.owners, is_astray, len(memory)) > 0
    return np.where(is_partial[memory.owners], -1, repeated)
