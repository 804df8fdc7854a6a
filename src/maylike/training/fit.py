"""Fits a recommender: experts on the past, the ranker on what followed, then experts on all."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from maylike.candidates import Panel
from maylike.errors import ConfigError, suggestion
from maylike.experts import Expert, Lessons, NothingToLearn
from maylike.experts.revisits import is_revisit
from maylike.progress import Progress, Report, part_of, silent
from maylike.rankers import Examples, LambdaMART
from maylike.recommender import Recommender
from maylike.training.examples import examples_from
from maylike.training.replay import Replay, later_events
from maylike.training.trust import tried

# The most of the log that one period keeps from the experts.
PERIOD_SHARE = 0.15
# A small log is cut again and again, to give the ranker enough examples.
MOST_PERIODS = 5
VALIDATION_SHARE = 0.08
# With fewer answered requests than this, trees learn noise and the pooled chance does better.
LEAST_EXAMPLES = 300
# Below this share of events, revisits are accidents and seen items are not recommended.
LEAST_REVISITS = 0.005


@dataclass(frozen=True)
class Fitted:
    """`left_out` gives the cause for each expert, or the ranker, that the log cannot support."""

    recommender: Recommender
    left_out: dict[str, str]
    revisit_share: float
    example_count: int


@dataclass(frozen=True)
class Rehearsal:
    """A recommender that knows only the past, and the period that followed."""

    recommender: Recommender
    replay: Replay


def fit(lessons: Lessons, kinds: Sequence[type[Expert]], progress: Progress) -> Fitted:
    config, interests = lessons.config, lessons.log.interests
    _check_names([kind.name for kind in kinds], config.leave_out)
    about_items = lessons.catalogue.is_item[interests.demands]
    revisit_share = float(is_revisit(interests)[about_items].mean())
    repeats = revisit_share >= LEAST_REVISITS if config.repeats is None else config.repeats
    whole, left_out = _unranked(lessons, kinds, repeats, partial(progress, "Fitting experts"))

    random = np.random.default_rng(config.seed)
    checking = random.random(len(lessons.log)) < VALIDATION_SHARE
    trust, learning, checks = None, [], []
    for rehearsal, report in _rehearsals(lessons, whole, random, progress):
        replay, panel = rehearsal.replay, rehearsal.recommender.panel
        trust = tried(panel, replay, config.threads) if trust is None else trust
        trusting = replace(rehearsal.recommender, panel=replace(panel, trust=trust))
        is_check = checking[replay.owners]
        learning += examples_from(trusting, replay[~is_check], config, report)
        checks += examples_from(trusting, replay[is_check], config, silent)

    count = sum(map(len, learning))
    if trust is None or count < LEAST_EXAMPLES:
        cause = f"it needs {LEAST_EXAMPLES} replayed requests, and there are too few"
        return Fitted(whole, left_out | {"ranker": cause}, revisit_share, 0)
    settings = config.ranker
    learner = LambdaMART(
        settings.trees,
        settings.leaves,
        settings.learning_rate,
        seed=config.seed,
        threads=config.threads,
    )
    validation = Examples.joined(checks) if sum(map(len, checks)) else None
    ranker = learner.learn(
        Examples.joined(learning), validation, partial(progress, "Growing trees")
    )
    ranked = replace(whole, panel=replace(whole.panel, trust=trust), ranker=ranker)
    return Fitted(ranked, left_out, revisit_share, count)


def _check_names(names: list[str], unwanted: Sequence[str]) -> None:
    if len(set(names)) < len(names):
        raise ConfigError(f"Each expert needs a name of its own, but they are: {', '.join(names)}.")
    for name in unwanted:
        if name not in names:
            raise ConfigError(f'leave_out: there is no expert "{name}". {suggestion(name, names)}')


def _unranked(
    lessons: Lessons, kinds: Sequence[type[Expert]], repeats: bool, report: Report
) -> tuple[Recommender, dict[str, str]]:
    experts, left_out = [], {}
    for done, kind in enumerate(kinds):
        report(done / len(kinds))
        if kind.name in lessons.config.leave_out:
            left_out[kind.name] = "the config leaves it out"
            continue
        try:
            experts.append(lessons.fitted(kind))
        except NothingToLearn as cause:
            left_out[kind.name] = str(cause)
    log, catalogue = lessons.log.interests, lessons.catalogue
    popularity = np.bincount(log.demands, 0.5 ** (10 * log.ages), len(catalogue))
    by_popularity = (-popularity).argsort(kind="stable").astype(np.int32)
    panel, pool_size = Panel.untried(tuple(experts)), lessons.config.ranker.candidates
    return Recommender(catalogue, panel, None, by_popularity, repeats, pool_size), left_out


def _rehearsals(
    lessons: Lessons, whole: Recommender, random: np.random.Generator, progress: Progress
) -> Iterator[tuple[Rehearsal, Report]]:
    """Periods from the latest back, until they hold enough requests."""
    log, wanted = lessons.log, lessons.config.ranker.requests
    events = len(log.interests.demands)
    # Some events are past their user's share of requests, so a little more is held out.
    share = min(PERIOD_SHARE, 1.2 * wanted / events)
    periods = min(MOST_PERIODS, math.ceil(wanted / (PERIOD_SHARE * events)))
    kinds = [type(expert) for expert in whole.panel.experts]
    for period in range(periods):
        later = later_events(log, share, random)
        targets = later & log.shows_interest & lessons.catalogue.is_item[log.demands]
        replay = Replay.sample(log, targets, wanted, random)
        log, wanted = log.where(~later), wanted - len(replay)
        if len(replay) * periods < LEAST_EXAMPLES or not log.shows_interest.any():
            return
        fitting, replaying = (
            part_of(partial(progress, "Replaying the past"), 2 * period + half, 2 * periods)
            for half in range(2)
        )
        past = Lessons(log, lessons.catalogue, lessons.config)
        recommender, _ = _unranked(past, kinds, whole.repeats, fitting)
        if recommender.panel.columns != whole.panel.columns:
            return
        yield Rehearsal(recommender, replay), replaying
