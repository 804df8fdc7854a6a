"""Changes to a live recommender's items, rules and users, which reach every worker by the store."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import msgspec

from maylike.data.encoding import Encoder
from maylike.errors import NotFoundError
from maylike.live.versions import Versions
from maylike.model import Model
from maylike.reading.items import read_items
from maylike.rules.schema import RuleSource, read_rules
from maylike.store.contract import Store

ITEMS, RULES, ERASED, MERGED = "items", "rules", "erased", "merged"
ALL = "all"


def stocked(model: Model, items: Sequence[Mapping[str, Any]], rules: Any) -> Model:
    """The model with the store's items and rules, which outlast any one model."""
    if items:
        model = model.with_items(items)
    if rules is not None and not model.recommender.is_embedding_only:
        model = model.with_rules({"rule": rules})
    return model


def stocked_from(store: Store, model: Model) -> Model:
    return stocked(model, list(store.topic(ITEMS).values()), store.topic(RULES).get(ALL))


def change_items(store: Store, model: Model, items: Sequence[Mapping[str, Any]]) -> int:
    """Add items, or overwrite the fields that are given. Says how many items that was."""
    checked = read_items(items, model.config.data)
    # What one worker cannot apply, no worker may be given.
    _ = model.with_items(checked).recommender.rulebook
    rows = {
        row["item"]: {name: value for name, value in row.items() if value is not None}
        for row in checked.table.iter_rows(named=True)
    }
    store.edit(ITEMS, list(rows), lambda old: {key: old.get(key, {}) | rows[key] for key in rows})
    return len(rows)


def set_rules(store: Store, model: Model, rules: RuleSource) -> None:
    store.put(RULES, {ALL: msgspec.to_builtins(model.with_rules(rules).recommender.rules)})


def set_rule(store: Store, model: Model, name: str, fields: Mapping[str, Any] | None) -> None:
    """Add or replace one rule, or with no `fields` remove it."""
    if fields is not None:
        model.with_rules({"rule": [{**fields, "id": name}]})

    def change(found: dict[str, Any]) -> dict[str, Any]:
        standing = found.get(ALL, msgspec.to_builtins(model.recommender.rules))
        rules = {rule["id"]: rule for rule in standing}
        if fields is not None:
            rules[name] = {**fields, "id": name}
        elif rules.pop(name, None) is None:
            raise NotFoundError(f'There is no rule "{name}".')
        return {ALL: msgspec.to_builtins(read_rules({"rule": list(rules.values())}))}

    store.edit(RULES, [ALL], change)


def merge_users(store: Store, model: Model, source: str, target: str) -> int:
    """Move an anonymous id's events to an account, and say how many there were."""
    if source != target and store.histories([source], 1)[0]:
        # A model may know the old id's sessions, which an erasure of the account must reach too.
        old, new = (_mark(model.encoder, user) for user in (source, target))

        def link(found: dict[str, Any]) -> dict[str, Any]:
            return {new: sorted({old, *found.get(old, []), *found.get(new, [])}), old: None}

        store.edit(MERGED, [old, new], link)
    return store.merge(source, target)


def erase_user(versions: Versions, model: Model, user: str) -> int:
    """Erase a user, and say how many events went. Only the models' own hashes of them are kept."""
    keys = versions.user_keys() | {model.encoder.user_key}
    marks = {_mark(replace(model.encoder, user_key=key), user) for key in keys}
    earlier: set[str] = set()

    def read(found: dict[str, Any]) -> dict[str, Any]:
        earlier.update(*found.values())
        return {}

    versions.store.edit(MERGED, list(marks), read)
    count = versions.store.erase(user, dict.fromkeys(marks | earlier, True))
    if earlier:
        versions.store.put(MERGED, dict.fromkeys(marks))
    return count


def hashes_of(marks: Iterable[str]) -> list[int]:
    return [int(mark, 16) for mark in marks]


def _mark(encoder: Encoder, user: str) -> str:
    return f"{encoder.hash_users([user])[0]:016x}"
