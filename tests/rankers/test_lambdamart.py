import lightgbm
import numpy as np
import pytest

from maylike import InputError
from maylike.rankers import Examples, Forest, LambdaMART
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
