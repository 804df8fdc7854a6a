"""One user's history, for a single request.

A Polars call takes a tenth of the time that a whole request has, so ordinary histories are read
in plain Python. Anything else goes to the table reader, which alone knows the rarer spellings
and words the errors.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence, Sized
from functools import lru_cache
from itertools import islice, repeat
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from maylike.errors import InputError
from maylike.reading.actions import canonical_action, is_page_view, needs_item
from maylike.reading.cells import LIST_TYPES, as_id, as_text, cell_list, cell_text
from maylike.reading.events import check_events
from maylike.reading.formats.importing import needs_importing
from maylike.reading.frames import is_frame
from maylike.reading.headers import CONTEXT, HISTORY, Layout
from maylike.reading.limits import (
    LONGEST_HISTORY,
    LONGEST_ID,
    LONGEST_LIST,
    check_columns,
    check_history,
)
from maylike.reading.settings import DataSettings
from maylike.reading.sheets import quoted
from maylike.reading.sources import read_table
from maylike.reading.times import quick_time, read_times
from maylike.reading.validator import LONGEST_DWELL
from maylike.reading.zones import stated_zone, with_zones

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
    starts: int | None = None
    ends: int | None = None
    city: str | None = None
    home: str | None = None
    device: str | None = None
    timezone: str | None = None


class LiveEvent(NamedTuple):
    """An event for a store. Its record has a user and a time; `others` are its further columns."""

    record: Record
    id: str | None = None
    request: str | None = None
    others: Mapping[str, Any] | None = None


class UnusualError(Exception):
    """The events need the table reader."""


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
    check_history(len(history))
    types = set(map(type, history))
    if not any(found is Record or hasattr(found, "keys") for found in types):
        return [Record(None, as_id(entry)) for entry in history]
    events = history if types == {dict} else [_as_event(entry) for entry in history]
    try:
        return _read_ordinary(events, settings)
    except UnusualError:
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
    return list(
        history.to_pylist()
        if hasattr(history, "to_pylist")
        else islice(history, LONGEST_HISTORY + 1)
    )


def _as_event(entry: Any) -> dict[str, Any]:
    if isinstance(entry, Record):
        return {name: value for name, value in entry._asdict().items() if value is not None}
    return dict(entry) if hasattr(entry, "keys") else {"item": as_id(entry)}


def _read_as_table(source: Any, settings: DataSettings) -> list[Record]:
    if isinstance(source, Sized):
        check_history(len(source))
    table = read_table(source, HISTORY, settings)
    check_history(table.frame.height)
    nobody = pl.repeat(None, table.frame.height, dtype=pl.String, eager=True)
    users = table.ids("user") if "user" in table else nobody
    events = check_events(table, users).table
    if len(named := events["user"].drop_nulls().unique(maintain_order=True)) > 1:
        raise InputError(
            f"A history is one user's events, but this has {len(named):,} users, such as "
            f"{quoted(named[0])} and {quoted(named[1])}.\nFilter it, or ask for a batch."
        )
    events = with_zones(events)
    rows = events.select(name for name in Record._fields if name in events.columns).to_dicts()
    return [Record(**row)._replace(shown=tuple(row.get("shown") or ())) for row in rows]


@lru_cache(maxsize=256)
def match_keys(keys: frozenset[str], chosen: tuple[tuple[str, str], ...]) -> dict[str, str]:
    if not all(isinstance(key, str) for key in keys):
        raise UnusualError
    return HISTORY.match(sorted(keys), dict(chosen), HISTORY.noun)


def _read_ordinary(events: Sequence[dict[str, Any]], settings: DataSettings) -> list[Record]:
    names = frozenset().union(*events)
    check_columns(names, HISTORY.noun)
    chosen = tuple(settings.columns.items())
    if needs_importing(names, chosen):
        raise UnusualError
    keys = match_keys(names, chosen)
    given = {column: [event.get(key) for event in events] for column, key in keys.items()}
    if any(map(_may_be_too_large, given.values())):
        raise UnusualError
    columns = ordinary_columns(given, len(events), settings)
    if "user" in columns and len({*columns["user"]} - {None}) > 1:
        raise UnusualError
    records = records_of(columns)
    if "id" in columns:
        return _without_resent(records, columns["id"])
    return sorted(records, key=attrgetter("time")) if "time" in columns else records


def _may_be_too_large(values: list[Any]) -> bool:
    """Whether the table reader has to hold these to its limits."""
    for value in values:
        if type(value) is str:
            if len(value) > LONGEST_ID:
                return True
        elif type(value) is dict or (
            type(value) in (list, tuple) and (len(value) > LONGEST_LIST or _has_large_part(value))
        ):
            return True
    return False


def _has_large_part(parts: Sequence[Any]) -> bool:
    return any(
        len(part) > LONGEST_ID if type(part) is str else isinstance(part, dict | list | tuple)
        for part in parts
    )


def ordinary_columns(
    given: Mapping[str, list[Any]], rows: int, settings: DataSettings
) -> dict[str, list[Any]]:
    """Works by column, so that a column which no event has costs nothing."""
    columns: dict[str, list[Any]] = {}
    for column, values in given.items():
        if column in _TIMES and any(value is not None for value in values):
            columns[column] = _times(values, column, settings)
        elif column == "action":
            columns[column] = _actions(values, settings)
        elif read := _READERS.get(column):
            columns[column] = list(map(read, values))

    if "time" in columns and "timezone" not in columns:
        columns["timezone"] = list(map(stated_zone, given["time"]))
    if None in (items := columns.setdefault("item", [None] * rows)):
        for row, text in enumerate(given.get("action", ())):
            if items[row] is None and text and is_page_view(text):
                columns["action"][row] = "visit"
        pairs = zip(items, columns.get("action") or repeat("view"), strict=False)
        if any(item is None and needs_item(action, settings) for item, action in pairs):
            raise UnusualError
    return columns


def records_of(columns: Mapping[str, Sequence[Any]]) -> list[Record]:
    fields = [columns.get(name) or repeat(blank) for name, blank in Record._field_defaults.items()]
    return list(map(Record._make, zip(*fields, strict=False))) if columns["item"] else []


def _times(values: list[Any], column: str, settings: DataSettings) -> list[int | None]:
    instants = [quick_time(value, settings) for value in values]
    if instants.count(None) > (0 if column == "time" else sum(v is None for v in values)):
        raise UnusualError
    return instants


def _actions(values: list[Any], settings: DataSettings) -> list[str]:
    if not {*map(type, values)} <= {str, type(None)}:
        raise UnusualError
    meanings = {text: canonical_action(text or "", settings) for text in set(values)}
    return [meanings[text] for text in values]


def _without_resent(records: list[Record], ids: list[str | None]) -> list[Record]:
    first: dict[object, Record] = {}
    for row in sorted(range(len(records)), key=lambda row: records[row].time or 0):
        record = records[row]
        first.setdefault((ids[row] or row, record.user, record.item, record.action), record)
    return list(first.values())


def _id(value: Any) -> str | None:
    if type(value) is str or value is None:
        return cell_text(value)
    # NaN and its like mean no value, but an empty list is a mistake.
    return as_id(value) if isinstance(value, LIST_TYPES) or cell_text(value) else None


def _dwell(value: Any) -> float | None:
    if value is None:
        return None
    if type(value) not in (int, float) or not 0 <= value <= LONGEST_DWELL:
        raise UnusualError
    # Rounded as a log's are, so that both give a model the same features.
    return float(np.float32(value))


def _shown(value: Any) -> tuple[str, ...]:
    if type(value) is str and value.lstrip().startswith("["):
        raise UnusualError
    return tuple(cell_list(value))


_TIMES = ("time", "starts", "ends")
_READERS: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys(["user", "item", "session", "id", "request"], _id),
    **dict.fromkeys(["query", "kind", "market", *CONTEXT], as_text),
    "dwell": _dwell,
    "shown": _shown,
}
