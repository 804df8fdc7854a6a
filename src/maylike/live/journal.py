"""Cards on their way to the store. They are written behind the answers, many at a time."""

import threading
from collections.abc import Sequence

from maylike.errors import StoreError
from maylike.live.snapshot import Mirror
from maylike.reading.marks import mark_of
from maylike.store.contract import ERASED, Card, Store

# While the store cannot be written, this many wait, and newer ones are dropped and counted.
MOST_WAITING = 20_000
PER_COMMIT = 200


class Journal:
    def __init__(self, store: Store, mirror: Mirror) -> None:
        self._store = store
        self._mirror = mirror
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
                revision = self._mirror.sync()
                while left:
                    part = self._waiting[: min(left, PER_COMMIT)]
                    if self._store.log(self._unerased(part, revision), revision):
                        del self._waiting[: len(part)]
                        left -= len(part)
                    else:
                        revision = self._mirror.sync()
            except StoreError as error:
                return error
        return None

    def _unerased(self, part: list[tuple[int, Card]], revision: int) -> list[Card]:
        """Without the cards of those who have been erased since they asked."""
        cards = [card for _, card in part]
        since = min(asked for asked, _ in part)
        erasures = self._store.documents([ERASED], since) if since < revision else []
        if not (erased := {each.key for each in erasures}):
            return cards
        return [card for card in cards if not card.user or mark_of(card.user).hex() not in erased]
