"""Changes to a live recommender's items and rules, which reach every worker by the store."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from hashlib import blake2b
from typing import Any

import msgspec
import polars as pl

from maylike.errors import ConflictError, InputError, NotFoundError
from maylike.model import Model
from maylike.reading.cells import cell_list, cell_text
from maylike.reading.headers import plain_name
from maylike.reading.items import Items, read_items, text_columns
from maylike.reading.limits import LONGEST_SENT_ID
from maylike.reading.live import check_sizes
from maylike.rules.schema import Rule, RuleSource, read_rules
from maylike.store.contract import Store

ITEMS = "items"
RULES = "rules"
ALL = "all"
# The revision of the rules that `serve` was last started with.
GIVEN = "given"
# The revision of a rule that does not exist.
ABSENT = "none"


def stocked(model: Model, items: Sequence[Mapping[str, Any]], rules: Any) -> Model:
    """The model with the store's items and rules, which outlast any one model.

    They were checked against another, perhaps, so what does not fit this one is passed over.
    """
    if items:
        model = model.with_items(_fitted(items, model.recommender.catalogue.table.schema))
    if rules is not None and not model.recommender.is_embedding_only:
        recommender = replace(model.recommender, rules=read_rules({"rule": rules}))
        model = replace(model, recommender=recommender)
    return model


def _fitted(items: Sequence[Mapping[str, Any]], schema: pl.Schema) -> Items:
    columns = []
    for name in dict.fromkeys(name for item in items for name in item):
        values = [item.get(name) for item in items]
        kinds = {type(value) for value in values} - {type(None)}
        known = schema.get(name)
        if (known.is_numeric() if known else kinds == {float}) and name != "available":
            numbers = [value if isinstance(value, float) else None for value in values]
            columns.append(pl.Series(name, numbers, known or pl.Float64))
        elif list in kinds:
            columns.append(pl.Series(name, [cell_list(each) or None for each in values]))
        else:
            columns.append(pl.Series(name, values if kinds == {bool} else map(cell_text, values)))
    return Items(pl.DataFrame(columns))


def stocked_from(store: Store, model: Model) -> Model:
    return stocked(model, list(store.topic(ITEMS).values()), store.topic(RULES).get(ALL))


def change_items(store: Store, model: Model, items: Sequence[Mapping[str, Any]]) -> int:
    """Add items, or overwrite the fields that are given. Says how many items that was."""
    check_sizes(items, "items")
    schema = model.recommender.catalogue.table.schema
    # JSON says which values are text, so a new column of them is not read as numbers.
    texts = {plain_name(name) for item in items for name in item if isinstance(item[name], str)}
    checked = read_items(items, model.config.data, texts - {*schema} | text_columns(schema))
    if (checked.table["item"].str.len_chars() > LONGEST_SENT_ID).any():
        raise InputError(f"items: an id may have {LONGEST_SENT_ID} characters.")
    before, after = (each.recommender.rulebook for each in (model, model.with_items(checked)))
    for name in after.faults.keys() - before.faults.keys():
        raise InputError(f"These items would break a rule. {after.faults[name]}")
    rows = {
        row["item"]: {name: value for name, value in row.items() if value is not None}
        for row in checked.table.iter_rows(named=True)
    }
    store.edit(ITEMS, list(rows), lambda old: {key: old.get(key, {}) | rows[key] for key in rows})
    return len(rows)


def revision_of(rules: Rule | Sequence[Rule] | None) -> str:
    """A name that follows from the contents."""
    if rules is None:
        return ABSENT
    return blake2b(msgspec.json.encode(rules, order="sorted"), digest_size=8).hexdigest()


def start_with_rules(store: Store, model: Model, source: RuleSource) -> None:
    """Rules that are new to `serve` replace the stored ones. A restart undoes no edit."""
    rules = model.with_rules(source).recommender.rules
    given = revision_of(rules)
    store.edit(
        RULES, [GIVEN], lambda old: {} if given in old.values() else {ALL: rules, GIVEN: given}
    )


def set_rules(store: Store, model: Model, source: RuleSource, revision: str | None = None) -> None:
    """Replace all the rules. With a `revision`, only if that is still theirs."""
    rules = model.with_rules(source).recommender.rules

    def change(found: dict[str, Any]) -> dict[str, Any]:
        if revision is not None:
            _check(revision, _standing(found, model), "the rules")
        return {ALL: rules}

    store.edit(RULES, [ALL], change)


def set_rule(
    store: Store,
    model: Model,
    name: str,
    fields: Mapping[str, Any] | None,
    revision: str | None = None,
) -> None:
    """Add or replace one rule, or with no `fields` remove it. `revision` is that rule's."""
    if fields is not None:
        model.with_rules({"rule": [{**fields, "id": name}]})

    def change(found: dict[str, Any]) -> dict[str, Any]:
        rules: dict[str, Any] = {rule.id: rule for rule in _standing(found, model)}
        if revision is not None:
            _check(revision, rules.get(name), f'the rule "{name}"')
        if fields is not None:
            rules[name] = {**fields, "id": name}
        elif rules.pop(name, None) is None:
            raise NotFoundError(f'There is no rule "{name}".')
        return {ALL: read_rules({"rule": list(rules.values())})}

    store.edit(RULES, [ALL], change)


def _standing(found: dict[str, Any], model: Model) -> tuple[Rule, ...]:
    return read_rules({"rule": found[ALL]}) if ALL in found else model.recommender.rules


def _check(revision: str, standing: Rule | Sequence[Rule] | None, what: str) -> None:
    if revision != revision_of(standing):
        raise ConflictError(f"Someone has changed {what} meanwhile. Reload, and then edit again.")
