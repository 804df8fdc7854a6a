import numpy as np
import polars as pl
import pytest
from logs import START
from shoppers import QUICK, site

import maylike
from maylike.evaluation.metrics import calibration_error
from maylike.intent.opinions import LIKENESS

SITE, FRESH = site(), site(users=2000, seed=1)
NEW_PAGE = [{"item": "fresh", "series": "s3"}]


@pytest.fixture(scope="module")
def model():
    return maylike.train(SITE.events, SITE.items, labels=SITE.labels, **QUICK)


def accuracy(model, on):
    return (model.intent_batch(on.events, k=1)["label"] == on.labels["label"]).mean()


def test_it_is_about_as_accurate_as_the_best_rule(model):
    series = FRESH.events["item"].str.slice(1, 1).cast(int).to_numpy().reshape(-1, 8)
    commonest = [f"s{np.bincount(row).argmax()}" for row in series]
    assert accuracy(model, FRESH) > (FRESH.labels["label"] == pl.Series(commonest)).mean() - 0.03


def test_probabilities_add_up_to_one_and_are_calibrated():
    short, fresh = site(users=3000, length=3), site(users=4000, length=3, seed=1)
    model = maylike.train(short.events, short.items, labels=short.labels, **QUICK)
    table = model.intent_batch(fresh.events, k=99).pivot(
        "label", index="user", values="probability"
    )
    probabilities = table.select("s0", "s1", "s2", "s3").to_numpy()
    labels = fresh.labels["label"].str.slice(1).cast(int).to_numpy()
    assert probabilities.sum(axis=1) == pytest.approx(1, abs=1e-5)
    assert 0.6 < probabilities.max(axis=1).mean() < 0.85
    assert calibration_error(probabilities, labels, np.arange(4000), 0).value < 0.04


@pytest.mark.parametrize("telling", ["dwell", "recency"])
def test_dwell_and_recency_each_help_where_they_tell(telling):
    past, fresh = site(telling=telling), site(telling=telling, seed=1)
    full, ablated = (
        maylike.train(past.events, past.items, labels=past.labels, intent=intent, **QUICK)
        for intent in ({}, {telling: False})
    )
    assert accuracy(full, fresh) > 0.9 > 0.8 > accuracy(ablated, fresh)


def test_pages_alone_are_enough():
    events, labels = SITE.events.select("user", "item"), SITE.labels.drop("time")
    assert accuracy(maylike.train(events, labels=labels, **QUICK), FRESH) > 0.8


def test_a_result_names_the_pages_that_weighed_most(model):
    first, second = model.intent(["s1-3", "s0-2", "s1-4", "s1-3"], k=2)
    assert (first.label, second.label) == ("s1", "s0")
    assert first.score == first.probability > second.probability
    assert [page.item for page in first.pages] == ["s1-3", "s1-4"]
    assert sum(page.weight for page in first.pages) == pytest.approx(1)
    assert first.reason == "Suggested by s1-3; s1-4"
    assert second.pages[0].item == "s0-2"


@pytest.mark.parametrize(
    ("history", "excuse"), [([], "no history yet"), (["stranger"], "nothing in this history")]
)
def test_with_nothing_to_go_on_it_gives_the_prior_and_says_so(model, history, excuse):
    shares = dict(SITE.labels["label"].value_counts(normalize=True).iter_rows())
    intents = model.intent(history)
    assert {each.label: each.probability for each in intents} == pytest.approx(shares, abs=1e-3)
    assert all(excuse in each.reason and not each.pages for each in intents)


