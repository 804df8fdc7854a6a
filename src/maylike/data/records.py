"""One user's history, for a single request.

A Polars call takes a tenth of the time that a whole request has, so ordinary histories are read
in plain Python. Anything else goes to the table reader, which alone knows the rarer spellings
and words the errors.
"""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from maylike.data.actions import canonical_action, needs_item
from maylike.data.cells import as_id, as_text, cell_list
from maylike.data.events import LONGEST_DWELL, check_events
from maylike.data.frames import is_frame
from maylike.data.headers import HISTORY, Layout
from maylike.data.settings import DataSettings
from maylike.data.sheets import quoted
from maylike.data.tables import read_table
from maylike.data.times import quick_time, read_times
from maylike.errors import InputError

__all__ = ["Record", "as_id", "as_text", "as_time", "read_history"]

_LONE_TIME = Layout("request", {"time": ""})


class Record(NamedTuple):
    """One event. `time` is in microseconds since 1970 in UTC, and `dwell` in seconds."""

    user: str | None = None
    item: str | None = None
    action: str = "view"
    time: int | None = None
    session: str | None = None
    dwell: float | None = None
    query: str | None = None
    kind: str | None = None
    market: str | None = None
    shown: tuple[str, ...] = ()


class _UnusualError(Exception):
    """The history needs the table reader."""


def as_time(value: object, settings: DataSettings) -> int:
    """A time in any spelling that a log may use, as microseconds since 1970 in UTC."""
    if (instant := quick_time(value, settings)) is not None:
        return instant
    strict = DataSettings(day_first=settings.day_first, timezone=settings.timezone)
    table = read_table([{"time": value}], _LONE_TIME, strict)
    try:
        return int(read_times(table, "time", required=True).instants[0])
    except InputError as error:
        if "day_first" in str(error):
            raise
        raise InputError(
            f"cannot read {quoted(value)} as a time between 1990 and 2100.\n"
            "Give ISO 8601, as in 2026-03-14T18:00:00+08:00, or epoch seconds."
        ) from None


def read_history(history: Any, settings: DataSettings) -> list[Record]:
    """A sequence of item ids or of event dicts, or a frame of events, in time order."""
    if not isinstance(history, list | tuple):
        if is_frame(history):
            return _read_as_table(history, settings)
        history = _as_list(history)
    if not any(isinstance(entry, dict | Record) or hasattr(entry, "keys") for entry in history):
        return [Record(None, as_id(entry)) for entry in history]
    events = [entry if type(entry) is dict else _as_event(entry) for entry in history]
    try:
        return _read_ordinary(events, settings)
    except _UnusualError:
        return _read_as_table(events, settings)


def _as_list(history: Any) -> list[Any]:
    if isinstance(history, str | Mapping):
        raise InputError(
            f"A history is a list, not a single {type(history).__name__}.\n"
            f"Put it in brackets: [{history!r}]."
        )
    if isinstance(history, set | frozenset | bytes) or not isinstance(history, Iterable):
        raise InputError(
            f"A history cannot be a {type(history).__name__}.\n"
            "Give a list of item ids or of events, oldest first, or a frame of events."
        )
    return list(history.to_pylist() if hasattr(history, "to_pylist") else history)


def _as_event(entry: Any) -> dict[str, Any]:
    if isinstance(entry, Record):
        return {name: value for name, value in entry._asdict().items() if value is not None}
    return dict(entry) if hasattr(entry, "keys") else {"item": as_id(entry)}


def _read_as_table(source: Any, settings: DataSettings) -> list[Record]:
    table = read_table(source, HISTORY, settings)
    nobody = pl.repeat(None, table.frame.height, dtype=pl.String, eager=True)
    users = table.ids("user") if "user" in table else nobody
    if len(named := users.drop_nulls().unique(maintain_order=True)) > 1:
        raise InputError(
            f"A history is one user's events, but this has {len(named):,} users, such as "
            f"{quoted(named[0])} and {quoted(named[1])}.\nFilter it, or ask for a batch."
        )
    events = check_events(table, users, allow_empty=True).table
    rows = events.select(name for name in Record._fields if name in events.columns).to_dicts()
    return [Record(**row | {"shown": tuple(row.get("shown") or ())}) for row in rows]


@lru_cache(maxsize=256)
def _match(keys: frozenset[str], chosen: tuple[tuple[str, str], ...]) -> dict[str, str]:
    if not all(isinstance(key, str) for key in keys):
        raise _UnusualError
    return HISTORY.match(sorted(keys), dict(chosen), HISTORY.noun)


def _read_ordinary(events: Sequence[dict[str, Any]], settings: DataSettings) -> list[Record]:
    """Works by column, so that a column which no event has costs nothing."""
    keys = _match(frozenset().union(*events), tuple(settings.columns.items()))
    nothing: list[Any] = [None] * len(events)

    def given(column: str) -> list[Any]:
        return [event.get(keys[column]) for event in events] if column in keys else nothing

    def read(column: str, reader: Any) -> list[Any]:
        if column not in keys:
            return nothing
        return [None if value is None else reader(value) for value in given(column)]

    def time(value: Any) -> int:
        if (instant := quick_time(value, settings)) is None:
            raise _UnusualError
        return instant

    users, items, times = read("user", _id), read("item", _id), read("time", time)
    spellings = read("action", _text)
    meanings = {
        text: canonical_action(text, settings) if text else "view" for text in set(spellings)
    }
    actions = [meanings[text] for text in spellings]
    if len(set(users) - {None}) > 1 or ("time" in keys and None in times):
        raise _UnusualError
    if None in items and any(
        item is None and needs_item(action, settings)
        for item, action in zip(items, actions, strict=True)
    ):
        raise _UnusualError
    # A record does not hold these, but a bad one must be refused here as it is in a log.
    read("starts", time), read("ends", time), read("request", _id)

    columns = [users, items, actions, times, read("session", _id), read("dwell", _dwell)]
    columns += [read(name, _text) for name in ("query", "kind", "market")]
    columns.append([parts or () for parts in read("shown", _shown)])
    records = list(map(Record._make, zip(*columns, strict=True)))
    if "id" in keys:
        return _without_resent(records, read("id", _id))
    return sorted(records, key=attrgetter("time")) if "time" in keys else records


def _without_resent(records: list[Record], ids: list[str | None]) -> list[Record]:
    first: dict[object, Record] = {}
    for row in sorted(range(len(records)), key=lambda row: records[row].time or 0):
        record = records[row]
        first.setdefault((ids[row] or row, record.user, record.item, record.action), record)
    return list(first.values())


def _id(value: Any) -> str | None:
    if type(value) is str:
        return value.strip() or None
    try:
        return as_id(value)
    except InputError:
        raise _UnusualError from None


def _text(value: Any) -> str | None:
    if type(value) is not str:
        raise _UnusualError
    return as_text(value)


def _dwell(value: Any) -> float:
    if type(value) not in (int, float) or not 0 <= value <= LONGEST_DWELL:
        raise _UnusualError
    # Rounded as a log's are, so that both give a model the same features.
    return float(np.float32(value))


def _shown(value: Any) -> tuple[str, ...]:
    if type(value) is str and value.lstrip().startswith("["):
        raise _UnusualError
    return tuple(cell_list(value))
