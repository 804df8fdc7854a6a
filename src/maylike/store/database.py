"""The little that the store's SQL asks of a database."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any

from maylike.errors import StoreError

type Row = tuple[Any, ...]

# How many seconds a call waits for a lock or a connection.
PATIENCE = 5.0
# Rows in memory at once, when a call may concern any number.
STEP = 1000


class Session(ABC):
    """One connection. Statements mark their values with `?`."""

    @abstractmethod
    def run(self, sql: str, *values: Any) -> list[Row]: ...

    @abstractmethod
    def run_on(self, sql: str, given: Iterable[Row]) -> list[Row]:
        """For a statement that reads `{given}`: whole numbers named column1, column2 and so on."""

    @abstractmethod
    def insert(self, table: str, rows: Iterable[Row]) -> None: ...

    @abstractmethod
    def discard(self, table: str, ids: Sequence[int]) -> None:
        """Remove rows from a table that may hold personal data."""

    @abstractmethod
    def close(self) -> None: ...

    def is_alive(self) -> bool:
        return True


class Pool[Kind: Session]:
    """As many connections as there have been calls at once. It turns failures into `StoreError`."""

    def __init__(
        self,
        connect: Callable[[], Kind],
        failures: tuple[type[Exception], ...],
        explain: Callable[[Exception], str],
    ) -> None:
        self._connect = connect
        self._failures = failures
        self._explain = explain
        self._idle: list[Kind] = []
        self._is_closed = False

    @contextmanager
    def session(self) -> Iterator[Kind]:
        try:
            session = self._take()
            try:
                yield session
            except BaseException:
                # Closing rolls back, and no later call inherits whatever went wrong.
                session.close()
                raise
        except self._failures as error:
            raise StoreError(self._explain(error)) from None
        self._idle.append(session)
        if self._is_closed:
            self.close()

    def close(self) -> None:
        self._is_closed = True
        with suppress(IndexError):
            while True:
                self._idle.pop().close()

    def _take(self) -> Kind:
        if self._is_closed:
            raise StoreError("The store has been closed.")
        with suppress(IndexError):
            while not (session := self._idle.pop()).is_alive():
                session.close()
            return session
        return self._connect()


class Database(ABC):
    name: str
    # What this dialect puts for the gaps in the schema.
    words: dict[str, str]
    # The aggregate that joins text with a separator.
    join: str

    @abstractmethod
    def reading(self) -> AbstractContextManager[Session]:
        """No writer holds it up."""

    @abstractmethod
    def writing(self, *, durable: bool = True) -> AbstractContextManager[Session]:
        """A transaction. Writers take turns, whichever process they are in."""

    @abstractmethod
    def tables(self, session: Session) -> set[str]: ...

    @abstractmethod
    def create(self, session: Session, statements: Sequence[str]) -> None: ...

    @abstractmethod
    def purge(self) -> None:
        """Remove what can be removed of the copies of discarded rows."""

    @abstractmethod
    def close(self) -> None: ...
