"""Demands that the same people look at, in either order, and the demands beyond those."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from maylike.data.histories import Histories
from maylike.data.queries import EVEN, LATEST, RECENT, Queries
from maylike.errors import NothingToLearn
from maylike.experts.expert import Expert, Follower, Lessons, Proposals
from maylike.experts.pairs import MAX_STEPS, PairCounter, Windows, anchors_of, links_of
from maylike.kernels.arrays import Array
from maylike.kernels.ragged import Ragged
from maylike.kernels.spread import spread

NEIGHBOURS = 100
# Events on each side of the anchor, and how much each such window counts.
RADII = (1, 4, MAX_STEPS)
_MIX = np.array([0.3, 0.35, 0.35], np.float32)
# Added to each demand's users, so that a pair seen once is not a perfect match.
SHRINKAGE = 3
# The second hop starts from this many of the first's results.
RELAYS = 30

COSINE, SHARE, WIDE_COSINE = range(3)
_FIRST_HOP = {
    "recent": (RECENT, COSINE),
    "latest": (LATEST, COSINE),
    "even": (EVEN, WIDE_COSINE),
    "recent_share": (RECENT, SHARE),
}
# The first hop's columns are the second's seeds.
_SECOND_HOP = {"recent": (0, SHARE), "latest": (1, COSINE), "even": (2, COSINE)}
_FIRST_PRODUCTS, _SECOND_PRODUCTS = (np.array([*hop.values()]) for hop in (_FIRST_HOP, _SECOND_HOP))


@dataclass(frozen=True)
class Covisits(Follower):
    """Proposes what is viewed together with the history.

    `neighbours` holds each pair's cosine, that as a share of the source's total, and the cosine
    in the widest window.
    """

    name = "covisits"
    phrase = "Often viewed together with"

    neighbours: Ragged

    @classmethod
    def fit(cls, lessons: Lessons) -> Self:
        count = len(lessons.catalogue)
        counters = lessons.interests.map(lambda log: PairCounter(log, _windows(log), count))
        norms = np.sqrt(anchors_of(counters)[:, 0] + SHRINKAGE)

        def finish(sources: Array, pairs: Ragged) -> Ragged:
            cosines = pairs.values / (norms[sources] * norms[pairs.keys])[:, None]
            mixed = np.where(pairs.keys == sources, np.nan, (cosines * _MIX).sum(axis=1))
            columns = np.column_stack([mixed, mixed, cosines[:, -1]])
            kept = pairs.with_values(columns).top(NEIGHBOURS)
            kept.values[:, SHARE] = kept.normalised().values[:, SHARE]
            return kept

        neighbours = links_of(counters, count, finish, lessons.config.threads)
        if not len(neighbours.keys):
            raise NothingToLearn("no user has two different items")
        return cls(neighbours)

    @property
    def signals(self) -> tuple[str, ...]:
        return tuple(_FIRST_HOP)

    def propose(self, queries: Queries) -> Proposals:
        return Proposals.along(queries.seeds, self.neighbours, _FIRST_PRODUCTS)


@dataclass(frozen=True)
class SecondHop(Follower):
    """Proposes what is viewed with the history's co-visits, which fills a sparse log's gaps."""

    name = "second_hop"
    phrase = "Liked by people with a taste for"

    covisits: Covisits

    @classmethod
    def fit(cls, lessons: Lessons) -> Self:
        return cls(lessons.fitted(Covisits))

    @property
    def signals(self) -> tuple[str, ...]:
        return tuple(_SECOND_HOP)

    def propose(self, queries: Queries) -> Proposals:
        first = queries.once(self.covisits.propose)
        offsets, entries = first.lists.best(first.lists.values[:, 0], RELAYS)
        relays = first.lists.pick(offsets, entries)
        reached = spread(relays, self.covisits.neighbours, _SECOND_PRODUCTS)
        return Proposals(reached.lists, first.causes[entries].take(reached.seed))


def with_one_first_hop(experts: tuple[Expert, ...]) -> tuple[Expert, ...]:
    """A stored second hop comes back with a twin of the first, which would repeat its work."""
    first = next((each for each in experts if type(each) is Covisits), None)
    return tuple(
        SecondHop(first) if first and type(each) is SecondHop else each for each in experts
    )


def _windows(log: Histories) -> Windows:
    events = np.arange(len(log.demands))[:, None]
    starts = np.maximum(events - RADII, log.offsets[:-1][log.owners, None])
    ends = np.minimum(events + 1 + RADII, log.offsets[1:][log.owners, None])
    return Windows(starts, ends, ends - starts > 1)
