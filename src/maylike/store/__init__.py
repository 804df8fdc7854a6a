"""Live events, logged cards and shared documents: in SQLite or PostgreSQL."""

from pathlib import Path

from maylike.errors import StoreError, needing
from maylike.store.contract import Store
from maylike.store.database import Database
from maylike.store.schema import prepare
from maylike.store.sql import SqlStore

__all__ = ["DEFAULT_STORE", "Store", "open_store"]

DEFAULT_STORE = "maylike.db"


def open_store(location: str | Path = DEFAULT_STORE, create: bool = True) -> Store:
    """The store at a path (SQLite) or at a `postgresql://` URL."""
    database = _database(str(location), create)
    try:
        prepare(database, create)
    except BaseException:
        database.close()
        raise
    return SqlStore(database)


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
