"""The store's contract, in SQL that both databases run."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import polars as pl
from msgspec.json import decode

from maylike.reading.records import LiveEvent, Record
from maylike.store import events as event_log
from maylike.store.contract import Card, Document, Reject, Store
from maylike.store.database import Database, Row, Session
from maylike.store.events import STEP
from maylike.store.frames import card_frames, event_frame, request_ids
from maylike.store.rows import (
    FIRST_TIME,
    Logged,
    as_json,
    card_content,
    event_content,
    event_of,
    history_of,
    identity,
    receipt_of,
)
from maylike.store.schema import advance

MOST_REJECTS = 1000
# Rows in each part of a log.
EVENTS_PART = 50_000
CARDS_PART = 5_000


class SqlStore(Store):
    def __init__(self, database: Database) -> None:
        self.name = database.name
        self._database = database
        # One row for a whole history, as the driver must win the GIL back for each.
        self._history = (
            f"SELECT {database.join}(body, ',') FROM (SELECT body {event_log.LATEST}) AS latest"
        )

    def append(self, events: Sequence[LiveEvent]) -> list[bool]:
        if not events:
            return []
        contents = list(map(event_content, events))
        receipts = [
            receipt_of(each[1], event) for each, event in zip(contents, events, strict=True)
        ]
        with self._database.writing() as session:
            return event_log.append(session, contents, receipts)

    def histories(self, users: Sequence[str], limit: int) -> list[list[Record]]:
        with self._database.reading() as session:
            found = [session.run(self._history, *identity(user), max(limit, 0)) for user in users]
        return [history_of(user, rows[0][0]) for user, rows in zip(users, found, strict=True)]

    def events_of(self, user: str, limit: int) -> list[LiveEvent]:
        with self._database.reading() as session:
            rows = event_log.latest(session, user, max(limit, 0))
        return list(map(event_of, reversed(rows)))

    def events(self, since: int | None = None, until: int | None = None) -> Iterator[pl.DataFrame]:
        parts = self._parts("events", "person, body, extra", since, until, EVENTS_PART)
        return map(event_frame, parts)

    def log(self, cards: Sequence[Card], revision: int) -> bool:
        contents = list(map(card_content, cards))
        with self._database.writing(durable=False) as session:
            if _revision(session) > revision:
                return False
            _append(session, "cards", contents)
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
        contents = []
        for reject in rejects[-MOST_REJECTS:]:
            message = None if reject.user is None else reject.message
            body = as_json((reject.place, reject.reason, message)).decode()
            contents.append((reject.time, *identity(reject.user), body, None))
        with self._database.writing() as session:
            _append(session, "rejects", contents)
            sql = "SELECT id FROM rejects WHERE time IS NOT NULL ORDER BY arrival DESC"
            session.discard("rejects", [number for (number,) in session.run(sql)[MOST_REJECTS:]])
            _trim(session, "rejects")

    def rejects(self) -> list[Reject]:
        with self._database.reading() as session:
            rows = _rejects(session)
        found = {}
        for row in rows:
            place, reason, message = decode(row.body)
            found[place] = Reject(row.time, place, reason, decode(row.person or "null"), message)
        return list(found.values())

    def merge(self, source: str, target: str) -> int:
        owner, person = identity(target)
        if identity(source) == (owner, person):
            return 0
        with self._database.writing() as session:
            for log in ("cards", "rejects"):
                for rows in _take(session, log, source):
                    first = advance(session, log, len(rows))
                    given = [
                        row._replace(id=number, owner=owner, person=person)
                        for number, row in enumerate(rows, first)
                    ]
                    session.insert(log, given)
            return event_log.merge(session, source, target)

    def erase(self, user: str, marks: Mapping[str, Any]) -> int:
        with self._database.writing() as session:
            count = sum(map(len, event_log.take(session, user)))
            for log in ("cards", "rejects"):
                for _ in _take(session, log, user):
                    pass
            # A message that was set aside keeps the id it was sent with, even after a merge.
            quoted = as_json(as_json(user).decode()).decode()[1:-1]
            session.discard("rejects", [row.id for row in _rejects(session) if quoted in row.body])
            _write(session, "erased", marks)
        self._database.purge()
        return count

    def expire(self, events_before: int | None, cards_before: int | None) -> None:
        limits = {"events": events_before, "cards": cards_before, "rejects": events_before}
        for log, before in limits.items():
            while before is not None and self._expire_some(log, before):
                pass

    def revision(self) -> int:
        with self._database.reading() as session:
            return _revision(session)

    def documents(self, topics: Sequence[str], after: int = 0) -> list[Document]:
        if not topics:
            return []
        sql = f"SELECT * FROM documents WHERE topic IN ({','.join('?' * len(topics))})"
        with self._database.reading() as session:
            rows = session.run(f"{sql} AND revision > ?", *map(_text, topics), after)
        found = [Document(decode(t), decode(key), decode(value), r) for t, key, value, r in rows]
        return sorted(found, key=lambda each: (each.revision, each.key))

    def edit(
        self, topic: str, keys: Sequence[str], change: Callable[[dict[str, Any]], Mapping[str, Any]]
    ) -> int:
        with self._database.writing() as session:
            rows = _on_documents(session, "SELECT name, value", topic, keys)
            values = {decode(key): decode(value) for key, value in rows if value != "null"}
            return _write(session, topic, change(values))

    def close(self) -> None:
        self._database.close()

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
            return _trim(session, log) or bool(rows)


def _text(value: Any) -> str:
    return as_json(value).decode()


def _revision(session: Session) -> int:
    return session.run("SELECT revision FROM maylike")[0][0]


def _append(session: Session, log: str, contents: Sequence[Row]) -> None:
    first = advance(session, log, len(contents))
    session.insert(log, [(number, number, *each) for number, each in enumerate(contents, first)])


def _take(session: Session, log: str, user: str) -> Iterator[list[Logged]]:
    """Remove all of a user's cards or rejects, and give them in steps."""
    sql = f"SELECT * FROM {log} WHERE owner = ? AND person = ? LIMIT {STEP}"
    while rows := list(map(Logged._make, session.run(sql, *identity(user)))):
        session.discard(log, [row.id for row in rows])
        yield rows


