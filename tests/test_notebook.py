import json
import pickle
from xml.etree import ElementTree

import polars as pl
import pytest
from logs import ring, walks

import maylike

TITLE = "<b>=1+1</b> & 三亚"
QUICK = {"threads": 1, "ranker": {"trees": 5, "requests": 1000}}


def rows_of(shown):
    page = ElementTree.fromstring(f"<div>{shown._repr_html_()}</div>")
    return [[cell.text for cell in row] for row in page.iter("tr") if len(row)]


@pytest.fixture(scope="module")
def log():
    return ring(users=200)


@pytest.fixture(scope="module")
def model(log):
    items = log.select(pl.col("item").unique(), title=pl.lit(TITLE))
    labels = log.group_by("user").agg(label=TITLE + pl.col("item").first().str.slice(-1))
    return maylike.train(log, items, labels=labels, **QUICK)


def test_results_are_tables_of_text(model, log):
    item = log["item"][0]
    for results in (model.recommend([item], 3), model.similar(item, 3)):
        header, *rows = rows_of(results)
        assert header == ["rank", "item", "score", "reason", "title", "type"]
        best = results[0]
        assert rows[0] == ["1", best.item, f"{best.score:.3f}", best.reason, TITLE, "item"]
        assert len(rows) == 3
    header, first, *_ = rows_of(model.intent([item]))
    assert header == ["rank", "label", "probability", "reason"]
    assert first[1].startswith(TITLE)


def test_results_are_lists_in_every_other_way(model):
    results = model.recommend([], 3)
    plain = list(results)
    assert isinstance(results, list)
    assert results == plain == pickle.loads(pickle.dumps(results))
    assert (repr(results), json.dumps(results)) == (repr(plain), json.dumps(plain))
    results.append("a note")
    assert results._repr_html_() is None
    assert model.recommend([], candidates=[])._repr_html_() is None


def test_a_model_and_a_log_are_tables_of_their_sentences(model, log):
    overview = maylike.check(log.with_columns(pl.lit("x").alias(TITLE)))
    assert rows_of(overview) == [[*line] for line in overview.lines()]
    assert rows_of(model) == rows_of(model.summary) == [[*line] for line in model.summary.lines()]


def test_an_evaluation_is_a_table_of_its_figures():
    log = walks(*["a b c", "d e f"] * 20)
    labels = log.group_by("user").agg(label=pl.col("item").first())
    evaluation = maylike.evaluate(log, labels=labels, **QUICK)
    rows = rows_of(evaluation)
    assert rows[1] == ["maylike", *map(str, evaluation.figures["maylike"].values())]
    assert rows[len(evaluation.figures) + 1 :] == rows_of(evaluation.intent)
    assert rows_of(evaluation.intent)[0][:2] == ["method", "top_1"]
