import importlib.util
from math import sqrt
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import chisquare

from maylike.evaluation.online import Ratio, compare, multiplier, split_chance


def flat(users, clickers):
    return Ratio.of(np.arange(users) < clickers, np.ones(users))


def test_the_error_treats_users_as_the_unit():
    ratio = Ratio.of([0, 0, 1, 7], [5, 5, 10, 20])
    assert ratio.rate == 0.2
    assert sqrt(ratio.variance) == pytest.approx(0.100, abs=5e-4)


def test_the_sums_of_separate_users_add_up():
    parts = Ratio.of([0, 0], [5, 5]).plus(Ratio.of([1, 7], [10, 20]))
    assert parts == Ratio.of([0, 0, 1, 7], [5, 5, 10, 20])


def test_the_interval_is_tightest_near_the_planned_size():
    assert multiplier(1) == pytest.approx(3.04, abs=5e-3)
    assert multiplier(0.1) > multiplier(1) < multiplier(10)


def test_the_split_is_checked_by_chi_square():
    expected = chisquare([9100, 900], [9000, 1000]).pvalue
    assert split_chance([9100, 900], [9, 1]) == pytest.approx(expected)
    assert split_chance([3, 0], [1, 1]) is None


@pytest.mark.parametrize(
    ("control", "arm", "finding"),
    [
        (flat(5000, 500), flat(5000, 700), "better"),
        (flat(5000, 700), flat(5000, 500), "worse"),
        (flat(5000, 500), flat(5000, 520), "no_difference"),
        (flat(2000, 200), flat(2000, 210), "too_early"),
        (flat(5300, 500), flat(4700, 900), "mismatch"),
        (flat(20, 0), flat(20, 20), "too_early"),
        (flat(5000, 0), flat(5000, 15), "too_early"),
        (flat(5000, 5000), flat(5000, 4985), "too_early"),
        (flat(5000, 500), flat(5000, 0), "worse"),
        (Ratio(), Ratio(), "too_early"),
    ],
)
def test_findings(control, arm, finding):
    assert compare([control, arm], [1, 1], 10_000)[0].finding == finding


def test_a_lower_bounce_rate_is_better():
    (found,) = compare([flat(5000, 700), flat(5000, 500)], [1, 1], 10_000, lower_is_better=True)
    assert found.finding == "better"
    assert found.lift.high < 0


def test_the_lift_and_the_difference_agree_on_every_verdict():
    for clickers in range(380, 640, 3):
        (found,) = compare([flat(5000, 500), flat(5000, clickers)], [1, 1], 10_000)
        assert found.lift.value == pytest.approx(clickers / 500 - 1)
        assert found.lift.low < found.lift.value < found.lift.high
        assert (found.lift.low > 0) == (found.difference.low > 0) == (found.finding == "better")
        assert (found.lift.high < 0) == (found.difference.high < 0) == (found.finding == "worse")


def test_a_control_that_may_be_zero_has_no_lift():
    (found,) = compare([flat(5000, 0), flat(5000, 500)], [1, 1], 10_000)
    assert (found.finding, found.lift) == ("better", None)


def test_more_arms_widen_each_interval():
    arm = flat(5000, 500)
    two = compare([arm] * 2, [1] * 2, 10_000)[0].difference
    four = compare([arm] * 4, [1] * 4, 20_000)[0].difference
    assert four.high / two.high == pytest.approx(multiplier(1, 0.05 / 3) / multiplier(1))


def test_a_small_arm_that_is_unlucky_does_not_seem_sure():
    (found,) = compare([flat(99_000, 2970), flat(1000, 17)], [99, 1], 100_000)
    assert found.finding == "no_difference"


def test_daily_looks_keep_false_alarms_rare_and_find_a_lift():
    path = Path(__file__).parents[2] / "benchmarks" / "ab_tests.py"
    spec = importlib.util.spec_from_file_location("ab_tests", path)
    simulation = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(simulation)
    random = np.random.default_rng(0)
    users = simulation.plan(random, (1, 1))
    assert simulation.share_found(random, 100, users // 4, 0, (1, 1))[0] <= 0.05
    assert simulation.share_found(random, 100, users, 0.1, (1, 1))[0] >= 0.8
