"""A2B over behaviours: after searching for a flight to Sanya, people want Sanya hotels."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from maylike.config import Config
from maylike.data.catalogue import Catalogue
from maylike.data.demands import DemandType
from maylike.data.histories import BOOK, DAY, Histories
from maylike.data.joining import Extent
from maylike.data.queries import Queries
from maylike.errors import NothingToLearn
from maylike.experts.expert import Expert, Lessons, Proposals
from maylike.experts.pairs import PairCounter, Windows, anchors_of, links_of
from maylike.experts.popularity import Popularity
from maylike.experts.transitions import horizon_of, smoothed, within_time
from maylike.kernels.arrays import Array, Floats, Int32s, Int64s
from maylike.kernels.jit import kernel
from maylike.kernels.ragged import Ragged, rows_of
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
        wide = queries.once(self._reached)
        offsets, opened = wide.lists.best(wide.lists.values[:, 0], OPENED)
        items = spread(wide.lists.pick(offsets, opened), self._members)
        # The cause rides along as a value, through the joining of the two lists.
        both = wide.lists.with_values(
            np.column_stack([wide.lists.values[:, 0], np.arange(len(wide.causes))])
        )
        both = both.joined(
            items.lists.with_values(np.column_stack([items.lists.values, opened[items.seed]]))
        )
        return Proposals(
            both.with_values(both.values[:, 0]), wide.causes[both.values[:, 1].astype(np.int64)]
        )

    def score(self, queries: Queries, candidates: Ragged, proposed: Floats) -> Floats:
        wide, seeds = queries.once(self._reached).lists, queries.once(self._seeds)
        groups = candidates._replace(keys=self.catalogue.groups(candidates.keys))
        acted_on = seeds._replace(keys=seeds.keys // ACTIONS)
        booked = np.where(seeds.keys % ACTIONS == BOOK, 1, 0)
        activity = acted_on.with_values(np.column_stack([seeds.values[:, 0], booked]))
        return np.column_stack(
            [
                proposed,
                wide.sums_at(candidates),
                wide.sums_at(groups),
                activity.sums_at(groups),
                self.catalogue.types.take(candidates.keys, mode="clip"),
            ]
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
        past = queries.histories
        demands = np.where(
            self.catalogue.types.take(past.demands, mode="clip") == DemandType.QUERY,
            past.demands,
            -1,
        )
        acts = (
            past.weights * past.shows_interest,
            np.where(past.actions < ACTIONS, past.actions, 0).astype(np.int32),
        )
        known = np.where(demands < len(self.catalogue), demands, -1).astype(np.int32)
        return Ragged(
            *_latest_behaviours(past.offsets, self.catalogue.groups_in(past), known, *acts)
        ).normalised()

    def _reached(self, queries: Queries) -> Proposals:
        seeds = queries.once(self._seeds)
        reached = spread(seeds, self.links, _PRODUCTS)
        return Proposals(reached.lists, seeds.keys[reached.seed])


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
    offsets: Int64s, groups: Int32s, queries: Int32s, weights: Floats, actions: Int32s
) -> tuple[Int64s, Int32s, Floats]:
    """Weighted by recency, and by whether each is of the last event. They may repeat."""
    bounds, keys = np.empty_like(offsets), np.empty(2 * len(groups), np.int32)
    values = np.empty((len(keys), 2), np.float32)
    bounds[0] = end = 0
    for history in range(len(offsets) - 1):
        steps = 0
        for event in range(offsets[history + 1] - 1, offsets[history] - 1, -1):
            if steps == EVENTS_BACK:
                break
            before = end
            for demand in (groups[event], queries[event]):
                if demand >= 0 and weights[event] > 0:
                    keys[end] = demand * ACTIONS + actions[event]
                    values[end, 0], values[end, 1] = weights[event] / (1 + steps), steps == 0
                    end += 1
            steps += end > before
        bounds[history + 1] = end
    return bounds, keys[:end], values[:end]
