"""Events as they arrive over HTTP or from Kafka: many users, checked as a file's are."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import repeat
from typing import Any

import polars as pl
from msgspec.structs import replace

from maylike.errors import InputError, without_file_advice
from maylike.reading.cells import LIST_TYPES, as_id, as_text, cell_text
from maylike.reading.frames import column_of
from maylike.reading.headers import HISTORY
from maylike.reading.limits import (
    DEEPEST_SENT_NESTING,
    LONGEST_SENT_ID,
    LONGEST_SENT_LIST,
    LONGEST_SENT_TEXT,
    MOST_SENT_FIELDS,
)
from maylike.reading.records import (
    LiveEvent,
    Record,
    UnusualError,
    match_keys,
    ordinary_columns,
    records_of,
)
from maylike.reading.settings import DataSettings
from maylike.reading.sheets import Sheet, quoted
from maylike.reading.sources import read_table
from maylike.reading.validator import event_columns
from maylike.reading.zones import with_zones

MOST_SHAPES = 1000
LONGEST_DESCRIPTION = 20_000
# A day, in microseconds.
FURTHEST_AHEAD = 86_400_000_000

_IDS = ("user", "item", "session", "id", "request", "action")
_OWN_PLACE = {*Record._fields, "id", "request", "utc_offset"}
_NUMBERS = {int, float, type(None)}


def read_live_events(
    events: Sequence[Mapping[str, Any]],
    settings: DataSettings,
    now: int,
    sent: Sequence[int] | None = None,
) -> list[LiveEvent]:
    """One for each event, in order. `now` is in microseconds since 1970 in UTC.

    An event with no time takes its entry of `sent`, or else `now`.
    The first fault found refuses them all, with an `InputError` that starts `events[index]`.
    """
    # Senders may spell their fields differently, so each set of fields is read on its own.
    shapes: dict[tuple[str, ...], list[int]] = {}
    for index, event in enumerate(events):
        if type(event) is not dict and not isinstance(event, Mapping):
            raise InputError(f"events[{index}]: an event is an object with named fields.")
        # A null must not hide another spelling that has a value, as `userId` would `anonymousId`.
        names = tuple(event)
        if len(names) <= MOST_SENT_FIELDS and None in event.values():
            names = tuple(name for name in names if event[name] is not None)
        shapes.setdefault(names, []).append(index)
    if len(shapes) > MOST_SHAPES:
        raise InputError(
            f"events: a batch may have {MOST_SHAPES} sets of fields. Send it in parts."
        )
    read: dict[int, LiveEvent] = {}
    for names, indexes in shapes.items():
        alike = _Alike([events[index] for index in indexes], indexes, names, settings)
        read.update(zip(indexes, alike.read(now, sent), strict=True))
    return [read[index] for index in range(len(events))]


def user_of(event: object, settings: DataSettings) -> str | None:
    """Whose event it is, if that much can be read of it."""
    if not isinstance(event, Mapping):
        return None
    claims = [(HISTORY.claim(name[:LONGEST_SENT_ID], settings.columns), name) for name in event]
    for _, name in sorted(each for each in claims if each[0] and each[0][0] == "user"):
        if not _excess(event[name], LONGEST_SENT_ID):
            with suppress(InputError):
                return as_id(event[name])
    return None


def check_sizes(rows: Sequence[Any], noun: str) -> None:
    """Refuse a history or some items whose fields are too many, or hold too much."""
    objects = [(index, row) for index, row in enumerate(rows) if isinstance(row, Mapping)]
    names = set().union(*(row for _, row in objects))
    if len(names) > 2 * MOST_SENT_FIELDS or any(len(name) > LONGEST_SENT_ID for name in names):
        raise InputError(
            f"{noun}: there may be {2 * MOST_SENT_FIELDS} fields in all, each with a name of "
            f"at most {LONGEST_SENT_ID} characters."
        )
    for index, row in objects:
        for name, value in row.items():
            is_short = isinstance(value, int | float | None) or (
                type(value) is str and len(value) <= LONGEST_DESCRIPTION
            )
            if not is_short and (problem := _excess(value, LONGEST_DESCRIPTION)):
                raise InputError(f"{noun}[{index}]: the field {quoted(name)} {problem}.")


def live_events_of(table: pl.DataFrame) -> list[LiveEvent]:
    """The rows of a table of `Events` that has times."""
    columns = with_zones(table).to_dict(as_series=False)
    if "shown" in columns:
        columns["shown"] = [tuple(shown or ()) for shown in columns["shown"]]
    return _assembled(columns)


def _assembled(columns: dict[str, list[Any]]) -> list[LiveEvent]:
    names = [name for name in columns if name not in _OWN_PLACE]
    others = [
        {name: value for name, value in zip(names, row, strict=True) if value is not None} or None
        for row in zip(*(columns[name] for name in names), strict=True)
    ]
    details = [column or repeat(None) for column in (columns.get("id"), columns.get("request"))]
    rows = zip(records_of(columns), *details, others or repeat(None), strict=False)
    return list(map(LiveEvent._make, rows))


@dataclass(frozen=True)
class _Numbered(Sheet):
    indexes: Sequence[int] = field(default=())

    def place(self, row: int) -> str:
        return f"events[{self.indexes[row]}]"


class _Alike:
    """Events that have the same fields, as columns under our names."""

    def __init__(
        self,
        events: list[Mapping[str, Any]],
        indexes: list[int],
        names: tuple[str, ...],
        settings: DataSettings,
    ) -> None:
        self.indexes = indexes
        self.settings = settings
        self.keys = self._match(names)
        self.given = {ours: [event[key] for event in events] for ours, key in self.keys.items()}

    def read(self, now: int, sent: Sequence[int] | None) -> list[LiveEvent]:
        for column, values in self.given.items():
            self._check_sizes(column, values)
        times = self.given.get("time") or [None] * len(self.indexes)
        self.given["time"] = [
            (sent[index] if sent else now) if _is_blank(time) else time
            for index, time in zip(self.indexes, times, strict=True)
        ]
        try:
            columns = self._ordinary_columns()
        except UnusualError, InputError:
            events = live_events_of(self._table())
        else:
            events = _assembled(columns)

        for row, event in enumerate(events):
            if event.record.user is None:
                raise self._fault(row, "user", "has no value")
            if (event.record.time or 0) > now + FURTHEST_AHEAD:
                raise self._fault(row, "time", "is more than a day ahead of the server's clock")
        return events

    def _match(self, names: tuple[str, ...]) -> dict[str, str]:
        place = f"events[{self.indexes[0]}]"
        if len(names) > MOST_SENT_FIELDS:
            raise InputError(f"{place}: an event may have at most {MOST_SENT_FIELDS} fields.")
        for name in names:
            if not isinstance(name, str) or len(name) > LONGEST_SENT_ID:
                raise InputError(
                    f"{place}: the field name {quoted(name)} is not text of at most "
                    f"{LONGEST_SENT_ID} characters."
                )
        try:
            keys = match_keys(frozenset(names), tuple(self.settings.columns.items()))
        except InputError as error:
            raise InputError(place + str(error).removeprefix(HISTORY.noun)) from None
        if "user" not in keys:
            raise InputError(f'{place}: there is no "user" field, or it has no value.')
        return keys

    def _fault(self, row: int, column: str, problem: str) -> InputError:
        name = quoted(self.keys.get(column, column))
        return InputError(f"events[{self.indexes[row]}]: the field {name} {problem}.")

    def _check_sizes(self, column: str, values: list[Any]) -> None:
        longest = LONGEST_SENT_ID if column in _IDS else LONGEST_SENT_TEXT
        if {*map(type, values)} == {str} and max(map(len, values)) <= LONGEST_SENT_ID:
            return
        for row, value in enumerate(values):
            if value is None or (type(value) is int and value.bit_length() < 64):
                continue
            is_shown = column == "shown"
            if problem := _excess_of_shown(value) if is_shown else _excess(value, longest):
                raise self._fault(row, column, problem)

    def _ordinary_columns(self) -> dict[str, list[Any]]:
        columns = ordinary_columns(self.given, len(self.indexes), self.settings)
        for column in sorted(self.given.keys() - _OWN_PLACE):
            columns[column] = list(
                map(_price if column == "price" else as_text, self.given[column])
            )
        return columns

    def _table(self) -> pl.DataFrame:
        """The table reader alone knows the rarer spellings and words the errors."""
        # It reads a column of mixed types as text, which would let a list or `true` pass as an id.
        for column in ("user", "item", "session", "id", "request"):
            for row, value in enumerate(self.given.get(column, ())):
                if isinstance(value, (bool, Mapping, *LIST_TYPES)):
                    raise self._fault(row, column, "is not text or a whole number")
        if "item" not in self.given:
            self.given["item"] = [None] * len(self.indexes)
        frame = pl.DataFrame({name: column_of(values) for name, values in self.given.items()})
        table = read_table(frame, HISTORY, replace(self.settings, columns={}, skip_bad_rows=False))
        table.sheets = [_Numbered("events", frame.columns, frame, indexes=self.indexes)]
        table.matches = [{name: self.keys.get(name, name) for name in self.given}]
        try:
            return pl.DataFrame(event_columns(table, table.ids("user")))
        except InputError as error:
            raise InputError(without_file_advice(error)) from None


def _is_blank(value: Any) -> bool:
    return value is None or (type(value) is str and not value.strip())


def _price(value: Any) -> float | None:
    if type(value) not in _NUMBERS or (value is not None and not abs(value) < 1e300):
        raise UnusualError
    return None if value is None else float(value)


def _excess_of_shown(value: Any) -> str | None:
    if isinstance(value, str):
        # A list may also come written out, as ['a', 'b'].
        value = value.split("," if value.lstrip().startswith("[") else "|", LONGEST_SENT_LIST)
    if not isinstance(value, LIST_TYPES):
        return _excess(value, LONGEST_SENT_ID)
    if len(value) > LONGEST_SENT_LIST:
        return f"lists more than {LONGEST_SENT_LIST:,} ids"
    if {*map(type, value)} == {str} and max(map(len, value)) <= LONGEST_SENT_ID:
        return None
    return next(filter(None, (_excess(part, LONGEST_SENT_ID) for part in value)), None)


def _excess(value: Any, longest: int) -> str | None:
    """What is too large about a value. It stops at the limit, however large the value is."""
    total = 0
    for size, depth in _parts(value, 0):
        total += size
        if depth > DEEPEST_SENT_NESTING:
            return f"is nested more than {DEEPEST_SENT_NESTING} deep"
        if total > longest:
            return f"is longer than {longest:,} characters"
    try:
        cell_text(value)
    except UnicodeEncodeError:
        return "holds an object with half of a surrogate pair"
    return None


def _parts(value: Any, depth: int) -> Iterator[tuple[int, int]]:
    """The length and the depth of everything in a value."""
    if isinstance(value, str | bytes):
        yield len(value), depth
    elif isinstance(value, (Mapping, *LIST_TYPES)):
        yield 0, depth + 1
        for part in value:
            yield 1, depth
            yield from _parts(part, depth + 1)
            if isinstance(value, Mapping):
                yield from _parts(value[part], depth + 1)
    else:
        # Python refuses to write out a very long integer.
        yield (value.bit_length() // 3 if isinstance(value, int) else len(str(value))), depth
