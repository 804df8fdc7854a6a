"""Skip-gram neighbours: demands that turn up in the same company."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from maylike.config import Config
from maylike.data.catalogue import Catalogue
from maylike.data.filters import Selection
from maylike.data.queries import LATEST, RECENT, SECONDS_AGO, Queries
from maylike.embeddings.embedding import Embedding, Study
from maylike.embeddings.neighbourhoods import neighbourhoods
from maylike.embeddings.schedule import Plan
from maylike.errors import NothingToLearn
from maylike.experts.expert import Follower, Lessons, Proposals
from maylike.kernels.arrays import Floats, Int32s
from maylike.kernels.jit import kernel
from maylike.kernels.lanes import Width, filled, load, total, width_of
from maylike.kernels.preloading import preload
from maylike.kernels.ragged import Ragged
from maylike.progress import Report, silent

NEIGHBOURS = 40
# A cosine to this power is about as selective as the other experts' confidences.
SHARPNESS = 8
# A visitor is the mean of this many latest items, within this long of their last event.
RECENT_CLICKS, RECENT_SECONDS = 5, 86_400
# An update fine-tunes for this share of the epochs that training took, and at least two.
FINE_TUNING = 0.25

_SIGNALS = ("recent_cosine", "latest_cosine", "top_cosine", "recent_product", "latest_product")


def recent_clicks(queries: Queries) -> Ragged:
    seen = queries.seen
    kept = seen.where(
        (seen.ranks < RECENT_CLICKS) & ~(seen.values[:, SECONDS_AGO] > RECENT_SECONDS)
    )
    return kept.with_values(np.ones(len(kept.keys)))


@dataclass(frozen=True)
class Embedded(Follower):
    """An expert that holds the model's embedding."""

    phrase = "Similar to"

    embedding: Embedding

    @property
    def choices(self) -> Study:
        return self.embedding.study

    @classmethod
    def learned(cls, lessons: Lessons, report: Report = silent) -> Embedding:
        catalogue, config, guide = lessons.catalogue, lessons.config, lessons.guide(cls)
        if (study := lessons.chosen(cls)) is None:
            return Embedding.learn(lessons.shards, catalogue, config, None, None, report)
        plan = study.plan
        if guide is None or lessons.recent is None:
            fresh = Embedding.learn(lessons.shards, catalogue, config, plan, None, report)
            # The curve of the run that chose the plan.
            return replace(fresh, study=replace(fresh.study, losses=study.losses))
        brief = Plan(
            plan.exponent, config.update.epochs or max(round(FINE_TUNING * plan.epochs), 2)
        )
        try:
            tuned = Embedding.learn(
                lessons.recent, catalogue, config, brief, guide.embedding, report
            )
        except NothingToLearn:
            return guide.embedding.adapted(catalogue, config)
        return replace(tuned, study=study)


@dataclass(frozen=True)
class VectorNeighbours(Embedded):
    """Proposes each history item's stored neighbours, and scores candidates by the vectors.

    A search at request time would cost more than all the rest of the request.
    """

    name = "embedding"

    neighbours: Ragged

    @classmethod
    def fit(cls, lessons: Lessons) -> Self:
        embedding = cls.learned(lessons)
        everything = np.arange(len(embedding.units), dtype=np.int32)
        return cls(embedding, _neighbours(embedding, everything, lessons.config.threads))

    def adapted(self, catalogue: Catalogue, config: Config) -> Self:
        embedding = self.embedding.adapted(catalogue, config)
        lists, known = np.arange(len(catalogue)), self.neighbours.size
        has_moved = (embedding.units[:known] != self.embedding.units).any(axis=1)
        changed = np.append(has_moved.nonzero()[0], lists[known:]).astype(np.int32)
        lists[changed] = known + np.arange(len(changed))
        neighbours = Ragged.stack(
            [self.neighbours, _neighbours(embedding, changed, config.threads)]
        )
        return replace(self, embedding=embedding, neighbours=neighbours.take(lists))

    @property
    def signals(self) -> tuple[str, ...]:
        return _SIGNALS

    def propose(self, queries: Queries) -> Proposals:
        return Proposals.along(queries.seeds, self.neighbours)

    def score(self, queries: Queries, candidates: Ragged, proposed: Floats) -> Floats:
        units, vectors = self.embedding.units, self.embedding.vectors
        rows = units, vectors.inputs, vectors.outputs
        return _compare(queries.seeds, candidates, *rows, width_of(units.shape[1]))


