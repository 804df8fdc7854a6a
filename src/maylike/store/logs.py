"""Changes to the logs that have no keys to keep in step. Each runs inside a transaction."""

from collections.abc import Iterator, Sequence

from maylike.store.database import STEP, Row, Session
from maylike.store.rows import Logged, identity
from maylike.store.schema import advance


def append(session: Session, log: str, contents: Sequence[Row]) -> None:
    first = advance(session, log, len(contents))
    session.insert(log, [(number, number, *each) for number, each in enumerate(contents, first)])


def take(session: Session, log: str, user: str) -> Iterator[list[Logged]]:
    """Remove all of a user's cards or rejects, and give them in steps."""
    sql = f"SELECT * FROM {log} WHERE owner = ? AND person = ? LIMIT {STEP}"
    while rows := list(map(Logged._make, session.run(sql, *identity(user)))):
        session.discard(log, [row.id for row in rows])
        yield rows


def merge(session: Session, log: str, source: str, target: str) -> None:
    owner, person = identity(target)
    for rows in take(session, log, source):
        first = advance(session, log, len(rows))
        given = [
            row._replace(id=number, owner=owner, person=person)
            for number, row in enumerate(rows, first)
        ]
        session.insert(log, given)


def trim(session: Session, log: str) -> bool:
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
