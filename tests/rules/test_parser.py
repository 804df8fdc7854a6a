"""Rules come back as they were written, and no text makes the parser crash or open a file."""

import re
from contextlib import suppress
from datetime import date

import msgspec
import pytest
import tomlkit
from hypothesis import given, settings
from hypothesis import strategies as st

from maylike.errors import ConfigError
from maylike.rules.schema import (
    TRAVEL_PACK,
    WEEKDAYS,
    Absence,
    Rule,
    Target,
    Trigger,
    When,
    read_rules,
)

SEEDED = settings(derandomize=True, deadline=None, database=None, max_examples=150)

ACTIONS = st.sampled_from(["view", "book", ("favorite", "chat")])
FILTERS = st.sampled_from(["", "kind = 'hotel'", "price < 200 and not tags in ('a', 'it''s')"])
DAYS = st.lists(st.floats(-3650, 3650), min_size=2, max_size=2).map(sorted).map(tuple)
RULES = st.builds(
    Rule,
    id=st.text("aZ9_.-é", min_size=1, max_size=8),
    confidence=st.floats(0, 1, exclude_min=True),
    reason=st.text("a {}\"'\\\n三“", min_size=1, max_size=8),
    trigger=st.builds(
        Trigger,
        action=ACTIONS,
        item=FILTERS,
        at_least=st.integers(1, 100),
        days_to_start=st.none() | DAYS,
        not_yet=st.none() | st.builds(Absence, action=ACTIONS, same_market=st.booleans()),
    ),
    target=st.builds(Target, item=FILTERS, price=st.sampled_from([None, "lower", "higher"])),
    when=st.builds(
        When,
        resident=st.none() | st.booleans(),
        weekdays=st.sampled_from([(), "sat", WEEKDAYS[:5]]),
        context=st.sampled_from([{}, {"Device": ("iOS", "Android")}]),
    ),
    starts=st.none() | st.dates(date(2020, 1, 1), date(2030, 1, 1)),
)
PACK = re.findall(r"(?ms)^\[\[rule\]\].*?(?=^\[\[rule\]\]|\Z)", TRAVEL_PACK.read_text("utf-8"))
SCRAPS = st.sampled_from([*"\"'[]{}=,.\n\\#(\xa0“\0", "nan", "-1", "1e999", "true", "[[rule]]"])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5) | st.dates(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=4,
)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("rules") / "rules.toml"


def without_unset(fields):
    return {
        name: without_unset(value) if isinstance(value, dict) else value
        for name, value in fields.items()
        if value is not None
    }


def assert_sound(rules):
    assert read_rules({"rule": msgspec.to_builtins(list(rules))}) == rules


@settings(SEEDED, max_examples=40)
@given(st.lists(RULES, min_size=1, max_size=3, unique_by=lambda rule: rule.id))
def test_rules_survive_a_round_trip_through_toml(path, rules):
    tables = [without_unset(msgspec.to_builtins(rule, builtin_types=[date])) for rule in rules]
    path.write_text(tomlkit.dumps({"rule": tables}), encoding="utf-8")
    assert read_rules(path) == tuple(rules)


@SEEDED
@given(text=st.sampled_from(PACK), data=st.data())
def test_mistyped_text_is_a_sound_rule_or_a_config_error(path, text, data):
    for _ in range(data.draw(st.integers(1, 3))):
        start = data.draw(st.integers(0, len(text)))
        text = text[:start] + data.draw(SCRAPS) + text[start + data.draw(st.integers(0, 6)) :]
    path.write_text(text, encoding="utf-8")
    rules = ()
    with suppress(ConfigError):
        rules = read_rules(path)
    assert_sound(rules)


@SEEDED
@given(rule=RULES, value=VALUES, data=st.data())
def test_any_value_in_any_field_is_a_sound_rule_or_a_config_error(rule, value, data):
    fields = msgspec.to_builtins(rule)
    section = data.draw(
        st.sampled_from([fields, *(fields[n] for n in ("trigger", "target", "when"))])
    )
    section[data.draw(st.sampled_from(list(section)))] = value
    rules = ()
    with suppress(ConfigError):
        rules = read_rules({"rule": [fields]})
    assert_sound(rules)


@pytest.mark.parametrize(
    "where",
    [
        "item in (select item from read_csv('{}'))",
        "item in (select * from '{}')",
        "kind = 'a'; copy items to '{}'",
        "read_csv('{}') is not null",
    ],
)
def test_a_filter_cannot_reach_a_file(tmp_path, where):
    (tmp_path / "other.csv").write_text("item\na\n")
    target = {"item": where.format(tmp_path / "other.csv")}
    with pytest.raises(ConfigError, match=r'"target.item": Cannot use the filter .*: expected'):
        read_rules({"rule": [{"id": "a", "confidence": 1, "reason": "a", "target": target}]})
    assert (tmp_path / "other.csv").read_text() == "item\na\n"
