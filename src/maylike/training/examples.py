"""Replayed requests as the ranker's examples."""

import numpy as np

from maylike.config import Config
from maylike.kernels.threads import in_parallel, spans
from maylike.progress import Report
from maylike.rankers import Examples
from maylike.recommender import BATCH, Recommender
from maylike.training.replay import Replay, as_bare_ids

# About this many of a request's candidates are kept as rivals to its target,
# each in proportion to its rank to this power.
RIVALS, RANK_POWER = 12, -0.7
# One batch in this many is stripped to item ids, so that the ranker also suits such callers.
BARE_EVERY = 8


def examples_from(
    recommender: Recommender, replay: Replay, config: Config, report: Report
) -> list[Examples]:
    """A group for each request whose target is among its candidates.

    Strong rivals teach the most, so they are kept more often. Each row's offset, minus the
    log of its chance to be kept, cancels that bias: without it the ranker would learn to
    prefer the candidates that are rarely kept as rivals. The offset also holds the pool's own
    score, so the ranker learns only what to add to that.
    """

    def build(span: slice) -> Examples:
        part = replay[span]
        queries = part.queries()
        if span.start // BATCH % BARE_EVERY == BARE_EVERY - 1:
            queries = as_bare_ids(queries)
        candidates = recommender.gather(queries)
        lists, owners = candidates.lists, candidates.lists.owners
        is_target = lists.keys == part.targets[owners]
        answered = np.bincount(owners, is_target, len(part)) > 0
        shares = lists.with_values((1.0 + lists.ranks) ** RANK_POWER).normalised()
        chances = np.minimum(RIVALS * shares.values[:, 0], 1)
        drawn = np.random.default_rng([config.seed, span.start]).random(len(chances)) < chances
        keep = answered[owners] & (is_target | drawn)
        sizes = np.bincount(owners[keep], minlength=len(part))[answered]
        offsets = candidates.prior[keep] - np.log(chances[keep])
        return Examples(lists.values[keep], is_target[keep], sizes, None, offsets)

    return list(in_parallel(build, spans(len(replay), BATCH), config.threads, report))
