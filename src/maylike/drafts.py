"""A card with everything that went into it: for logging it, and for explaining it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from maylike.candidates import Candidates
from maylike.kernels.arrays import Bools, Doubles, Floats, Int32s, Int64s
from maylike.kernels.jit import kernel, step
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
    requests, experts, entries, bounds, eligible = _offers(
        lists.offsets, candidates.sources, scores, is_free, *opinions[:2], expert_count
    )
    offers = Offers(requests, experts, entries, weights[experts])
    found = explore(chosen.offsets, chosen.entries, offers, *rates, random)

    is_open = np.full(lists.size, rates[0] > 0)
    if chosen.fits is not None:
        is_blocked = ~is_free
        is_blocked[chosen.entries] = is_blocked[chosen.pinned] = False
        is_open[lists.owners[opinions.rows[is_blocked[opinions.rows]]]] = False
    chances = Chances(
        np.ones(len(scores)),
        np.ones(len(scores)),
        np.full(len(scores), NOT_EXPLORED),
        Ragged(bounds, eligible, np.empty((len(eligible), 0), np.float32)),
        is_open,
    )
    for column, values in zip(chances[:3], found[1:], strict=True):
        column[found.entries] = values
    return chosen._replace(entries=found.entries), chances


@kernel
def _offers(
    offsets: Int64s, sources: Int32s, scores: Floats, is_free: Bools, rows: Int64s, rules: Int32s,
    expert_count: int,
) -> tuple[Int64s, Int64s, Int64s, Int64s, Int32s]:  # fmt: skip
    """Each offer's request, expert and entry; then the lists of each request's distinct experts.

    The rules' `rows` are in order of request.
    """
    count = len(offsets) - 1
    room = count * expert_count * OFFERED + len(rows)
    offers, named = np.empty((3, room), np.int64), np.empty(room, np.int32)
    bounds = np.zeros(count + 1, np.int64)
    tops = np.empty((expert_count, OFFERED + 1), np.int64)
    last_request = np.full(expert_count + (rules.max() + 1 if len(rules) else 0), -1)
    end = distinct = opinion = 0
    for request in range(count):
        start, tops[:] = end, -1
        for row in range(offsets[request], offsets[request + 1]):
            if is_free[row] and 0 <= sources[row] < expert_count:
                _insert(tops, sources[row], row, scores)
        for expert in range(expert_count):
            for place in range(OFFERED):
                offers[1, end], offers[2, end] = expert, tops[expert, place]
                end += tops[expert, place] >= 0
        while opinion < len(rows) and rows[opinion] < offsets[request + 1]:
            offers[1, end], offers[2, end] = expert_count + rules[opinion], rows[opinion]
            end += is_free[rows[opinion]]
            opinion += 1
        for offer in range(start, end):
            offers[0, offer], named[distinct] = request, offers[1, offer]
            distinct += last_request[offers[1, offer]] != request
            last_request[offers[1, offer]] = request
        bounds[request + 1] = distinct
    return offers[0, :end], offers[1, :end], offers[2, :end], bounds, named[:distinct]


@step
def _insert(tops: Int64s, expert: int, row: int, scores: Floats) -> None:
    place = OFFERED
    while place and (tops[expert, place - 1] < 0 or scores[tops[expert, place - 1]] < scores[row]):
        tops[expert, place] = tops[expert, place - 1]
        place -= 1
    tops[expert, place] = row
