"""What a store records of each chore, by which machines take turns at it."""

from collections.abc import Callable
from typing import Any

import msgspec
from msgspec import Struct

from maylike.data.histories import SECOND
from maylike.errors import ConflictError
from maylike.store import Store

TOPIC = "chores"
RETRAINING = "retraining"
FIGURES = "figures"
EXPIRY = "expiry"
# A machine that has not renewed its claim on a chore for this long has died.
CLAIM_SECONDS = 60


class Chore(Struct):
    """Times are microseconds since 1970. `outcome` tells how the last run ended."""

    requested: bool = False
    holder: str | None = None
    renewed: int = 0
    started: int = 0
    finished: int = 0
    outcome: str = ""

    def is_running(self, now: int) -> bool:
        return self.holder is not None and now - self.renewed < CLAIM_SECONDS * SECOND


def chore(store: Store, name: str) -> Chore:
    return msgspec.convert(store.topic(TOPIC).get(name, {}), Chore)


def request_retraining(store: Store, now: int) -> Chore:
    def request(state: Chore) -> None:
        if state.is_running(now):
            raise ConflictError("A retraining is under way.")
        state.requested = True

    return edit_chore(store, RETRAINING, request)


def edit_chore(store: Store, name: str, change: Callable[[Chore], None]) -> Chore:
    edited = []

    def edit(found: dict[str, Any]) -> dict[str, Any]:
        edited.append(msgspec.convert(found.get(name, {}), Chore))
        change(edited[-1])
        return {name: msgspec.to_builtins(edited[-1])}

    store.edit(TOPIC, [name], edit)
    return edited[-1]
