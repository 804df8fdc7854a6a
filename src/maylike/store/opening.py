"""From a path or a URL to a store."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from maylike.errors import StoreError, needing
from maylike.store.contract import Store
from maylike.store.database import Database
from maylike.store.schema import prepare
from maylike.store.sql import SqlStore

DEFAULT_STORE = "maylike.db"


def open_store(location: str | Path = DEFAULT_STORE, create: bool = True) -> Store:
    """The store at a path (SQLite) or at a `postgresql://` URL."""
    database = _database(str(location), create)
    try:
        prepare(database, create)
    except BaseException:
        database.close()
        raise
    return SqlStore(database, str(location))


@contextmanager
def opened(store: Store | str | Path, *, create: bool) -> Iterator[Store]:
    """A store that was open already stays so."""
    if isinstance(store, Store):
        yield store
    else:
        with open_store(store, create) as own:
            yield own


def _database(location: str, create: bool) -> Database:
    if location.startswith(("postgresql://", "postgres://")):
        with needing("postgres", "A PostgreSQL store"):
            from maylike.store.postgres import Postgres
        return Postgres(location)
    # Not echoed, as it may hold a password.
    if ":/" in location or "password=" in location:
        raise StoreError("A store is a file's path, or a URL that starts with postgresql://.")
    from maylike.store.sqlite import Sqlite

    return Sqlite(Path(location).expanduser(), create)
