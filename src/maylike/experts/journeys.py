"""A2B over behaviours: after searching for a flight to Sanya, people want Sanya hotels."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from maylike.config import Config
from maylike.data.catalogue import Catalogue
from maylike.data.demands import NO_DEMAND, DemandType
from maylike.data.histories import BOOK, DAY, Histories
from maylike.data.joining import Extent
from maylike.data.queries import Queries
from maylike.errors import NothingToLearn
from maylike.experts.expert import Expert, Lessons, Proposals
from maylike.experts.pairs import PairCounter, Windows, anchors_of, links_of
from maylike.experts.popularity import Popularity
from maylike.experts.transitions import horizon_of, smoothed, within_time
from maylike.kernels.arrays import Array, Bools, Floats, Int32s, Int64s
from maylike.kernels.columns import side_by_side
from maylike.kernels.jit import kernel
from maylike.kernels.ragged import Ragged, rows_of, shares
from maylike.kernels.spread import spread
from maylike.reading.actions import KNOWN_ACTIONS, PAST_TENSE

ACTIONS = len(KNOWN_ACTIONS)
DAYS, MOST_STEPS = 14, 100
# How many users' worth of evidence the prior counts for.
SMOOTHING = 20
SUCCESSORS = 40
# A request starts from this many latest events, and proposes members of its likeliest groups.
EVENTS_BACK, OPENED, MEMBERS = 30, 4, 20

RATE, LIFT = range(2)
_QUERY = DemandType.QUERY.value
_REACHED = ("recent", "latest", "lift")
_PRODUCTS = np.array([[0, RATE], [1, RATE], [0, LIFT]])


@dataclass(frozen=True)
class Journeys(Expert):
    """A behaviour is an action on a group or a query, numbered demand × ACTIONS + action.

    `behaviours` lists those seen, in order. For each, `anchors` counts its users and `successes`
    those who went on to each group or query within `days`. `templates[action, a, b]` pools those
    counts over all markets, for a kind a and a kind b in the same market, as the prior of any
    such pair: so a market with no events has transitions too.
    """

    name = "journeys"

    catalogue: Catalogue
    popularity: Popularity
    days: float
    behaviours: Int64s
    anchors: Floats
    successes: Ragged
    base_rates: Floats

    @classmethod
    def fit(cls, lessons: Lessons) -> Self:
        catalogue, is_item = lessons.catalogue, lessons.catalogue.is_item
        streams = lessons.with_groups.map(lambda log: log.where(~is_item[log.demands])).stored()
        extent = Extent.of(streams)
        if not extent.events:
            raise NothingToLearn("no searches, and no items with a kind and a market")
        horizon = horizon_of(extent, DAYS * DAY)
        behaviours = streams.map(lambda log: np.unique(_behaviours(log))).reduce(np.union1d)

        def counter(stream: Histories) -> PairCounter:
            numbers = behaviours.searchsorted(_behaviours(stream)).astype(np.int32)
            windows = _windows(stream, horizon, extent)
            sources = replace(stream, demands=numbers)
            return PairCounter(sources, windows, len(behaviours), stream.demands)

        counters, threads = streams.map(counter), lessons.config.threads
        successes = links_of(counters, len(behaviours), lambda _, pairs: pairs, threads)
        anchors = anchors_of(counters)[:, 0]
        reached = np.bincount(successes.keys, successes.values[:, 0], len(catalogue))
        base_rates = ((reached + 0.5) / (anchors.sum() + 1)).astype(np.float32)
        popularity = lessons.fitted(Popularity)
        return cls(catalogue, popularity, horizon / DAY, behaviours, anchors, successes, base_rates)

    def adapted(self, catalogue: Catalogue, config: Config) -> Self:
        return replace(self, catalogue=catalogue)

    @property
    def signals(self) -> tuple[str, ...]:
        of_group = (f"group_{name}" for name in (*_REACHED, "heat", "booked"))
        return ("confidence", *_REACHED, *of_group, "type")

    def propose(self, queries: Queries) -> Proposals:
        reached, causes = queries.once(self._reached)
        wide = reached.with_values(reached.values[:, 0])
        offsets, opened = wide.best(wide.values[:, 0], OPENED)
        items, strongest = spread(wide.pick(offsets, opened), self._members)
        # The causes are joined as keys, to stay beside their demands.
        all_causes = wide.with_keys(causes).joined(items.with_keys(causes[opened].take(strongest)))
        return Proposals(wide.joined(items), all_causes.keys)

    def score(self, queries: Queries, candidates: Ragged, proposed: Floats) -> Floats:
        wide, seeds = queries.once(self._reached).lists, queries.once(self._seeds)
        groups = candidates.with_keys(self.catalogue.groups(candidates.keys))
        return side_by_side(
            proposed,
            wide.sums_at(candidates),
            wide.sums_at(groups),
            Ragged(seeds.offsets, *_activity(seeds)).sums_at(groups),
            self.catalogue.types.take(candidates.keys, mode="clip"),
        )

    def explain(self, cause: int, catalogue: Catalogue) -> str:
        return f"Often wanted by people who {self.describe(cause)}"

    def describe(self, behaviour: int) -> str:
        demand, action = divmod(behaviour, ACTIONS)
        title = self.catalogue.titles[demand]
        named = title if self.catalogue.group_of[demand] == demand else f"“{title}”"
        return f"{PAST_TENSE.get(KNOWN_ACTIONS[action], 'viewed')} {named}"

    @cached_property
    def templates(self) -> Floats:
        kinds, (sources, actions) = (
            self.catalogue.codes("kind"),
            np.divmod(self.behaviours, ACTIONS),
        )
        # A query is counted through its group.
        pairs = self._same_market(sources)
        pairs = pairs.where((self.catalogue.group_of[sources] == sources)[pairs.owners])
        size, owners = kinds.max() + 1, pairs.owners
        cells = (actions[owners] * size + kinds[sources[owners]]) * size + kinds[pairs.keys]
        counts = np.nan_to_num(self.successes.sums_at(pairs)[:, 0])
        successes, trials = (
            np.bincount(cells, each, ACTIONS * size**2) for each in (counts, self.anchors[owners])
        )
        return (
            (successes / np.where(trials, trials, np.nan))
            .reshape(ACTIONS, size, size)
            .astype(np.float32)
        )

    @cached_property
    def links(self) -> Ragged:
        """For each behaviour, seen or not, its likeliest successors, with their rates and lifts."""
        catalogue, kinds = self.catalogue, self.catalogue.codes("kind")
        wide = (~catalogue.is_item).nonzero()[0]
        behaviours = (wide[:, None] * ACTIONS + np.arange(ACTIONS)).ravel()
        sources, actions = np.divmod(behaviours, ACTIONS)
        rows = self.behaviours.searchsorted(behaviours)
        rows[self.behaviours.take(rows, mode="clip") != behaviours] = len(self.behaviours)
        counted = Ragged.stack([self.successes, Ragged.empty(1, 1)]).take(rows)
        related = self._same_market(sources)
        pairs = related.joined(counted.with_values(counted.values[:, :0])).distinct()

        owners = pairs.owners
        base = rows_of(self.base_rates[:, None], pairs.keys)[:, 0]
        base = np.nan_to_num(base, nan=float(self.base_rates.min()))
        template = self.templates[actions[owners], kinds[sources[owners]], kinds[pairs.keys]]
        prior = np.where(
            (pairs.ranks < related.lengths[owners]) & ~np.isnan(template), template, base
        )
        counts, trials = (
            np.nan_to_num(counted.sums_at(pairs)[:, 0]),
            np.append(self.anchors, 0)[rows[owners]],
        )
        rates = smoothed(counts, trials, prior, SMOOTHING)
        kept = pairs.with_values(
            np.column_stack([np.where(rates > 0, rates, np.nan), rates / base])
        ).top(SUCCESSORS)
        lengths = np.zeros(len(catalogue) * ACTIONS, np.int64)
        lengths[behaviours] = kept.lengths
        return Ragged.of(lengths, kept.keys, kept.values)

    def _same_market(self, demands: Array) -> Ragged:
        """The groups in each demand's market."""
        catalogue, markets = self.catalogue, self.catalogue.codes("market")
        is_group = catalogue.group_of == np.arange(len(catalogue))
        return (
            Ragged.of(is_group.astype(np.int64), markets[is_group])
            .transposed(int(markets.max()) + 1)
            .take(markets[demands])
        )

    @cached_property
    def _members(self) -> Ragged:
        catalogue = self.catalogue
        is_member = catalogue.is_item & (catalogue.group_of >= 0)
        appeal = np.nan_to_num(rows_of(self.popularity.table, is_member.nonzero()[0])[:, 0]) + 0.1
        members = Ragged.of(is_member.astype(np.int64), catalogue.group_of[is_member], appeal)
        return members.transposed(len(catalogue)).normalised().top(MEMBERS)

    def _seeds(self, queries: Queries) -> Ragged:
        past, catalogue = queries.histories, self.catalogue
        events = past.demands, past.groups, past.actions, past.weights, past.shows_interest
        return Ragged(
            *_latest_behaviours(past.offsets, *events, catalogue.types, catalogue.group_of)
        )

    def _reached(self, queries: Queries) -> Proposals:
        return Proposals.along(queries.once(self._seeds), self.links, _PRODUCTS)


