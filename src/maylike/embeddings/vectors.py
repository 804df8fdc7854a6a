"""What skip-gram has learned, at rest, and the form in which training works on it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from maylike.config import EmbeddingSettings
from maylike.embeddings.descent import BIAS, Parameters, blend
from maylike.embeddings.index import unit_rows
from maylike.errors import ModelError
from maylike.kernels.arrays import Array, Floats, Int64s
from maylike.kernels.jit import kernel
from maylike.kernels.lanes import Width, aligned_rows, store, width_of
from maylike.kernels.ragged import Ragged, rows_of

# An item starts with this much attention on its own row for each attribute value that it has.
OWN_ATTENTION = 0.5
# At this many events an item has half of the evidence that it can have, squared.
ATTESTED = 20


@dataclass(frozen=True)
class Vectors:
    """Rows are padded with zeros to whole cache lines.

    `inputs` are the items' blended inputs, and `attributes` the rows of their attribute values.
    `attention` lists each item's own row and then its values, which are numbered after the items.
    `counts` is how many events each item has learned from.
    """

    inputs: Floats
    outputs: Floats
    state: Floats
    attributes: Floats
    attention: Ragged
    counts: Int64s

    @staticmethod
    def blank(dim: int) -> Vectors:
        rows, state = aligned_rows(0, dim), np.empty((0, 4), np.float32)
        return Vectors(rows, rows, state, rows, Ragged.empty(0, 1), np.empty(0, np.int64))


class Workings(NamedTuple):
    """Arrays that training changes in place. `parts` is None without attributes."""

    parameters: Parameters
    parts: Ragged | None

    @staticmethod
    def starting(
        earlier: Vectors,
        counts: Int64s,
        held: Ragged | None,
        settings: EmbeddingSettings,
        random: np.random.Generator,
    ) -> Workings:
        """A copy of earlier vectors, with random rows for the items that are new to training."""
        items, known = len(counts), len(earlier.counts)
        values = max(len(earlier.attributes), 0 if held is None else int(held.keys.max()) + 1)
        inputs, outputs = (
            aligned_rows(items + values, settings.dim),
            aligned_rows(items, settings.dim),
        )
        state = np.ones((items + values, 4), np.float32)
        state[:, BIAS] = -np.log(settings.negatives)
        random.random(out=inputs, dtype=np.float32)
        inputs -= 0.5
        # A column that starts at zero stays there, which keeps the first free for evidence.
        is_learned = np.isin(np.arange(inputs.shape[1]), range(settings.evidence > 0, settings.dim))
        inputs *= is_learned / np.float32(np.sqrt(settings.dim))

        trained, old_values = (
            earlier.counts[:, None] > 0,
            slice(items, items + len(earlier.attributes)),
        )
        np.copyto(inputs[:known], earlier.inputs, where=trained)
        outputs[:known], state[:known] = earlier.outputs, earlier.state[:known]
        inputs[old_values], state[old_values] = earlier.attributes, earlier.state[known:]
        parts = None if held is None else _parts(held, earlier)
        if parts is not None:
            _unblend(inputs, parts, trained.nonzero()[0])
        return Workings(Parameters(inputs, outputs, state), parts)

    def blended(self) -> Floats:
        inputs, outputs, _ = self.parameters
        if self.parts is None:
            return inputs[: len(outputs)]
        blended = aligned_rows(*outputs.shape)
        _blend_all(inputs, self.parts, blended, width_of(inputs.shape[1]))
        return blended

    def finished(self, earlier: Vectors, counts: Int64s) -> Vectors:
        """An item with no event in this run stays as it was, though its attributes' rows moved."""
        rows, outputs, state = self.parameters
        if not np.isfinite([np.abs(each.sum(dtype=np.float64)) for each in self.parameters]).all():
            raise ModelError("The embedding diverged. Lower learning_rate under [embedding].")
        inputs, known, totals = self.blended(), len(earlier.counts), counts.copy()
        inputs[counts == 0] = 0
        np.copyto(inputs[:known], earlier.inputs, where=counts[:known, None] == 0)
        totals[:known] = np.maximum(counts[:known], earlier.counts)
        attention = Ragged.empty(0, 1) if self.parts is None else self.parts
        # A copy, or the items' own rows would stay in memory with it.
        attributes = rows[len(outputs) :].copy()
        return Vectors(inputs, outputs, state, attributes, attention, totals)


def directions(
    inputs: Floats, outputs: Floats, counts: Int64s, settings: EmbeddingSettings
) -> Floats:
    """The unit vectors that are compared.

    Their first coordinate grows with an item's events, so that among equally close items a
    cosine prefers the one whose place is better attested.
    """
    return attested(unit_rows(inputs, outputs if settings.add_outputs else None), counts, settings)


def attested(units: Floats, counts: Array, settings: EmbeddingSettings) -> Floats:
    """Fill in the first coordinate, which must be zero."""
    if settings.evidence:
        units[:, 0] = settings.evidence * np.sqrt(counts / (counts + ATTESTED))
        units /= np.sqrt(1 + units[:, :1] ** 2)
    return units


def _parts(held: Ragged, earlier: Vectors) -> Ragged:
    items, known = held.size, len(earlier.counts)
    own = np.maximum(OWN_ATTENTION * held.lengths, 1)
    parts = Ragged.of(
        held.lengths + 1,
        np.insert(held.keys + items, held.offsets[:-1], np.arange(items)),
        np.insert(np.ones(len(held.keys)), held.offsets[:-1], own),
    )
    if earlier.attention.size:
        # The values' numbers follow the items', so they move up when items are added.
        keys = earlier.attention.keys
        learned = earlier.attention._replace(
            keys=np.where(keys < known, keys, keys + items - known)
        )
        found = rows_of(learned.values, learned.find(parts.take(slice(known))))
        np.copyto(parts.values[: len(found)], found, where=~np.isnan(found))
    return parts


@kernel
def _blend_all(inputs: Floats, parts: Ragged, blended: Floats, width: Width) -> None:
    for item in range(len(blended)):
        store(blended, item, blend(inputs, parts, item, width)[0])


@kernel
def _unblend(inputs: Floats, parts: Ragged, items: Int64s) -> None:
    """Turn each item's row from its blend into the own row that gives that blend."""
    for item in items:
        own = parts.offsets[item]
        for column in range(inputs.shape[1]):
            blended = inputs[item, column]
            for part in range(own + 1, parts.offsets[item + 1]):
                gap = blended - inputs[parts.keys[part], column]
                inputs[item, column] += gap * parts.values[part, 0] / parts.values[own, 0]
