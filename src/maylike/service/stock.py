"""The endpoints that change the catalogue and the rules."""

from typing import Annotated, Any

from msgspec import Meta, Struct

from maylike.errors import NotFoundError
from maylike.live import changes
from maylike.reading.cells import as_id
from maylike.rules.schema import MOST_RULES, Rule
from maylike.service.endpoints import Section
from maylike.service.worker import Worker

MOST_ITEMS = 10_000

section = Section("Catalogue and rules")
_ITEM = {"item": "h1", "title": "Sea View Hotel", "price": 120, "available": True}
_RULE = {"id": "cheap", "confidence": 0.1, "reason": "A bargain", "target": {"item": "price < 50"}}
RuleFields = Annotated[dict[str, Any], Meta(examples=[_RULE])]
Revision = Annotated[
    str, Meta(description='As last read, or "none" for a new rule. Any other is a conflict.')
]


class Items(Struct, forbid_unknown_fields=True):
    items: Annotated[
        list[Annotated[dict[str, Any], Meta(examples=[_ITEM])]],
        Meta(min_length=1, max_length=MOST_ITEMS, description="Rows of the item table."),
    ]


class Changed(Struct):
    items: int


class NewRules(Struct, forbid_unknown_fields=True):
    rules: Annotated[list[RuleFields], Meta(max_length=MOST_RULES)]


class Rules(Struct):
    """`skipped` gives the cause for each rule that the live model's items cannot support.

    `revision` is of all the rules together, and `revisions` are of each.
    """

    rules: tuple[Rule, ...]
    skipped: dict[str, str]
    revision: str
    revisions: dict[str, str]


@section.route("POST", "/v1/items")
async def change_items(worker: Worker, body: Items) -> Changed:
    """Add items, or overwrite the fields given. `"available": false` withdraws one at once."""
    engine = worker.engine
    return Changed(
        await worker.change(lambda: changes.change_items(engine.store, engine.model, body.items))
    )


@section.route("GET", "/v1/items/{id:path}")
async def read_item(worker: Worker, id: str) -> dict[str, Any]:
    """An item's row in the catalogue."""
    catalogue = worker.engine.model.recommender.catalogue
    number = catalogue.demands.number_of_item(as_id(id))
    if number is None:
        raise NotFoundError(f'There is no item "{id}".')
    return catalogue.table.row(number, named=True)


@section.route("GET", "/v1/rules")
async def read_rules(worker: Worker) -> Rules:
    """The rules in force."""
    recommender = worker.engine.model.recommender
    rules = recommender.rules
    revisions = {rule.id: changes.revision_of(rule) for rule in rules}
    return Rules(rules, recommender.rulebook.skipped, changes.revision_of(rules), revisions)


@section.route("PUT", "/v1/rules")
async def replace_rules(worker: Worker, body: NewRules, revision: Revision | None = None) -> Rules:
    """Replace all the rules, or if any is at fault, none."""
    engine = worker.engine
    await worker.change(
        lambda: changes.set_rules(engine.store, engine.model, {"rule": body.rules}, revision)
    )
    return await read_rules(worker)


@section.route("PUT", "/v1/rules/{id}")
async def save_rule(
    worker: Worker, id: str, body: RuleFields, revision: Revision | None = None
) -> Rules:
    """Add or replace one rule."""
    engine = worker.engine
    await worker.change(lambda: changes.set_rule(engine.store, engine.model, id, body, revision))
    return await read_rules(worker)


@section.route("DELETE", "/v1/rules/{id}")
async def delete_rule(worker: Worker, id: str, revision: Revision | None = None) -> Rules:
    """Remove one rule."""
    engine = worker.engine
    await worker.change(lambda: changes.set_rule(engine.store, engine.model, id, None, revision))
    return await read_rules(worker)
