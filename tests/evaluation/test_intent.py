import numpy as np
import polars as pl
import pytest
from logs import Studied
from shoppers import QUICK, site

import maylike
from maylike.evaluation import intent_baselines
from maylike.evaluation.intent_exam import IntentExam
from maylike.evaluation.metrics import calibration_error, gains, label_ranks
from maylike.intent.examples import Examples
from maylike.intent.fitting import fit_intent
from maylike.reading.labels import read_labels
from maylike.simulate import cars


@pytest.fixture(autouse=True)
def small_forests(monkeypatch):
    monkeypatch.setattr(intent_baselines, "TREES", intent_baselines.TREES_AT_ONCE)


def exam_of(events, items, labels):
    studied = Studied(events, items)
    examples = Examples.of(studied.dataset, read_labels(labels), studied.config)
    return IntentExam.of(examples, studied.catalogue), studied.config


def test_every_baseline_learns_and_the_ablation_finds_what_tells():
    events, items, labels = site(telling="dwell")
    evaluation = maylike.evaluate(events, items, labels=labels, **QUICK)
    figures = evaluation.intent.figures
    top = {method: each["top_1"].value for method, each in figures.items()}
    for baseline in intent_baselines.BASELINES:
        assert top[f"{baseline}, totals"] > 0.95
        assert top[f"{baseline}, per page"] > 0.7
    assert min(top["maylike"], top["without recency"], top["its embedding alone"]) > 0.95
    assert max(top["without dwell"], top["without either"], top["plain mean of vectors"]) < 0.8
    assert top["commonest label"] < 0.4
    lead = top["maylike"] - top[evaluation.intent.best_baseline]
    assert evaluation.intent.gain.value == pytest.approx(lead)
    own = evaluation.to_frame().filter(method="maylike")["metric"]
    assert {"hit_rate", "top_1", "top_5", "calibration_error", "top_1_gain"} <= {*own}
    assert "GBDT, per page" in str(evaluation)


def test_the_cut_in_time_holds_for_pre_training_too():
    events, items, labels = site()
    exam, _ = exam_of(events, items, labels.gather_every(2))
    cut = exam.later.times.min()
    assert (len(exam.past), len(exam.later)) == (240, 60)
    assert exam.past.times.max() < cut
    assert exam.past.log.times[exam.past.is_usable].max() < cut


def test_with_no_times_whole_users_are_held_out_even_from_a_file_sorted_by_label():
    events, items, labels = site()
    events = events.join(labels.drop("time"), "user").sort("label", "time").drop("label", "time")
    exam, config = exam_of(events, items, labels.drop("time"))
    past = exam.past
    assert not np.isin(past.log.owners[past.is_usable], exam.later.owners).any()
    assert np.bincount(exam.labels).min() > 20
    assert exam.marks(config).mean() > 0.85


def test_a_label_that_first_appears_after_the_cut_is_a_miss():
    events, items, labels = site()
    late = pl.when(pl.int_range(pl.len()) >= 590).then(pl.lit("new")).otherwise("label")
    exam, config = exam_of(events, items, labels.with_columns(label=late))
    assert "new" not in exam.past.names
    assert exam.marks(config)[-10:].tolist() == [0] * 10


def test_simulated_cars_are_learned_and_shuffled_labels_are_not():
    market = cars(60_000, seed=1)
    shuffled = market.labels.with_columns(pl.col("label").shuffle(0))
    lifts = []
    for labels in (market.labels, shuffled):
        exam, config = exam_of(market.events, market.items, labels)
        model, _ = fit_intent(exam.past, exam.catalogue, config)
        probabilities = model.probabilities(exam.queries)
        prior = (model.log_prior.argmax() == exam.labels).mean()
        lifts.append((probabilities.argmax(axis=1) == exam.labels).mean() - prior)
    assert lifts[0] > 0.2
    assert lifts[1] < 0.03
    assert probabilities.max(axis=1).mean() < 0.2


def test_too_few_labels_and_none_are_refused():
    events, items, labels = site(users=3)
    with pytest.raises(maylike.InputError, match="Give more labels"):
        maylike.evaluate_intent(events, items, labels=labels.with_columns(label="user").tail(2))
    with pytest.raises(maylike.InputError, match="Intent needs labels"):
        maylike.evaluate_intent(events, items)


def test_calibration_error_is_the_gap_within_bins():
    probabilities = np.array([[0.95, 0.05]] * 4 + [[0.45, 0.55]] * 4, np.float32)
    labels = np.array([0, 0, 0, 1, 1, 1, 0, 0])
    error = calibration_error(probabilities, labels, np.arange(8), 0)
    assert error.value == pytest.approx((0.2 + 0.05) / 2)


def test_tied_labels_share_the_credit_and_an_unknown_one_gets_none():
    ranks = label_ranks(np.full((2, 4), 0.25, np.float32), np.array([0, -1]))
    assert gains(*ranks, 1)["hit_rate"].tolist() == [0.25, 0]
