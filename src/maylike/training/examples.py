"""Replayed requests as the ranker's examples."""

import os
from dataclasses import fields

import numpy as np

from maylike.kernels.threads import in_parallel, spans
from maylike.progress import Progress
from maylike.rankers import Examples
from maylike.recommender import BATCH, Recommender
from maylike.training.replay import Replay, as_bare_ids

# About this many of a request's candidates are kept as rivals to its target.
RIVALS = int(os.environ.get("RIVALS", 24))
ALPHA = float(os.environ.get("ALPHA", 0.5))
BASE = float(os.environ.get("BASE", 0))
# One batch in this many is stripped to item ids, so that the ranker also suits such callers.
BARE_EVERY = 8


def examples_from(
    recommender: Recommender, replay: Replay, seed: int, threads: int, progress: Progress
) -> Examples:
    """A group for each request whose target is among its candidates.

    Strong rivals teach the most, so they are kept more often. Each row's offset, minus the
    log of its chance to be kept, cancels that bias: without it the ranker would learn to
    prefer the candidates that are rarely kept as rivals.
    """

    def build(span: slice) -> Examples:
        part = replay[span]
        queries = part.queries()
        if span.start // BATCH % BARE_EVERY == BARE_EVERY - 1:
            queries = as_bare_ids(queries)
        candidates = recommender.gather(queries).lists
        owners = candidates.owners
        is_target = candidates.keys == part.targets[owners]
        answered = np.bincount(owners, is_target, len(part)) > 0
        shares = candidates.with_values((1.0 + candidates.ranks) ** -ALPHA).normalised()
        chances = np.minimum(RIVALS * shares.values[:, 0], 1)
        drawn = np.random.default_rng([seed, span.start]).random(len(chances)) < chances
        keep = answered[owners] & (is_target | drawn)
        sizes = np.bincount(owners[keep], minlength=len(part))[answered]
        return Examples(
            candidates.values[keep], is_target[keep], sizes, None, -np.log(chances[keep])
        )

    batches, tasks = [], spans(len(replay), BATCH)
    for batch in in_parallel(build, tasks, threads):
        batches.append(batch)
        progress("Replaying requests", len(batches) / len(tasks))
    columns = ([getattr(batch, field.name) for batch in batches] for field in fields(Examples))
    return Examples(*(None if parts[0] is None else np.concatenate(parts) for parts in columns))
