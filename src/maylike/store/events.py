"""Changes to the log of events, which keep its keys in step. Each runs inside a transaction."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

from maylike.reading.records import LiveEvent
from maylike.store.aliases import accounts_of
from maylike.store.database import STEP, Row, Session
from maylike.store.rows import (
    FIRST_TIME,
    Logged,
    Receipt,
    event_content,
    event_of,
    given_to,
    identity,
    receipt_of,
    receipts_of,
)
from maylike.store.schema import advance

LATEST = f"""
    FROM keys CROSS JOIN events
    WHERE keys.owner = ? AND place >= {FIRST_TIME} AND id = event AND person = ?
    ORDER BY place DESC, keys.arrival DESC LIMIT ?
"""
_HOLDERS = """
    SELECT owner, place, event FROM ({given}) AS given CROSS JOIN keys
    WHERE owner = column1 AND place = column2
"""


def prepared(event: LiveEvent, former: Sequence[Receipt] = ()) -> tuple[Row, Sequence[Receipt]]:
    """Its columns from `time` on, and its receipts. This needs no transaction."""
    content = event_content(event, former)
    receipt = receipt_of(content[1], event)
    return content, (receipt, *former) if receipt else former


def append(
    session: Session, events: Sequence[LiveEvent], ready: Sequence[tuple[Row, Sequence[Receipt]]]
) -> list[bool]:
    """`ready` is what `prepared` made of each event."""
    if accounts := accounts_of(session, (event.record.user for event in events)):
        ready = [
            prepared(given_to(event, accounts[user]), each[1])
            if (user := event.record.user) in accounts
            else each
            for event, each in zip(events, ready, strict=True)
        ]
    seen = set(_holders(session, chain.from_iterable(receipts for _, receipts in ready)))
    are_new = []
    for _, receipts in ready:
        are_new.append(seen.isdisjoint(receipts))
        seen.update(receipts)

    number = advance(session, "events", sum(are_new))
    rows = []
    keys = []
    for (content, receipts), is_new in zip(ready, are_new, strict=True):
        if is_new:
            rows.append((number, number, *content))
            keys.append((content[1], content[0], number, number))
            for receipt in receipts:
                keys.append((*receipt, 0, number))
            number += 1
    session.insert("events", rows)
    session.insert("keys", keys)
    return are_new


def latest(session: Session, user: str, limit: int) -> list[Logged]:
    """Newest first."""
    return list(map(Logged._make, session.run(f"SELECT events.* {LATEST}", *identity(user), limit)))


def remove(session: Session, rows: Sequence[Logged]) -> None:
    keys = [(row.owner, row.time, row.arrival) for row in rows]
    keys += [(*receipt, 0) for row in rows for receipt in receipts_of(row)]
    session.run_on(
        "DELETE FROM keys WHERE (owner, place, arrival) IN (SELECT * FROM ({given}) AS given)", keys
    )
    session.discard("events", [row.id for row in rows])


def take(session: Session, user: str) -> Iterator[list[Logged]]:
    """Remove all of a user's events, and give them in steps."""
    while rows := latest(session, user, STEP):
        remove(session, rows)
        yield rows


def merge(session: Session, source: str, target: str) -> int:
    """The events keep their receipts, so one that is resent under either user counts once."""
    return sum(_give(session, rows, target) for rows in take(session, source))


def _give(session: Session, rows: Sequence[Logged], target: str) -> int:
    owner, _ = identity(target)
    events = [given_to(event_of(row), target) for row in rows]
    receipts = [receipt_of(owner, event) for event in events]
    holders = _holders(session, receipts)
    # Where the target has an event already, that copy stays and answers for both.
    found = session.run_on(
        "SELECT * FROM events WHERE id IN ({given})", list(zip(set(holders.values())))
    )
    twins = list(map(Logged._make, found))
    remove(session, twins)
    kept = {twin.id: (twin.arrival, event_of(twin), receipts_of(twin)) for twin in twins}
    for row, event, receipt in zip(rows, events, receipts, strict=True):
        _, _, former = kept.setdefault(holders.get(receipt, row.id), (row.arrival, event, set()))
        former |= receipts_of(row)

    first = advance(session, "events", len(kept))
    written = [
        Logged(number, arrival, *event_content(event, sorted(former)))
        for number, (arrival, event, former) in enumerate(kept.values(), first)
    ]
    keys = [(row.owner, row.time, row.arrival, row.id) for row in written]
    keys += [(*receipt, 0, row.id) for row in written for receipt in receipts_of(row)]
    session.insert("events", written)
    session.insert("keys", keys)
    return len(kept) - len(twins)


def _holders(session: Session, receipts: Iterable[Receipt | None]) -> dict[Receipt | None, int]:
    """The id of the row that holds each receipt, where one does."""
    found = session.run_on(_HOLDERS, sorted(filter(None, receipts)))
    return {(owner, place): event for owner, place, event in found}
