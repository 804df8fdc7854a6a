"""Whether a model may take the live one's place, by how well each predicts a store's events."""

from dataclasses import replace

import numpy as np
import polars as pl

from maylike.config import Policy
from maylike.data.encoding import with_items_of
from maylike.evaluation.metrics import Z, gains, target_ranks
from maylike.evaluation.offpolicy import ips
from maylike.kernels.arrays import Array, Doubles
from maylike.kernels.threads import in_parallel, spans
from maylike.live.versions import Verdict
from maylike.model import Model
from maylike.reading.actions import DEFAULT_WEIGHTS
from maylike.reading.events import Events
from maylike.recommender import BATCH
from maylike.training.replay import Replay

K = 10
LEAST_REQUESTS, MOST_REQUESTS = 200, 20_000
# A candidate may fall short by this share of the live model's figure, or by one standard error.
TOLERANCE = 0.02

_NO_INTEREST = [action for action, weight in DEFAULT_WEIGHTS.items() if not weight]


def trained_until(model: Model) -> int:
    """The time of the latest event that it learned from, or 0 if it cannot say."""
    memory = model.memory
    return int(memory.times.max(initial=0)) if memory is not None and memory.has_times else 0


def shortage(events: Events, after: int) -> Verdict | None:
    """The verdict on any candidate, if there are too few events to judge one by."""
    later = events.table.filter(pl.col("time") > after, pl.col("item").is_not_null()).height
    return _too_few(later) if later < LEAST_REQUESTS else None


def validate(candidate: Model, live: Model, events: Events, after: int) -> Verdict:
    """Each predicts the item of every event after a time, from what its user did before.

    `events` need hold only the users who have one.
    """
    (new, users), (old, _) = (_ndcg(model, events, after) for model in (candidate, live))
    if len(new) < LEAST_REQUESTS:
        return _too_few(len(new))
    difference = ips(np.ones(len(new)), new - old, users)
    error = (difference.high - difference.value) / Z
    ours, theirs = float(new.mean()), float(old.mean())
    passed = ours >= theirs - max(TOLERANCE * theirs, error)
    reason = (
        f"{'Passed' if passed else 'Failed'}: NDCG@{K} is {ours:.3f} against the live model's "
        f"{theirs:.3f} (±{Z * error:.3f}), on {len(new):,} requests."
    )
    if after < max(trained_until(candidate), trained_until(live)):
        reason += " Too few were new to both, so these include some that a model learned from."
    return Verdict(passed, reason, len(new), ours, theirs, error)


def _too_few(count: int) -> Verdict:
    reason = (
        f"Not validated: that takes {LEAST_REQUESTS} recent events on items, and the store has "
        f"{count}. Try again when more have come."
    )
    return Verdict(False, reason, count)


def _ndcg(model: Model, events: Events, after: int) -> tuple[Doubles, Array]:
    """For each request, with its user's number. Every model is asked the same ones."""
    # Rules and the ranker learned from clicks answer to clicks, which this cannot replay.
    recommender = replace(model.recommender, rules=(), card_ranker=None)
    demands = with_items_of(events.table, recommender.catalogue.demands)
    log, _ = model.encoder.encode(events, demands)
    actions = events.table["action"]
    is_wanted = ~actions.is_in(_NO_INTEREST) & events.table["item"].is_not_null()
    wanted = (log.times > after) & is_wanted.to_numpy()[log.rows]
    replay = Replay.sample(log, wanted, MOST_REQUESTS, np.random.default_rng(0))

    def judge(span: slice) -> Doubles:
        cards = recommender.recommend(replay[span].queries(), K, Policy(), None)
        return gains(*target_ranks(cards.lists, replay[span].targets), K)["ndcg"]

    marks = in_parallel(judge, spans(len(replay), BATCH), model.config.threads)
    return np.concatenate([np.empty(0), *marks]), np.unique(replay.owners, return_inverse=True)[1]
