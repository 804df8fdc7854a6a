"""A card with everything that went into it: for logging it, and for explaining it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from maylike.candidates import Candidates
from maylike.kernels.arrays import Bools, Doubles, Floats, Int64s
from maylike.kernels.ragged import Ragged, group
from maylike.opinions import Opinions
from maylike.policy.exploration import NOT_EXPLORED, Offers, explore
from maylike.policy.selection import Chosen

# A built-in expert offers this many of the undisplayed candidates that are to its credit.
OFFERED = 3


class Chances(NamedTuple):
    """By candidate: its chance of the slot that it got, and of any, and who was drawn for it.

    `eligible` lists, for each request, the experts and then the rules that could have been drawn.
    `is_open` says whether every rule's every target had a chance of being shown.
    """

    propensities: Doubles
    inclusions: Doubles
    explorers: Int64s
    eligible: Ragged
    is_open: Bools


class Backing(NamedTuple):
    """The rules behind each entry of the cards: their numbers, then a value for each of those."""

    lists: Ragged
    chances: Floats
    targets: Int64s


@dataclass(frozen=True)
class Draft:
    """`entries` are the candidates on each card. `history_scores` are before clicks and boosts."""

    candidates: Candidates
    opinions: Opinions
    history_scores: Floats
    scores: Floats
    offsets: Int64s
    entries: Int64s
    chances: Chances | None

    def backing(self) -> Backing:
        """`targets` is how many demands the rule offered to that request."""
        opinions, lists = self.opinions, self.candidates.lists
        offsets, by_row = group(opinions.rows.astype(np.int32), len(lists.keys))
        backing = Ragged.of(np.diff(offsets), by_row).take(self.entries)
        firings = lists.owners[opinions.rows] << 32 | opinions.rules
        _, firing, sizes = np.unique(firings, return_inverse=True, return_counts=True)
        return Backing(
            backing._replace(keys=opinions.rules[backing.keys]),
            opinions.chances[backing.keys],
            sizes[firing[backing.keys]],
        )


def explored(
    candidates: Candidates,
    scores: Floats,
    opinions: Opinions,
    chosen: Chosen,
    expert_count: int,
    weights: Floats,
    rates: tuple[float, float],
    random: np.random.Generator,
) -> tuple[Chosen, Chances]:
    """`weights` has one for each expert and then each rule."""
    lists = candidates.lists
    is_free: Bools = np.ones(len(scores), np.bool_) if chosen.fits is None else chosen.fits.copy()
    is_free[chosen.entries] = False
    credited = (
        is_free & (candidates.sources >= 0) & (candidates.sources < expert_count)
    ).nonzero()[0]
    pairs = lists.owners[credited] * expert_count + candidates.sources[credited]
    order = np.lexsort((-scores[credited], pairs))
    best = credited[order][
        np.arange(len(order)) - pairs[order].searchsorted(pairs[order]) < OFFERED
    ]

    by_rule = is_free[opinions.rows]
    entries = np.concatenate([best, opinions.rows[by_rule]])
    experts = np.concatenate(
        [candidates.sources[best], expert_count + opinions.rules[by_rule]]
    ).astype(np.int64)
    order = np.lexsort((experts, lists.owners[entries]))
    offers = Offers(
        lists.owners[entries][order], experts[order], entries[order], weights[experts[order]]
    )
    found = explore(chosen.offsets, chosen.entries, offers, *rates, random)

    eligible = Ragged.of(
        np.bincount(offers.requests, minlength=lists.size), offers.experts
    ).distinct()
    is_blocked = ~by_rule & ~np.isin(opinions.rows, np.append(chosen.entries, chosen.pinned))
    is_open = (np.bincount(lists.owners[opinions.rows], is_blocked, lists.size) == 0) & (
        rates[0] > 0
    )
    chances = Chances(
        np.ones(len(scores)),
        np.ones(len(scores)),
        np.full(len(scores), NOT_EXPLORED),
        eligible,
        is_open,
    )
    for column, values in zip(chances[:3], found[1:], strict=True):
        column[found.entries] = values
    return chosen._replace(entries=found.entries), chances
