"""An evaluation of a log in shards measures what it would of the log whole."""

import polars as pl
import pytest
from logs import ring

import maylike
from maylike.evaluation.slices import by_novelty
from maylike.report import charts

QUICK = {"threads": 1, "ranker": {"requests": 0}}


@pytest.mark.parametrize("columns", [["user", "item", "time"], ["user", "item"]])
def test_a_sharded_evaluation_agrees_with_a_whole_one(columns):
    log = ring().select(columns)
    whole, sharded = (
        maylike.evaluate(log, shard_events=size, sample_events=size, **QUICK)
        for size in (10**6, 1000)
    )
    assert sharded.sitting.overview.sizes() == whole.sitting.overview.sizes()
    assert charts.lengths(sharded.sitting) == charts.lengths(whole.sitting)
    assert sharded.requests + sharded.model.summary.log.events == len(log)
    assert sharded.requests == pytest.approx(whole.requests, rel=0.06)
    rates = (each.figures["transitions"]["mrr"].value for each in (whole, sharded))
    assert next(rates) == pytest.approx(next(rates), abs=0.05)


def test_all_shards_share_one_cut_and_one_budget_and_the_model_knows_nothing_later(monkeypatch):
    monkeypatch.setattr("maylike.evaluation.evaluate.REQUESTS", 80)
    is_late = pl.int_range(pl.len()) >= 7100
    log = ring().with_columns(
        item=pl.when(is_late).then("late-" + pl.col("item")).otherwise("item")
    )
    found = maylike.evaluate(log, shard_events=1000, **QUICK)
    replay = found.sitting.replay
    assert found.requests == 80
    assert found.model.memory.times.max() < replay.log.times[replay.events].min()
    assert not any(name.startswith("late") for name in found.model.recommender.catalogue.ids)
    assert 20 < {each.name: each for each in by_novelty(found.sitting)}["New items"].requests < 70
    trained, tested = (sum(each["values"]) for each in charts.activity(found.sitting)["series"])
    assert (trained, trained + tested) == (found.model.summary.log.events, 7500)
