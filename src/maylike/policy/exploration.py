"""Random insertions and swaps, with the exact chance of everything that is shown.

A ranker that learns from its own cards never sees the experts that it ranks low. So now and then
an expert is drawn, then one of its undisplayed demands, and that goes in at a random slot.
"""

from typing import NamedTuple

import numpy as np

from maylike.kernels.arrays import Array, Doubles, Int64s
from maylike.kernels.jit import kernel

NOT_EXPLORED = -1


class Offers(NamedTuple):
    """Each row is a request, an expert, one of its undisplayed candidates, and the expert's weight.

    Rows are in order of request.
    """

    requests: Int64s
    experts: Int64s
    entries: Int64s
    weights: Array


class Explored(NamedTuple):
    """For each slot: its entry, the chance of that entry there, and on the card at all.

    `experts` names the expert who was drawn for an inserted entry.
    """

    entries: Int64s
    propensities: Doubles
    inclusions: Doubles
    experts: Int64s


def explore(
    offsets: Int64s,
    ranked: Int64s,
    offers: Offers,
    rate: float,
    swaps: float,
    random: np.random.Generator,
) -> Explored:
    """A request gets an insertion with chance `rate`, or else a swap of two slots with `swaps`."""
    bounds, shares, totals = _shares(*offers, len(offsets) - 1)
    offered = bounds, offers.entries, offers.experts, shares, totals
    draws = random.random((len(offsets) - 1, 3))
    return Explored(*_explore(offsets, ranked, *offered, float(rate), float(swaps), draws))


def correction_weights(triggers: Array, samples: Array) -> Doubles:
    """For each rule, the weight that gives its samples the share that its triggers have."""
    sampled = samples > 0
    shares = triggers * sampled / max((triggers * sampled).sum(), 1)
    return shares * samples.sum() / np.maximum(samples, 1)


@kernel
def _shares(
    requests: Int64s, experts: Int64s, entries: Int64s, weights: Array, count: int
) -> tuple[Int64s, Doubles, Doubles]:
    """Where each request's offers begin; each offer's chance of being drawn, and its entry's."""
    bounds = np.searchsorted(requests, np.arange(count + 1))
    shares, totals = np.empty(len(entries)), np.empty(len(entries))
    sizes = np.zeros(experts.max() + 1 if len(experts) else 0, np.int64)
    # Several experts may offer one candidate, and its chance is their sum.
    by_entry = np.zeros(entries.max() + 1 if len(entries) else 0)
    for request in range(count):
        own, whole = range(bounds[request], bounds[request + 1]), 0.0
        for offer in own:
            sizes[experts[offer]] += 1
        for offer in own:
            shares[offer] = weights[offer] / sizes[experts[offer]]
            whole += shares[offer]
        for offer in own:
            sizes[experts[offer]] = 0
            shares[offer] /= whole
            by_entry[entries[offer]] += shares[offer]
        for offer in own:
            totals[offer] = by_entry[entries[offer]]
    return bounds, shares, totals


@kernel
def _explore(
    offsets: Int64s, ranked: Int64s, bounds: Int64s, offered: Int64s, by: Int64s,
    shares: Doubles, totals: Doubles, rate: float, swap_rate: float, draws: Doubles,
) -> tuple[Int64s, Doubles, Doubles, Int64s]:  # fmt: skip
    entries, experts = ranked.copy(), np.full(len(ranked), NOT_EXPLORED, np.int64)
    propensities, inclusions = np.empty(len(ranked)), np.empty(len(ranked))
    for query in range(len(offsets) - 1):
        first, size = offsets[query], offsets[query + 1] - offsets[query]
        inserting = rate if bounds[query + 1] > bounds[query] and size else 0.0
        swapping = swap_rate if size > 1 else 0.0
        slot, other, offer = int(draws[query, 1] * size), -1, -1
        if draws[query, 0] < inserting:
            offer, left = bounds[query], draws[query, 2] - shares[bounds[query]]
            while left >= 0 and offer + 1 < bounds[query + 1]:
                offer += 1
                left -= shares[offer]
        elif draws[query, 0] < inserting + swapping:
            other = (slot + 1 + int(draws[query, 2] * (size - 1))) % size
        for place in range(size):
            row, rank = first + place, place
            if offer >= 0 and place == slot:
                entries[row], experts[row] = offered[offer], by[offer]
                inclusions[row] = inserting * totals[offer]
                propensities[row] = inclusions[row] / size
                continue
            if offer >= 0 and place > slot:
                rank = place - 1
            elif other >= 0 and place in (slot, other):
                rank = slot + other - place
            pushed = inserting * (rank + 1) / size
            entries[row], inclusions[row] = ranked[first + rank], 1 - inserting * (rank == size - 1)
            if place == rank:
                propensities[row] = 1 - pushed - 2 * swapping / size
            else:
                propensities[row] = pushed * (place == rank + 1) + 2 * swapping / (
                    size * (size - 1)
                )
    return entries, propensities, inclusions, experts
