"""Fits the experts, on a whole log and on the part before each held-out period."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from maylike.candidates import Panel
from maylike.data.histories import Histories
from maylike.errors import NothingToLearn
from maylike.experts import Expert, Lessons
from maylike.experts.sequence import NextInSequence
from maylike.parts import Parts
from maylike.progress import Report, part_of
from maylike.recommender import Recommender
from maylike.training.forward import trained_forward
from maylike.training.replay import Cut

# The most of the log that one period keeps from the experts.
PERIOD_SHARE = 0.15
# And the least, so that a large log's examples do not all come from one hour of the day.
LEAST_SHARE = 0.01
# A small log is cut again and again, to give the rankers enough examples: up to the first
# number of times, or up to the second while the periods' pasts add up to few events.
PERIODS, MOST_PERIODS, FEW_EVENTS = 5, 15, 300_000
# A period with fewer events is not worth fitting for.
LEAST_EVENTS = 50
# A longer log is rehearsed on a sample of its users. A much smaller one would look too sparse.
REHEARSED_EVENTS = 50_000_000


@dataclass(frozen=True)
class Period:
    """`past` is `shards` before the `cut`. `ready` experts are already fitted to it."""

    shards: Parts[Histories]
    cut: Cut
    past: Parts[Histories]
    ready: tuple[Expert, ...] = ()


@dataclass(frozen=True)
class Rehearsal:
    """A recommender that knows only the period's past."""

    recommender: Recommender
    period: Period
    report: Report


def unranked(
    lessons: Lessons, kinds: Sequence[type[Expert]], repeats: bool, report: Report
) -> tuple[Recommender, dict[str, str]]:
    """A recommender with no rankers, and the cause for each expert that it lacks."""
    experts, left_out = [], {}
    for done, kind in enumerate(kinds):
        report(done / len(kinds))
        if not kind.is_switched_on(lessons.config):
            continue
        if lessons.config.leaves_out(kind.name):
            left_out[kind.name] = "the config leaves it out"
            continue
        try:
            experts.append(lessons.fitted(kind))
        except NothingToLearn as cause:
            left_out[kind.name] = str(cause)
    return recommender_of(lessons, tuple(experts), repeats), left_out


def recommender_of(lessons: Lessons, experts: tuple[Expert, ...], repeats: bool) -> Recommender:
    catalogue, count = lessons.catalogue, len(lessons.catalogue)
    popularity = lessons.with_groups.total(
        lambda log: np.bincount(log.demands, np.exp2(-10 * log.ages), count)
    )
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


def periods_of(lessons: Lessons, report: Report) -> Iterable[Period]:
    """The periods to rehearse. A sequence network is trained now, for them and for `lessons`."""
    config = lessons.config
    if not NextInSequence.is_switched_on(config) or config.leaves_out(NextInSequence.name):
        return _cuts(lessons)
    periods = list(_cuts(lessons))
    logs = [*(period.past for period in reversed(periods)), lessons.shards]
    *earlier, last = trained_forward(lessons, logs, report)
    lessons.adopt(last)
    return [replace(each, ready=ready) for each, ready in zip(periods, earlier[::-1], strict=True)]


def rehearsals(
    lessons: Lessons,
    kinds: Sequence[type[Expert]],
    repeats: bool,
    periods: Iterable[Period],
    report: Report,
) -> Iterator[Rehearsal]:
    """The first one's experts make the choices, for the later ones and for `lessons`."""
    halves, columns = 2 * _period_count(lessons), None
    for number, period in enumerate(periods):
        fitting, replaying = (part_of(report, 2 * number + half, halves) for half in range(2))
        earlier = Lessons(period.past, lessons.catalogue, lessons.config, choices=lessons.choices)
        earlier.adopt(period.ready)
        recommender, _ = unranked(earlier, kinds, repeats, fitting)
        if columns is None:
            lessons.choices.update({type(each): each.choices for each in recommender.panel.experts})
            kinds, columns = [*lessons.choices], recommender.panel.columns
        if recommender.panel.columns != columns:
            return
        yield Rehearsal(recommender, period, replaying)


def _period_count(lessons: Lessons) -> int:
    """Enough to hold about as many events as requests are wanted."""
    events = lessons.extent.events
    most = min(max(FEW_EVENTS // events, PERIODS), MOST_PERIODS)
    return min(most, math.ceil(lessons.config.ranker.requests / (PERIOD_SHARE * events)))


def _cuts(lessons: Lessons) -> Iterator[Period]:
    """From the latest back."""
    config, random = lessons.config, np.random.default_rng([lessons.config.seed, 1])
    most = max(REHEARSED_EVENTS, config.sample_events, config.shard_events)
    shards = lessons.shards.head(most // config.shard_events)
    events = lessons.extent.events * len(shards) / len(lessons.shards)
    # Some events are past their user's share of requests, so a little more is held out.
    share = 1.2 * config.ranker.requests / events
    for _ in range(_period_count(lessons)):
        cut = Cut.of(shards, min(max(share, LEAST_SHARE), PERIOD_SHARE), random)
        later, interests = shards.total(partial(_sizes, cut))
        if later < LEAST_EVENTS or not interests:
            return
        period = Period(shards, cut, shards.map(cut.past))
        yield period
        shards = period.past


def _sizes(cut: Cut, log: Histories) -> tuple[int, int]:
    """The events after the cut, and the interests before it."""
    later = cut.later(log)
    return int(later.sum()), int((log.shows_interest & ~later).sum())
