"""The one check that every candidate passes, whatever proposed it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from maylike.config import Policy
from maylike.data.asking import one_list, request_days, request_points
from maylike.data.catalogue import FILTERS_KEPT, Catalogue
from maylike.data.demands import DemandType
from maylike.data.filters import Selection
from maylike.data.histories import BOOK, DAY, DISLIKE
from maylike.data.profile import stated
from maylike.data.queries import Queries
from maylike.kernels.arrays import Array, Bools, Doubles, Floats, Int32s, Int64s
from maylike.kernels.jit import kernel
from maylike.kernels.ragged import Ragged, ranges, rows_of
from maylike.kernels.slots import locate, longest, new_table

# A chance below any that an expert gives.
FAINT = 1e-20

# The demands that are allowed, the items that pass whatever the types, and the first in order.
type Stock = tuple[Bools, Bools, Int32s]


class Shelf:
    """What can be offered to anybody under a policy, and those demands by popularity."""

    def __init__(self, catalogue: Catalogue, by_popularity: Int32s) -> None:
        self.catalogue, self._by_popularity = catalogue, by_popularity
        self._available = Selection(catalogue.recommendable)
        self._filtered = lru_cache(FILTERS_KEPT)(self._filter)
        self.rivals = lru_cache(FILTERS_KEPT)(self._rivals)

    @cached_property
    def members(self) -> Ragged:
        """Each group's items."""
        catalogue = self.catalogue
        is_member = catalogue.is_item & (catalogue.group_of >= 0)
        return Ragged.of(is_member.astype(np.int64), catalogue.group_of[is_member]).transposed(
            len(catalogue)
        )

    def stock(self, policy: Policy) -> Stock:
        if policy.allowed is None:
            return self._filtered(policy.types, policy.where)
        listed = one_list(self.catalogue.demands, policy.allowed, {}).keys
        items = np.zeros(len(self.catalogue), np.bool_)
        items[listed[listed < len(items)]] = True
        items &= self.catalogue.selection(policy.where, self._available).mask
        return self._widened(policy.types, items, is_narrowed=True)

    def _filter(self, types: tuple[str, ...], where: str) -> Stock:
        return self._widened(
            types, self.catalogue.selection(where, self._available).mask, bool(where)
        )

    def _widened(self, types: tuple[str, ...], items: Bools, is_narrowed: bool) -> Stock:
        """A group or a search stands or falls with the group's members."""
        catalogue = self.catalogue
        allowed = items
        if types != ("item",):
            wider = catalogue.with_groups(items) if is_narrowed else catalogue.offered
            allowed = wider & np.isin(catalogue.types, [DemandType[name.upper()] for name in types])
        return allowed, items, self._by_popularity[allowed[self._by_popularity]]

    def _rivals(self, classes: tuple[tuple[str, ...], ...]) -> Int32s:
        """A number for each demand that a booking competes with, by market and class; else -1."""
        catalogue, numbers = self.catalogue, np.full(len(self.catalogue) + 1, -1, np.int32)
        if "kind" in catalogue.table.columns:
            kinds = catalogue.table["kind"].str.to_lowercase()
            for number, kinds_of_class in enumerate(classes):
                is_in = (
                    kinds.is_in([each.lower() for each in kinds_of_class])
                    .fill_null(False)
                    .to_numpy()
                )
                is_in = is_in & (catalogue.group_of >= 0)
                numbers[:-1][is_in] = catalogue.codes("market")[is_in] * len(classes) + number
        return numbers


