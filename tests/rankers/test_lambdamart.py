import lightgbm
import numpy as np
import pytest

from maylike import InputError
from maylike.rankers import Examples, Forest, LambdaMART
from maylike.rankers.lambdas import objective
from maylike.rankers.ranker import soft_rank


def table(seed, requests=300, missing=0.2):
    """Groups of ten rows, of which the best by two of the features is chosen."""
    random = np.random.default_rng(seed)
    features = random.normal(size=(10 * requests, 6)).astype(np.float32)
    worth = (features[:, 0] - np.abs(features[:, 1])).reshape(-1, 10)
    features[:, 1:4][random.random((len(features), 3)) < missing] = np.nan
    features[:, 5] = features[:, 5].round()
    return features, (worth == worth.max(axis=1, keepdims=True)).ravel(), np.full(requests, 10)


@pytest.mark.parametrize("leaves", [2, 7, 32])
@pytest.mark.parametrize("missing", [0, 0.3])
def test_the_scorer_equals_lightgbm(leaves, missing):
    features, labels, sizes = table(0, missing=missing)
    settings = {"objective": "lambdarank", "num_leaves": leaves, "min_data_in_leaf": 3}
    data = lightgbm.Dataset(features, labels, group=sizes)
    booster = lightgbm.train(settings | {"verbose": -1}, data, 40)
    forest = Forest.from_lightgbm(booster.dump_model())

    # Values on and beside each threshold, and kinds of value that training never saw.
    rows, random = table(1, 203)[0][:-3], np.random.default_rng(2)
    edges = [forest.thresholds, np.nextafter(forest.thresholds, np.inf), [0, np.nan, np.inf] * 30]
    odd = random.choice(np.concatenate([*edges, [-np.inf] * 30], dtype=np.float32), rows.shape)
    rows = np.where(random.random(rows.shape) < 0.5, odd, rows)
    np.testing.assert_allclose(forest.predict(rows), booster.predict(rows), rtol=0, atol=2e-6)


def test_it_learns_to_put_the_chosen_row_first():
    ranker = LambdaMART(trees=60, least_rows=10).fit(*table(0, missing=0))
    features, labels, _ = table(1, missing=0)
    firsts = ranker.predict(features).reshape(-1, 10).argmax(axis=1)
    assert (firsts == labels.reshape(-1, 10).argmax(axis=1)).mean() > 0.75


def test_validation_stops_it_early_on_noise():
    def shuffled(seed):
        features, labels, sizes = table(seed)
        return Examples(np.random.default_rng(seed).permutation(features), labels, sizes)

    assert len(LambdaMART(trees=200).learn(shuffled(0), shuffled(1)).leaves) < 20


def test_it_stops_once_more_trees_gain_little_and_keeps_the_best():
    ranker = LambdaMART(2000, 4, 0.3, threads=1).learn(Examples(*table(0)), Examples(*table(1)))
    assert len(ranker.losses) < 500
    assert len(ranker.leaves) == np.argmin(ranker.losses) + 1
    kept_loss = soft_rank(ranker.predict(table(1)[0]), Examples(*table(1)))
    assert kept_loss == pytest.approx(min(ranker.losses), abs=1e-4)


@pytest.mark.parametrize("features", [table(0, 2)[0], np.zeros((200, 6))])
def test_rows_that_no_tree_can_part_all_score_zero(features):
    labels, sizes = np.arange(len(features)) % 10 == 0, [10] * (len(features) // 10)
    ranker = LambdaMART().fit(features, labels, sizes)
    assert not ranker.predict(features).any()
    assert not ranker.contributions(features).any()


def test_the_validation_loss_does_not_reward_row_order():
    for labels in ([1, 0, 0, 0], [0, 0, 0, 1]):
        examples = Examples(np.zeros((4, 1)), np.array(labels), np.array([4]))
        assert soft_rank(np.zeros(4), examples) == pytest.approx(np.log(4))


def test_wrong_shapes_are_refused():
    features, labels, sizes = table(0)
    with pytest.raises(InputError, match="add up"):
        LambdaMART().fit(features, labels, sizes[1:])
    with pytest.raises(InputError, match="rows of 6 features"):
        LambdaMART(trees=2).fit(features, labels, sizes).predict(features[:, 1:])


def test_a_request_too_long_to_sort_is_refused():
    with pytest.raises(InputError, match="one has 10,010"):
        LambdaMART().fit(*table(0, 1001)[:2], [10_010])


def test_our_gradients_grow_lightgbms_trees_from_the_same_pair_weights():
    features, random, sizes = table(0)[0], np.random.default_rng(0), np.full(60, 50)
    labels = (features[:, 0] + random.normal(size=3000)).clip(0, 3).astype(int)
    weights, offsets = random.uniform(1, 5, 60).repeat(50), random.normal(size=3000)
    examples = Examples(features, labels, sizes, weights)

    def scores(kind):
        settings = {"objective": kind, "lambdarank_norm": False, "num_leaves": 4}
        data = lightgbm.Dataset(features, labels, group=sizes, weight=weights, init_score=offsets)
        return lightgbm.train(settings | {"verbose": -1, "num_threads": 1}, data, 3).predict(
            features
        )

    derivatives = objective(examples, 1)
    ours = scores(lambda margins, _: derivatives(margins))
    np.testing.assert_allclose(ours, scores("lambdarank"), atol=1e-4)


def test_a_row_of_no_weight_moves_no_other():
    features, labels, sizes = table(0, missing=0)
    # Some requests lose their chosen row, and then have nothing to teach.
    kept = np.random.default_rng(0).random(len(labels)) < 0.8
    features, learner = features[:, :1].round(1), LambdaMART(5, 4, least_rows=1, threads=1)
    offsets, counts = np.random.default_rng(1).normal(size=len(kept)), kept.reshape(-1, 10).sum(1)
    weighted = learner.learn(Examples(features, labels, sizes, 1.0 * kept, offsets))
    dropped = learner.learn(Examples(features[kept], labels[kept], counts, None, offsets[kept]))
    np.testing.assert_allclose(weighted.predict(features), dropped.predict(features), atol=1e-4)


def test_uneven_weights_work_with_offsets_and_validation():
    features, labels, sizes = table(0, missing=0)
    weights = np.random.default_rng(0).integers(3, size=len(labels))
    examples = Examples(features, labels, sizes, weights, features[:, 4] / 10)
    ranker = LambdaMART(trees=30, threads=1).learn(examples, Examples(*table(1, missing=0)))
    assert soft_rank(ranker.predict(features), examples) < 0.6 * np.log(10)


def test_a_stumps_contribution_is_its_gap_from_the_training_mean():
    features, labels, sizes = table(0)
    ranker = LambdaMART(trees=20, leaves=2, threads=1).fit(features, labels, sizes)
    scores = ranker.predict(features)
    parts = ranker.contributions(features)
    np.testing.assert_allclose(parts.sum(axis=1), scores - scores.mean(), atol=1e-5)
    np.testing.assert_allclose(parts.mean(axis=0), 0, atol=1e-4)
