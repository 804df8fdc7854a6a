"""The table of documents, where topics, names and values are all JSON."""

from collections.abc import Mapping, Sequence
from typing import Any

from msgspec.json import decode

from maylike.store.contract import Document
from maylike.store.database import STEP, Row, Session
from maylike.store.rows import as_json
from maylike.store.schema import advance


def revision(session: Session) -> int:
    return session.run("SELECT revision FROM maylike")[0][0]


def changed(session: Session, topics: Sequence[str], after: int) -> list[Document]:
    sql = f"SELECT * FROM documents WHERE topic IN ({','.join('?' * len(topics))})"
    rows = session.run(f"{sql} AND revision > ?", *map(_text, topics), after)
    found = [Document(decode(t), decode(key), decode(value), r) for t, key, value, r in rows]
    return sorted(found, key=lambda each: (each.revision, each.key))


def read(session: Session, topic: str, keys: Sequence[str]) -> dict[str, Any]:
    rows = _on_each(session, "SELECT name, value", topic, keys)
    return {decode(key): decode(value) for key, value in rows if value != "null"}


def write(session: Session, topic: str, values: Mapping[str, Any]) -> int:
    number = advance(session, "revision", 1)
    texts = {_text(key): _text(value) for key, value in values.items()}
    _on_each(session, "DELETE", topic, list(values))
    session.insert("documents", [(_text(topic), *pair, number) for pair in texts.items()])
    return number


def _on_each(session: Session, verb: str, topic: str, keys: Sequence[str]) -> list[Row]:
    found = []
    for start in range(0, len(keys), STEP):
        names = list(map(_text, keys[start : start + STEP]))
        sql = f"{verb} FROM documents WHERE topic = ? AND name IN ({','.join('?' * len(names))})"
        found += session.run(sql, _text(topic), *names)
    return found


def _text(value: Any) -> str:
    return as_json(value).decode()
