"""Fits the experts, on a whole log and on the part before each held-out period."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from maylike.candidates import Panel
from maylike.data.histories import Histories
from maylike.errors import NothingToLearn
from maylike.experts import Expert, Lessons
from maylike.kernels.arrays import Bools
from maylike.progress import Report, part_of
from maylike.recommender import Recommender
from maylike.training.replay import later_events

# The most of the log that one period keeps from the experts.
PERIOD_SHARE = 0.15
# A small log is cut again and again, to give the rankers enough examples: up to the first
# number of times, or up to the second while the periods' pasts add up to few events.
PERIODS, MOST_PERIODS, FEW_EVENTS = 5, 15, 300_000
# A period with fewer events is not worth fitting for.
LEAST_EVENTS = 50


@dataclass(frozen=True)
class Rehearsal:
    """A recommender that knows only `past`, which is `log` without its `later` events."""

    recommender: Recommender
    log: Histories
    later: Bools
    past: Histories
    report: Report


def unranked(
    lessons: Lessons, kinds: Sequence[type[Expert]], repeats: bool, report: Report
) -> tuple[Recommender, dict[str, str]]:
    """A recommender with no rankers, and the cause for each expert that it lacks."""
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
    return recommender_of(lessons, tuple(experts), repeats), left_out


def recommender_of(lessons: Lessons, experts: tuple[Expert, ...], repeats: bool) -> Recommender:
    log, catalogue = lessons.with_groups, lessons.catalogue
    popularity = np.bincount(log.demands, np.exp2(-10 * log.ages), len(catalogue))
    by_popularity = (-popularity).argsort(kind="stable").astype(np.int32)
    pool_size = lessons.config.ranker.candidates
    return Recommender(
        catalogue,
        Panel.untried(experts),
        by_popularity,
        repeats,
        pool_size,
        lessons.config.data.timezone,
    )


def rehearsals(
    lessons: Lessons, whole: Recommender, random: np.random.Generator, report: Report
) -> Iterator[Rehearsal]:
    """Periods from the latest back, until they hold about as many events as requests are wanted."""
    log, wanted = lessons.log, lessons.config.ranker.requests
    events = len(log.interests.demands)
    # Some events are past their user's share of requests, so a little more is held out.
    share = min(PERIOD_SHARE, 1.2 * wanted / events)
    most = min(max(FEW_EVENTS // events, PERIODS), MOST_PERIODS)
    periods = min(most, math.ceil(wanted / (PERIOD_SHARE * events)))
    guides = {type(expert): expert for expert in whole.panel.experts}
    for period in range(periods):
        later = later_events(log, share, random)
        past = log.without(later)
        if later.sum() < LEAST_EVENTS or not past.shows_interest.any():
            return
        fitting, replaying = (part_of(report, 2 * period + half, 2 * periods) for half in range(2))
        earlier = Lessons(past, lessons.catalogue, lessons.config, guides)
        recommender, _ = unranked(earlier, list(guides), whole.repeats, fitting)
        if recommender.panel.columns != whole.panel.columns:
            return
        yield Rehearsal(recommender, log, later, past, replaying)
        log = past
