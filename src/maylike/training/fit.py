"""Fits a recommender to histories: experts on the past, the ranker on what followed, then all."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import count

import numpy as np

from maylike.candidates import Panel
from maylike.config import Config
from maylike.data.catalogue import Catalogue
from maylike.data.histories import Histories
from maylike.experts import Expert, Lessons, NothingToLearn
from maylike.experts.revisits import is_revisit
from maylike.progress import Progress
from maylike.rankers import LambdaMART
from maylike.recommender import Recommender
from maylike.training.examples import examples_from
from maylike.training.replay import Replay, later_events
from maylike.training.trust import tried

# The most of the log that is kept from the experts while the ranker learns.
HELD_OUT = float(os.environ.get("HELD", 0.15))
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


def fit(
    log: Histories,
    catalogue: Catalogue,
    config: Config,
    kinds: Sequence[type[Expert]],
    progress: Progress,
) -> Fitted:
    random = np.random.default_rng(config.seed)
    interests = log.interests
    about_items = catalogue.is_item[interests.demands]
    revisit_share = float(is_revisit(interests)[about_items].mean())
    popularity = np.bincount(interests.demands, 0.5 ** (10 * interests.ages), len(catalogue))

    experts, left_out = _fit_experts(
        kinds, Lessons(log, catalogue, config), "Fitting experts", progress
    )
    recommender = Recommender(
        catalogue,
        Panel.untried(experts),
        None,
        (-popularity).argsort(kind="stable").astype(np.int32),
        revisit_share >= LEAST_REVISITS if config.repeats is None else config.repeats,
        config.ranker.candidates,
    )

    share = min(HELD_OUT, 1.2 * config.ranker.requests / len(interests.demands))
    later = later_events(log, share, random)
    targets = later & log.shows_interest & catalogue.is_item[log.demands]
    replay = Replay.sample(log, targets, config.ranker.requests, random)
    too_few = f"it needs {LEAST_EXAMPLES} later events to learn from, and the log has only {{}}"
    if len(replay) < LEAST_EXAMPLES:
        return Fitted(
            recommender, left_out | {"ranker": too_few.format(len(replay))}, revisit_share, 0
        )

    past = Lessons(log.where(~later), catalogue, config)
    earlier, _ = _fit_experts(
        [type(each) for each in experts], past, "Fitting experts on the past", progress
    )
    panel = tried(Panel.untried(earlier), replay, config.threads)
    rehearsal = replace(recommender, panel=panel)
    checking = (random.random(len(log)) < VALIDATION_SHARE)[replay.owners]
    examples = examples_from(rehearsal, replay[~checking], config.seed, config.threads, progress)
    validation = examples_from(
        rehearsal, replay[checking], config.seed, config.threads, lambda *_: None
    )
    trees = count(1)
    ranker = LambdaMART.fit(
        examples,
        validation,
        config.ranker,
        seed=config.seed,
        threads=config.threads,
        on_tree=lambda: progress("Growing trees", next(trees) / config.ranker.trees),
    )
    recommender = replace(recommender, panel=Panel(experts, panel.trust), ranker=ranker)
    return Fitted(recommender, left_out, revisit_share, len(examples.group_sizes))


def _fit_experts(
    kinds: Sequence[type[Expert]], lessons: Lessons, stage: str, progress: Progress
) -> tuple[tuple[Expert, ...], dict[str, str]]:
    experts, left_out = [], {}
    for done, kind in enumerate(kinds):
        progress(stage, done / len(kinds))
        try:
            experts.append(lessons.fitted(kind))
        except NothingToLearn as cause:
            left_out[kind.name] = str(cause)
    progress(stage, 1)
    return tuple(experts), left_out
