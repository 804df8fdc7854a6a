"""Learns how far to trust each expert's confidence."""

import numpy as np

from maylike.candidates import Panel
from maylike.data.queries import Queries
from maylike.kernels.arrays import Array, Bools, Floats
from maylike.kernels.ragged import Ragged
from maylike.kernels.threads import in_parallel, spans
from maylike.training.replay import Replay

REQUESTS = 4000
POWERS = np.geomspace(0.3, 3, 15)
# With fewer hits than this an expert's confidence is taken as it stands.
LEAST_HITS = 10


def tried(panel: Panel, replay: Replay, threads: int) -> Floats:
    """Each expert's trust, fitted to what the replayed users really did next."""

    def trial(span: slice) -> list[tuple[Array, Bools, Bools]]:
        part = replay[span]
        queries = part.queries()
        proposed = (lists for lists, _ in panel.propose(queries))
        undoubted = (_undoubted(panel, queries, each) for each in proposed)
        return [
            (
                lists.values[:, 0].copy(),
                lists.keys == part.targets[lists.owners],
                queries.seen.find(lists) < 0,
            )
            for lists in undoubted
        ]

    trust = []
    trials = in_parallel(trial, spans(min(len(replay), REQUESTS), 256), threads)
    for batches in zip(*trials, strict=True):
        confidences, hits, unseen = map(np.concatenate, zip(*batches, strict=True))
        # Revisits are easy hits, and to the credit of the expert who proposes nothing else.
        counted = unseen if unseen.any() else ~unseen
        trust.append(fit_trust(confidences[counted], hits[counted]))
    return np.array(trust, np.float32).reshape(-1, 2)


def _undoubted(panel: Panel, queries: Queries, lists: Ragged) -> Ragged:
    is_clear = np.ones(len(lists.keys), np.bool_)
    for factors in panel.doubts(queries, lists):
        is_clear &= factors == 1
    return lists.where(is_clear)


def fit_trust(confidences: Array, hits: Bools) -> tuple[float, float]:
    """The scale and power that make `scale × confidence ** power` the likeliest hit rate.

    This is Poisson regression: for a given power, the best scale expects as many hits as came.
    """
    count = int(hits.sum())
    logs = np.log(np.maximum(confidences, np.float32(1e-12)))
    powers = POWERS if count >= LEAST_HITS else np.ones(1)
    masses = np.array([np.exp(np.float32(power) * logs).sum(dtype=np.float64) for power in powers])
    # One more hit, as expected, keeps an expert with no record near its own word.
    scales = (count + 1) / (masses + (count < LEAST_HITS))
    best = np.argmax(count * np.log(scales) + powers * logs[hits].sum(dtype=np.float64))
    return scales[best], powers[best]
