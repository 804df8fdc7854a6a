import numpy as np
import polars as pl
import pytest

from maylike.config import Config, read_config
from maylike.data.dataset import Dataset
from maylike.errors import ConfigError, InputError
from maylike.reading.labels import read_labels
from maylike.simulate import cars
from maylike.tuning import spaces
from maylike.tuning.exams import CardExam, SimilarExam, intent_exams, replay_exams
from maylike.tuning.tune import tune


def walks(users=1500, items=200):
    """Each user steps along a ring of items, so only the very next item is informative."""
    starts = np.random.default_rng(0).integers(items, size=users)
    return pl.DataFrame(
        {
            "user": np.arange(users).repeat(4),
            "item": ((starts[:, None] + np.arange(4)) % items).ravel(),
            "time": 1_700_000_000 + 60 * np.arange(4 * users),
        }
    )


@pytest.mark.parametrize("kind", [CardExam, SimilarExam])
def test_each_exam_trains_only_on_what_came_before_it(kind, small_market):
    dataset = Dataset.read(small_market.events, small_market.items, Config())
    validation, held_out, *_ = replay_exams(kind, dataset, Config(), 10)
    first, second = (each.replay.log.times[each.replay.events] for each in (validation, held_out))
    assert validation.past.times.max() < first.min()
    assert first.max() <= held_out.past.times.max() < second.min()


def test_labels_turn_the_search_to_intent_and_are_cut_in_time():
    site = cars(20_000)
    found = tune(site.events, site.items, labels=site.labels, minutes=5, trials=2, threads=1)
    assert found.use == "intent"
    assert {name.split(".")[0] for name in found.findings.trials[1].changes} == {"intent"}
    assert found.findings.defaults.low > 0.3

    dataset = Dataset.read(site.events, site.items, Config())
    exams = intent_exams(dataset, read_labels(site.labels, Config().data), Config())
    first, second = exams.validation, exams.held_out
    assert first.past.times.max() < first.later.times.min()
    assert first.later.times.max() <= second.past.times.max() < second.later.times.min()


def test_a_poor_start_is_mended_and_the_file_trains(monkeypatch, tmp_path):
    # A preset states nothing itself, so its settings are open to the search.
    poor = {"learning_rate": 1e-6, "epochs": 3}
    monkeypatch.setattr("maylike.config.PRESETS", {"poor": poor})
    own = {"embedding": {"preset": "poor", "dim": 16}}
    found = tune(walks(), config=own, minutes=5, use="similar", trials=4, threads=1)
    assert found.changes["embedding.learning_rate"] >= 0.1
    assert found.findings.verdict.winner.low > found.findings.defaults.high
    assert "Changed:    embedding.learning_rate" in repr(found)

    tried = {name for trial in found.findings.trials for name in trial.changes}
    assert not tried & {"embedding.dim", "embedding.skipped", "embedding.attributes"}
    found.write(tmp_path / "tuned.toml")
    assert read_config(tmp_path / "tuned.toml") == found.config.lasting()
    assert found.config.embedding.dim == 16


def test_nothing_is_changed_on_noise():
    noise = walks().with_columns(pl.col("item").shuffle(1))
    found = tune(noise, minutes=5, use="similar", trials=8, threads=1, embedding={"epochs": 2})
    assert found.findings.best.changes
    assert found.config == found.start
    assert "not surely better" in repr(found)
    assert "not surely better on the held-out requests</td>" in found._repr_html_()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"minutes": 0}, "minutes must be"),
        ({"minutes": float("nan")}, "minutes must be"),
        ({"minutes": 1, "trials": 1}, "trials must be"),
        ({"minutes": 1, "use": "cards"}, 'Did you mean "card"'),
        ({"minutes": 1, "use": "intent"}, "needs --labels"),
        ({"minutes": 1, "use": "card", "labels": "labels.csv"}, "Labels play no part"),
        ({"minutes": 1}, "too little to tune on"),
    ],
)
def test_bad_requests_are_explained(arguments, message):
    with pytest.raises(InputError, match=message):
        tune(walks(users=50), **arguments)


def test_a_config_that_leaves_nothing_open_is_explained():
    own = {name.removeprefix("embedding."): values[0] for name, values in spaces.SIMILAR.items()}
    with pytest.raises(ConfigError, match="already states every setting"):
        tune(walks(), minutes=1, use="similar", embedding=own)