def _trim(session: Session, log: str) -> bool:
    """Delete blank rows from the start of a log, which frees their pages.

    As many again stay, so that the pages which this rebalances hold nobody's data.
    """
    sql = f"SELECT id, time FROM {log} ORDER BY id LIMIT {2 * STEP}"
    ((first, count, live),) = session.run(
        f"SELECT min(id), count(*), count(time) FROM ({sql}) AS oldest"
    )
    if live or count < 2 * STEP:
        return False
    session.run(f"DELETE FROM {log} WHERE id < ?", first + STEP)
    return True


def _rejects(session: Session) -> list[Logged]:
    rows = session.run("SELECT * FROM rejects WHERE time IS NOT NULL ORDER BY arrival")
    return list(map(Logged._make, rows))


def _on_documents(session: Session, verb: str, topic: str, keys: Sequence[str]) -> list[Row]:
    found = []
    for start in range(0, len(keys), STEP):
        names = list(map(_text, keys[start : start + STEP]))
        sql = f"{verb} FROM documents WHERE topic = ? AND name IN ({','.join('?' * len(names))})"
        found += session.run(sql, _text(topic), *names)
    return found


def _write(session: Session, topic: str, values: Mapping[str, Any]) -> int:
    revision = advance(session, "revision", 1)
    texts = {_text(key): _text(value) for key, value in values.items()}
    _on_documents(session, "DELETE", topic, list(values))
    session.insert("documents", [(_text(topic), *pair, revision) for pair in texts.items()])
    return revision
