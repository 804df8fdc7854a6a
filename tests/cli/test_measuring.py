import json
import re
import time
from pathlib import Path

import pytest
from traffic import START, Traffic

from maylike.live.attribution import DAY
from maylike.store import open_store
from maylike.store.contract import Entry

PAGE = Path(__file__).parents[2] / "docs" / "experiments.md"


@pytest.fixture
def traffic(run):
    Path("test.toml").write_text(re.findall(r"```toml\n(.*?)```", PAGE.read_text(), re.S)[0])
    with open_store("maylike.db") as store:
        yield Traffic(store)


def test_the_documented_experiment_from_start_to_stop(run, traffic):
    assert "words 50%, model 50%" in run("experiment start test.toml").out
    assert "has been used" in run("experiment start test.toml").err
    now = (time.time() * 1e6 - START) / DAY
    backed = Entry("a", 1.0, "hot", rules=["[b]spa"], rule_chances=[0.1], rule_targets=[1])
    for number in range(2000):
        user, arm = f"u{number}", ("words", "model")[number % 2]
        card = traffic.card(user, now, backed, test="hot-words", arm=arm, open=True)
        traffic.card(user, now, "Sanya", surface="intent")
        if number % 8 in (0, 1, 3, 5):
            traffic.event(user, now, "click", "a", card)
    traffic.write()

    shown = run("stats").out
    assert "model is better than words: click-through +200.0%" in shown
    assert all(text in shown for text in ("50.00%", "[b]spa", "Intent"))
    assert json.loads(run("stats --json").out)["period"]["total"]["click_through"] == 0.5
    like = run("experiment plan --like hot-words").out
    assert like == run(f"experiment plan --rate 0.25 --spread {(0.1875 * 1000 / 999) ** 0.5}").out
    assert "running" in run("experiment list").out
    assert run("experiment stop hot-words").code == 0
    assert "running" not in run("experiment list").out


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("stats --store typo.db", "typo.db"),
        ("experiment start missing.toml", "cannot read the file"),
        ("experiment stop nothing", "None has been started"),
        ("experiment plan", "--rate"),
        ("experiment plan --rate 5", "0.05 for 5%"),
        ("experiment plan --like nothing", 'no experiment "nothing"'),
    ],
)
def test_a_mistake_gets_one_clear_message(run, traffic, line, message):
    outcome = run(line)
    assert outcome.code == 2
    assert message in outcome.err
    assert not Path("typo.db").exists()