def _behaviours(log: Histories) -> Int64s:
    """An action of the marketplace's own counts as a view."""
    return log.demands.astype(np.int64) * ACTIONS + np.where(log.actions < ACTIONS, log.actions, 0)


def _windows(stream: Histories, horizon: int, extent: Extent) -> Windows:
    # One event may give a query and a group, and neither follows the other.
    is_last = np.diff(stream.rows, append=-1) != 0
    starts = (is_last.nonzero()[0] + 1)[is_last.cumsum() - is_last]
    ends, usable = stream.offsets[1:][stream.owners], np.ones(len(starts), np.bool_)
    if stream.has_times:
        ends, usable = within_time(stream, horizon, extent)
    return Windows(starts[:, None], np.minimum(ends, starts + MOST_STEPS)[:, None], usable[:, None])


@kernel
def _latest_behaviours(
    offsets: Int64s, demands: Int32s, groups: Int32s, actions: Int32s, weights: Floats,
    shows_interest: Bools, types: Array, group_of: Int32s,
) -> tuple[Int64s, Int32s, Floats]:  # fmt: skip
    """Shares by recency, and by whether each is of the last event. They may repeat."""
    bounds, keys = np.empty_like(offsets), np.empty(2 * len(groups), np.int32)
    values = np.empty((len(keys), 2), np.float32)
    bounds[0] = end = 0
    for history in range(len(offsets) - 1):
        steps = 0
        for event in range(offsets[history + 1] - 1, offsets[history] - 1, -1):
            if steps == EVENTS_BACK:
                break
            before, own, group, query = end, demands[event], groups[event], np.int32(NO_DEMAND)
            if 0 <= own < len(types):
                group = group_of[own] if group < 0 else group
                query = own if types[own] == _QUERY else query
            for demand in (group, query):
                if demand >= 0 and shows_interest[event]:
                    keys[end] = demand * ACTIONS + actions[event] * (actions[event] < ACTIONS)
                    values[end, 0], values[end, 1] = weights[event] / (1 + steps), steps == 0
                    end += 1
            steps += end > before
        bounds[history + 1] = end
    return bounds, keys[:end], shares(Ragged(bounds, keys[:end], values[:end]))


@kernel
def _activity(seeds: Ragged) -> tuple[Int32s, Floats]:
    """Each behaviour's demand, with its weight and whether it is a booking."""
    demands, values = np.empty_like(seeds.keys), seeds.values.copy()
    for entry, behaviour in enumerate(seeds.keys):
        demands[entry], values[entry, 1] = behaviour // ACTIONS, behaviour % ACTIONS == BOOK
    return demands, values
