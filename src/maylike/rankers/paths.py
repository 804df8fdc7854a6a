"""Shares a forest's score among the features, along each row's path through each tree.

A node is worth the mean of its leaves. Each test on the way down changes that worth, and the
change is credited to the test's feature.
"""

import numpy as np

from maylike.kernels.arrays import Array, Doubles, Floats, Int32s, Int64s
from maylike.kernels.jit import kernel, step


@kernel
def credit_paths(
    rows: Floats,
    offsets: Int64s,
    columns: Int32s,
    thresholds: Floats,
    masks: Array,
    leaves: Doubles,
    leaf_rows: Doubles,
) -> Floats:
    """The arguments are a `Forest`'s fields."""
    credits = np.zeros(rows.shape)
    # Running totals over a tree's leaves, since a node's leaves are consecutive.
    sums = np.zeros(leaves.shape[1] + 1)
    counts = np.zeros(leaves.shape[1] + 1)
    for tree in range(len(leaves)):
        for leaf in range(leaves.shape[1]):
            sums[leaf + 1] = sums[leaf] + leaves[tree, leaf] * leaf_rows[tree, leaf]
            counts[leaf + 1] = counts[leaf] + leaf_rows[tree, leaf]
        own = masks[offsets[tree] : offsets[tree + 1]]
        for row in range(len(rows)):
            first = 0
            stop = len(own) + 1
            worth = sums[stop] / counts[stop]
            while stop - first > 1:
                middle = _split_of(own, first, stop)
                test = offsets[tree] + middle - 1
                feature, missing_right = divmod(columns[test], 2)
                value = rows[row, feature]
                if value > thresholds[test] or (missing_right and np.isnan(value)):
                    first = middle
                else:
                    stop = middle
                reached = (sums[stop] - sums[first]) / (counts[stop] - counts[first])
                credits[row, feature] += reached - worth
                worth = reached
    return credits.astype(np.float32)


@step
def _split_of(masks: Array, first: int, stop: int) -> int:
    """The first leaf on the right of the node that spans these leaves.

    Test k lies between leaves k and k + 1, so the node's is the last with `first` on its left.
    """
    middle = stop - 1
    while masks[middle - 1] >> first & 1:
        middle -= 1
    return middle
