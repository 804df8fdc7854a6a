"""The rows of a log, and events as such rows."""

from collections.abc import Iterable, Mapping, Sequence
from hashlib import blake2b
from itertools import compress
from struct import iter_unpack
from typing import Any, NamedTuple, overload
from zlib import crc32

import msgspec
from msgspec import Struct
from msgspec.structs import astuple

from maylike.errors import InputError
from maylike.reading.records import LiveEvent, Record

# Receipts are numbers below this, and times above.
FIRST_TIME = -(1 << 62)

# The `owner` and the `place` of the key which shows that an event's id has been seen.
type Receipt = tuple[int, int]


class Logged(NamedTuple):
    """A row of a log, which `schema` describes."""

    id: int
    arrival: int
    time: int
    owner: int | None
    person: str | None
    body: str
    extra: bytes | None


# The fields of a record but for its user, who has a column.
_FIELDS = [
    (name, kind, Record._field_defaults[name])
    for name, kind in Record.__annotations__.items()
    if name != "user"
]
_Past = msgspec.defstruct("_Past", _FIELDS, gc=False)
_Event = msgspec.defstruct(
    "_Event",
    [*_FIELDS, ("id", str | None, None), ("request", str | None, None)],
    omit_defaults=True,
    gc=False,
)


class _Claim(Struct, array_like=True, gc=False):
    """What a receipt is a hash of."""

    id: str
    user: str
    item: str | None
    action: str


class Extra(Struct, omit_defaults=True):
    """`receipts` are those that an event had under the users that it was merged from."""

    others: dict[str, Any] | None = None
    receipts: list[Receipt] = []


class Packed(NamedTuple):
    """Events by column, which spares the making of objects for each.

    `contents` are the log's columns from `time` on. Each of `receipts` ends with the position of
    its event, and they are sorted, so that each page of their index is visited once.
    """

    contents: tuple[Sequence[Any], ...]
    receipts: list[tuple[int, int, int]]


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    raise InputError(f"A {type(value).__name__} cannot be stored.\nGive what JSON can hold.")


_ENCODER = msgspec.json.Encoder(enc_hook=_plain)
_decode_history = msgspec.json.Decoder(list[_Past]).decode  # type: ignore[valid-type]
_decode_event = msgspec.json.Decoder(_Event).decode
decode_extra = msgspec.json.Decoder(Extra).decode


def as_json(value: Any) -> bytes:
    """JSON escapes NUL, which PostgreSQL's text cannot hold."""
    try:
        return _ENCODER.encode(value)
    except UnicodeEncodeError:
        return _ENCODER.encode(_mended(value))


def _as_lines(values: list[Any]) -> bytes:
    try:
        return _ENCODER.encode_lines(values)
    except UnicodeEncodeError:
        return _ENCODER.encode_lines(_mended(values))


def _mended(value: Any) -> Any:
    """With "?" for each half of a surrogate pair, as the readers have it."""
    if isinstance(value, str):
        return value.encode(errors="replace").decode()
    if isinstance(value, Struct):
        return type(value)(*map(_mended, astuple(value)))
    if isinstance(value, Mapping):
        return {_mended(key): _mended(each) for key, each in value.items()}
    return list(map(_mended, value)) if isinstance(value, list | tuple) else value


@overload
def identity(user: str) -> tuple[int, str]: ...
@overload
def identity(user: str | None) -> tuple[int | None, str | None]: ...
def identity(user: str | None) -> tuple[int | None, str | None]:
    """The `owner` and the `person`. The hash is short enough for many ids to share each value."""
    if user is None:
        return None, None
    person = as_json(user)
    return crc32(person) - (1 << 31), person.decode()


def packed(events: Sequence[LiveEvent], former: Mapping[int, list[Receipt]]) -> Packed:
    """For one event or more. `former` has, by position, their receipts under other users."""
    records, ids, requests, others = zip(*events, strict=True)
    users, *fields = zip(*records, strict=True)
    items, actions, times, *_ = fields
    if None in users or None in times:
        raise InputError("An event for a store needs a user and a time.")
    identities = {user: identity(user) for user in set(users)}
    owners, people = zip(*map(identities.__getitem__, users), strict=True)
    lines = _as_lines(list(map(_Event, *fields, ids, requests, strict=True)))
    bodies = lines.decode().split("\n")[:-1]
    extras: list[bytes | None] = [None] * len(events)
    for row in {*compress(range(len(events)), others), *former}:
        extras[row] = as_json(Extra(dict(others[row] or {}) or None, former.get(row, [])))

    has_id = [each is not None for each in ids]
    # An id alone does not prove a resend: the user, the item and the action must match too.
    places = _places(compress(map(_Claim, ids, users, items, actions, strict=True), has_id))
    rows = compress(range(len(events)), has_id)
    receipts = list(zip(compress(owners, has_id), places, rows, strict=True))
    receipts += [(*receipt, row) for row, earlier in former.items() for receipt in earlier]
    return Packed((times, owners, people, bodies, extras), sorted(receipts))


def _places(claims: Iterable[_Claim]) -> list[int]:
    lines = _as_lines(list(claims)).splitlines()
    digests = b"".join([blake2b(line, digest_size=8).digest() for line in lines])
    return [FIRST_TIME - 1 - (number >> 2) for (number,) in iter_unpack(">Q", digests)]


def given_to(event: LiveEvent, user: str) -> LiveEvent:
    return event._replace(record=event.record._replace(user=user))


def history_of(user: str, bodies: str | None) -> list[Record]:
    """`bodies` are joined by commas, newest first."""
    if not bodies:
        return []
    pasts = _decode_history(f"[{bodies}]")
    return [Record._make((user, *astuple(past))) for past in reversed(pasts)]


def event_of(row: Logged) -> LiveEvent:
    *fields, event_id, request = astuple(_decode_event(row.body))
    record = Record(msgspec.json.decode(row.person or "null"), *fields)
    return LiveEvent(record, event_id, request, decode_extra(row.extra or b"{}").others)


def receipts_of(rows: Sequence[Logged]) -> list[set[Receipt]]:
    found = [set(decode_extra(row.extra or b"{}").receipts) for row in rows]
    if rows:
        for owner, place, position in packed(list(map(event_of, rows)), {}).receipts:
            found[position].add((owner, place))
    return found
