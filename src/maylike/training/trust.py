"""Learns how far to trust each expert's confidence."""

import math
from itertools import chain

import numpy as np

from maylike.candidates import Panel
from maylike.data.queries import Queries
from maylike.kernels.arrays import Array, Bools, Floats
from maylike.kernels.ragged import Ragged
from maylike.kernels.threads import in_parallel, spans
from maylike.parts import Parts
from maylike.training.replay import Replay

REQUESTS = 4000
POWERS = np.geomspace(0.3, 3, 15)
# With fewer hits than this an expert's confidence is taken as it stands.
LEAST_HITS = 10

# For each proposal: its confidence, whether it was a hit, and whether it was new to the user.
type _Outcomes = tuple[Array, Bools, Bools]


def tried(panel: Panel, replays: Parts[Replay], threads: int) -> Floats | None:
    """Each expert's trust, fitted to what the replayed users really did next, if any."""

    most = math.ceil(REQUESTS / len(replays))

    def trial(part: Replay) -> list[_Outcomes]:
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

    def trials_of(replay: Replay) -> list[list[_Outcomes]]:
        parts = [replay[span] for span in spans(min(len(replay), most), 256)]
        return list(in_parallel(trial, parts, threads))

    if not (trials := list(chain.from_iterable(replays.map(trials_of)))):
        return None
    trust = []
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
