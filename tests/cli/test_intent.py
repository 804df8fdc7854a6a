from pathlib import Path

import polars as pl
import pytest
from logs import START
from shoppers import site, with_giveaways

import maylike

TRAIN = "train events.csv --items items.csv --config quick.toml --out model"


@pytest.fixture(autouse=True)
def files(run):
    for name, table in with_giveaways(site(200), pl.col("label") + "-0", "lead")._asdict().items():
        table.write_csv(f"{name}.csv")
    Path("quick.toml").write_text('threads = 1\nleave_out = ["embedding"]\nranker.requests = 0')


def test_train_with_labels_then_ask_and_export(run):
    assert "4 labels from 200 examples" in run(f"{TRAIN} --labels labels.csv").out
    Path("requests.csv").write_text("user\nu3\nnobody\n")
    outcome = run("intent model --events events.csv --requests requests.csv -k 2")
    expected = maylike.load("model").intent_batch("events.csv", "requests.csv", 2)
    assert outcome.table().columns == ["user", "rank", "label", "probability"]
    assert outcome.table()["label"].equals(expected["label"])
    assert "1 of 2 requests have no known page" in outcome.err

    assert run("vectors model --events events.csv --out users.txt").code == 0
    assert Path("users.txt").read_text().startswith("200 64\nu0 ")


def test_labels_from_a_goal_and_a_time_for_one_user(run):
    assert run(f"{TRAIN} --label-attribute series --goal lead").code == 0
    for command in ("intent --reasons", "recommend"):
        asking = f"{command} model --events events.csv --user u3 -k 1"
        assert "no history yet" in run(f"{asking} --time {START}").table()["reason"][0]
        assert "no history yet" not in run(asking).table()["reason"][0]


def test_evaluate_shows_the_baselines(run):
    line = "evaluate events.csv --items items.csv --labels labels.csv --config quick.toml"
    outcome = run(f"{line} --intent-only -k 2")
    assert {"maylike", "random forest, totals"} <= {
        *outcome.table().filter(metric="top_2")["method"]
    }
    assert "gain in top-1" in outcome.err


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("intent model --events events.csv --user u1", "trained with no labels"),
        ("vectors model --events events.csv --out users.txt", "trained with no labels"),
        ("intent model --events events.csv", "either --user ID or --requests"),
        ("intent model --events events.csv --requests labels.csv --time 2026", "goes with --user"),
        ("recommend model --events events.csv --user u1 --time n/a", "n/a"),
        (f"{TRAIN} --labels labels.csv --label-attribute series", "either --labels or"),
        (f"{TRAIN} --label-attribute series", "No event has a goal action"),
        (f"{TRAIN} --sequence gru", "sequence.kind"),
    ],
)
def test_a_slip_gets_one_message(run, line, message):
    assert run(TRAIN).code == 0
    outcome = run(line)
    assert outcome.code == 2
    assert message in outcome.err
