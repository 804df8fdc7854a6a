"""A store in one file, shared by the processes of one machine."""

import fcntl
import os
import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import Any

from maylike.errors import StoreError
from maylike.store.database import PATIENCE, Database, Pool, Row, Session
from maylike.store.schema import PERSONAL

# The write-ahead log is folded into the file at this size, in bytes. A page that changed many
# times meanwhile is copied once.
LONGEST_WAL = 64 << 20
# Earlier releases allow a statement only 999 values.
OLDEST = (3, 32)
_FAILURES = (sqlite3.Error, OSError)
_ADVICE = {
    "SQLITE_BUSY": "Another program is holding its lock: try again, or stop that program.",
    "SQLITE_FULL": "Free some space on its disk.",
    "SQLITE_IOERR": "Check that its disk has space and is sound.",
    "SQLITE_NOTADB": "Name a store, or a file that does not exist yet.",
    "SQLITE_CORRUPT": "Restore it from a backup.",
}


class _Connection(Session):
    def __init__(self, path: Path, patience: float) -> None:
        self._connection = sqlite3.connect(
            f"{path.as_uri()}?mode=rw",
            timeout=patience,
            isolation_level=None,
            check_same_thread=False,
            uri=True,
        )
        self.run("PRAGMA temp_store = MEMORY")

    def run(self, sql: str, *values: Any) -> list[Row]:
        return self._connection.execute(sql, values).fetchall()

    def run_on(self, sql: str, given: Iterable[Row]) -> list[Row]:
        # One statement for many rows: `executemany` must win the GIL back after each.
        rows = iter(given)
        first = next(rows, ())
        width = len(first)
        values = [*first, *chain.from_iterable(rows)]
        found: list[Row] = []
        start = 0
        while left := len(values) - start:
            # Powers of two keep the prepared statements few.
            count = min(256, 1 << (left // width).bit_length() - 1)
            some = values[start : start + count * width]
            found += self._connection.execute(_with_values(sql, count, width), some)
            start += len(some)
        return found

    def insert(self, table: str, rows: Iterable[Row]) -> None:
        # A failure undoes the whole transaction, so the statement needs no journal of its own.
        self.run_on(f"INSERT OR FAIL INTO {table} {{given}}", rows)

    def discard(self, table: str, ids: Sequence[int]) -> None:
        # Deleting would rebalance the pages, which leaves stray copies of the neighbouring rows.
        blanks = ", ".join(f"{column} = NULL" for column in chain(*PERSONAL[table]))
        self.run_on(f"UPDATE {table} SET {blanks} WHERE id IN ({{given}})", zip(ids))

    def close(self) -> None:
        self._connection.close()


@lru_cache(maxsize=256)
def _with_values(sql: str, rows: int, width: int) -> str:
    return sql.format(given="VALUES " + ",".join([f"({','.join('?' * width)})"] * rows))


class _Writer(_Connection):
    """SQLite's own waiting backs off, so a busy writer would keep the lock from the others.

    Here a writer holds a turnstile while it waits, and the last one has to queue behind it.
    """

    def __init__(self, path: Path) -> None:
        super().__init__(path, PATIENCE)
        self._turnstile = os.open(f"{path}-lock", os.O_RDWR | os.O_CREAT, 0o600)
        self._wal = Path(f"{path}-wal")
        self._is_set_up = False

    def begin(self, durable: bool) -> None:
        deadline = time.monotonic() + PATIENCE
        if not self._is_set_up:
            self._set_up(deadline)
        self.run(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
        with self._turn(deadline):
            if self._wal.stat().st_size > LONGEST_WAL:
                self._empty_wal("RESTART", deadline, readers_wait=0.02)
            self._insist("BEGIN IMMEDIATE", deadline)

    def purge(self) -> bool:
        deadline = time.monotonic() + PATIENCE
        with self._turn(deadline):
            return self._empty_wal("TRUNCATE", deadline, readers_wait=PATIENCE / 2)

    def close(self) -> None:
        super().close()
        os.close(self._turnstile)

    def _set_up(self, deadline: float) -> None:
        self.run("PRAGMA busy_timeout = 0")
        with self._turn(deadline):
            for setting in (
                "journal_mode = WAL",
                "wal_autocheckpoint = 0",
                f"journal_size_limit = {LONGEST_WAL}",
                "secure_delete = ON",
                "fullfsync = ON",
                "cache_size = -16000",
                # A first read makes the log's file.
                "schema_version",
            ):
                self._insist(f"PRAGMA {setting}", deadline)
        self._is_set_up = True

    @contextmanager
    def _turn(self, deadline: float) -> Iterator[None]:
        def enter() -> bool:
            try:
                fcntl.flock(self._turnstile, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return False
            return True

        if not _poll(enter, deadline):
            raise TimeoutError
        try:
            yield
        finally:
            fcntl.flock(self._turnstile, fcntl.LOCK_UN)

    def _insist(self, sql: str, deadline: float) -> None:
        def attempt() -> bool:
            try:
                self.run(sql)
            except sqlite3.OperationalError as error:
                if error.sqlite_errorname.startswith("SQLITE_BUSY"):
                    return False
                raise
            return True

        if not _poll(attempt, deadline):
            raise TimeoutError

    def _empty_wal(self, mode: str, deadline: float, readers_wait: float) -> bool:
        """With the turnstile held: wait for the writer at work, and then briefly for readers.

        Before SQLite 3.51.3, a checkpoint beside another connection's commit can lose that commit.
        """
        self._insist("BEGIN IMMEDIATE", deadline)
        self.run("ROLLBACK")
        sql = f"PRAGMA wal_checkpoint({mode})"
        return _poll(lambda: not self.run(sql)[0][0], time.monotonic() + readers_wait)


def _poll(attempt: Callable[[], bool], deadline: float) -> bool:
    while not attempt():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.0005)
    return True


class Sqlite(Database):
    join = "group_concat"

    def __init__(self, path: Path, create: bool) -> None:
        if sqlite3.sqlite_version_info < OLDEST:
            raise StoreError(
                f"A store needs SQLite {OLDEST[0]}.{OLDEST[1]}, and this Python has "
                f"{sqlite3.sqlite_version}.\nUse a Python with a newer one, or PostgreSQL."
            )
        self.name = str(path)
        self.words = {"integer": "INTEGER", "bytes": "BLOB", "clustered": "WITHOUT ROWID"}
        try:
            path = path.resolve()
            # Closing any handle on a file drops the process's locks on it, so one in use is
            # not opened. SQLite gives its other files the same mode.
            if create and not path.exists():
                path.touch(0o600)
            if not path.is_file():
                raise StoreError(
                    f"There is no store at {self.name}.\n"
                    f"Name its file; relative paths start in {Path.cwd()}."
                )
        except (OSError, ValueError) as error:
            raise StoreError(self._explain(error)) from None
        self._readers = Pool(lambda: _Connection(path, PATIENCE), _FAILURES, self._explain)
        self._writers = Pool(lambda: _Writer(path), _FAILURES, self._explain)

    def reading(self) -> AbstractContextManager[Session]:
        return self._readers.session()

    @contextmanager
    def writing(self, *, durable: bool = True) -> Iterator[Session]:
        with self._writers.session() as writer:
            writer.begin(durable)
            yield writer
            writer.run("COMMIT")

    def tables(self, session: Session) -> set[str]:
        return {name for (name,) in session.run("SELECT name FROM sqlite_master")}

    def create(self, session: Session, statements: Sequence[str]) -> None:
        for statement in statements:
            session.run(statement)

    def purge(self) -> None:
        with self._writers.session() as writer:
            # An empty transaction sets a new connection up.
            writer.begin(durable=True)
            writer.run("ROLLBACK")
            if not writer.purge():
                raise StoreError(
                    f"The user is erased, but a long reader of {self.name}, such as a backup, "
                    "keeps old pages in its files.\nErase the user again when it has finished."
                )

    def close(self) -> None:
        self._readers.close()
        self._writers.close()

    def _explain(self, error: Exception) -> str:
        reason = getattr(error, "strerror", None) or str(error)
        code = getattr(error, "sqlite_errorname", "")
        if isinstance(error, TimeoutError):
            reason = f"it was locked for {PATIENCE:g} seconds"
            code = "SQLITE_BUSY"
        advice = _ADVICE.get(
            "_".join(code.split("_")[:2]), "Check that it and its folder exist and can be written."
        )
        return f"Cannot use the store {self.name}: {reason}.\n{advice}"
