"""The endpoints that read, merge and erase users."""

from typing import Annotated

from msgspec import Meta, Struct

from maylike.live.asks import Id
from maylike.live.profiles import Profile, profile_of
from maylike.reading.cells import as_id
from maylike.service.endpoints import Section
from maylike.service.worker import Worker

section = Section("Users")


class Merger(Struct, forbid_unknown_fields=True):
    anonymous: Id
    user: Id


class Affected(Struct):
    events: int


@section.route("POST", "/v1/merge", "serving")
async def merge_users(worker: Worker, body: Merger) -> Affected:
    """Make an anonymous id stand for an account, which gets its events and cards: at login."""
    users = as_id(body.anonymous), as_id(body.user)
    return Affected(await worker.errand(lambda: worker.engine.store.merge(*users)))


@section.route("GET", "/v1/users/{id:path}")
async def read_user(
    worker: Worker, id: str, limit: Annotated[int, Meta(ge=1, le=100_000)] = 1000
) -> Profile:
    """A user's latest events, oldest first, and what follows from them."""
    engine = worker.engine
    return await worker.errand(lambda: profile_of(engine.store, engine.model, as_id(id), limit))


@section.route("DELETE", "/v1/users/{id:path}")
async def erase_user(worker: Worker, id: str) -> Affected:
    """Erase a user's events and cards, and stop them counting as anyone's neighbour."""
    return Affected(await worker.errand(lambda: worker.engine.store.erase(as_id(id))))
