import pytest

from maylike.config import read_config
from maylike.errors import ConfigError
from maylike.rules.schema import read_rules

CONFIG = """
seed = 7
leave_out = ["places"]
sequence = "lstm"
[data]
day_first = true
columns = { item = "Ref" }
actions = { Tap = "click" }
[ranker]
kind = "rankboost"
[embedding]
preset = "homestay"
[policy]
types = ["query"]
"""
TYPED_CONFIG = """\ufeff
Seed = "7"\r
leave-out = "places"\r
Sequence = "LSTM"
[Data]
"Day first" = "TRUE"
Columns = { Item = "Ref" }
actions = { Tap = "Click" }
[RANKER]
Kind = " RankBoost"
[embedding]
Preset = "Homestay"
[policy]
types = "Query"
"""
RULE = """
[[rule]]
id = "Late"
confidence = 0.5
reason = "Tonight"
trigger = { within_days = 2, not_yet = { same_market = false } }
target = { type = "item", price = "lower" }
"""
TYPED_RULE = """
ID = "Late"
Confidence = "0.5"
reason = "Tonight"
Trigger = { withinDays = 2, "Not yet" = { same-market = "false" } }
target = { Type = "Item", price = "LOWER" }
"""


def test_a_config_as_typed_reads_as_the_clean_one(write):
    typed = read_config(write(TYPED_CONFIG, "typed.toml"))
    assert typed == read_config(write(CONFIG, "clean.toml"))
    assert (typed.ranker.kind, typed.data.columns) == ("rankboost", {"item": "Ref"})


@pytest.mark.parametrize("heading", ["[[Rule]]", "[[rules]]", "[rule]"])
def test_a_rule_as_typed_reads_as_the_clean_one(write, heading):
    typed = read_rules(write(heading + TYPED_RULE, "typed.toml"))
    assert typed == read_rules(write(RULE, "clean.toml"))
    assert (typed[0].id, typed[0].target.price) == ("Late", "lower")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("threads =\xa01", r"no-break space \(U\+00A0\)"),
        ("ranker = “auto”", "left double quotation mark"),
        ('ranker = "auto”', "curly quotes"),
        ('leave_out = ["a"\uff0c"b"]', "fullwidth comma"),
        ("ranker = auto", "Put text in quotes"),
        ("repeats = True", "lower case"),
        ("ranker.learning_rate = 0,05", "1234.5"),
        ("threads: 1", "name = value"),
        ("threads =", "Give it a value"),
        ('policy.where = "C:\\data"', "backslash"),
        ("```", "backticks"),
        ("threads = " + "9" * 5000, "must be TOML"),
        ('sequence = "atention"', 'Did you mean "attention"'),
        ("Seed = 2", '"seed" is given twice'),
    ],
)
def test_a_slip_in_typing_is_named(write, line, cause):
    with pytest.raises(ConfigError, match=cause):
        read_config(write(f"seed = 1\n{line}\n", "config.toml"))


def test_toml_in_another_encoding_is_refused_with_its_line(write):
    with pytest.raises(ConfigError, match=r"config.toml, line 2: the text is not UTF-8"):
        read_config(write("seed = 1\n# 三亚\n".encode("gbk"), "config.toml"))
