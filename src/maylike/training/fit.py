"""Fits a recommender: experts on the past, rankers on what followed, then experts on all."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from maylike.candidates import Panel
from maylike.errors import ConfigError, ModelError, NothingToLearn, suggestion
from maylike.experts import Expert, Lessons
from maylike.kernels.arrays import Floats
from maylike.opinions import CardRanker
from maylike.progress import Progress
from maylike.rankers import Ranker
from maylike.reading.documents import own_spelling
from maylike.recommender import Recommender
from maylike.reranking import Reranker, exposure_of
from maylike.training.harvest import ITEM_RANKER, Harvest, Pile, open_replays
from maylike.training.learners import LEAST_EXAMPLES
from maylike.training.rehearsals import periods_of, rehearsals, unranked
from maylike.training.showings import Showings
from maylike.training.trust import tried

# Below this share of events, revisits are accidents and seen items are not recommended.
LEAST_REVISITS = 0.005
_TOO_LATE = "only the end of the log supports it, so the rankers could not learn to use it"


@dataclass(frozen=True)
class Fitted:
    """`left_out` gives the cause for each expert or ranker that the log cannot support."""

    recommender: Recommender
    left_out: dict[str, str]
    revisit_share: float
    rankers: dict[str, str]


@dataclass(frozen=True)
class _Rankers:
    """What rehearsing taught, with a description of each ranker or the cause for its absence."""

    columns: tuple[str, ...]
    trust: Floats | None
    for_requests: Ranker | None
    for_lists: Ranker | None
    wide: Ranker | None
    for_cards: CardRanker | None
    described: dict[str, str]
    left_out: dict[str, str]


def fit(lessons: Lessons, kinds: Sequence[type[Expert]], progress: Progress) -> Fitted:
    config, catalogue, is_item = lessons.config, lessons.catalogue, lessons.catalogue.is_item
    _check_names([*(kind.name for kind in kinds), ITEM_RANKER], config.leave_out)
    firsts, revisits = lessons.interests.total(
        lambda log: np.bincount(log.is_revisit[is_item[log.demands]], minlength=2)
    )
    revisit_share = float(revisits / (firsts + revisits))
    repeats = revisit_share >= LEAST_REVISITS if config.repeats is None else config.repeats
    rankers = _rehearsed(lessons, kinds, repeats, progress)
    whole, left_out = unranked(lessons, kinds, repeats, partial(progress, "Fitting experts"))
    if not rankers.described:
        return Fitted(whole, left_out | rankers.left_out, revisit_share, {})

    experts, rehearsed = whole.panel.experts, lessons.choices
    left_out |= {each.name: _TOO_LATE for each in experts if type(each) not in rehearsed}
    panel = Panel.untried(tuple(each for each in experts if type(each) in rehearsed))
    if panel.columns != rankers.columns or rankers.trust is None:
        raise ModelError("An expert must give the same signals for a log as for its earlier part.")
    reranker = None
    if rankers.for_lists is not None:
        reranker = Reranker(exposure_of(lessons.shards, len(catalogue)), rankers.for_lists)
    ranked = replace(
        whole,
        panel=replace(panel, trust=rankers.trust),
        ranker=rankers.for_requests,
        wide_ranker=rankers.wide,
        reranker=reranker,
        card_ranker=rankers.for_cards,
    )
    return Fitted(ranked, left_out | rankers.left_out, revisit_share, rankers.described)


def _rehearsed(
    lessons: Lessons, kinds: Sequence[type[Expert]], repeats: bool, progress: Progress
) -> _Rankers:
    config, is_item = lessons.config, lessons.catalogue.is_item
    periods = periods_of(lessons, partial(progress, "Learning sequences"))
    report = partial(progress, "Replaying the past")
    harvest, showings, trust = Harvest(), Showings(config), None
    columns: tuple[str, ...] = ()
    for rehearsal in rehearsals(lessons, kinds, repeats, periods, report):
        recommender, period = rehearsal.recommender, rehearsal.period
        columns = recommender.panel.columns
        if trust is None:
            trust = tried(recommender.panel, open_replays(period, is_item), config.threads)
        if trust is None:
            continue
        trusting = replace(recommender, panel=replace(recommender.panel, trust=trust))
        harvest = harvest.after(period, trusting, config, rehearsal.report)
        showings.add(trusting, period)

    described, left_out = {}, {}

    def grown(pile: Pile, name: str, noun: str, stage: str) -> Ranker | None:
        if (ranker := pile.ranker(config, partial(progress, stage))) is not None:
            described[name] = f"{ranker.describe()}, from {pile.answered:,} {noun}"
        elif config.leaves_out(name):
            left_out[name] = "the config leaves it out"
        elif config.ranker.requests < LEAST_EXAMPLES:
            left_out[name] = "the config allows too few requests"
        else:
            left_out[name] = f"it needs {LEAST_EXAMPLES} {noun}, and the log gives {pile.answered}"
        return ranker

    ranker = grown(harvest.requests, ITEM_RANKER, "replayed requests", "Growing trees")
    clicks = 'clicks on "shown" lists'
    for_lists = grown(harvest.lists, "list ranker", clicks, "Growing trees for lists")
    wide = for_cards = None
    if not is_item.all():
        wider = "for queries or groups"
        wide = grown(
            harvest.wider, "wide ranker", f"replayed requests {wider}", f"Growing trees {wider}"
        )
    if showings:
        try:
            for_cards, described["card ranker"] = showings.ranker(ranker, progress)
        except NothingToLearn as cause:
            left_out["card ranker"] = str(cause)
    return _Rankers(columns, trust, ranker, for_lists, wide, for_cards, described, left_out)


def _check_names(names: list[str], unwanted: Sequence[str]) -> None:
    if len(set(names)) < len(names):
        raise ConfigError(f"Each expert needs a name of its own, but they are: {', '.join(names)}.")
    for name in unwanted:
        if own_spelling(name, names) not in names:
            raise ConfigError(f'leave_out: there is no expert "{name}". {suggestion(name, names)}')
