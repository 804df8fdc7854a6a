"""Chooses a card's entries by score, under boosts, pins and caps."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from maylike.errors import InputError, suggestion
from maylike.kernels.arrays import Bools, Floats, Int32s, Int64s
from maylike.kernels.jit import kernel
from maylike.kernels.ragged import Ragged, offsets_of
from maylike.policy.eligibility import Eligibility, for_each


class Chosen(NamedTuple):
    """Each request's candidates in order, pins apart. `fits` marks the others that could join."""

    offsets: Int64s
    entries: Int64s
    pinned: Int64s
    fits: Bools | None


@dataclass(frozen=True)
class Makeup:
    eligibility: Eligibility
    k: int

    def reserved(self) -> list[Ragged]:
        """What must be among the candidates for the pins, the boosts and the caps to hold."""
        eligibility, lists = self.eligibility, []
        if self._pins:
            lists.append(for_each(eligibility.queries, np.array([*self._pins], np.int32)))
        for mask, factor in self._boosts:
            if factor > 1:
                spares = eligibility.spares[mask[eligibility.spares]]
                lists.append(replace(eligibility, spares=spares).filling(self.k))
        if eligibility.policy.caps:
            lists.append(eligibility.filling(self.k, self._within_caps))
        return [each.where(eligibility.passes(each)) for each in lists]

    def boosted(self, lists: Ragged, scores: Floats) -> Floats:
        for mask, factor in self._boosts:
            scores = np.add(scores, np.log(factor) * mask[lists.keys], dtype=np.float32)
        return scores

    def choose(self, lists: Ragged, scores: Floats) -> Chosen:
        if not (self._pins or self.eligibility.policy.caps):
            return Chosen(*lists.best(scores, self.k), np.empty(0, np.int64), None)
        is_pinned = np.isin(lists.keys, [*self._pins])
        offsets, order = lists.best(np.where(is_pinned, np.inf, scores), len(scores))
        verdicts = self._capped(Ragged(offsets, lists.keys[order], lists.values[:0]))
        fits, taken = np.zeros(len(scores), np.bool_), (verdicts == _TAKEN) & ~is_pinned[order]
        fits[order] = verdicts == _FITS
        pinned = order[(verdicts == _TAKEN) & is_pinned[order]]
        return Chosen(taken.nonzero()[0].searchsorted(offsets), order[taken], pinned, fits)

    def with_pins(self, lists: Ragged, chosen: Chosen) -> tuple[Int64s, Int64s]:
        """The offsets and entries of the finished cards."""
        if not len(chosen.pinned):
            return chosen.offsets, chosen.entries
        cards = [each.tolist() for each in np.split(chosen.entries, chosen.offsets[1:-1])]
        slots = [self._pins[key] for key in lists.keys[chosen.pinned].tolist()]
        for slot, entry, owner in sorted(
            zip(slots, chosen.pinned, lists.owners[chosen.pinned], strict=True)
        ):
            cards[owner].insert(slot - 1, entry)
        return offsets_of(np.array([len(card) for card in cards])), np.array(
            [each for card in cards for each in card]
        )

    @cached_property
    def _pins(self) -> dict[int, int]:
        """The slot of each pinned demand that the catalogue has and the card has room for."""
        pins, demands = self.eligibility.policy.pins, self.eligibility.shelf.catalogue.demands
        return {
            demand: slot
            for name, slot in pins.items()
            if slot <= self.k
            for demand in demands.named(name)[:1]
        }

    @cached_property
    def _boosts(self) -> list[tuple[Bools, float]]:
        catalogue = self.eligibility.shelf.catalogue
        return [
            (catalogue.passing(where), factor)
            for where, factor in self.eligibility.policy.boosts.items()
        ]

    def _within_caps(self, ordered: Ragged) -> Ragged:
        return ordered.where(self._capped(ordered) == _TAKEN)

    def _capped(self, ordered: Ragged) -> Int32s:
        catalogue, caps = self.eligibility.shelf.catalogue, self.eligibility.policy.caps
        for column in caps:
            if catalogue.table.schema.get(column, pl.List) == pl.List:
                single = [name for name, kind in catalogue.table.schema.items() if kind != pl.List]
                raise InputError(
                    f'A cap needs a column of single values, and not "{column}". '
                    + suggestion(column, single)
                )
        values = np.array([catalogue.codes(column)[ordered.keys] for column in caps], np.int32)
        return _greedy(
            ordered.offsets,
            values.reshape(len(caps), len(ordered.keys)),
            np.array([*caps.values()], np.int64),
            self.k,
        )


_OVER, _TAKEN, _FITS = range(3)


@kernel
def _greedy(offsets: Int64s, values: Int32s, limits: Int64s, k: int) -> Int32s:
    """Take each list's first `k` that break no cap. A value of 0 is none, and is not capped."""
    verdicts = np.empty(values.shape[1], np.int32)
    counts = np.zeros((len(limits), values.max() + 1 if values.size else 1), np.int64)
    for index in range(len(offsets) - 1):
        taken = 0
        for entry in range(offsets[index], offsets[index + 1]):
            verdicts[entry] = _TAKEN if taken < k else _FITS
            for cap in range(len(limits)):
                if values[cap, entry] and counts[cap, values[cap, entry]] >= limits[cap]:
                    verdicts[entry] = _OVER
            if verdicts[entry] == _TAKEN:
                taken += 1
                for cap in range(len(limits)):
                    counts[cap, values[cap, entry]] += 1
        for entry in range(offsets[index], offsets[index + 1]):
            for cap in range(len(limits)):
                counts[cap, values[cap, entry]] = 0
    return verdicts
