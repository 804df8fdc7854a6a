"""A few of an evaluation's cards beside their histories, with nothing that names a user."""

from typing import NamedTuple

import numpy as np

from maylike.evaluation.evaluate import Evaluation
from maylike.evaluation.slices import bands_of, history_lengths

MOST_SAMPLES = 6
SHOWN_STEPS = 8
SHOWN_ENTRIES = 5


class Sample(NamedTuple):
    """`steps` are the latest of `events` actions and titles, and `entries` titles and reasons.

    `rank` is where the card had `target`, from 1, or None for a miss.
    """

    events: int
    steps: list[tuple[str, str]]
    entries: list[tuple[str, str]]
    target: str
    rank: int | None


def samples(evaluation: Evaluation) -> list[Sample]:
    """One for each band of history lengths. Requests are in random order, so none is picked."""
    bands = bands_of(history_lengths(evaluation.sitting)).values()
    requests = [int(wanted.argmax()) for wanted in bands if wanted.any()]
    return [_sample(evaluation, request) for request in requests[:MOST_SAMPLES]]


def _sample(evaluation: Evaluation, request: int) -> Sample:
    recommender, sitting = evaluation.model.recommender, evaluation.sitting
    titles, actions = recommender.catalogue.titles, evaluation.model.encoder.actions

    def title(demand: int) -> str:
        if demand < 0:
            return ""
        return titles[demand] if demand < len(titles) else sitting.demands.ids[demand]

    asked = sitting.replay[request : request + 1]
    queries = asked.queries()
    past = queries.histories
    done = np.column_stack([past.actions, past.demands])
    steps = [(actions[action], title(demand)) for action, demand in done[-SHOWN_STEPS:].tolist()]

    cards = recommender.recommend(queries, evaluation.k, sitting.policy, None)
    shown, target = cards.lists.keys.tolist(), int(asked.targets[0])
    reasons = map(recommender.explain, cards.reasons.tolist())
    entries = list(zip(map(title, shown), reasons, strict=True))[:SHOWN_ENTRIES]
    rank = shown.index(target) + 1 if target in shown else None
    return Sample(len(done), steps, entries, title(target), rank)
