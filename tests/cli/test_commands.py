import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from logs import ring, walks

import maylike
from maylike.cli import display


@pytest.fixture
def trained(run, ring_model):
    ring_model.save("model")
    walks("i5", "i20").write_csv("history.csv")


def test_from_a_simulated_log_to_recommendations(run):
    assert "3,000 events" in run("simulate travel --events 3000 --out sim").out
    tables = "sim/events.parquet --items sim/items.parquet"
    assert "item table: title" in run(f"check {tables}").out
    assert "Saved:      model" in run(f"train {tables} --out model").out
    user = pl.read_parquet("sim/events.parquet")["user"][0]
    results = run(f"recommend model --events sim/events.parquet --user {user} -k 3").table()
    assert results.columns == ["user", "rank", "item", "score", "reason"]
    assert results.select("user", "rank").rows() == [(user, "1"), (user, "2"), (user, "3")]


@pytest.mark.parametrize(
    ("name", "read"),
    [("r.csv", pl.read_csv), ("r.csv.gz", pl.read_csv), ("r.parquet", pl.read_parquet)],
)
def test_requests_are_answered_into_a_file(run, trained, name, read):
    Path("requests.csv").write_text("user\nu1\nu0\n")
    run(f"recommend model --events history.csv --requests requests.csv -k 1 --out {name}")
    assert read(name).select("user", "item").rows() == [("u1", "i21"), ("u0", "i6")]


def test_evaluate_gives_a_pipe_csv(run):
    ring(users=300).write_csv("events.csv")
    table = run("evaluate events.csv -k 5").table()
    assert table.columns == ["method", "metric", "value", "low", "high"]
    assert {"maylike", "popularity", "revisits"} < set(table["method"])


def test_a_terminal_gets_titles_as_plain_text(run, monkeypatch):
    monkeypatch.setattr(display.out, "_force_terminal", True)
    items = [{"item": "b", "title": "[red]Loft\x1b[2J"}]
    maylike.train(walks("a b"), items).save("model")
    walks("a").write_csv("history.csv")
    shown = run("recommend model --events history.csv --user u0").out
    assert "[red]Loft" in shown
    assert "\x1b[2J" not in shown


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", ["bad.csv", "empty"]),
        ("user,thing\nu,a\n", ["bad.csv", '"item"', "config"]),
        (
            "user,item,time\nu,a,2026-01-01\nu,b,31/02/2026\n",
            ["bad.csv, line 3", "--skip-bad-rows"],
        ),
    ],
)
def test_bad_input_exits_2_and_leaves_the_model_whole(run, trained, content, words):
    Path("bad.csv").write_text(content)
    outcome = run("train bad.csv --out model")
    assert (outcome.code, outcome.out) == (2, "")
    assert outcome.err.startswith("error: ")
    assert [word for word in words if word not in outcome.err] == []
    assert maylike.load("model").summary.log.events == 7500


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("recommend model --events history.csv", "either --user ID or --requests"),
        ("recommend absent --events history.csv --user u", "absent is not a model"),
        ("recommend model --events absent.csv --user u", "absent.csv"),
        ("recommend model --events history.csv --user u --out history.csv", "one of the inputs"),
        ("recommend model --events hist*.csv --user u --out history.csv", "one of the inputs"),
        ("recommend model --events history.csv --user u --out no/r.csv", "folder that exists"),
        ("train history.csv --out history.csv", "not a maylike model"),
        ("train history.csv --out m --threads -1", '"threads"'),
    ],
)
def test_mistakes_get_one_message(run, trained, line, message):
    outcome = run(line)
    assert outcome.code == 2
    assert message in outcome.err
    assert pl.read_csv("history.csv").columns == ["user", "item"]


def test_help_imports_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "maylike", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"numba", "numpy", "polars", "lightgbm"}
