"""Puts a prediction into words: its label, and the pages that weighed most."""

from typing import NamedTuple

import numpy as np

from maylike.data.catalogue import Catalogue
from maylike.kernels.arrays import Floats, Int32s, Int64s
from maylike.kernels.jit import kernel
from maylike.kernels.slots import locate, longest, new_table

SHOWN_PAGES = 3

COMMON = "Common among visitors"
NO_HISTORY = f"{COMMON} (no history yet)"
NOTHING_KNOWN = f"{COMMON} (nothing in this history is known yet)"


class Evidence(NamedTuple):
    """A page, and its share of all that the history says for a label."""

    item: str
    title: str
    weight: float


class Intent(NamedTuple):
    """`pages` weighed most for this label, the heaviest first."""

    label: str
    probability: float
    reason: str
    pages: tuple[Evidence, ...] = ()

    @property
    def score(self) -> float:
        return self.probability


def worded(
    label: str,
    probability: float,
    pages: list[int],
    weights: list[float],
    excuse: str,
    catalogue: Catalogue,
) -> Intent:
    """`pages` and `weights` are a row of `heaviest`, and `excuse` is the reason if it is empty."""
    if not weights[0]:
        return Intent(label, probability, excuse)
    ids, titles = catalogue.ids, catalogue.titles
    shown = [
        Evidence(ids[page], titles[page], weight)
        for page, weight in zip(pages, weights, strict=True)
        if weight
    ]
    named = "; ".join({page.title: None for page in shown})
    return Intent(label, probability, f"Suggested by {named}", tuple(shown))


@kernel
def heaviest(
    offsets: Int64s, pages: Int32s, support: Floats, labels: Int64s
) -> tuple[Int32s, Floats]:
    """For each request and each of its `labels`, the pages with most support, and their shares.

    `support` is by visit and label, and counts only above its mean over the labels.
    """
    shape = (*labels.shape, SHOWN_PAGES)
    found, shares = np.zeros(shape, np.int32), np.zeros(shape, np.float32)
    table = new_table(longest(offsets))
    for request in range(len(labels)):
        start, stop = offsets[request], offsets[request + 1]
        if start == stop:
            continue
        # A page's visits add up at its first one.
        sums = np.zeros((labels.shape[1], stop - start), np.float32)
        for visit in range(start, stop):
            slot = locate(table, pages, start, pages[visit])
            if table[slot] < start:
                table[slot] = visit
            usual = support[visit].mean()
            for rank, label in enumerate(labels[request]):
                sums[rank, table[slot] - start] += max(support[visit, label] - usual, 0)
        for rank in range(len(sums)):
            whole = max(sums[rank].sum(), 1e-30)
            for place in range(SHOWN_PAGES):
                best = sums[rank].argmax()
                found[request, rank, place] = pages[start + best]
                shares[request, rank, place] = sums[rank, best] / whole
                sums[rank, best] = 0
    return found, shares
