"""Skip-gram neighbours: demands that turn up in the same company."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from maylike.data.catalogue import Catalogue
from maylike.data.queries import LATEST, RECENT, Queries
from maylike.embeddings.nearest import nearest, unit_rows
from maylike.embeddings.skipgram import train_vectors
from maylike.experts.expert import Expert, Lessons, NothingToLearn, Proposals
from maylike.kernels.arrays import Floats
from maylike.kernels.jit import kernel
from maylike.kernels.lanes import Width, filled, load, total, width_of
from maylike.kernels.ragged import Ragged
from maylike.kernels.spread import spread

NEIGHBOURS = 40
# A cosine to this power is about as selective as the other experts' confidences.
SHARPNESS = 8

_SIGNALS = ("recent_cosine", "latest_cosine", "top_cosine", "recent_product", "latest_product")


@dataclass(frozen=True)
class VectorNeighbours(Expert):
    """Proposes each history item's stored neighbours, and scores candidates by the vectors.

    A search at request time would cost more than all the rest of the request.
    """

    name = "embedding"

    units: Floats
    inputs: Floats
    outputs: Floats
    neighbours: Ragged

    @classmethod
    def fit(cls, lessons: Lessons) -> Self:
        log, config = lessons.log.interests, lessons.config
        sequences = Ragged.of(log.lengths, log.demands).take((log.lengths > 1).nonzero()[0])
        if len(np.unique(sequences.keys)) < 2:
            raise NothingToLearn("no user has two different items")
        count = len(lessons.catalogue)
        vectors = train_vectors(sequences, count, config.embedding, config.seed, config.threads)
        units = unit_rows(vectors.inputs + vectors.outputs)
        close = nearest(units, units, NEIGHBOURS + 1, config.threads)
        close = close.where((close.keys != close.owners) & (close.values[:, 0] > 0))
        neighbours = close.with_values(close.values**SHARPNESS / NEIGHBOURS)
        return cls(units, vectors.inputs, vectors.outputs, neighbours)

    @property
    def signals(self) -> tuple[str, ...]:
        return _SIGNALS

    def propose(self, queries: Queries) -> Proposals:
        reached = spread(queries.seeds, self.neighbours)
        return Proposals(reached.lists, queries.seeds.keys[reached.seed])

    def score(self, queries: Queries, candidates: Ragged, proposed: Floats) -> Floats:
        vectors = self.units, self.inputs, self.outputs
        return _compare(queries.seeds, candidates, *vectors, width_of(self.units.shape[1]))

    def explain(self, cause: int, catalogue: Catalogue) -> str:
        return f"Similar to {catalogue.mention(cause)}"


@kernel
def _compare(
    seeds: Ragged, candidates: Ragged, units: Floats, inputs: Floats, outputs: Floats, width: Width
) -> Floats:
    signals = np.empty((len(candidates.keys), len(_SIGNALS)), np.float32)
    for query in range(len(seeds.offsets) - 1):
        first, stop = seeds.offsets[query], seeds.offsets[query + 1]
        recent_unit = latest_unit = recent_input = latest_input = filled(np.float32(0), width)
        for seed in range(first, stop):
            if seeds.keys[seed] < len(units):
                unit, row = (
                    load(units, seeds.keys[seed], width),
                    load(inputs, seeds.keys[seed], width),
                )
                recent_unit = recent_unit + unit * seeds.values[seed, RECENT]
                latest_unit = latest_unit + unit * seeds.values[seed, LATEST]
                recent_input = recent_input + row * seeds.values[seed, RECENT]
                latest_input = latest_input + row * seeds.values[seed, LATEST]
        length = np.sqrt(total(recent_unit * recent_unit))
        for entry in range(candidates.offsets[query], candidates.offsets[query + 1]):
            candidate = candidates.keys[entry]
            if length == 0 or candidate >= len(units):
                for column in range(len(_SIGNALS)):
                    signals[entry, column] = np.nan
                continue
            unit, output = load(units, candidate, width), load(outputs, candidate, width)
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
