"""Where a page leads: the labels of the pages that people go on to from it."""

import numpy as np

from maylike.kernels.arrays import Array, Floats, Int32s
from maylike.kernels.ragged import Ragged
from maylike.kernels.spread import spread

STEPS_AHEAD = 3
# How many visits' worth of silence a page starts with.
SMOOTHING = 2
# A page keeps this many of the pages that follow it, and of the labels.
KEPT_PAGES, KEPT_LABELS = 50, 30


def outlook_of(visits: Ragged, labels: Int32s, log_prior: Floats, page_count: int) -> Ragged:
    """Each page's labels, with their share among its successors over their share among all."""
    owners, pages = visits.owners, visits.keys
    shape = page_count, len(log_prior)
    own = _shares(pages, labels[owners], visits.values[:, 0], shape).top(KEPT_LABELS)
    pairs = []
    for steps in range(1, STEPS_AHEAD + 1):
        earlier = (owners[steps:] == owners[:-steps]).nonzero()[0]
        pairs.append((pages[earlier], pages[earlier + steps], np.full(len(earlier), 1 / steps)))
    sources, targets, nearness = map(np.concatenate, zip(*pairs, strict=True))
    successors = _shares(sources, targets, nearness, (page_count, page_count)).top(KEPT_PAGES)
    ahead = spread(successors, own).lists.top(KEPT_LABELS)
    return ahead.with_values(ahead.values[:, 0] / np.exp(log_prior)[ahead.keys])


def _shares(rows: Array, columns: Array, weights: Array, shape: tuple[int, int]) -> Ragged:
    # Late, since it is slow to import and most commands do not need it.
    from scipy.sparse import coo_array

    sums = coo_array((weights, (rows, columns)), shape).tocsr()
    lists = Ragged.of(np.diff(sums.indptr), sums.indices, sums.data)
    return lists.with_values(lists.values / (lists.totals() + SMOOTHING)[lists.owners])
