import polars as pl
import pytest
from logs import Studied, towns

from maylike.intent.examples import Examples
from maylike.reading.labels import read_labels

EVENTS, ITEMS = towns(1000)
IS_GOAL = pl.int_range(pl.len()) % 50 == 49
BOOKED = EVENTS.with_columns(action=pl.when(IS_GOAL).then(pl.lit("book")))
LABELS = read_labels(EVENTS.filter(IS_GOAL).join(ITEMS, "item").select("user", label="market"))


def examples(labels, budget):
    settings = {"shard_events": 500, "sample_events": budget, "intent": {"attribute": "market"}}
    study = Studied(BOOKED, ITEMS, **settings)
    return Examples.of(study.dataset, labels, study.config)


@pytest.mark.parametrize("labels", [None, LABELS], ids=["goals", "labels"])
def test_no_label_is_lost_to_the_sample_and_other_users_fill_it(labels):
    found = examples(labels, 1000)
    assert len(found) == 100
    assert 800 < len(found.log.demands) < 1200
    assert not any("left out" in note or "random" in note for note in found.notes)


@pytest.mark.parametrize("labels", [None, LABELS], ids=["goals", "labels"])
def test_past_the_budget_a_share_is_drawn_and_nobody_is_called_absent(labels):
    found = examples(labels, 250)
    assert 30 < len(found) == len(found.log) < 70
    assert "a random 50.0% of the users" in found.notes[0]
    assert not any("left out" in note for note in found.notes)