@dataclass(frozen=True)
class RecentTaste(Embedded):
    """The one expert of a model from `embed`: the cosine to the mean of the recent clicks."""

    name = "taste"

    proposed: int

    @classmethod
    def fit(cls, lessons: Lessons, report: Report = silent) -> Self:
        return cls(cls.learned(lessons, report), lessons.config.ranker.candidates)

    def adapted(self, catalogue: Catalogue, config: Config) -> Self:
        return replace(self, embedding=self.embedding.adapted(catalogue, config))

    @property
    def signals(self) -> tuple[str, ...]:
        return ("cosine",)

    def propose(self, queries: Queries) -> Proposals:
        clicks = recent_clicks(queries)
        clicks = clicks.where(self.embedding.has(clicks.keys))
        centres = self.embedding.centres(clicks)
        lists = self.embedding.index.nearest(centres, self.proposed, self._known, threads=1)
        lists = lists.where(clicks.lengths[lists.owners] > 0)
        causes = clicks.keys[clicks.offsets[lists.owners]]
        return Proposals(lists.with_values(np.exp(lists.values)), causes)

    def score(self, queries: Queries, candidates: Ragged, proposed: Floats) -> Floats:
        return self.embedding.cosines(recent_clicks(queries), candidates)[:, None]

    @cached_property
    def _known(self) -> Selection:
        return Selection(self.embedding.known)


def _neighbours(embedding: Embedding, items: Int32s, threads: int) -> Ragged:
    among = Selection(embedding.known)
    lists = [Ragged.empty(0, 1)]
    for batch, close in neighbourhoods(embedding.index, items, NEIGHBOURS + 1, among, threads):
        kept = close.where((close.keys != batch[close.owners]) & (close.values[:, 0] > 0.1))
        lists.append(kept.with_values(kept.values**SHARPNESS / NEIGHBOURS))
    return Ragged.stack(lists)


@kernel
def _compare(
    seeds: Ragged, candidates: Ragged, units: Floats, inputs: Floats, outputs: Floats, width: Width
) -> Floats:
    signals = np.empty((len(candidates.keys), len(_SIGNALS)), np.float32)
    for query in range(len(seeds.offsets) - 1):
        first, stop = seeds.offsets[query], seeds.offsets[query + 1]
        recent_unit = latest_unit = recent_input = latest_input = filled(np.float32(0), width)
        for seed in range(first, stop):
            key, recent, latest = (
                seeds.keys[seed],
                seeds.values[seed, RECENT],
                seeds.values[seed, LATEST],
            )
            if key < len(units):
                unit = load(units, key, width)
                recent_unit, latest_unit = recent_unit + unit * recent, latest_unit + unit * latest
            # An item that joined after training has a unit vector only.
            if key < len(inputs):
                row = load(inputs, key, width)
                recent_input, latest_input = (
                    recent_input + row * recent,
                    latest_input + row * latest,
                )
        length = np.sqrt(total(recent_unit * recent_unit))
        for entry in range(candidates.offsets[query], candidates.offsets[query + 1]):
            candidate = candidates.keys[entry]
            coming = candidates.keys[min(entry + 4, len(candidates.keys) - 1)]
            preload(units, coming, coming + 1)
            preload(outputs, coming, coming + 1)
            if length == 0 or candidate >= len(units):
                for column in range(len(_SIGNALS)):
                    signals[entry, column] = np.nan
                continue
            unit, output = load(units, candidate, width), filled(np.float32(0), width)
            if candidate < len(outputs):
                output = load(outputs, candidate, width)
            top = np.float32(-1)
            for seed in range(first, stop):
                if seeds.keys[seed] < len(units) and seeds.keys[seed] != candidate:
                    top = max(top, total(unit * load(units, seeds.keys[seed], width)))
            signals[entry, 0] = total(unit * recent_unit) / length
            signals[entry, 1] = total(unit * latest_unit)
            signals[entry, 2] = top
            signals[entry, 3] = total(output * recent_input)
            signals[entry, 4] = total(output * latest_input)
    return signals
