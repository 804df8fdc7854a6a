"""LambdaMART's gradients for weights that differ within a request.

LightGBM scales each row's summed gradient by its weight, so the two rows of a pair are pushed
unequally, and a row of no weight still moves its rivals. Here the pair has the weight, as in
RankBoost: the product of its rows' weights.
"""

import numpy as np

from maylike.kernels.arrays import Array, Doubles, Int64s
from maylike.kernels.jit import kernel
from maylike.rankers.ranker import Examples

# As in LightGBM, a pair counts if either row ranks this high.
TRUNCATION = 30


def has_uneven_weights(examples: Examples) -> bool:
    weights = examples.row_weights
    sizes = examples.group_sizes
    return bool((weights != weights[sizes.cumsum() - sizes].repeat(sizes)).any())


def lambdas(scores: Array, examples: Examples) -> tuple[Doubles, Doubles]:
    """Each row's first and second derivative."""
    sizes = examples.group_sizes
    weights = examples.row_weights
    owners = np.arange(len(sizes)).repeat(sizes)
    # A row of no weight must not take a rank or add to the ideal.
    gains = np.where(weights > 0, 2.0**examples.labels - 1, 0)
    by_score = np.lexsort((-scores, weights == 0, owners))
    ideal = gains[np.lexsort((-gains, owners))]
    starts = np.append(0, sizes.cumsum()).astype(np.int64)
    # Products keep the weights' own scale, which the penalty on leaves is measured against.
    scaled = weights / np.sqrt(weights[weights > 0].mean())
    return _lambdas(starts, by_score, scores.astype(np.float64), gains, ideal, scaled)


@kernel
def _lambdas(
    starts: Int64s,
    by_score: Int64s,
    scores: Doubles,
    gains: Doubles,
    ideal: Doubles,
    weights: Doubles,
) -> tuple[Doubles, Doubles]:
    slopes = np.zeros(len(scores))
    curvatures = np.zeros(len(scores))
    discounts = 1 / np.log2(np.arange(np.diff(starts).max()) + 2)
    for request in range(len(starts) - 1):
        rows = by_score[starts[request] : starts[request + 1]]
        top = min(TRUNCATION, len(rows))
        best = 0.0
        counted = 0
        for rank, row in enumerate(rows):
            best += ideal[starts[request] + rank] * discounts[rank] * (rank < top)
            counted += weights[row] > 0
        for upper in range(min(top, counted)):
            for lower in range(upper + 1, counted):
                better = rows[upper]
                worse = rows[lower]
                if gains[better] == gains[worse]:
                    continue
                if gains[better] < gains[worse]:
                    better, worse = worse, better
                swap = (gains[better] - gains[worse]) * (discounts[upper] - discounts[lower]) / best
                stake = swap * weights[better] * weights[worse]
                doubt = 1 / (1 + np.exp(scores[better] - scores[worse]))
                slopes[better] -= stake * doubt
                slopes[worse] += stake * doubt
                curvatures[better] += stake * doubt * (1 - doubt)
                curvatures[worse] += stake * doubt * (1 - doubt)
    return slopes, curvatures
