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
from maylike.data.queries import Queries
from maylike.kernels.arrays import Array, Bools, Doubles, Floats, Int32s, Int64s
from maylike.kernels.jit import kernel
from maylike.kernels.ragged import Ragged, rows_of
from maylike.kernels.slots import locate, longest, new_table

# A chance below any that an expert gives.
FAINT = 1e-20
_NO_BOOKINGS = np.empty(0, np.int32)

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
        events = past.offsets, past.demands, past.actions, past.shows_interest
        barred = Ragged(*_barred(*events, catalogue.is_item, repeats))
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
        rivals = self.shelf.rivals(self.policy.rivals)
        return self.allowed, *self.barred[:2], rivals, *self._booked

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
        if thinned is None and not len(self._booked[1]) and not self._is_placed:
            return Ragged(*_firsts(self.spares, count + self.barred.lengths))
        depths = count + self.barred.lengths
        while True:
            spares = Ragged(*_firsts(self.spares, depths))
            spares = (thinned or (lambda lists: lists))(spares.where(self.passes(spares)))
            is_short = (spares.lengths < count) & (depths < len(self.spares))
            if not is_short.any():
                return spares.where(spares.ranks < count)
            depths = np.where(is_short, 4 * depths, depths)

    @cached_property
    def _points(self) -> Floats:
        return request_points(self.queries, self.policy.near)

    @cached_property
    def _days(self) -> Doubles:
        return request_days(self.queries)

    @cached_property
    def _booked(self) -> tuple[Int64s, Int32s]:
        """Offsets, and the rivals' numbers of each user's bookings that stand in the way."""
        queries, past = self.queries, self.queries.histories
        if BOOK not in past.actions.tolist():
            return np.zeros(len(past.offsets), np.int64), _NO_BOOKINGS
        numbers = self.shelf.rivals(self.policy.rivals)[self.shelf.catalogue.groups_in(past)]
        numbers[~past.shows_interest | (past.actions != BOOK)] = -1
        trips = np.full((len(queries), 2), np.nan)
        if (starts := queries.context.get("starts")) is not None:
            is_dated = np.array([each is not None for each in starts])
            trips[is_dated] = self._days[is_dated]
        dates = past.times, past.starts_in, past.ends_in
        lasting = float(self.policy.booked_days)
        return _standing(past.offsets, numbers, *dates, queries.times, trips, lasting)


def for_each(queries: Queries, demands: Int32s) -> Ragged:
    """The same list for each request."""
    keys = np.tile(demands, len(queries))
    return Ragged.of(np.full(len(queries), len(demands)), keys, np.full(len(keys), FAINT))


@kernel
def _barred(
    offsets: Int64s, demands: Int32s, actions: Int32s, shows_interest: Bools, is_item: Bools,
    repeats: bool,
) -> tuple[Int64s, Int32s, Floats]:  # fmt: skip
    bounds, keys = np.empty_like(offsets), np.empty(len(demands), np.int32)
    bounds[0] = end = 0
    for history in range(len(offsets) - 1):
        for event in range(offsets[history], offsets[history + 1]):
            keys[end] = demand = demands[event]
            if 0 <= demand < len(is_item):
                is_repeat = shows_interest[event] and is_item[demand]
                end += actions[event] == DISLIKE or (is_repeat and not repeats)
        bounds[history + 1] = end
    return bounds, keys[:end], np.empty((end, 0), np.float32)


@kernel
def _standing(
    offsets: Int64s, numbers: Int32s, times: Int64s, starts_in: Floats, ends_in: Floats,
    now: Int64s, trips: Doubles, lasting: float,
) -> tuple[Int64s, Int32s]:  # fmt: skip
    """Each history's distinct `numbers`, of the bookings that are in the way of its trip.

    A booking with no dates lasts for `lasting` days. A request's trip is NaN if it names none.
    """
    bounds, kept = np.empty_like(offsets), np.empty(len(numbers), np.int32)
    table = new_table(longest(offsets))
    bounds[0] = end = 0
    for query in range(len(now)):
        first, last = trips[query, 0], max(trips[query, 1], trips[query, 0] + 1)
        for event in range(offsets[query], offsets[query + 1]):
            booked_on = times[event] / DAY
            starts = booked_on + starts_in[event]
            ends = starts + 1 if np.isnan(ends_in[event]) else booked_on + ends_in[event]
            is_over = now[query] / DAY > (booked_on + lasting if np.isnan(ends) else ends)
            if numbers[event] < 0 or is_over or first >= ends or last <= starts:
                continue
            slot = locate(table, kept, bounds[query], numbers[event])
            if table[slot] < bounds[query]:
                table[slot], kept[end], end = end, numbers[event], end + 1
        bounds[query + 1] = end
    return bounds, kept[:end]


@kernel
def _firsts(spares: Int32s, depths: Int64s) -> tuple[Int64s, Int32s, Floats]:
    """For each request, the spares down to its depth, with faint chances in their order."""
    offsets = np.empty(len(depths) + 1, np.int64)
    offsets[0] = 0
    for query in range(len(depths)):
        offsets[query + 1] = offsets[query] + min(depths[query], len(spares))
    keys, chances = np.empty(offsets[-1], np.int32), np.empty((offsets[-1], 1), np.float32)
    for query in range(len(depths)):
        start = np.uint64(offsets[query])
        for place in range(np.uint64(offsets[query + 1] - offsets[query])):
            keys[start + place], chances[start + place, 0] = spares[place], FAINT / (1.0 + place)
    return offsets, keys, chances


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
