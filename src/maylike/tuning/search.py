"""Searches on one exam until time is short, then puts the winner to another."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import NamedTuple

import numpy as np

from maylike.config import Config
from maylike.errors import InputError, ModelError, needing
from maylike.evaluation.metrics import Estimate, mean_over_users
from maylike.evaluation.offpolicy import ips
from maylike.kernels.arrays import Doubles
from maylike.progress import Report, silent
from maylike.tuning.exams import Exam, Exams
from maylike.tuning.spaces import Choice, Space, value_of, with_choice

with needing("tune", "Tuning"):
    import optuna

# The held-out exam has more to train on than the other, and timings vary.
CONFIRMATION_COST = 2
# A time box often holds only a few dozen trials, so few are spent at random.
RANDOM_TRIALS = 4
# The search has converged when this many proposals in a row were tried before.
MOST_REPEATS = 50


class OutOfTime(Exception):
    """Stops a trial at its next report of progress."""


class Trial(NamedTuple):
    """`changes` are from the starting config, and `score` is the mean on validation."""

    changes: Choice
    score: float
    seconds: float


class Verdict(NamedTuple):
    """On the held-out requests, with 95% intervals. `gain` is paired, request by request."""

    winner: Estimate
    gain: Estimate

    @property
    def is_better(self) -> bool:
        return self.gain.low > 0


class Findings(NamedTuple):
    """The first trial is the defaults'. With no `verdict`, no rival reached the held-out exam."""

    trials: tuple[Trial, ...]
    defaults: Estimate
    verdict: Verdict | None

    @property
    def best(self) -> Trial:
        return _best(self.trials)


class TimeBox:
    """It opens when made. `report` hears what share of it has gone."""

    def __init__(
        self, seconds: float, report: Report = silent, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self.seconds = seconds
        self.report = report
        self.clock = clock
        self.closes = clock() + seconds

    @property
    def left(self) -> float:
        return self.closes - self.clock()

    def sit(self, exam: Exam, config: Config, allowed: float) -> tuple[Doubles, float]:
        """The marks and the seconds taken, or `OutOfTime` once more than `allowed` have gone."""
        started = self.clock()

        def watch(*_: object) -> None:
            self.report(min(1 - self.left / self.seconds, 1))
            if self.clock() - started > allowed:
                raise OutOfTime

        watch()
        return exam.marks(config, watch), self.clock() - started


def search(exams: Exams, start: Config, space: Space, box: TimeBox, most_trials: float) -> Findings:
    try:
        baseline, _ = box.sit(exams.held_out, start, box.left)
        marks, seconds = box.sit(exams.validation, start, box.left)
    except OutOfTime:
        raise InputError(
            f"{box.seconds / 60:g} minutes were too few even to measure the defaults. Allow at "
            "least ten times as long as training takes, or tune on a shorter log."
        ) from None
    first = Trial({}, float(marks.mean()), seconds)
    with _quiet_optuna():
        trials = _trials(exams.validation, start, space, first, box, most_trials)

    _, users = np.unique(exams.held_out.users, return_inverse=True)
    verdict = None
    if changes := _best(trials).changes:
        with suppress(ModelError):
            # Time was left for this. If it runs over, stopping would waste the whole search.
            marks, _ = box.sit(exams.held_out, with_choice(start, changes), math.inf)
            # With equal weights this is a plain mean, whose interval may go below zero.
            gain = ips(np.ones(len(marks)), marks - baseline, users)
            verdict = Verdict(mean_over_users(marks, users), gain)
    return Findings(trials, mean_over_users(baseline, users), verdict)


def _trials(
    exam: Exam, start: Config, space: Space, first: Trial, box: TimeBox, most_trials: float
) -> tuple[Trial, ...]:
    sampler = optuna.samplers.TPESampler(seed=start.seed, n_startup_trials=RANDOM_TRIALS)
    study = optuna.create_study(direction="maximize", sampler=sampler)
    # A setting is searched as a place among its values, so near values inform each other.
    origin = {name: values.index(value_of(start, name)) for name, values in space.items()}
    study.enqueue_trial(origin)
    trials = [first]
    scores = {tuple(origin.values()): first.score}
    repeats = 0
    while len(trials) < most_trials and repeats < MOST_REPEATS:
        proposal = study.ask()
        places = {name: proposal.suggest_int(name, 0, len(space[name]) - 1) for name in space}
        key = tuple(places.values())
        repeats = repeats + 1 if key in scores else 0
        if key not in scores:
            changes = {name: space[name][at] for name, at in places.items() if at != origin[name]}
            # Whichever then leads, this trial or the best so far, must leave time to confirm it.
            allowed = min(
                box.left / (1 + CONFIRMATION_COST),
                box.left - CONFIRMATION_COST * _best(trials).seconds,
            )
            if allowed < min(each.seconds for each in trials) / 2:
                break
            try:
                marks, seconds = box.sit(exam, with_choice(start, changes), allowed)
                scores[key] = float(marks.mean())
                trials.append(Trial(changes, scores[key], seconds))
            except OutOfTime, ModelError:
                # Too slow, or it diverged: the sampler should keep away.
                scores[key] = 0
        study.tell(proposal, scores[key])
    return tuple(trials)


def _best(trials: Sequence[Trial]) -> Trial:
    """The earliest wins a tie, so the defaults do."""
    return max(trials, key=lambda trial: trial.score)


@contextmanager
def _quiet_optuna() -> Iterator[None]:
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    try:
        yield
    finally:
        optuna.logging.set_verbosity(verbosity)
