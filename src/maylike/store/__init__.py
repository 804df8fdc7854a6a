"""Live events, logged cards and shared documents: in SQLite or PostgreSQL."""

from maylike.store.contract import Store
from maylike.store.opening import DEFAULT_STORE, open_store
from maylike.store.transfer import export, import_events

__all__ = ["DEFAULT_STORE", "Store", "export", "import_events", "open_store"]
