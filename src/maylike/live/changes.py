"""Changes to a live recommender's items and rules, which reach every worker by the store."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import msgspec
import polars as pl

from maylike.errors import InputError, NotFoundError
from maylike.model import Model
from maylike.reading.cells import cell_list, cell_text
from maylike.reading.headers import plain_name
from maylike.reading.items import Items, read_items, text_columns
from maylike.reading.live import check_sizes
from maylike.rules.schema import RuleSource, read_rules
from maylike.store.contract import Store

ITEMS = "items"
RULES = "rules"
ALL = "all"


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
        kinds, known = {type(value) for value in values} - {type(None)}, schema.get(name)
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
    before, after = (each.recommender.rulebook for each in (model, model.with_items(checked)))
    for name in after.faults.keys() - before.faults.keys():
        raise InputError(f"These items would break a rule. {after.faults[name]}")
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
