"""LambdaMART's gradients.

LightGBM's own cost about as much as its trees, since it sorts each request afresh and visits every
pair. It also scales a row's summed gradient by its weight, so that a row of no weight still moves
its rivals. Here the pair has the weight, as in RankBoost: the product of its rows' weights.
"""

from collections.abc import Callable

import numpy as np

from maylike.kernels.arrays import Array, Doubles, Floats, Int64s
from maylike.kernels.jit import kernel, step
from maylike.kernels.ragged import offsets_of
from maylike.kernels.threads import in_parallel, spans
from maylike.rankers.ranker import Examples

# As in LightGBM, a pair counts if either row ranks this high.
TRUNCATION = 30
_REQUESTS_A_TASK = 4096


def objective(examples: Examples, threads: int) -> Callable[[Doubles], Floats]:
    """From the rows' scores to their first and second derivatives, as 2 × rows."""
    weights, gains = _pair_factors(examples), 2.0**examples.labels - 1
    # A row of no weight must not take a rank or add to the ideal.
    order = np.flatnonzero(weights)
    owners = np.arange(len(examples)).repeat(examples.group_sizes)[order]
    starts = offsets_of(np.bincount(owners, minlength=len(examples)))
    ranks = np.arange(len(order)) - starts[owners]
    discounts = 1 / np.log2(np.arange(examples.group_sizes.max()) + 2)
    best_gains = gains[order[np.lexsort((-gains[order], owners))]]
    ideals = np.bincount(owners, best_gains * discounts[ranks] * (ranks < TRUNCATION))
    gains[order] /= np.maximum(ideals, 1)[owners]

    def derivatives(scores: Doubles) -> Floats:
        found = np.zeros((2, len(scores)), np.float32)

        def work(span: slice) -> None:
            own = starts[span.start : span.stop + 1]
            _add_lambdas(own, order, scores, gains, weights, discounts, found)

        list(in_parallel(work, spans(len(examples), _REQUESTS_A_TASK), threads))
        return found

    return derivatives


def _pair_factors(examples: Examples) -> Array:
    """Each row's factor in the weight of its pairs.

    Their products keep the weights' own scale, which the penalty on leaves is measured against.
    """
    weights, sizes = examples.row_weights, examples.group_sizes
    if (weights == weights[sizes.cumsum() - sizes].repeat(sizes)).all():
        return np.sqrt(weights)
    return weights / np.sqrt(weights[weights > 0].mean())


@kernel
def _add_lambdas(
    starts: Int64s,
    order: Int64s,
    scores: Doubles,
    gains: Doubles,
    weights: Doubles,
    discounts: Doubles,
    found: Floats,
) -> None:
    for request in range(len(starts) - 1):
        rows = order[starts[request] : starts[request + 1]]
        _sort_by(scores, rows)
        for rank, better in enumerate(rows):
            if gains[better] == 0:
                continue
            rivals = rows if rank < TRUNCATION else rows[:TRUNCATION]
            for rival_rank, worse in enumerate(rivals):
                gap = gains[better] - gains[worse]
                if gap > 0:
                    swap = gap * abs(discounts[rank] - discounts[rival_rank])
                    doubt = 1 / (1 + np.exp(np.float32(scores[better] - scores[worse])))
                    slope = swap * weights[better] * weights[worse] * doubt
                    found[0, better] -= slope
                    found[0, worse] += slope
                    found[1, better] += slope * (1 - doubt)
                    found[1, worse] += slope * (1 - doubt)


@step
def _sort_by(scores: Doubles, rows: Int64s) -> None:
    """Best first, and ties by row. By insertion, since one tree moves few rows."""
    for stop in range(1, len(rows)):
        row, place = rows[stop], stop
        while place and (scores[rows[place - 1]], row) < (scores[row], rows[place - 1]):
            rows[place] = rows[place - 1]
            place -= 1
        rows[place] = row
