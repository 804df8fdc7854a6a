import sys
from pathlib import Path

import pytest

import maylike

OWN = "# Quick, for a test.\n[ranker]\ntrees = 5\nrequests = 500\n\n[embedding]\nepochs = 2\n"


def test_train_reads_what_tune_writes(run):
    run("simulate travel --events 4000 --out sim")
    Path("own.toml").write_text(OWN)
    tables = "sim/events.parquet --items sim/items.parquet --threads 1"
    tuned = run(f"tune {tables} --config own.toml --minutes 9 --trials 2 --out tuned.toml")
    assert tuned.code == 0
    assert "2 configs for card, by NDCG@10" in tuned.out
    assert "Trial" not in tuned.err
    assert Path("tuned.toml").read_text().startswith("# Quick, for a test.\n")
    assert run(f"train {tables} --config tuned.toml --out model").code == 0
    assert maylike.load("model").config.ranker.trees == 5


def test_a_wrong_destination_is_refused_before_the_log_is_read(run):
    outcome = run("tune absent.csv --minutes 1 --out tuned.csv")
    assert outcome.code == 2
    assert "end its name in one of .toml" in outcome.err


@pytest.mark.parametrize("package", ["optuna", "tomlkit"])
def test_a_missing_extra_names_its_remedy(run, monkeypatch, package):
    for name in ("tune", "search", "documents"):
        monkeypatch.delitem(sys.modules, f"maylike.tuning.{name}", raising=False)
    monkeypatch.setitem(sys.modules, package, None)
    outcome = run("tune events.csv --minutes 1 --out tuned.toml")
    assert outcome.code == 2
    assert f"needs the package {package}. Run: pip install 'maylike[tune]'" in outcome.err


def test_a_label_attribute_chooses_intent_and_a_sample_is_mentioned(run):
    run("simulate travel --events 8000 --out sim")
    Path("own.toml").write_text("shard_events = 2000\nsample_events = 4000\n" + OWN)
    tune = "tune sim/events.parquet --items sim/items.parquet --config own.toml --threads 1"
    tune += " --minutes 9 --trials 2 --out tuned.toml"
    assert "Tuned on a sample of the users" in run(f"{tune} --use similar").err
    assert "configs for intent" in run(f"{tune} --label-attribute market --goal click").out
    assert 'attribute = "market"' in Path("tuned.toml").read_text()
