import numpy as np
import pytest
from logs import ragged

from maylike.evaluation.metrics import coverage, gains, mean_over_users, target_ranks


def earned(scores, target, k):
    found = gains(*target_ranks(ragged([scores]), np.array([target])), k)
    return [found[name][0] for name in ("hit_rate", "mrr", "ndcg")]


def test_a_target_in_third_place():
    assert earned({5: 0.1, 6: 0.9, 7: 0.5}, 5, k=3) == pytest.approx([1, 1 / 3, 0.5])
    assert earned({5: 0.1, 6: 0.9, 7: 0.5}, 5, k=2) == [0, 0, 0]


def test_ties_do_not_reward_the_order_of_the_input():
    tied = dict.fromkeys(range(4), 1.0)
    assert earned(tied, 0, k=2) == earned(tied, 3, k=2)
    assert earned(tied, 0, k=2)[:2] == pytest.approx([0.5, (1 + 1 / 2) / 4])


def test_no_results_or_an_unproposed_target_score_zero_and_still_count():
    hits = gains(*target_ranks(ragged([{}, {1: 1}, {2: 1}]), np.array([2, 2, 2])), 5)["hit_rate"]
    assert mean_over_users(hits, np.arange(3)).value == pytest.approx(1 / 3)


def test_the_interval_treats_users_as_the_unit():
    clicks, shown = (0, 0, 1, 7), (5, 5, 10, 20)
    values = np.concatenate([np.arange(n) < c for c, n in zip(clicks, shown, strict=True)])
    estimate = mean_over_users(values, np.arange(4).repeat(shown))
    assert estimate.value == pytest.approx(0.2)
    assert (estimate.high - estimate.value) / 1.96 == pytest.approx(0.1)


def test_coverage_is_the_share_of_the_catalogue_shown():
    assert coverage(ragged([{0: 1, 1: 1}, {1: 1, 4: 1}]), np.arange(2), 10, seed=0).value == 0.3