@dataclass(frozen=True)
class Eligibility:
    """The demands `allowed` to all, less those that each request rules out.

    `spares` are the allowed demands, best first, which fill a pool that the experts leave short.
    """

    shelf: Shelf
    queries: Queries
    policy: Policy
    allowed: Bools
    items: Bools
    spares: Int32s
    barred: Ragged

    @staticmethod
    def of(shelf: Shelf, queries: Queries, policy: Policy, repeats: bool) -> Eligibility:
        """Disliked and excluded demands are barred, and without `repeats` so are seen items."""
        past, catalogue = queries.histories, shelf.catalogue
        barring = (past.actions == DISLIKE) & (past.demands >= 0)
        if not repeats:
            barring |= past.shows_interest & catalogue.is_item.take(past.demands, mode="clip")
        events = barring.nonzero()[0]
        no_values = np.empty((len(events), 0), np.float32)
        barred = Ragged(events.searchsorted(past.offsets), past.demands[events], no_values)
        eligibility = Eligibility(shelf, queries, policy, *shelf.stock(policy), barred)
        if not policy.exclude:
            return eligibility
        excluded = [each for name in policy.exclude for each in catalogue.demands.named(name)]
        return eligibility.barring(for_each(queries, np.array(excluded, np.int32)))

    def barring(self, lists: Ragged) -> Eligibility:
        return replace(self, barred=self.barred.joined(lists.with_values(lists.values[:, :0])))

    def passes(self, lists: Ragged) -> Bools:
        catalogue = self.shelf.catalogue
        passes = _unbarred(lists.offsets, lists.keys, *self._bars)
        if self._is_placed or (self.policy.exclude and self.policy.types != ("item",)):
            kept = lists.where(passes)
            passes[passes] = np.where(
                catalogue.is_item[kept.keys], self._in_reach(kept), self._has_member(kept)
            )
        return passes

    @cached_property
    def _bars(self) -> tuple[Array, ...]:
        booked = Ragged.empty(len(self.queries)) if self._booked is None else self._booked
        rivals = self.shelf.rivals(self.policy.rivals)
        return self.allowed, *self.barred[:2], rivals, *booked[:2]

    @cached_property
    def _is_placed(self) -> bool:
        return self.policy.within_km is not None or self.shelf.catalogue.open_days is not None

    def _has_member(self, lists: Ragged) -> Bools:
        """Whether each group or search leads to an item that this request could be given."""
        catalogue = self.shelf.catalogue
        groups = catalogue.group_of[lists.keys]
        # An item is never a group, so its own list of members is empty.
        members = self.shelf.members.take(
            np.where(catalogue.is_item[lists.keys] | (groups < 0), lists.keys, groups)
        )
        asked = members._replace(offsets=members.offsets[lists.offsets])
        is_open = self.items[asked.keys] & ~self.barred.holds(asked) & self._in_reach(asked)
        return (members.where(is_open).lengths > 0) | (
            (members.lengths == 0) & (self.policy.within_km is None)
        )

    def _in_reach(self, lists: Ragged) -> Bools:
        """Whether each item is near enough, and available on the days in question."""
        catalogue, passes = self.shelf.catalogue, np.ones(len(lists.keys), np.bool_)
        if self.policy.within_km is not None:
            gaps = rows_of(catalogue.places.points, lists.keys) - self._points[lists.owners]
            passes &= np.einsum("ij,ij->i", gaps, gaps) <= self.policy.within_km**2
        if catalogue.open_days is not None:
            spans = catalogue.open_days.take(lists.keys)
            first, last = self._days[lists.owners[spans.owners]].T
            covers = ~((first < spans.values[:, 0]) | (last > spans.values[:, 1]))
            passes &= (spans.lengths == 0) | (spans.where(covers).lengths > 0)
        return passes

    def filling(self, count: int, thinned: Callable[[Ragged], Ragged] | None = None) -> Ragged:
        """The first spares, among which `count` pass for each request if that many do at all."""
        depths = np.minimum(count + self.barred.lengths, len(self.spares))
        is_simple = self._booked is None and not self._is_placed
        while True:
            offsets, places = ranges(np.zeros_like(depths), depths)
            spares = Ragged(
                offsets, self.spares[places], (FAINT / (1 + places[:, None])).astype(np.float32)
            )
            if is_simple and thinned is None:
                return spares
            spares = (thinned or (lambda lists: lists))(spares.where(self.passes(spares)))
            is_short = (spares.lengths < count) & (depths < len(self.spares))
            if not is_short.any():
                return spares.where(spares.ranks < count)
            depths = np.where(is_short, np.minimum(4 * depths, len(self.spares)), depths)

    @cached_property
    def _points(self) -> Floats:
        return request_points(self.queries, self.policy.near)

    @cached_property
    def _days(self) -> Doubles:
        return request_days(self.queries)

    @cached_property
    def _booked(self) -> Ragged | None:
        """The rivals' numbers of each user's standing bookings for the trip in question."""
        past, catalogue = self.queries.histories, self.shelf.catalogue
        events = (past.shows_interest & (past.actions == BOOK)).nonzero()[0]
        if not len(events):
            return None
        numbers = self.shelf.rivals(self.policy.rivals)[catalogue.groups_in(past)[events]]
        owners, booked_on = past.owners[events], past.times[events] / DAY
        starts = booked_on + past.starts_in[events]
        ends = np.where(
            np.isnan(past.ends_in[events]), starts + 1, booked_on + past.ends_in[events]
        )
        first, last = self._days[owners].T
        is_dated = np.array([each is not None for each in stated(self.queries, "starts")])[owners]
        # With the trip's dates given, only a booking on the same days is in the way.
        is_apart = is_dated & ((first >= ends) | (np.maximum(last, first + 1) <= starts))
        is_over = self.queries.times[owners] / DAY > np.where(
            np.isnan(ends), booked_on + self.policy.booked_days, ends
        )
        standing = (numbers >= 0) & ~is_apart & ~is_over
        lengths = np.bincount(owners[standing], minlength=len(past))
        return Ragged.of(lengths, numbers[standing]).distinct()


def for_each(queries: Queries, demands: Int32s) -> Ragged:
    """The same list for each request."""
    keys = np.tile(demands, len(queries))
    return Ragged.of(np.full(len(queries), len(demands)), keys, np.full(len(keys), FAINT))


@kernel
def _unbarred(
    offsets: Int64s, keys: Int32s, allowed: Bools, barred_offsets: Int64s, barred: Int32s,
    rivals: Int32s, booked_offsets: Int64s, booked: Int32s,
) -> Bools:  # fmt: skip
    passes, table = np.empty(len(keys), np.bool_), new_table(4 * longest(barred_offsets))
    for query in range(len(offsets) - 1):
        first = barred_offsets[query]
        for entry in range(first, barred_offsets[query + 1]):
            table[locate(table, barred, first, barred[entry])] = entry
        for entry in range(offsets[query], offsets[query + 1]):
            key = keys[entry]
            is_open = key < len(allowed) and allowed[key]
            is_open = is_open and table[locate(table, barred, first, key)] < first
            for booking in range(booked_offsets[query], booked_offsets[query + 1]):
                is_open = is_open and rivals[key] != booked[booking]
            passes[entry] = is_open
    return passes
