import numpy as np
import pytest
from scipy.stats import binomtest

from maylike import InputError
from maylike.evaluation.offpolicy import (
    doubly_robust,
    effective_size,
    importance_weights,
    ips,
    snips,
    unsupported_share,
    weighted_rate,
)

LOGGED, TARGET = np.array([0.6, 0.3, 0.1]), np.array([0.2, 0.3, 0.5])
RATES = np.array([0.1, 0.3, 0.5])
WRONG_MODEL = np.array([0.4, 0.1, 0.2])


def estimates(choices, rewards, users=None):
    weights = importance_weights(TARGET[choices], LOGGED[choices])
    expected = np.full(len(choices), TARGET @ WRONG_MODEL)
    return (
        ips(weights, rewards, users),
        snips(weights, rewards, users),
        doubly_robust(weights, rewards, WRONG_MODEL[choices], expected, users),
    )


def coverage(trials):
    return np.mean([[each.low < TARGET @ RATES < each.high for each in t] for t in trials], axis=0)


def test_the_worked_example():
    weights = importance_weights([1, 1, 0, 0.8], [0.5, 0.25, 0.3, 0.2])
    rewards, halves = [1, 0, 1, 1], [0.5] * 4
    assert weights == pytest.approx([2, 4, 0, 4])
    assert ips(weights, rewards).value == pytest.approx(1.5)
    assert snips(weights, rewards).value == pytest.approx(0.6)
    assert doubly_robust(weights, rewards, halves, halves).value == pytest.approx(0.75)
    assert effective_size(weights) == pytest.approx(2.78, abs=0.005)
    assert ips(weights, rewards).high == pytest.approx(1.5 + 1.96 * np.sqrt(11 / 3 / 4))


def test_intervals_hold_the_truth_95_times_in_100():
    random = np.random.default_rng(0)
    logs = random.choice(3, (1000, 1000), p=LOGGED)
    trials = [estimates(choices, random.random(1000) < RATES[choices]) for choices in logs]
    assert coverage(trials) == pytest.approx([0.95] * 3, abs=0.02)


def test_only_clustered_intervals_hold_when_users_differ():
    random, users = np.random.default_rng(0), 7 * np.arange(150).repeat(30) - 50
    logs = [
        (choices, random.random(4500) < RATES[choices] * random.choice([0, 2], 150).repeat(30))
        for choices in random.choice(3, (500, 4500), p=LOGGED)
    ]
    assert coverage(estimates(*log, users) for log in logs) == pytest.approx([0.95] * 3, abs=0.03)
    assert (coverage(estimates(*log) for log in logs) < 0.8).all()


def test_a_right_model_makes_up_for_wrong_propensities():
    random = np.random.default_rng(0)
    choices = random.choice(3, 20_000, p=LOGGED)
    rewards, wrong = random.random(20_000) < RATES[choices], 3 * TARGET[choices]
    robust = doubly_robust(wrong, rewards, RATES[choices], np.full(20_000, TARGET @ RATES))
    assert ips(wrong, rewards).high < robust.low < TARGET @ RATES < robust.high


def test_no_spread_is_not_certainty():
    assert ips(np.ones(100), np.zeros(100)).high == pytest.approx(0.03)
    assert snips([1, 2], [0, 1], ["ann", "ann"]).high == np.inf
    assert ips([0, 0], [0, 1]).high == np.inf
    assert effective_size([0, 0]) == 0


def test_unsupported_share_is_the_targets_mass_where_the_log_has_none():
    target, logged = [[0.5, 0.5, 0], [0.1, 0.2, 0.7]], [[1, 0, 0], [0, 0.5, 0.5]]
    assert unsupported_share(target, logged) == pytest.approx(0.3)


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        (importance_weights, ([1, 1], [0.5, 0]), "logged is 0 for 1 of 2"),
        (importance_weights, ([1], [12.5]), "logged holds probabilities.*12.5"),
        (importance_weights, ([-0.1], [1]), "target holds probabilities"),
        (ips, ([1, 1], [1]), r"weights \(2,\), rewards \(1,\)"),
        (ips, ([], []), "one number for each"),
        (ips, ([1], [np.nan]), "rewards has 1 missing"),
        (ips, ([1], ["yes"]), "array of numbers"),
        (ips, ([-1], [1]), "negative"),
        (ips, ([1, 1], [0, 1], [7]), "users needs an id"),
        (snips, ([0, 0], [0, 1]), "Every weight is 0"),
        (doubly_robust, ([1], [1], [1], [[1]]), r"expected \(1, 1\)"),
        (unsupported_share, ([1, 0], [1]), "one shape"),
        (unsupported_share, ([0], [1]), "no choice"),
    ],
)
def test_bad_input_is_refused(function, arguments, message):
    with pytest.raises(InputError, match=message):
        function(*arguments)


def test_with_equal_weights_a_rate_has_wilsons_interval():
    expected = binomtest(3, 40).proportion_ci(method="wilson")
    found = weighted_rate(np.full(40, 7), np.arange(40) < 3)
    assert found == pytest.approx((0.075, *expected), abs=0.003)


def test_a_rate_is_covered_when_few_clicks_lie_behind_heavy_weights():
    """A fifth of the targets are always shown, and the rest once in a hundred times."""
    random = np.random.default_rng(0)
    is_shown = np.arange(2000) < 400
    chances = np.where(is_shown, 0.1, 0.04)
    inclusions = np.where(is_shown, 1, 0.01)
    covered = []
    for _ in range(400):
        logged = random.random(2000) < inclusions
        attention = random.choice([0.5, 1.5], logged.sum())
        clicked = random.random(logged.sum()) < chances[logged] * attention
        weights = 1 / inclusions[logged]
        normal = snips(weights, clicked / attention)
        score = weighted_rate(weights, clicked, attention=attention)
        assert score.value == pytest.approx(normal.value)
        covered.append([low <= chances.mean() <= high for _, low, high in (normal, score)])
    by_normal, by_score = np.mean(covered, axis=0)
    assert by_normal < 0.7
    assert 0.92 < by_score < 0.99


def test_a_rate_is_no_surer_for_one_users_repeating_themselves():
    clicked = np.arange(50) < 10
    once = weighted_rate(np.ones(50), clicked)
    repeated = weighted_rate(np.ones(500), clicked.repeat(10), np.arange(50).repeat(10))
    assert repeated == pytest.approx(once)
