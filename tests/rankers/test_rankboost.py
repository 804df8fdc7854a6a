from dataclasses import replace

import numpy as np
import pytest

from maylike.rankers import Examples, RankBoost, potentials, rankboost
from maylike.rankers.bins import MISSING, SLOTS
from maylike.rankers.potentials import Potentials
from maylike.rankers.rankboost import MOST_R, weight_for
from maylike.rankers.ranker import soft_rank

EXAMPLE = Examples.checked([[0.9], [np.nan], [0.7], [0.2]], [1, 1, 0, 0], [4], None)


def graded(seed, top=3):
    """Uneven requests, with few enough values that each has a bin of its own."""
    random = np.random.default_rng(seed)
    sizes = random.integers(1, 12, 40)
    features = random.integers(7, size=(sizes.sum(), 6)).astype(np.float32)
    labels = (features[:, 0] * top / 6 + random.normal(size=len(features))).round().clip(0, top)
    features[:, :4][random.random((len(features), 4)) < 0.2] = np.nan
    weights, offsets = random.uniform(0.2, 3, len(features)), random.normal(size=len(features))
    return Examples(features, labels.astype(int), sizes, weights, offsets)


def by_all_pairs(examples, rounds):
    """The algorithm with a weight for each pair, and a trial of every weak ranker."""
    owners = np.arange(len(examples)).repeat(examples.group_sizes)
    gaps = (examples.labels[:, None] - examples.labels) * (owners[:, None] == owners)
    better, worse = np.nonzero(gaps > 0)
    pairs = gaps[better, worse] * examples.weights[better] * examples.weights[worse]
    pairs *= np.exp((examples.offsets[worse] - examples.offsets[better]) / 2)
    weak = [
        np.where(np.isnan(column), default, column > threshold)
        for column in examples.features.T
        for default in (0, 1)
        for threshold in range(7)
    ]
    weak, total = np.array(weak), 0
    margins = weak[:, better] - weak[:, worse]
    for _ in range(rounds):
        r = margins @ pairs / pairs.sum()
        best = np.abs(r).argmax()
        alpha = np.log((1 + r[best]) / (1 - r[best])) / 2
        total += alpha * weak[best]
        pairs *= np.exp(-alpha * margins[best])
    return total


def test_the_worked_example():
    bins = [2, MISSING, 1, 0]
    state, whole = Potentials.of(EXAMPLE, np.array([bins], np.uint8), np.zeros(4)), slice(0, 1)

    def by_row():
        sums, total = state.by_bin(whole)
        return sums[0, bins] / total

    assert by_row() == pytest.approx([0.5, 0.5, -0.5, -0.5])
    above_point_seven = np.arange(SLOTS) == 2
    alpha = weight_for(by_row() @ above_point_seven[bins])
    assert alpha == pytest.approx(0.5493, abs=1e-4)
    state.add(whole, 0, above_point_seven, alpha)
    assert by_row() == pytest.approx([0.366, 0.634, -0.5, -0.5], abs=1e-3)


def test_the_search_prefers_the_default_that_orders_every_pair():
    scores = RankBoost(rounds=1).learn(EXAMPLE).predict(EXAMPLE.features)
    assert scores - scores[3] == pytest.approx(2 * np.arctanh(MOST_R) * EXAMPLE.labels)


@pytest.mark.parametrize("top", [1, 4])
@pytest.mark.parametrize("rows_a_task", [50, 10_000])
def test_it_equals_boosting_on_all_pairs(top, rows_a_task, monkeypatch):
    monkeypatch.setattr(rankboost, "_ROWS_A_TASK", rows_a_task)
    examples = graded(top, top)
    scores = RankBoost(rounds=25).learn(examples).predict(examples.features)
    assert np.ptp(scores - 2 * by_all_pairs(examples, 25)) < 1e-5


def test_copies_of_the_table_and_more_threads_change_nothing(monkeypatch):
    monkeypatch.setattr(rankboost, "_ROWS_A_TASK", 3 * potentials._RUN)
    examples = graded(0)
    once, *others = (
        RankBoost(20, threads=threads).learn(Examples.joined([examples] * copies))
        for copies, threads in ((1, 1), (80, 1), (80, 3))
    )
    np.testing.assert_array_equal(others[0].heights, others[1].heights)
    np.testing.assert_allclose(others[0].heights, once.heights, atol=1e-6)


@pytest.mark.parametrize(("offset", "left"), [(0, 1.5), (1, 0.5), (1.5, 0)])
def test_it_learns_the_log_odds_that_the_offsets_leave(offset, left):
    flags = np.tile([1, 0], 20_000)
    wins = np.random.default_rng(0).random(20_000) < 1 / (1 + np.exp(-1.5))
    labels, features = np.c_[wins, ~wins].ravel(), flags[:, None].astype(np.float32)
    examples = Examples(features, labels, np.full(20_000, 2), None, offset * flags)
    high, low = RankBoost(rounds=30).learn(examples).predict([[1], [0]])
    assert high - low == pytest.approx(left, abs=0.05)


def test_validation_keeps_the_rounds_with_the_least_loss():
    examples, checks = graded(0), graded(1)
    losses = [
        soft_rank(RankBoost(n).learn(examples).predict(checks.features) + checks.offsets, checks)
        for n in range(1, 41)
    ]
    assert 1 < RankBoost(40).learn(examples, checks).rounds == np.argmin(losses) + 1 < 40


def test_a_feature_that_is_constant_within_requests_is_not_used():
    examples = graded(0)
    context = np.arange(len(examples), dtype=np.float32).repeat(examples.group_sizes)
    assert RankBoost().learn(replace(examples, features=context[:, None])).rounds == 0


def test_scores_stay_finite_where_pairs_can_all_be_ordered():
    features = np.arange(31.0)[:, None]
    examples = Examples.checked(features, np.arange(31), [31], None)
    for offsets in (None, 1e4 * (np.arange(31) % 2)):
        scores = RankBoost(3000).learn(replace(examples, offsets=offsets)).predict(features)
        assert np.isfinite(scores).all()
        assert offsets is not None or (np.diff(scores) > 0).all()
