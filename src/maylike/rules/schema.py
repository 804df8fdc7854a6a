"""What a rule may say, and the reading of a file of them. docs/rules.md explains each field."""

import os
import re
from collections.abc import Mapping
from datetime import date
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from maylike.config import DemandName, refuse_unknown
from maylike.data.filters import check_spelling
from maylike.errors import ConfigError, InputError, problem_and_place, suggestion
from maylike.reading.actions import KNOWN_ACTIONS, canonical_action
from maylike.reading.documents import own_spelling, read_toml, respelled
from maylike.reading.settings import DataSettings

MOST_RULES = 5000
TRAVEL_PACK = Path(__file__).with_name("travel.toml")
WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
PLACEHOLDER = re.compile(r"\{([^{}]*)\}")

type Words = str | tuple[str, ...]
type Days = Annotated[float, Meta(ge=-3650, le=3650)]
type Hour = Annotated[int, Meta(ge=0, le=24)]


class Absence(Struct, frozen=True):
    action: Words = "book"
    item: str = ""
    same_market: bool = True


class Trigger(Struct, frozen=True):
    action: Words = ()
    item: str = ""
    within_days: Annotated[float, Meta(gt=0, le=3650)] = 30
    at_least: Annotated[int, Meta(ge=1, le=100)] = 1
    days_to_start: tuple[Days, Days] | None = None
    days_to_end: tuple[Days, Days] | None = None
    not_yet: Absence | None = None


class When(Struct, frozen=True):
    resident: bool | None = None
    hours: tuple[Hour, Hour] | None = None
    weekdays: Words = ()
    months: tuple[Annotated[int, Meta(ge=1, le=12)], ...] = ()
    context: dict[str, Words] = {}


class Target(Struct, frozen=True):
    type: DemandName = "item"
    item: str = ""
    same: Words = ()
    market: Literal["origin", "city", "home"] | None = None
    within_km: Annotated[float, Meta(gt=0, le=20_000)] | None = None
    price: Literal["lower", "higher"] | None = None
    limit: Annotated[int, Meta(ge=1, le=20)] = 3


class Rule(Struct, frozen=True):
    id: Annotated[str, Meta(pattern=r"^[\w.-]{1,80}$")]
    confidence: Annotated[float, Meta(gt=0, le=1)]
    reason: Annotated[str, Meta(min_length=1, max_length=300)]
    target: Target
    trigger: Trigger | None = None
    when: When = When()
    starts: date | None = None
    ends: date | None = None
    # Whether to skip the rule, and not refuse it, for items that lack its columns.
    optional: bool = False
    enabled: bool = True


type RuleSource = str | os.PathLike[str] | Mapping[str, Any]


def listed(words: Words) -> tuple[str, ...]:
    return (words,) if isinstance(words, str) else words


def fault(rule: str, field: str, problem: str) -> ConfigError:
    return ConfigError(f'Rule "{rule}", field "{field}": {problem}')


def read_rules(source: RuleSource) -> tuple[Rule, ...]:
    """From a TOML file, a mapping of the same shape, or "travel" for the pack."""
    if isinstance(source, Mapping):
        document = msgspec.to_builtins(source)
    else:
        document = read_toml(TRAVEL_PACK if source == "travel" else Path(source))
        if not document:
            raise ConfigError(f'{source} is empty. To have no rules on purpose, write "rule = []".')
    entries = document.pop(own_spelling("rule", document), None)
    if entries is None:
        entries = document.pop(own_spelling("rules", document), [])
    if isinstance(entries, dict):
        # One rule, under [rule].
        entries = [entries]
    if document or not (isinstance(entries, list) and all(isinstance(e, dict) for e in entries)):
        found = next(iter(document), "rule")
        raise ConfigError(f'A file of rules holds only [[rule]] tables, and "{found}" is not one.')
    if len(entries) > MOST_RULES:
        raise ConfigError(f"There are {len(entries):,} rules, and the limit is {MOST_RULES:,}.")
    rules: dict[str, Rule] = {}
    for number, entry in enumerate(entries, 1):
        rule = _rule(entry, str(entry.get(own_spelling("id", entry), f"number {number}"))[:80])
        if rules.setdefault(rule.id, rule) is not rule:
            raise fault(rule.id, "id", "an earlier rule has the same id.")
    return tuple(rules.values())


def _rule(entry: dict[str, Any], name: str) -> Rule:
    entry = respelled(entry, Rule, f'Rule "{name}"')
    refuse_unknown(entry, Rule, f'Rule "{name}"', noun="field")
    try:
        # Not strict, since people put numbers in quotes.
        rule = msgspec.convert(entry, Rule, strict=False)
    except msgspec.ValidationError as error:
        problem, place = problem_and_place(error)
        if "regex" in problem:
            problem = "An id has up to 80 letters, digits, _, . and -, and no spaces"
        raise fault(name, place or problem.split()[-1], f"{problem}.") from None
    _check_words(rule)
    target, trigger = rule.target, rule.trigger
    absent = trigger.not_yet if trigger else None
    for place, part in (("target", target), ("trigger", trigger), ("trigger.not_yet", absent)):
        try:
            if part and part.item:
                check_spelling(part.item)
        except InputError as error:
            raise fault(name, f"{place}.item", str(error)) from None
    needing = {
        "target.same": target.same,
        "target.market": target.market == "origin",
        "target.within_km": target.within_km,
        "target.price": target.price,
        "reason": PLACEHOLDER.search(rule.reason),
    }
    if trigger is None and (field := next((each for each in needing if needing[each]), None)):
        raise fault(name, field, "it refers to the triggering item, and the rule has no trigger.")
    if target.market in ("city", "home") and target.same:
        raise fault(name, "target.same", "it cannot be combined with the user's city or home.")
    if target.type != "item" and (target.within_km or target.price):
        raise fault(name, "target.type", "only items have a place and a price.")
    ranges = {"ends": (rule.starts or date.min, rule.ends or date.max)} | {
        f"trigger.{field}": getattr(trigger, field, None)
        for field in ("days_to_start", "days_to_end")
    }
    for field, bounds in ranges.items():
        if bounds and bounds[0] > bounds[1]:
            raise fault(name, field, "the range ends before it starts.")
    return rule


def _check_words(rule: Rule) -> None:
    trigger = rule.trigger or Trigger()
    for field, actions in (
        ("action", trigger.action),
        ("not_yet.action", (trigger.not_yet or Absence()).action),
    ):
        for action in listed(actions):
            if canonical_action(action, DataSettings()) not in KNOWN_ACTIONS:
                problem = f'there is no action "{action}". {suggestion(action, KNOWN_ACTIONS)}'
                raise fault(rule.id, f"trigger.{field}", problem)
    for day in listed(rule.when.weekdays):
        if day[:3].lower() not in WEEKDAYS:
            raise fault(
                rule.id, "when.weekdays", f'"{day}" is not a day. {suggestion(day, WEEKDAYS)}'
            )
