"""What went into one request's list: each expert's opinion, and the parts of each score."""

from typing import NamedTuple

import numpy as np

from maylike.config import Policy
from maylike.data.queries import Queries
from maylike.drafts import Draft
from maylike.kernels.arrays import Floats
from maylike.kernels.ragged import Ragged, rows_of
from maylike.opinions import POOLED_SIGNALS, card_signals
from maylike.rankers import Evidence, Ranker
from maylike.recommender import Cards, Recommender
from maylike.reranking import slot_prior

_LEAST_EFFECT = 1e-4


class Workings(NamedTuple):
    """The matrices have a row for each entry, and NaN where there is nothing to say.

    `chances` has a column for each of the recommender's `source_names`, and `effects` for each of
    `features`. An effect is how far a feature put the entry above the average candidate.
    """

    cards: Cards
    chances: Floats
    features: list[str]
    effects: Floats


def card_workings(recommender: Recommender, queries: Queries, k: int, policy: Policy) -> Workings:
    """Of a card with no exploration."""
    draft = recommender.draft(queries, k, policy, None)
    cards, shown, opinions = recommender.cards(queries, draft), draft.entries, draft.opinions
    chances = np.full((len(draft.scores), len(recommender.source_names)), np.nan, np.float32)
    chances[shown] = _chances(recommender, queries, cards.lists)
    chances[opinions.rows, len(recommender.panel.experts) + opinions.rules] = opinions.chances
    parts = _card_parts(recommender, draft, policy)
    return Workings(cards, chances[shown], [*parts], _effects(parts)[shown])


def list_workings(recommender: Recommender, queries: Queries, given: Ragged) -> Workings:
    """Of the whole of a caller's list, re-ordered."""
    cards = recommender.rerank(queries, given, len(given.keys))
    candidates, names = recommender.panel.judge(queries, given), recommender.panel.columns
    if reranker := recommender.reranker:
        signals = recommender.list_signals(queries, candidates, reranker.exposure)
        learned = _parts(reranker.ranker, signals, (*names, *reranker.signals))
        parts = {"given order": slot_prior(given), **learned}
    else:
        learned = _parts(recommender.ranker, candidates.lists.values, names)
        parts = {"pool": recommender.score(candidates) - sum(learned.values()), **learned}
    effects = _effects(parts)[given.find(cards.lists)]
    return Workings(cards, _chances(recommender, queries, cards.lists), [*parts], effects)


def _chances(recommender: Recommender, queries: Queries, lists: Ragged) -> Floats:
    """The rules' columns are left empty."""
    panel = recommender.panel
    chances = np.full((len(lists.keys), len(recommender.source_names)), np.nan, np.float32)
    for expert, (proposed, _) in enumerate(panel.propose(queries)):
        scale, power = panel.trust[expert]
        chances[:, expert] = scale * rows_of(proposed.values, proposed.find(lists))[:, 0] ** power
    return chances


def _card_parts(recommender: Recommender, draft: Draft, policy: Policy) -> dict[str, Floats]:
    signals, columns = draft.candidates.lists.values, recommender.panel.columns
    score = recommender.score(draft.candidates, policy)
    ranked = _parts(recommender.ranker_for(policy), signals, columns)
    parts = {"pool": score - sum(ranked.values()), **ranked, "rules": draft.history_scores - score}
    if learned := recommender.card_ranker_for(policy):
        opinions = recommender.recorded(draft.opinions)
        rows = card_signals(
            signals, draft.history_scores, opinions, learned.click_rates, learned.own_columns
        )
        own = (f"rule:{each}" for each in learned.rule_ids[: learned.own_columns])
        kept = 0 if isinstance(learned.ranker, Evidence) else learned.history_share
        parts = {name: kept * values for name, values in parts.items()}
        for name, values in _parts(learned.ranker, rows, (*columns, *POOLED_SIGNALS, *own)).items():
            parts[name] = parts.get(name, 0) + values
    return parts | {"boosts": draft.scores - sum(parts.values())}


def _parts(ranker: Ranker | None, signals: Floats, names: tuple[str, ...]) -> dict[str, Floats]:
    return {} if ranker is None else dict(zip(names, ranker.contributions(signals).T, strict=True))


def _effects(parts: dict[str, Floats]) -> Floats:
    """A score only means anything beside the other candidates'."""
    effects = np.nan_to_num(np.column_stack([*parts.values()]))
    effects -= effects.sum(axis=0) / max(len(effects), 1)
    return np.where(np.abs(effects) > _LEAST_EFFECT, effects, np.nan)
