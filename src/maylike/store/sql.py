"""The store's contract, in SQL that both databases run."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import batched
from typing import Any

import polars as pl
from msgspec.json import decode

from maylike.reading.marks import mark_of
from maylike.reading.records import LiveEvent, Record
from maylike.store import aliases, documents, logs
from maylike.store import events as event_log
from maylike.store.cards import card_content, card_frames, request_ids
from maylike.store.contract import ERASED, Card, Document, Reject, Store
from maylike.store.database import STEP, Database, Row, Session
from maylike.store.frames import event_frame
from maylike.store.rows import FIRST_TIME, Logged, as_json, event_of, history_of, identity, packed

MOST_REJECTS = 1000
HISTORIES_AT_ONCE = 16
# Rows in each part of a log.
EVENTS_PART = 50_000
CARDS_PART = 5_000


class SqlStore(Store):
    def __init__(self, database: Database, location: str) -> None:
        self.name = database.name
        self.location = location
        self._database = database

    def append(self, events: Sequence[LiveEvent]) -> list[bool]:
        if not events:
            return []
        ready = packed(events, {})
        with self._database.writing() as session:
            return event_log.append(session, events, ready)

    def histories(self, users: Sequence[str], limit: int) -> list[list[Record]]:
        with self._database.reading() as session:
            found = self._bodies(session, users, limit)
            # An alias has no events of its own.
            if strangers := [user for user, bodies in found.items() if not bodies]:
                accounts = aliases.accounts_of(session, strangers)
                theirs = self._bodies(session, accounts.values(), limit)
                found |= {alias: theirs[account] for alias, account in accounts.items()}
        return [history_of(user, found[user]) for user in users]

    def events_of(self, user: str, limit: int) -> list[LiveEvent]:
        with self._database.reading() as session:
            rows = event_log.latest(session, aliases.account_of(session, user), max(limit, 0))
        return list(map(event_of, reversed(rows)))

    def events(self, since: int | None = None, until: int | None = None) -> Iterator[pl.DataFrame]:
        parts = self._parts("events", "person, body, extra", since, until, EVENTS_PART)
        return map(event_frame, parts)

    def latest_events(self, until: int, limit: int) -> pl.DataFrame | None:
        sql = """
            SELECT time, arrival, person, body, extra FROM events
            WHERE time < ? ORDER BY time DESC, arrival DESC LIMIT ?
        """
        with self._database.reading() as session:
            rows = session.run(sql, until, max(limit, 0))
        return event_frame(rows[::-1]) if rows else None

    def log(self, cards: Sequence[Card], revision: int) -> bool:
        contents = list(map(card_content, cards))
        with self._database.writing(durable=False) as session:
            if documents.revision(session) > revision:
                return False
            logs.append(session, "cards", _by_account(session, cards, contents))
        return True

    def cards(
        self, since: int | None = None, until: int | None = None, *, signals: bool = False
    ) -> Iterator[pl.DataFrame]:
        columns = "person, body, extra" if signals else "person, body"
        for rows in self._parts("cards", columns, since, until, CARDS_PART):
            yield from card_frames(rows, signals)

    def requests(self) -> Iterator[pl.Series]:
        return map(request_ids, self._parts("cards", "body", None, None, CARDS_PART))

    def set_aside(self, rejects: Sequence[Reject]) -> None:
        rejects = rejects[-MOST_REJECTS:]
        contents = []
        for reject in rejects:
            message = None if reject.user is None else reject.message
            body = as_json((reject.place, reject.reason, message)).decode()
            contents.append((reject.time, *identity(reject.user), body, None))
        with self._database.writing() as session:
            logs.append(session, "rejects", _by_account(session, rejects, contents))
            sql = "SELECT id FROM rejects WHERE time IS NOT NULL ORDER BY arrival DESC"
            session.discard("rejects", [number for (number,) in session.run(sql)[MOST_REJECTS:]])
            logs.trim(session, "rejects")

    def rejects(self) -> list[Reject]:
        with self._database.reading() as session:
            rows = _rejects(session)
        found = {}
        for row in rows:
            place, reason, message = decode(row.body)
            found[place] = Reject(row.time, place, reason, decode(row.person or "null"), message)
        return list(found.values())

    def merge(self, source: str, target: str) -> int:
        if identity(source) == identity(target):
            return 0
        with self._database.writing() as session:
            account = aliases.link(session, source, target)
            for log in ("cards", "rejects"):
                logs.merge(session, log, source, account)
            return event_log.merge(session, source, account)

    def erase(self, user: str) -> int:
        with self._database.writing() as session:
            account = aliases.account_of(session, user)
            count = sum(map(len, event_log.take(session, account)))
            for log in ("cards", "rejects"):
                for _ in logs.take(session, log, account):
                    pass
            ids = [account, *aliases.unlink(session, account)]
            # Messages that were set aside can name a user in any field.
            quoted = [as_json(as_json(each).decode()).decode()[1:-1] for each in ids]
            naming = [row.id for row in _rejects(session) if any(q in row.body for q in quoted)]
            session.discard("rejects", naming)
            documents.write(session, ERASED, {mark_of(each).hex(): True for each in ids})
        self._database.purge()
        return count

    def expire(self, events_before: int | None, cards_before: int | None) -> None:
        limits = {"events": events_before, "cards": cards_before, "rejects": events_before}
        for log, before in limits.items():
            while before is not None and self._expire_some(log, before):
                pass

    def revision(self) -> int:
        with self._database.reading() as session:
            return documents.revision(session)

    def documents(self, topics: Sequence[str], after: int = 0) -> list[Document]:
        if not topics:
            return []
        with self._database.reading() as session:
            return documents.changed(session, topics, after)

    def edit(
        self, topic: str, keys: Sequence[str], change: Callable[[dict[str, Any]], Mapping[str, Any]]
    ) -> int:
        with self._database.writing() as session:
            return documents.write(session, topic, change(documents.read(session, topic, keys)))

    def close(self) -> None:
        self._database.close()

    def _bodies(self, session: Session, users: Iterable[str], limit: int) -> dict[str, str | None]:
        """A cell for each history, as a statement costs a round trip and each row the GIL."""
        latest = f"(SELECT body {event_log.LATEST}) AS latest"
        history = f"(SELECT {self._database.join}(body, ',') FROM {latest})"
        found: dict[str, str | None] = {}
        for some in batched(users, HISTORIES_AT_ONCE, strict=False):
            values = [value for user in some for value in (*identity(user), max(limit, 0))]
            (cells,) = session.run(f"SELECT {','.join([history] * len(some))}", *values)
            found.update(zip(some, cells, strict=True))
        return found

    def _parts(
        self, log: str, columns: str, since: int | None, until: int | None, size: int
    ) -> Iterator[list[Row]]:
        """What had arrived by the start. Each part is a short read, which holds nobody up."""
        sql = f"""
            SELECT time, arrival, {columns} FROM {log}
            WHERE (time, arrival) > (?, ?) AND time < ? AND arrival <= ?
            ORDER BY time, arrival LIMIT {size}
        """
        after = (FIRST_TIME if since is None else since, 0)
        end = -FIRST_TIME if until is None else until
        with self._database.reading() as session:
            ((last,),) = session.run(f"SELECT {log} FROM maylike")
        while True:
            with self._database.reading() as session:
                rows = session.run(sql, *after, end, last)
            if not rows:
                return
            after = rows[-1][:2]
            yield rows

    def _expire_some(self, log: str, before: int) -> bool:
        sql = f"SELECT {'*' if log == 'events' else 'id'} FROM {log} WHERE time < ? ORDER BY time"
        with self._database.writing(durable=False) as session:
            rows = session.run(f"{sql} LIMIT {STEP}", before)
            if log == "events":
                event_log.remove(session, list(map(Logged._make, rows)))
            else:
                session.discard(log, [number for (number,) in rows])
            return logs.trim(session, log) or bool(rows)


def _by_account(
    session: Session, sent: Sequence[Card | Reject], contents: Sequence[Row]
) -> list[Row]:
    """Each content under its user's account."""
    accounts = aliases.accounts_of(session, (each.user for each in sent))
    return [
        (row[0], *identity(accounts[each.user]), *row[3:]) if each.user in accounts else row
        for each, row in zip(sent, contents, strict=True)
    ]


def _rejects(session: Session) -> list[Logged]:
    rows = session.run("SELECT * FROM rejects WHERE time IS NOT NULL ORDER BY arrival")
    return list(map(Logged._make, rows))
