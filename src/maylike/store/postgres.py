"""A store on a PostgreSQL server, shared by many machines, in the schema `maylike`."""

import select
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from maylike.errors import StoreError
from maylike.store.database import PATIENCE, Database, Pool, Row, Session
from maylike.store.schema import LOGS, PERSONAL

# The advisory lock for which writers queue: "maylike" as a number.
WRITE_LOCK = int.from_bytes(b"maylike")
# The URL may override these. They bound the wait for a server that has gone silent.
_DEFAULTS: dict[str, Any] = {
    "application_name": "maylike",
    "connect_timeout": int(PATIENCE),
    "keepalives_idle": 5,
    "keepalives_interval": 2,
    "keepalives_count": 3,
    "tcp_user_timeout": 10_000,
}
_SETTINGS = {
    "search_path": "maylike",
    "default_transaction_isolation": "'read committed'",
    "statement_timeout": 30_000,
    # A frozen client must not keep the write lock.
    "idle_in_transaction_session_timeout": 30_000,
    # Every query follows an index, which stale statistics must not change as a store fills.
    "enable_seqscan": "off",
    "enable_bitmapscan": "off",
    "enable_hashjoin": "off",
    "enable_mergejoin": "off",
    "join_collapse_limit": 1,
    "plan_cache_mode": "force_generic_plan",
    "jit": "off",
}
_TYPES = {
    **{log: ["int8", "int8", "int8", "int8", "text", "text", "bytea"] for log in LOGS},
    "keys": ["int8", "int8", "int8", "int8"],
    "aliases": ["int8", "int8", "text", "int8", "text"],
    "documents": ["text", "text", "text", "int8"],
}


class _Connection(Session):
    def __init__(self, options: dict[str, Any]) -> None:
        self._connection = psycopg.connect(autocommit=True, **options)
        self._cursor = self._connection.cursor()
        self._socket = select.poll()
        self._socket.register(self._connection.fileno(), select.POLLIN)
        settings = _SETTINGS | {"lock_timeout": round(PATIENCE * 1000)}
        self.run(";".join(f"SET {name} = {value}" for name, value in settings.items()))

    def run(self, sql: str, *values: Any) -> list[Row]:
        self._cursor.execute(sql.replace("?", "%s"), values or None)
        return self._cursor.fetchall() if self._cursor.rownumber is not None else []

    def run_on(self, sql: str, given: Iterable[Row]) -> list[Row]:
        columns = ["{" + ",".join(map(str, column)) + "}" for column in zip(*given, strict=True)]
        if not columns:
            return []
        lists = ",".join(f"unnest(?::bigint[]) AS column{n + 1}" for n in range(len(columns)))
        return self.run(sql.format(given=f"SELECT {lists}"), *columns)

    def insert(self, table: str, rows: Iterable[Row]) -> None:
        with self._cursor.copy(f"COPY {table} FROM STDIN (FORMAT BINARY)") as copy:
            copy.set_types(_TYPES[table])
            for row in rows:
                copy.write_row(row)

    def discard(self, table: str, ids: Sequence[int]) -> None:
        self.run_on(f"DELETE FROM {table} WHERE id IN ({{given}})", zip(ids))

    def is_alive(self) -> bool:
        """An idle connection has something to read only if the server has said goodbye."""
        return not self._socket.poll(0)

    def close(self) -> None:
        self._connection.close()


class Postgres(Database):
    join = "string_agg"

    def __init__(self, url: str) -> None:
        options = _DEFAULTS | _parse(url) | {"client_encoding": "utf8"}
        port = f":{options['port']}" if "port" in options else ""
        self.name = f"postgresql://{options.get('host', '')}{port}/{options.get('dbname', '')}"
        self.words = {"integer": "BIGINT", "bytes": "BYTEA", "clustered": ""}
        self._pool = Pool(lambda: _Connection(options), (psycopg.Error,), self._explain)

    def reading(self) -> AbstractContextManager[Session]:
        return self._pool.session()

    @contextmanager
    def writing(self, *, durable: bool = True) -> Iterator[Session]:
        with self._pool.session() as session:
            session.run(
                f"BEGIN; SET LOCAL synchronous_commit = {'on' if durable else 'off'};"
                f"SELECT pg_advisory_xact_lock({WRITE_LOCK})"
            )
            yield session
            session.run("COMMIT")

    def tables(self, session: Session) -> set[str]:
        sql = "SELECT tablename FROM pg_tables WHERE schemaname = 'maylike'"
        return {name for (name,) in session.run(sql)}

    def create(self, session: Session, statements: Sequence[str]) -> None:
        # Else an event in another script would fail, and with it every event of its commit.
        if (encoding := session.run("SHOW server_encoding")[0][0]) not in ("UTF8", "SQL_ASCII"):
            raise StoreError(
                f"{self.name} has the encoding {encoding}, which cannot hold every id.\n"
                "Create a database with ENCODING 'UTF8'."
            )
        # Even IF NOT EXISTS needs a right that a role which was given the schema may lack.
        if not session.run("SELECT 1 FROM pg_namespace WHERE nspname = 'maylike'"):
            session.run("CREATE SCHEMA maylike")
        for statement in statements:
            session.run(statement)
        # The planner's statistics would keep samples of people's data.
        for table, (_, columns) in PERSONAL.items():
            for column in columns:
                session.run(f"ALTER TABLE {table} ALTER {column} SET STATISTICS 0")
        # Compressing signals costs much and saves little.
        session.run("ALTER TABLE cards ALTER extra SET STORAGE EXTERNAL")

    def purge(self) -> None:
        """Only rewriting a table clears its files, and that stops every reader meanwhile."""

    def close(self) -> None:
        self._pool.close()

    def _explain(self, error: Exception) -> str:
        reason = str(error).partition("\n")[0].rstrip(".")
        if isinstance(error, psycopg.errors.LockNotAvailable):
            reason = f"it was locked for {PATIENCE:g} seconds"
        return (
            f"Cannot use the store {self.name}: {reason}.\n"
            "Check that the server is up, has space on its disk, and lets this role in."
        )


def _parse(url: str) -> dict[str, Any]:
    """A password with a bare @ or / spills into the other parts, which messages show."""
    authority, _, rest = url.partition("://")[2].partition("/")
    with suppress(psycopg.Error, ValueError):
        options = dict(conninfo_to_dict(url))
        has_sound_port = not str(options.get("port", "")).strip("0123456789,")
        if authority.count("@") < 2 and "@" not in rest and has_sound_port:
            return options
    raise StoreError(
        "Cannot read the store's URL.\nWrite postgresql://USER:PASSWORD@HOST:PORT/DATABASE, "
        "with any @, / or % in those parts as %40, %2F or %25."
    )
