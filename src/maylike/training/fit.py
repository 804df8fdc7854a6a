"""Fits a recommender: experts on the past, rankers on what followed, then experts on all."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from maylike.errors import ConfigError, NothingToLearn, suggestion
from maylike.experts import Expert, Lessons
from maylike.progress import Progress
from maylike.recommender import Recommender
from maylike.reranking import Reranker, exposure_of
from maylike.training.harvest import ITEM_RANKER, Harvest, open_replays
from maylike.training.learners import LEAST_EXAMPLES
from maylike.training.rehearsals import periods_of, rehearsals, unranked
from maylike.training.showings import Showings
from maylike.training.trust import tried

# Below this share of events, revisits are accidents and seen items are not recommended.
LEAST_REVISITS = 0.005


@dataclass(frozen=True)
class Fitted:
    """`left_out` gives the cause for each expert or ranker that the log cannot support."""

    recommender: Recommender
    left_out: dict[str, str]
    revisit_share: float
    rankers: dict[str, str]


def fit(lessons: Lessons, kinds: Sequence[type[Expert]], progress: Progress) -> Fitted:
    config, catalogue, is_item = lessons.config, lessons.catalogue, lessons.catalogue.is_item
    _check_names([*(kind.name for kind in kinds), ITEM_RANKER], config.leave_out)
    firsts, revisits = lessons.interests.total(
        lambda log: np.bincount(log.is_revisit[is_item[log.demands]], minlength=2)
    )
    revisit_share = float(revisits / (firsts + revisits))
    repeats = revisit_share >= LEAST_REVISITS if config.repeats is None else config.repeats
    periods = periods_of(lessons, partial(progress, "Learning sequences"))
    whole, left_out = unranked(lessons, kinds, repeats, partial(progress, "Fitting experts"))

    harvest, showings, trust = Harvest(), Showings(config), None
    for rehearsal in rehearsals(lessons, whole, periods, partial(progress, "Replaying the past")):
        recommender, period = rehearsal.recommender, rehearsal.period
        if trust is None:
            trust = tried(recommender.panel, open_replays(period, is_item), config.threads)
        if trust is None:
            continue
        trusting = replace(recommender, panel=replace(recommender.panel, trust=trust))
        harvest = harvest.after(period, trusting, config, rehearsal.report)
        showings.add(trusting, period)

    requests, lists, wider = harvest
    ranker = requests.ranker(config, partial(progress, "Growing trees"))
    for_lists = lists.ranker(config, partial(progress, "Growing trees for lists"))
    wide = wider.ranker(config, partial(progress, "Growing trees for queries and groups"))
    rankers = {}
    for name, pile, fitted, noun in (
        (ITEM_RANKER, requests, ranker, "replayed requests"),
        ("list ranker", lists, for_lists, 'clicks on "shown" lists'),
        ("wide ranker", wider, wide, "replayed requests for queries or groups"),
    )[: 2 if catalogue.is_item.all() else 3]:
        if fitted is not None:
            rankers[name] = f"{fitted.describe()}, from {pile.answered:,} {noun}"
        elif name in config.leave_out:
            left_out[name] = "the config leaves it out"
        elif config.ranker.requests < LEAST_EXAMPLES:
            left_out[name] = "the config allows too few requests"
        else:
            left_out[name] = f"it needs {LEAST_EXAMPLES} {noun}, and the log gives {pile.answered}"
    if trust is not None and rankers:
        whole = replace(
            whole, panel=replace(whole.panel, trust=trust), ranker=ranker, wide_ranker=wide
        )
    if for_lists is not None:
        whole = replace(
            whole, reranker=Reranker(exposure_of(lessons.shards, len(catalogue)), for_lists)
        )
    if showings:
        try:
            card_ranker, rankers["card ranker"] = showings.ranker(ranker, progress)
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
