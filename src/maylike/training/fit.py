"""Fits a recommender: experts on the past, rankers on what followed, then experts on all."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from maylike.config import Config, Policy
from maylike.data.lists import Choices
from maylike.errors import ConfigError, NothingToLearn, suggestion
from maylike.experts import Expert, Lessons
from maylike.kernels.arrays import Bools
from maylike.progress import Progress, Report, silent
from maylike.rankers import Ranker
from maylike.recommender import Recommender
from maylike.reranking import Reranker, exposure_of
from maylike.training.examples import (
    Builder,
    examples_from,
    list_examples,
    open_examples,
    wide_examples,
)
from maylike.training.learners import LEAST_EXAMPLES, Trials, fit_ranker
from maylike.training.rehearsals import periods_of, rehearsals, unranked
from maylike.training.replay import Replay
from maylike.training.showings import Showings
from maylike.training.trust import tried

VALIDATION_SHARE = 0.08
# Queries and groups are far fewer than items, and need fewer requests.
WIDE_SHARE = 0.3
# Below this share of events, revisits are accidents and seen items are not recommended.
LEAST_REVISITS = 0.005


@dataclass(frozen=True)
class Fitted:
    """`left_out` gives the cause for each expert or ranker that the log cannot support."""

    recommender: Recommender
    left_out: dict[str, str]
    revisit_share: float
    rankers: dict[str, str]


@dataclass
class _Pile:
    """One ranker's examples. `checking` marks the users whose requests are for validation."""

    config: Config
    checking: Bools
    asked: int = 0
    learning: list[Trials] = field(default_factory=list)
    checks: list[Trials] = field(default_factory=list)

    def __len__(self) -> int:
        return sum(len(each.examples) for each in self.learning + self.checks)

    @property
    def room(self) -> int:
        return self.config.ranker.requests - self.asked

    def add(self, replay: Replay, build: Builder, report: Report) -> None:
        is_check, self.asked = self.checking[replay.owners], self.asked + len(replay)
        self.learning += examples_from(replay[~is_check], build, self.config, report)
        self.checks += examples_from(replay[is_check], build, self.config, silent)

    def ranker(self, report: Report) -> Ranker | None:
        return fit_ranker(self.learning, self.checks, self.config, report)


def fit(lessons: Lessons, kinds: Sequence[type[Expert]], progress: Progress) -> Fitted:
    config, catalogue, interests = lessons.config, lessons.catalogue, lessons.log.interests
    _check_names([kind.name for kind in kinds], config.leave_out)
    revisit_share = float(interests.is_revisit[catalogue.is_item[interests.demands]].mean())
    repeats = revisit_share >= LEAST_REVISITS if config.repeats is None else config.repeats
    periods = periods_of(lessons, partial(progress, "Learning sequences"))
    whole, left_out = unranked(lessons, kinds, repeats, partial(progress, "Fitting experts"))

    random = np.random.default_rng(config.seed)
    checking = random.random(len(lessons.log)) < VALIDATION_SHARE
    requests, wider, lists = (_Pile(config, checking) for _ in range(3))
    showings = Showings(config)
    # Filters, pins and the like belong to serving.
    policy, trust = Policy(rivals=config.policy.rivals, booked_days=config.policy.booked_days), None
    for rehearsal in rehearsals(lessons, whole, periods, partial(progress, "Replaying the past")):
        log, later, panel = rehearsal.log, rehearsal.later, rehearsal.recommender.panel
        targets = later & log.shows_interest & catalogue.is_item[log.demands]
        if len(replay := Replay.sample(log, targets, requests.room, random)):
            trust = tried(panel, replay, config.threads) if trust is None else trust
        if trust is None:
            continue
        trusting = replace(rehearsal.recommender, panel=replace(panel, trust=trust))
        requests.add(replay, partial(open_examples, trusting, policy), rehearsal.report)
        showings.add(trusting, log, later)
        if not catalogue.is_item.all():
            room = max(int(WIDE_SHARE * config.ranker.requests) - wider.asked, 0)
            replay = Replay.sample(log, later & log.shows_interest, room, random)
            wider.add(replay, partial(wide_examples, trusting, policy), silent)
        if len(choices := Choices.of(log)):
            is_choice = np.bincount(choices.events, minlength=len(later)) > 0
            exposure = exposure_of(rehearsal.past, len(catalogue))
            replay = Replay.sample(log, targets & is_choice, lists.room, random)
            lists.add(replay, partial(list_examples, trusting, exposure, choices), silent)

    ranker = requests.ranker(partial(progress, "Growing trees"))
    for_lists = lists.ranker(partial(progress, "Growing trees for lists"))
    wide = wider.ranker(partial(progress, "Growing trees for queries and groups"))
    rankers = {}
    for name, pile, fitted, noun in (
        ("ranker", requests, ranker, "replayed requests"),
        ("list ranker", lists, for_lists, 'clicks on "shown" lists'),
        ("wide ranker", wider, wide, "replayed requests for queries or groups"),
    )[: 2 if catalogue.is_item.all() else 3]:
        if fitted is not None:
            rankers[name] = f"{fitted.describe()}, from {len(pile):,} {noun}"
        elif config.ranker.requests < LEAST_EXAMPLES:
            left_out[name] = "the config allows too few requests"
        else:
            left_out[name] = f"it needs {LEAST_EXAMPLES} {noun}, and the log gives {len(pile)}"
    if trust is not None and rankers:
        whole = replace(
            whole, panel=replace(whole.panel, trust=trust), ranker=ranker, wide_ranker=wide
        )
    if for_lists is not None:
        whole = replace(
            whole, reranker=Reranker(exposure_of(lessons.log, len(catalogue)), for_lists)
        )
    if showings:
        try:
            card_ranker, rankers["card ranker"] = showings.ranker(ranker, policy, progress)
            whole = replace(whole, card_ranker=card_ranker)
        except NothingToLearn as cause:
            left_out["card ranker"] = str(cause)
    return Fitted(whole, left_out, revisit_share, rankers)


def _check_names(names: list[str], unwanted: Sequence[str]) -> None:
    if len(set(names)) < len(names):
        raise ConfigError(f"Each expert needs a name of its own, but they are: {', '.join(names)}.")
    for name in unwanted:
        if name not in names:
            raise ConfigError(f'leave_out: there is no expert "{name}". {suggestion(name, names)}')
