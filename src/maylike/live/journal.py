"""Cards on their way to the store. They are written behind the answers, many at a time."""

import threading
from collections.abc import Sequence

from maylike.data.encoding import mark_of
from maylike.errors import StoreError
from maylike.live.changes import ERASED, MERGED
from maylike.live.snapshot import Mirror
from maylike.store.contract import Card, Store

# While the store cannot be written, this many wait, and newer ones are dropped and counted.
MOST_WAITING = 20_000
PER_COMMIT = 200


class Journal:
    def __init__(self, store: Store, mirror: Mirror) -> None:
        self._store, self._mirror = store, mirror
        # Each card, after the store's revision when its user's history was read.
        self._waiting: list[tuple[int, Card]] = []
        self._flushing = threading.Lock()
        self.dropped = 0

    def __len__(self) -> int:
        return len(self._waiting)

    def add(self, cards: Sequence[Card], revision: int) -> None:
        if len(self._waiting) < MOST_WAITING:
            self._waiting.extend([(revision, card) for card in cards])
        else:
            self.dropped += len(cards)

    def flush(self) -> StoreError | None:
        """Write what is waiting. If the store fails, it waits on, and the error is returned."""
        with self._flushing:
            left = len(self._waiting)
            try:
                self._mirror.sync()
                while left:
                    part = self._waiting[: min(left, PER_COMMIT)]
                    revision = self._mirror.sync()
                    if self._store.log(self._as_of_now(part, revision), revision):
                        del self._waiting[: len(part)]
                        left -= len(part)
            except StoreError as error:
                return error
        return None

    def _as_of_now(self, part: list[tuple[int, Card]], revision: int) -> list[Card]:
        """An erased user's cards go. A merged id's lose it, or they would outlast the account."""
        cards, since = [card for _, card in part], min(asked for asked, _ in part)
        changes = self._store.documents((ERASED, MERGED), since) if since < revision else []
        if not changes:
            return cards
        erased = {each.key for each in changes if each.topic == ERASED}
        merged = {old for each in changes if each.topic == MERGED for old in each.value or ()}
        marks = [card.user and mark_of(card.user).hex() for card in cards]
        return [
            card._replace(user=None) if mark in merged else card
            for card, mark in zip(cards, marks, strict=True)
            if mark not in erased
        ]
