"""Changes to the log of events, which keep its keys in step. Each runs inside a transaction."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, compress, pairwise

from maylike.reading.records import LiveEvent
from maylike.store.aliases import accounts_of
from maylike.store.database import STEP, Session
from maylike.store.rows import (
    FIRST_TIME,
    Logged,
    Packed,
    Receipt,
    event_of,
    given_to,
    identity,
    packed,
    receipts_of,
)
from maylike.store.schema import advance

LATEST = f"""
    FROM keys CROSS JOIN events
    WHERE keys.owner = ? AND place >= {FIRST_TIME} AND id = event AND person = ?
    ORDER BY place DESC, keys.arrival DESC LIMIT ?
"""
_HOLDERS = """
    SELECT column3, event FROM ({given}) AS given CROSS JOIN keys
    WHERE owner = column1 AND place = column2
"""
_KEYS_BY_TIME = """
    INSERT INTO keys SELECT owner, time, arrival, id FROM events WHERE id >= ? ORDER BY owner
"""


def append(session: Session, events: Sequence[LiveEvent], ready: Packed) -> list[bool]:
    """`ready` is the events packed, which is done before the transaction holds anybody up."""
    users = [event.record.user for event in events]
    if accounts := accounts_of(session, users):
        former = {
            row: [(owner, place)] for owner, place, row in ready.receipts if users[row] in accounts
        }
        given = [
            given_to(event, accounts[user]) if user in accounts else event
            for event, user in zip(events, users, strict=True)
        ]
        ready = packed(given, former)

    are_new = [True] * len(events)
    for before, (owner, place, row) in pairwise(ready.receipts):
        if place == before[1] and owner == before[0]:
            are_new[row] = False
    for row in _holders(session, ready):
        are_new[row] = False
    _write(session, ready, are_new)
    return are_new


def latest(session: Session, user: str, limit: int) -> list[Logged]:
    """Newest first."""
    return list(map(Logged._make, session.run(f"SELECT events.* {LATEST}", *identity(user), limit)))


def remove(session: Session, rows: Sequence[Logged]) -> None:
    keys = [(row.owner, row.time, row.arrival) for row in rows]
    keys += [(*receipt, 0) for receipts in receipts_of(rows) for receipt in receipts]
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
    events = [given_to(event_of(row), target) for row in rows]
    holders = _holders(session, packed(events, {}))
    # Where the target has an event already, that copy stays and answers for both.
    found = session.run_on("SELECT * FROM events WHERE id IN ({given})", zip({*holders.values()}))
    twins = list(map(Logged._make, found))
    remove(session, twins)
    kept = {
        twin.id: (twin.arrival, event_of(twin), receipts)
        for twin, receipts in zip(twins, receipts_of(twins), strict=True)
    }
    for position, (row, receipts) in enumerate(zip(rows, receipts_of(rows), strict=True)):
        own = row.arrival, events[position], set[Receipt]()
        kept.setdefault(holders.get(position, row.id), own)[2].update(receipts)

    arrivals, written, earlier = zip(*kept.values(), strict=True)
    ready = packed(written, {row: sorted(each) for row, each in enumerate(earlier) if each})
    # An event that comes back to a user has that user's receipt among its former ones too.
    ready = ready._replace(receipts=list(dict.fromkeys(ready.receipts)))
    _write(session, ready, [True] * len(kept), arrivals)
    return len(kept) - len(twins)


def _write(
    session: Session, ready: Packed, wanted: list[bool], arrivals: Sequence[int] = ()
) -> None:
    """The wanted events and their keys. With no `arrivals`, they arrive now."""
    first = advance(session, "events", sum(wanted))
    ids = list(accumulate(wanted[:-1], initial=first))
    rows = zip(ids, arrivals or ids, *ready.contents, strict=True)
    session.insert("events", compress(rows, wanted))
    keys = ((owner, place, 0, ids[row]) for owner, place, row in ready.receipts if wanted[row])
    session.insert("keys", keys)
    session.run(_KEYS_BY_TIME, first)


def _holders(session: Session, ready: Packed) -> dict[int, int]:
    """By an event's position, the id of the row that holds its receipt, where one does."""
    return dict(session.run_on(_HOLDERS, ready.receipts))
