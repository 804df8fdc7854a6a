"""What a store holds, and what every kind of store promises."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple, Self

import polars as pl
from msgspec import Struct

from maylike.reading.records import LiveEvent, Record

# The topic under which an erasure leaves the marks of its user's ids.
ERASED = "erased"

type Surface = Literal["card", "rerank", "similar", "intent"]


class Entry(Struct):
    """One slot of a logged answer. `source` is the expert or rule that gave the reason."""

    item: str
    score: float
    source: str = ""
    type: str = "item"
    propensity: float = 1
    inclusion: float = 1
    explorer: str | None = None
    history_score: float | None = None
    rules: Sequence[str] = ()
    rule_chances: Sequence[float] = ()
    rule_targets: Sequence[int] = ()


class Card(NamedTuple):
    """An answer as it was given. `signals` holds a float32 row for each entry, or nothing."""

    request: str
    user: str | None
    time: int
    surface: Surface
    model: str
    experiment: str | None
    arm: str | None
    entries: Sequence[Entry]
    open: bool = False
    explorable: Sequence[str] = ()
    schema: str = ""
    signals: bytes = b""


class Document(NamedTuple):
    """Something that all workers share, such as the rules. A deleted one has the value None."""

    topic: str
    key: str
    value: Any
    revision: int


class Reject(NamedTuple):
    """A message that could not be read. Its text is kept only under a user, who can be erased."""

    time: int
    place: str
    reason: str
    user: str | None = None
    message: str | None = None


class Store(ABC):
    """Safe to share between threads and processes. Times are microseconds since 1970 in UTC.

    A call that fails raises `StoreError` and changes nothing, and a later call tries afresh.
    """

    # Its path, or its URL with no password.
    name: str
    # What opens it again. It may hold a password, so no message shows it.
    location: str

    @abstractmethod
    def append(self, events: Sequence[LiveEvent]) -> list[bool]:
        """Durable once it returns. Says of each event whether it was new, and not resent."""

    @abstractmethod
    def histories(self, users: Sequence[str], limit: int) -> list[list[Record]]:
        """Each user's latest events, oldest first. Ties keep the order of arrival."""

    @abstractmethod
    def events_of(self, user: str, limit: int) -> list[LiveEvent]:
        """One user's latest events with all their columns, oldest first."""

    @abstractmethod
    def events(self, since: int | None = None, until: int | None = None) -> Iterator[pl.DataFrame]:
        """Parts of the log in time order, as tables of `Events`. `until` is not included."""

    @abstractmethod
    def latest_events(self, until: int, limit: int) -> pl.DataFrame | None:
        """The end of the log before a time, in time order, if it has any events."""

    @abstractmethod
    def log(self, cards: Sequence[Card], revision: int) -> bool:
        """Keep the cards, unless the store is past `revision`: a user may have been erased."""

    @abstractmethod
    def cards(
        self, since: int | None = None, until: int | None = None, *, signals: bool = False
    ) -> Iterator[pl.DataFrame]:
        """Parts of the logged cards in time order, a row for each entry."""

    @abstractmethod
    def requests(self) -> Iterator[pl.Series]:
        """Parts of the ids of the logged cards."""

    @abstractmethod
    def set_aside(self, rejects: Sequence[Reject]) -> None:
        """Durable once it returns. Only the latest thousand are kept."""

    @abstractmethod
    def rejects(self) -> list[Reject]:
        """Oldest first, and one for each place."""

    @abstractmethod
    def merge(self, source: str, target: str) -> int:
        """Give one user's events and cards to another, and say how many events moved.

        From then on, `source` is another name for `target` in every call but this one.
        """

    @abstractmethod
    def erase(self, user: str) -> int:
        """Leave no trace of a user in the files, and say how many events went.

        The marks of all their ids are put under `ERASED` in the same transaction.
        """

    @abstractmethod
    def expire(self, events_before: int | None, cards_before: int | None) -> None:
        """Delete what is older, in steps short enough not to hold up other writers."""

    @abstractmethod
    def revision(self) -> int:
        """Rises with each change to the documents, in the order of the commits."""

    @abstractmethod
    def documents(self, topics: Sequence[str], after: int = 0) -> list[Document]:
        """Those that changed after a revision, in order of revision."""

    @abstractmethod
    def edit(
        self, topic: str, keys: Sequence[str], change: Callable[[dict[str, Any]], Mapping[str, Any]]
    ) -> int:
        """Durably write what `change` makes of the values that exist of `keys`, as JSON.

        No other edit comes between the read and the write. Gives the new revision.
        """

    @abstractmethod
    def close(self) -> None: ...

    def put(self, topic: str, values: Mapping[str, Any]) -> int:
        return self.edit(topic, (), lambda _: values)

    def topic(self, topic: str) -> dict[str, Any]:
        """The documents that stand."""
        return {each.key: each.value for each in self.documents([topic]) if each.value is not None}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
