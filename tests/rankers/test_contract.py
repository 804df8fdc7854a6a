"""What every ranker does."""

from dataclasses import dataclass, replace

import numpy as np
import pytest

from maylike import ConfigError, InputError, bundle, train
from maylike.rankers import Examples, LambdaMART, RankBoost, Ranker, SubjectiveBayes
from maylike.rankers.ranker import soft_rank

LEARNERS = [RankBoost(60), SubjectiveBayes(), LambdaMART(40, 8, least_rows=10, threads=1)]
every_learner = pytest.mark.parametrize("learner", LEARNERS, ids=lambda each: type(each).__name__)


@dataclass(frozen=True)
class Holder:
    ranker: Ranker


def test_a_misspelt_ranker_is_refused_before_the_log_is_read():
    with pytest.raises(ConfigError, match='Did you mean "rankboost"'):
        train("absent.csv", ranker="rankbost")


def planted(seed, requests=400):
    """One of ten rows is chosen: for a high feature 0, a middling 1, and a missing 2."""
    random = np.random.default_rng(seed)
    features = random.normal(size=(10 * requests, 5))
    features[random.random(len(features)) < 0.3, 2] = np.nan
    worth = (features[:, 0] - np.abs(features[:, 1]) + np.isnan(features[:, 2])).reshape(-1, 10)
    labels = (worth == worth.max(axis=1, keepdims=True)).ravel()
    return Examples.checked(features, labels, np.full(requests, 10), None)


def hit_rate(ranker, examples):
    firsts = ranker.predict(examples.features).reshape(-1, 10).argmax(axis=1)
    return (firsts == examples.labels.reshape(-1, 10).argmax(axis=1)).mean()


@every_learner
def test_it_learns_planted_structure(learner):
    # Feature 0 alone finds 0.55.
    assert hit_rate(learner.learn(planted(0)), planted(1)) > 0.72


@every_learner
def test_it_learns_nothing_from_noise(learner):
    def noise(seed):
        return replace(planted(seed, 1000), labels=planted(seed + 10, 1000).labels)

    assert hit_rate(learner.learn(noise(0)), noise(1)) == pytest.approx(0.1, abs=0.03)


@pytest.mark.parametrize("learner", LEARNERS[:2], ids=["RankBoost", "SubjectiveBayes"])
def test_a_weight_equals_that_many_copies_of_the_row(learner):
    examples, rows = planted(0), planted(1).features
    copies = np.random.default_rng(0).integers(4, size=len(examples.labels))
    sizes = copies.reshape(-1, 10).sum(axis=1)
    copied = learner.fit(examples.features.repeat(copies, 0), examples.labels.repeat(copies), sizes)
    weighted = learner.learn(replace(examples, weights=copies))
    np.testing.assert_allclose(weighted.predict(rows), copied.predict(rows), atol=1e-5)


@every_learner
def test_weights_undo_the_thinning_of_some_rivals(learner):
    random = np.random.default_rng(0)
    flags, merits = random.random((3000, 20)) < 0.5, random.normal(size=(3000, 20))
    worth = merits + random.gumbel(size=merits.shape)
    labels = worth == worth.max(axis=1, keepdims=True)
    weights = np.where(flags & ~labels, 4, 1)
    keep = random.random(flags.shape) < 1 / weights
    table = np.c_[flags[keep], merits[keep]], labels[keep], keep.sum(axis=1)

    def bias(weights):
        return np.diff(learner.fit(*table, weights).predict([[0, 1], [1, 1]]))[0]

    assert abs(bias(weights[keep])) < 0.15 < 1 < bias(None)


@every_learner
def test_contributions_add_up_to_the_score_and_name_its_causes(learner):
    ranker, rows = learner.learn(planted(0)), planted(1).features
    rows[:50, 0], rows[50:99, 1] = np.nan, np.inf
    parts = ranker.contributions(rows)
    assert (parts.shape, parts.dtype) == (rows.shape, np.float32)
    assert np.ptp(ranker.predict(rows) - parts.sum(axis=1)) < 1e-4
    assert parts[:, :3].std(axis=0).min() > 2 * parts[:, 3:].std(axis=0).max()
    assert np.corrcoef(parts[99:, 0], rows[99:, 0])[0, 1] > 0.7
    assert ranker.contributions(rows[:0]).shape == (0, 5)
    with pytest.raises(InputError, match="rows of 5 features"):
        ranker.contributions(rows[:, 1:])


@every_learner
def test_it_is_the_same_after_saving(learner, tmp_path):
    ranker, rows = learner.learn(planted(0)), planted(1).features
    bundle.write(tmp_path / "model", Holder(ranker))
    opened = bundle.read(tmp_path / "model", Holder, {Ranker: [learner.fitted]}).ranker
    assert opened.describe() == ranker.describe()
    np.testing.assert_array_equal(opened.predict(rows), ranker.predict(rows))
    np.testing.assert_array_equal(opened.contributions(rows), ranker.contributions(rows))


@every_learner
def test_without_a_click_all_rows_tie(learner):
    examples = planted(0)
    ranker = learner.learn(replace(examples, labels=0 * examples.labels))
    assert np.ptp(ranker.predict(examples.features)) == 0
    assert not ranker.contributions(examples.features).any()


@every_learner
def test_arrays_of_unequal_length_are_refused(learner):
    examples = planted(0)
    with pytest.raises(InputError, match=r"lengths \[3999, 4000\]"):
        learner.learn(replace(examples, features=examples.features[1:]))


def test_validation_rows_of_another_width_are_refused():
    examples = planted(0)
    with pytest.raises(InputError, match="rows of 5 features"):
        RankBoost().learn(examples, replace(examples, features=examples.features[:, 1:]))


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        (RankBoost, {"rounds": 0}),
        (RankBoost, {"bins": 256}),
        (SubjectiveBayes, {"bins": 1}),
        (SubjectiveBayes, {"smoothing": 0}),
    ],
)
def test_settings_out_of_range_are_refused(kind, settings):
    with pytest.raises(ConfigError, match=kind.__name__):
        kind(**settings)


@pytest.mark.parametrize("learner", LEARNERS[::2], ids=["RankBoost", "LambdaMART"])
def test_the_validation_curve_is_kept_and_is_lowest_at_the_ranker_chosen(learner):
    checks = planted(1)
    ranker = learner.learn(planted(0), checks)
    loss = soft_rank(ranker.predict(checks.features), checks)
    assert ranker.losses[0] > min(ranker.losses) == pytest.approx(loss, abs=1e-4)
    assert learner.learn(planted(0)).losses == ()
