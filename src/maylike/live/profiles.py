"""What a store knows of one user."""

from datetime import UTC, datetime, timedelta
from typing import Any

from msgspec import Struct

from maylike.data.asking import Asked, ask_few
from maylike.data.profile import profiles_of
from maylike.model import Model
from maylike.reading.records import LiveEvent
from maylike.store.contract import Store

_EPOCH = datetime.fromtimestamp(0, UTC)


class Profile(Struct):
    """`home` is the one given, or else inferred. Names are in lower case."""

    user: str
    events: list[dict[str, Any]]
    city: str | None
    home: str | None
    device: str | None
    resident: bool | None


def profile_of(store: Store, model: Model, user: str, limit: int) -> Profile:
    events = store.events_of(user, limit)
    asked = Asked([event.record for event in events], user, 0, {})
    queries = ask_few(model.encoder, model.recommender.catalogue.demands, {}, [asked])
    found = profiles_of(queries)
    about = (names[0] for names in (*found, found.residents))
    return Profile(user, list(map(_fields, events)), *about)  # type: ignore[arg-type]


def _fields(event: LiveEvent) -> dict[str, Any]:
    fields: dict[str, Any] = {**event.record._asdict(), "id": event.id, "request": event.request}
    for name in ("time", "starts", "ends"):
        fields[name] = fields[name] and _EPOCH + timedelta(microseconds=fields[name])
    every = fields | dict(event.others or {})
    return {name: value for name, value in every.items() if value not in (None, ())}
