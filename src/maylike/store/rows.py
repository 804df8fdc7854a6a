"""The rows of a log, and an event as one."""

from collections.abc import Mapping, Sequence
from hashlib import blake2b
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


class Extra(Struct, omit_defaults=True):
    """`receipts` are those that an event had under the users that it was merged from."""

    others: dict[str, Any] | None = None
    receipts: list[Receipt] = []


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    raise InputError(f"A {type(value).__name__} cannot be stored.\nGive what JSON can hold.")


_encode = msgspec.json.Encoder(enc_hook=_plain).encode
_decode_history = msgspec.json.Decoder(list[_Past]).decode  # type: ignore[valid-type]
_decode_event = msgspec.json.Decoder(_Event).decode
decode_extra = msgspec.json.Decoder(Extra).decode


def as_json(value: Any) -> bytes:
    """JSON escapes NUL, which PostgreSQL's text cannot hold."""
    try:
        return _encode(value)
    except UnicodeEncodeError:
        return _encode(_mended(value))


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


def receipt_of(owner: int, event: LiveEvent) -> Receipt | None:
    """An id alone does not prove a resend: the user, the item and the action must match too."""
    if event.id is None:
        return None
    record = event.record
    digest = blake2b(as_json((event.id, record.user, record.item, record.action)), digest_size=8)
    return owner, FIRST_TIME - 1 - (int.from_bytes(digest.digest()) >> 2)


def event_content(event: LiveEvent, former: Sequence[Receipt] = ()) -> tuple[Any, ...]:
    """The columns from `time` on."""
    record = event.record
    if record.user is None or record.time is None:
        raise InputError("An event for a store needs a user and a time.")
    body = as_json(_Event(*record[1:], event.id, event.request)).decode()
    extra = None
    if event.others or former:
        extra = as_json(Extra(dict(event.others) if event.others else None, list(former)))
    return record.time, *identity(record.user), body, extra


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


def receipts_of(row: Logged) -> set[Receipt]:
    assert row.owner is not None
    receipts = {*decode_extra(row.extra or b"{}").receipts, receipt_of(row.owner, event_of(row))}
    return {receipt for receipt in receipts if receipt}
