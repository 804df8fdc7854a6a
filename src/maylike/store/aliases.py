"""The ids that have been merged into accounts. Whatever names one is taken to name its account."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from msgspec.json import decode

from maylike.store.database import Session
from maylike.store.rows import identity
from maylike.store.schema import advance


class _Link(NamedTuple):
    """A row of `aliases`, which `schema` describes."""

    id: int
    owner: int | None
    person: str | None
    alias_owner: int | None
    alias: str


def accounts_of(session: Session, users: Iterable[str | None]) -> dict[str, str]:
    """For those of the users that are aliases."""
    wanted = {identity(user): user for user in set(users) if user is not None}
    return {
        wanted[key]: decode(link.person or "null")
        for link in _links(session, [owner for owner, _ in wanted])
        if (key := (link.alias_owner, link.alias)) in wanted
    }


def account_of(session: Session, user: str) -> str:
    return accounts_of(session, [user]).get(user, user)


def link(session: Session, source: str, target: str) -> str:
    """Make `source` and its own aliases stand for the account of `target`, and give that.

    Where `source` stood for another account, as on a shared device, that one keeps its events.
    """
    account = account_of(session, target)
    if account == account_of(session, source) != source:
        return account
    if identity(account) == identity(source):
        # An earlier merge is being turned round.
        account = target
    former = [each for user in (source, account) for each in _standing(session, user)]
    session.discard("aliases", [each.id for each in former])
    _append(session, [each._replace(alias_owner=None) for each in former])

    owner, person = identity(account)
    moved = [each._replace(owner=owner, person=person) for each in _take(session, source)]
    _append(session, [*moved, _Link(0, owner, person, *identity(source))])
    return account


def unlink(session: Session, account: str) -> list[str]:
    """Forget every id that has ever stood for an account, and give them."""
    return [decode(each.alias) for each in _take(session, account)]


def _links(session: Session, alias_owners: Sequence[int | None]) -> list[_Link]:
    sql = "SELECT aliases.* FROM ({given}) AS given CROSS JOIN aliases WHERE alias_owner = column1"
    return list(map(_Link._make, session.run_on(sql, list(zip(alias_owners)))))


def _standing(session: Session, alias: str) -> list[_Link]:
    owner, person = identity(alias)
    return [each for each in _links(session, [owner]) if each.alias == person]


def _take(session: Session, account: str) -> list[_Link]:
    rows = session.run("SELECT * FROM aliases WHERE owner = ? AND person = ?", *identity(account))
    links = list(map(_Link._make, rows))
    session.discard("aliases", [each.id for each in links])
    return links


def _append(session: Session, links: Sequence[_Link]) -> None:
    first = advance(session, "aliases", len(links))
    session.insert("aliases", [each._replace(id=n) for n, each in enumerate(links, first)])
