import polars as pl
import pytest
from logs import noise, ring, walks

import maylike

QUICK = {"threads": 1, "ranker": {"trees": 20}}


def test_planted_structure_is_found_and_set_beside_each_expert():
    evaluation = maylike.evaluate(ring(), k=2, threads=1)
    hits = {method: each["hit_rate"] for method, each in evaluation.figures.items()}
    assert list(hits) == ["maylike", *evaluation.model.summary.experts]
    # One event in five opens a history, and cannot be foreseen.
    assert hits["maylike"].low < 0.8 + 0.2 * 2 / 60 < hits["maylike"].high
    assert hits["popularity"].value < 0.1
    assert hits["revisits"].value == 0
    assert evaluation.candidate_recall.value == 1
    assert evaluation.model.summary.log.events == 6750


@pytest.mark.parametrize("columns", [["user", "item", "time"], ["user", "item"]])
def test_nothing_is_found_in_noise(columns):
    figures = maylike.evaluate(noise(users=3000).select(columns), k=10, **QUICK).figures
    assert max(each["hit_rate"].value for each in figures.values()) < 10 / 200 + 0.02


def test_an_item_first_seen_after_the_cut_is_a_miss():
    log = ring().with_row_index()
    log = log.with_columns(
        item=pl.when(pl.col("index") < 6750).then("item").otherwise(pl.format("new{}", "index"))
    )
    evaluation = maylike.evaluate(log.drop("index"), **QUICK)
    assert (evaluation.requests, evaluation.figures["maylike"]["hit_rate"].value) == (750, 0)


def test_renaming_ids_moves_no_metric():
    log = ring(users=700)
    renamed = log.with_columns(pl.col("user", "item").hash().cast(pl.String))
    assert maylike.evaluate(log, **QUICK).figures == maylike.evaluate(renamed, **QUICK).figures


def test_a_log_too_short_to_cut_is_refused():
    with pytest.raises(maylike.InputError, match="longer log"):
        maylike.evaluate(walks("a b"))
