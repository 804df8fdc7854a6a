"""What a rule would do, before it is saved."""

import tomllib
from dataclasses import replace
from typing import Annotated, Any

import msgspec
import polars as pl
from msgspec import Meta, Struct

from maylike.errors import ConfigError, InputError
from maylike.evaluation.rules import try_rules
from maylike.live.recent import recent_users
from maylike.model import Model
from maylike.reading.events import Events
from maylike.reading.headers import plain_name
from maylike.rules.schema import Rule, read_rules
from maylike.store.contract import Store
from maylike.store.frames import whole_log

# Each recent user's history is replayed up to this far back.
EVENTS_EACH = 50
_REPLAYED = (
    "user", "item", "action", "time", "query", "kind", "market", "starts", "ends", "city", "home",
    "device", "timezone",
)  # fmt: skip


class RuleDraft(Struct, frozen=True, forbid_unknown_fields=True):
    """`rule` is its fields, or TOML as in a file. `replay` also tries it on recent events."""

    rule: dict[str, Any] | Annotated[str, Meta(max_length=50_000)]
    replay: bool = True


class Replayed(Struct):
    """As `maylike rules test` gives them, on the latest `events` of some recent `users`."""

    users: int
    events: int
    trigger_rate: float
    requests_answered: int
    hit_rate: float | None
    sample: str | None


class Preview(Struct, kw_only=True):
    """A rule with a `problem` cannot be saved. `note` says why a sound one was not replayed."""

    rule: Rule | None = None
    problem: str | None = None
    note: str | None = None
    replayed: Replayed | None = None


def preview(store: Store, model: Model, draft: RuleDraft, now: int) -> Preview:
    rule = None
    try:
        rule = _read(draft.rule)
        ruled = model.with_rules({"rule": [msgspec.structs.replace(rule, enabled=True)]})
    except (ConfigError, InputError) as error:
        return Preview(rule=rule, problem=str(error))
    if cause := ruled.recommender.rulebook.skipped.get(rule.id):
        return Preview(rule=rule, note=f"It is optional, and will be skipped: {cause}")
    if not draft.replay:
        return Preview(rule=rule)
    if unseen := [name for name in rule.when.context if plain_name(name) not in _REPLAYED]:
        note = f'It is valid, but was not tried: the replayed events lack "{unseen[0]}".'
        return Preview(rule=rule, note=note)
    users = [each.user for each in recent_users(store, now)]
    records = [record for each in store.histories(users, EVENTS_EACH) for record in each]
    if not records:
        return Preview(rule=rule, note="The store has no events to try it on yet.")
    columns = (pl.Series(name, [getattr(each, name) for each in records]) for name in _REPLAYED)
    events = whole_log([pl.LazyFrame([each for each in columns if each.count()])]).collect()
    # The other cores are serving.
    alone = replace(ruled, config=msgspec.structs.replace(ruled.config, threads=1))
    try:
        _, *figures = try_rules(alone, Events(events)).row(0)
    except InputError as error:
        return Preview(rule=rule, note=str(error))
    return Preview(rule=rule, replayed=Replayed(len(users), len(events), *figures))


def _read(given: dict[str, Any] | str) -> Rule:
    try:
        document = tomllib.loads(given) if isinstance(given, str) else {"rule": [given]}
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise ConfigError(f"This is not TOML: {error}.") from None
    rules = read_rules(document)
    if len(rules) != 1:
        raise ConfigError(f"Give one [[rule]] table, and not {len(rules)}.")
    return rules[0]
