from dataclasses import dataclass, field

import numpy as np
import pytest

from maylike.config import Config
from maylike.errors import InputError, ModelError
from maylike.tuning.exams import Exams
from maylike.tuning.search import TimeBox, search

SPACE = {"ranker.trees": (60, 125, 250, 500), "ranker.leaves": (4, 8, 12, 20, 32)}
USERS = np.arange(400).repeat(2)


@dataclass
class Stage:
    """Exams whose trials take a known time on a clock of their own."""

    cost: object = lambda config: 10
    now: float = 0
    sat: list = field(default_factory=list)

    def search(self, validation, held_out, seconds=1000, trials=np.inf):
        exams = Exams(Paper(self, "validation", validation), Paper(self, "held out", held_out), "")
        return search(exams, Config(), SPACE, TimeBox(seconds, clock=lambda: self.now), trials)


@dataclass
class Paper:
    stage: Stage
    name: str
    chance: object
    users = USERS

    def marks(self, config, progress):
        self.stage.sat.append((self.name, config))
        for _ in range(self.stage.cost(config)):
            self.stage.now += 1
            progress("Working", 0)
        seed = [len(self.name), config.ranker.trees, config.ranker.leaves, config.seed]
        return 1.0 * (np.random.default_rng(seed).random(len(USERS)) < self.chance(config))


def fewer_leaves(config):
    return 0.9 - 0.02 * config.ranker.leaves


def flat(config):
    return 0.5


def test_a_true_gain_is_found_and_confirmed_once():
    stage = Stage()
    found = stage.search(fewer_leaves, fewer_leaves)
    assert found.trials[0].changes == {}
    assert found.best.changes["ranker.leaves"] == 4
    assert found.verdict.is_better
    assert found.verdict.gain.low < 0.56 < found.verdict.gain.high
    assert found.verdict.gain.value == pytest.approx(found.verdict.winner[0] - found.defaults[0])
    assert [name for name, _ in stage.sat].count("held out") == 2
    assert len(set(map(repr, stage.sat))) == len(stage.sat)


@pytest.mark.parametrize("validation", [flat, fewer_leaves])
def test_a_winner_by_luck_or_of_one_period_is_not_confirmed(validation):
    found = Stage().search(validation, flat)
    assert found.best.score > found.trials[0].score
    assert not found.verdict.is_better


@pytest.mark.parametrize("seconds", [60, 100, 170])
def test_the_search_and_its_confirmation_fit_the_time(seconds):
    stage = Stage(cost=lambda config: config.ranker.trees // 25)
    found = stage.search(fewer_leaves, fewer_leaves, seconds)
    assert seconds / 2 < stage.now <= seconds
    assert found.verdict.is_better


def test_a_trial_that_would_outlast_the_time_is_cut_short():
    stage = Stage(cost=lambda config: 10 if config == Config() else 10_000)
    found = stage.search(fewer_leaves, fewer_leaves, seconds=100)
    assert stage.now <= 100
    assert len(found.trials) == 1
    assert found.verdict is None


def test_a_slow_confirmation_is_finished_all_the_same():
    stage = Stage()
    stage.cost = lambda config: 50 if stage.sat[-1] == ("held out", config) != stage.sat[0] else 10
    found = stage.search(fewer_leaves, fewer_leaves, seconds=100)
    assert stage.now > 100
    assert found.verdict.is_better


def test_too_little_time_for_the_defaults_is_refused_on_time():
    stage = Stage()
    with pytest.raises(InputError, match="too few even to measure the defaults"):
        stage.search(flat, flat, seconds=5)
    assert stage.now == 6


def test_a_trial_that_diverges_does_not_end_the_search():
    def fragile(config):
        if config.ranker.trees != 250:
            raise ModelError("diverged")
        return fewer_leaves(config)

    found = Stage().search(fragile, fragile, trials=3)
    assert len(found.trials) == 3
    assert set(found.best.changes) == {"ranker.leaves"}
