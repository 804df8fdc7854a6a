"""What each expert adds to the cards of an evaluation."""

from typing import NamedTuple

import numpy as np

from maylike.evaluation.evaluate import Evaluation
from maylike.evaluation.metrics import MODEL, Estimate
from maylike.evaluation.workings import card_workings
from maylike.kernels.arrays import Doubles
from maylike.kernels.ragged import Ragged
from maylike.kernels.threads import in_parallel, spans
from maylike.recommender import BATCH, ITSELF, OWN_SOURCES

# Scores are taken apart one request at a time, so only for this many.
DISSECTED = 300


class Contribution(NamedTuple):
    """`reasons` and `score` are shares of all the cards' reasons, and of what moved their scores.

    `own_hits` counts the model's hits on an item that no other expert proposed.
    """

    alone: Estimate
    reasons: float
    score: float
    own_hits: float


def contributions(evaluation: Evaluation) -> dict[str, Contribution]:
    names = evaluation.model.summary.experts
    batches = spans(evaluation.requests, BATCH)
    threads = evaluation.model.config.threads
    counts = in_parallel(lambda span: _counts(evaluation, span), batches, threads)
    reasons, own_hits = np.sum(list(counts), axis=0)
    requests = range(min(DISSECTED, evaluation.requests))
    effects = np.sum([_effects(evaluation, request) for request in requests], axis=0)
    return {
        name: Contribution(
            evaluation.figures[name]["hit_rate"],
            float(reasons[expert] / max(reasons.sum(), 1)),
            float(effects[expert] / (effects.sum() or 1)),
            float(own_hits[expert]),
        )
        for expert, name in enumerate(names)
    }


def _counts(evaluation: Evaluation, span: slice) -> Doubles:
    """Rows of reasons and of own hits. A column for each expert, and a last for none of them."""
    recommender, sitting = evaluation.model.recommender, evaluation.sitting
    names, part = evaluation.model.summary.experts, sitting.replay[span]
    queries, nobody = part.queries(), len(names)
    sources = recommender.recommend(queries, evaluation.k, sitting.policy, None).reasons >> 32
    if OWN_SOURCES[ITSELF] in names:
        sources[sources == ITSELF] = names.index(OWN_SOURCES[ITSELF])
    sources[(sources < 0) | (sources > nobody)] = nobody

    targets = Ragged.of(np.ones(len(part), np.int64), part.targets)
    proposed = np.array([each.lists.holds(targets) for each in recommender.panel.propose(queries)])
    own_hits = (proposed & (proposed.sum(axis=0) == 1)) @ sitting.hits[MODEL][span]
    return np.array([np.bincount(sources, minlength=nobody + 1), np.append(own_hits, 0)])


def _effects(evaluation: Evaluation, request: int) -> Doubles:
    """How far each expert, and last all else, moved one card's entries from the mean candidate."""
    sitting, names = evaluation.sitting, evaluation.model.summary.experts
    queries = sitting.replay[request : request + 1].queries()
    found = card_workings(evaluation.model.recommender, queries, evaluation.k, sitting.policy)
    families = np.array([feature.partition(".")[0] for feature in found.features])
    effects = np.nan_to_num(found.effects)
    own = effects @ (families[:, None] == np.array(names))

    # The pooled chance is a sum over the experts, so its effect is shared out as that sum is.
    chances = np.nan_to_num(found.chances[:, : len(names)])
    shares = chances / np.maximum(chances.sum(axis=1, keepdims=True), 1e-30)
    own += shares * effects[:, families == "pool"].sum(axis=1, keepdims=True)
    rest = effects.sum(axis=1) - own.sum(axis=1)
    return np.abs(np.column_stack([own, rest])).sum(axis=0)
