from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
from scipy.stats import chi2_contingency, chisquare

from maylike.errors import ConfigError, ConflictError, InputError, NotFoundError
from maylike.live.experiments import (
    TOPIC,
    Arm,
    Experiment,
    planned_users,
    read_experiment,
    running,
    start_experiment,
    stop_experiment,
)
from maylike.store import open_store

ARMS = (Arm("x"), Arm("y", static=True))
USERS = [f"u{number}" for number in range(20_000)]


@pytest.fixture
def store(tmp_path):
    with open_store(str(tmp_path / "live.db")) as opened:
        yield opened


def test_assignments_never_change():
    experiment = Experiment(name="a", arms=ARMS)
    assert "".join(experiment.arm_for(user).name for user in USERS[:16]) == "xyyxyxyxxxxyyxyx"


def test_arms_get_their_shares():
    experiment = Experiment(name="a", arms=(Arm("x", 80), Arm("y", 15), Arm("z", 5)))
    counts = Counter(experiment.arm_for(user).name for user in USERS)
    assert chisquare([counts[name] for name in "xyz"], [16_000, 3000, 1000]).pvalue > 0.01


def test_experiments_assign_independently():
    first, second = (Experiment(name=name, arms=ARMS) for name in ("test1", "test2"))
    pairs = Counter(first.arm_for(user).name + second.arm_for(user).name for user in USERS)
    assert chi2_contingency([[pairs["xx"], pairs["xy"]], [pairs["yx"], pairs["yy"]]]).pvalue > 0.01


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"metrik": "bounce"}, 'Did you mean "metric"'),
        ({"arms": [{"name": "x"}, {"name": "y", "shar": 2}]}, 'Did you mean "share"'),
        ({"arms": [{"name": "x"}]}, "length >= 2"),
        ({"arms": [{"name": "x"}, {"name": "x"}]}, "have one name"),
        ({"arms": [{"name": "x"}, {"name": "y", "share": 0}]}, r"arms\[1\].share"),
        ({"arms": [{"name": "x"}, {"name": "y", "words": ["a"]}]}, "static = true"),
        ({"name": "/running"}, "only letters"),
        ({"name": "a\n"}, "name"),
        ({"surface": "intent"}, "surface"),
    ],
)
def test_a_faulty_experiment_is_refused(change, message):
    with pytest.raises(ConfigError, match=message):
        read_experiment({"name": "a", "arms": [{"name": "x"}, {"name": "y"}]} | change)


def test_a_surface_runs_one_experiment_and_a_name_is_used_once(store):
    first = start_experiment(store, Experiment(name="a", arms=ARMS), 10)
    other = start_experiment(store, Experiment(name="b", surface="rerank", arms=ARMS), 11)
    assert running(store.topic(TOPIC)) == {"card": first, "rerank": other}
    with pytest.raises(ConflictError, match='"a" is running'):
        start_experiment(store, Experiment(name="c", arms=ARMS), 12)

    assert stop_experiment(store, "a", 20).stopped == 20
    with pytest.raises(ConflictError, match="has been used"):
        start_experiment(store, first, 21)
    start_experiment(store, Experiment(name="c", arms=ARMS), 22)
    assert stop_experiment(store, "a", 30).stopped == 20
    assert running(store.topic(TOPIC))["card"].name == "c"
    with pytest.raises(NotFoundError):
        stop_experiment(store, "/running", 40)


def test_of_starts_at_one_moment_only_one_succeeds(store):
    experiments = [Experiment(name=f"e{number}", arms=ARMS) for number in range(8)]
    with ThreadPoolExecutor(8) as pool:
        starts = [pool.submit(start_experiment, store, each, 1) for each in experiments]
    (winner,) = [each.result() for each in starts if each.exception() is None]
    assert running(store.topic(TOPIC)) == {"card": winner}


def test_the_plan_grows_as_the_lift_or_an_arm_shrinks():
    usual = planned_users(0.05, 0.1)
    assert usual == pytest.approx(2 * 0.05 * 0.95 * 2.21 * ((3.035 + 0.842) / 0.005) ** 2, 1e-3)
    assert planned_users(0.05, 0.05) > 3 * usual
    assert planned_users(0.05, 0.1, shares=(9, 1)) > 2 * usual


@pytest.mark.parametrize(("rate", "lift"), [(5, 0.1), (0, 0.1), (0.1, 0), (float("nan"), 0.1)])
def test_an_impossible_plan_is_refused(rate, lift):
    with pytest.raises(InputError, match="Cannot plan"):
        planned_users(rate, lift)