def test_one_request_and_a_batch_agree(model):
    requests = [{"user": "u7", "time": START + 7 * 3600 + 250}, {"user": "nobody"}, {"user": "u2"}]
    single = [
        model.intent(FRESH.events.filter(user=each["user"]), 3, time=each.get("time"))
        for each in requests
    ]
    flat = [each for intents in single for each in intents]
    for reasons in (False, True):
        batch = model.intent_batch(FRESH.events, requests, 3, reasons=reasons)
        assert batch["user"].to_list() == ["u7"] * 3 + ["nobody"] * 3 + ["u2"] * 3
        assert batch["rank"].to_list() == [1, 2, 3] * 3
        assert batch["label"].to_list() == [each.label for each in flat]
        assert batch["probability"].to_list() == pytest.approx([e.score for e in flat], abs=1e-5)
    assert batch["reason"].to_list() == [each.reason for each in flat]


def test_no_requests_give_an_empty_table(model):
    nobody = pl.DataFrame(schema={"user": pl.String})
    assert model.intent_batch(FRESH.events, nobody).shape == (0, 4)
    assert model.user_vectors(FRESH.events, nobody).shape == (0, 2)


def test_users_who_want_the_same_have_nearer_vectors(model):
    vectors = model.user_vectors(FRESH.events.head(800))["vector"].to_numpy()
    labels = FRESH.labels["label"].head(100).to_numpy()
    products, is_same = vectors @ vectors.T, labels[:, None] == labels
    assert vectors.shape == (100, 64)
    assert products[is_same].mean() > 2 * abs(products[~is_same].mean())


def test_an_unseen_page_counts_through_its_attributes(model):
    assert not model.intent(["fresh"])[0].pages
    later = model.with_items(NEW_PAGE)
    assert later.intent(["fresh"])[0].label == "s3"
    assert later.user_vectors([{"user": "u", "item": "fresh"}])["vector"].to_numpy().any()
    assert later.intent(["s1-1"]) == model.intent(["s1-1"])


def test_a_page_is_likest_to_the_label_whose_pages_it_is_viewed_with():
    is_listed = ~pl.col("item").str.ends_with("-9")
    model = maylike.train(SITE.events, SITE.items.filter(is_listed), labels=SITE.labels, **QUICK)
    asked = pl.DataFrame({"user": range(4), "item": [f"s{series}-9" for series in range(4)]})
    queries, intent = model.batch(asked, None).queries(np.arange(4)), model.intent_model
    likest = intent.opinions(queries, intent.visits(queries))[LIKENESS].argmax(axis=1)
    assert [intent.labels[label] for label in likest] == ["s0", "s1", "s2", "s3"]


def test_an_attribute_counts_even_if_its_values_are_not_the_labels():
    labels = SITE.labels.with_columns(pl.col("label").str.replace("s", "wants "))
    model = maylike.train(SITE.events, SITE.items, labels=labels, **QUICK).with_items(NEW_PAGE)
    assert model.intent(["fresh"])[0].label == "wants 3"


def test_intent_survives_saving_and_updating(model, tmp_path):
    model.save(tmp_path / "model")
    loaded = maylike.load(tmp_path / "model")
    events = [{"user": "new", "item": "fresh", "time": START + 10**7}]
    maylike.update(loaded, events, NEW_PAGE, threads=1).save(tmp_path / "updated")
    updated = maylike.load(tmp_path / "updated")
    history = ["s2-1", "s0-5"]
    assert updated.intent(history) == loaded.intent(history) == model.intent(history)
    assert updated.intent(["fresh"])[0].label == "s3"
    assert updated.summary.intent == model.summary.intent
    assert updated.recommend(history)


def test_two_examples_give_a_model_that_says_it_is_not_calibrated():
    events = [{"user": "u", "item": "a"}, {"user": "v", "item": "b"}]
    labels = [{"user": "u", "label": "007"}, {"user": "v", "label": "7"}]
    model = maylike.train(events, labels=labels, **QUICK)
    assert [model.intent([page])[0].label for page in "ab"] == ["007", "7"]
    assert "not calibrated" in repr(model.summary)


def test_a_model_with_no_labels_says_how_to_get_intent():
    with pytest.raises(maylike.ModelError, match="Train it with --labels"):
        maylike.train(SITE.events, **QUICK).intent(["s0-0"])
