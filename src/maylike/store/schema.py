"""The store's tables.

Personal data lies only in the three logs and `aliases`, whose rows are appended and never grow,
and in no index. When SQLite moves a row or an index entry it may leave a copy behind that no
deletion reaches, and this way it has no cause to move any.
"""

from maylike.errors import StoreError
from maylike.store.database import Database, Session

VERSION = 1
LOGS = ("events", "cards", "rejects")
# The columns that say something of a person: hashes and times, and then what they stand for.
PERSONAL = {
    **dict.fromkeys(LOGS, (("time", "owner"), ("person", "body", "extra"))),
    "aliases": (("owner", "alias_owner"), ("person", "alias")),
}

# `arrival` is a row's first `id`, which it keeps when a merge appends it again. `person` is the
# user's id as JSON, and `owner` a hash of it. `body` is JSON. `extra` is an event's further
# columns and former receipts, or a card's signals.
_LOG = """
    CREATE TABLE {log} (
        id {integer} PRIMARY KEY, arrival {integer}, time {integer}, owner {integer},
        person TEXT, body TEXT, extra {bytes}
    );
    CREATE INDEX {log}_by_time ON {log} (time, arrival) WHERE time IS NOT NULL
"""
# `keys` finds a user's events: `place` is an event's time, or else the receipt for its id. As
# both kinds lie side by side, appending an event changes one page out of order and not two.
# In `aliases`, `person` is the account. A row has no `alias_owner` once its `alias` has gone on to
# another account, and stays so that erasing this one still reaches what models know by that id.
_OTHERS = """
    CREATE INDEX cards_by_owner ON cards (owner) WHERE owner IS NOT NULL;
    CREATE TABLE keys (
        owner {integer}, place {integer}, arrival {integer}, event {integer},
        PRIMARY KEY (owner, place, arrival)
    ) {clustered};
    CREATE TABLE aliases (
        id {integer} PRIMARY KEY, owner {integer}, person TEXT, alias_owner {integer}, alias TEXT
    );
    CREATE INDEX aliases_by_owner ON aliases (owner) WHERE owner IS NOT NULL;
    CREATE INDEX aliases_by_alias ON aliases (alias_owner) WHERE alias_owner IS NOT NULL;
    CREATE TABLE documents (
        topic TEXT, name TEXT, value TEXT, revision {integer}, PRIMARY KEY (topic, name)
    );
    CREATE INDEX documents_by_revision ON documents (topic, revision);
    CREATE TABLE maylike (
        version {integer}, revision {integer},
        events {integer}, cards {integer}, rejects {integer}, aliases {integer}
    );
    INSERT INTO maylike VALUES ({version}, 0, 0, 0, 0, 0)
"""


def prepare(database: Database, create: bool) -> None:
    """Check that the database is a store of this version, or make an empty one so."""
    with database.reading() as session:
        if _is_ready(database, session):
            return
    if not create:
        raise StoreError(
            f"{database.name} holds no store yet.\n`maylike import` or `maylike serve` makes one."
        )
    scripts = [_LOG.format(log=log, **database.words) for log in LOGS]
    scripts.append(_OTHERS.format(version=VERSION, **database.words))
    with database.writing() as session:
        # Another process may have had its turn first.
        if not _is_ready(database, session):
            database.create(session, ";".join(scripts).split(";"))


def advance(session: Session, counter: str, count: int) -> int:
    """Take the next numbers of a counter, and give the first."""
    # Not RETURNING, which the SQLite of RHEL 9 lacks.
    ((last,),) = session.run(f"SELECT {counter} FROM maylike")
    session.run(f"UPDATE maylike SET {counter} = ?", last + count)
    return last + 1


def _is_ready(database: Database, session: Session) -> bool:
    if not (tables := database.tables(session)):
        return False
    if "maylike" not in tables:
        raise StoreError(f"{database.name} is another program's database.\nName a new one.")
    if (version := session.run("SELECT version FROM maylike")[0][0]) != VERSION:
        raise StoreError(
            f"{database.name} has schema version {version}, and this maylike knows {VERSION}.\n"
            "Upgrade maylike."
        )
    return True
