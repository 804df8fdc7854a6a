"""A network that reads the whole history in order, and says what comes next."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from maylike.config import Config
from maylike.data.catalogue import Catalogue
from maylike.data.filters import Selection
from maylike.data.joining import sampled
from maylike.data.queries import Queries
from maylike.embeddings.index import Index
from maylike.experts.expert import Follower, Lessons, Proposals
from maylike.kernels.arrays import Floats, Int32s, Int64s
from maylike.kernels.ragged import Ragged, offsets_of
from maylike.progress import Report, silent
from maylike.sequence.encoder import SequenceEncoder
from maylike.sequence.extra import require_training

PROPOSED = 60
# Reading more vectors than this would cost a request more than the network does.
EXACT_LIMIT = 15_000


class _Reading(NamedTuple):
    """`likeliest` holds logits, best first. `totals` is the log of their exponents' sum."""

    states: Floats
    likeliest: Ragged
    totals: Floats
    latest: Int32s


@dataclass(frozen=True)
class NextInSequence(Follower):
    """A demand's logit is the product of its vector and the history's state.

    It proposes only what the history lacks, but it scores revisits too.
    """

    name = "sequence"
    phrase = "Follows on from"

    encoder: SequenceEncoder
    index: Index

    @classmethod
    def is_switched_on(cls, config: Config) -> bool:
        return config.sequence.kind != "none"

    @classmethod
    def fit(cls, lessons: Lessons, report: Report = silent) -> Self:
        """Train from nothing, or go on from the guide with the events that are new to it."""
        require_training()
        from maylike.sequence.learning.next_step import learn_next

        guide, start = lessons.guide(cls), None
        if guide is not None and lessons.is_new is not None:
            start = guide.encoder, np.concatenate(sampled(lessons.is_new, lessons.config))
        encoder = learn_next(lessons.log, lessons.catalogue, lessons.config, start, report)
        return cls(encoder, Index.of(encoder.units, lessons.config.threads, EXACT_LIMIT))

    def adapted(self, catalogue: Catalogue, config: Config) -> Self:
        encoder, before = self.encoder.adapted(catalogue), self.encoder.units
        is_changed = np.ones(len(catalogue), np.bool_)
        is_changed[: len(before)] = (encoder.units[: len(before)] != before).any(axis=1)
        index = self.index.moved(encoder.units, is_changed.nonzero()[0], config.threads)
        return replace(self, encoder=encoder, index=index)

    @property
    def signals(self) -> tuple[str, ...]:
        return ("confidence", "logit", "rank")

    def propose(self, queries: Queries) -> Proposals:
        _, lists, totals, latest = queries.once(self._read)
        owners = lists.owners
        chances = np.exp(lists.values[:, 0] - totals[owners])
        return Proposals(lists.with_values(np.column_stack([chances, lists.ranks])), latest[owners])

    def score(self, queries: Queries, candidates: Ragged, proposed: Floats) -> Floats:
        reading = queries.once(self._read)
        logits = self.index.products(reading.states, candidates)
        logits[logits == 0] = np.nan
        chances = np.exp(logits - reading.totals.repeat(candidates.lengths))
        return np.column_stack([chances, logits, proposed[:, 1]])

    def _read(self, queries: Queries) -> _Reading:
        states, steps = self.encoder.encode(queries.histories)
        read = Ragged.of(steps.lengths, steps.demands)
        found = self._nearest(states, read.lengths)
        # A search rounds differently in a batch than alone, and these products do not.
        logits = self.index.products(states, found)
        likeliest = found.with_values(np.where(read.holds(found), np.nan, logits)).top(PROPOSED)
        sums = likeliest.with_values(np.exp(likeliest.values)).totals()[:, 0]
        totals = np.log(np.where(sums > 0, sums, np.float32(np.nan)))
        latest = np.append(np.int32(0), read.keys)[read.offsets[1:]]
        return _Reading(states, likeliest, totals, latest)

    def _nearest(self, states: Floats, lengths: Int64s) -> Ragged:
        """Enough demands to be left with `PROPOSED` once each history's own are taken out."""
        is_read = lengths > 0
        if not is_read.any():
            return Ragged.empty(len(states), 1)
        count = PROPOSED + int(lengths.max())
        found = self.index.nearest(states[is_read], count, self._known, threads=1)
        return found._replace(offsets=found.offsets[offsets_of(is_read)])

    @cached_property
    def _known(self) -> Selection:
        return Selection(self.encoder.known)
