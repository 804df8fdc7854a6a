"""Chooses the demands that a batch's softmax is taken over.

Among many demands, a random one is seldom a close call, and so teaches little. A batch therefore
holds windows from one cell of similar demands, and that cell's members are its rivals.
"""

from typing import NamedTuple

import faiss
import numpy as np
import torch

from maylike.kernels.arrays import Array, Floats, Int32s, Int64s
from maylike.kernels.ragged import group
from maylike.sequence.learning.batches import Windows
from maylike.sequence.learning.vectors import Vectors

# A cell has about so many members, and a larger one is sampled.
CELL = 600
MOST_MEMBERS = 800
# With fewer batches in a cell, their windows would be too unequal in length.
LEAST_BATCHES = 8
# For the other demands, this many are drawn evenly, and as many again by popularity.
DRAWS = 128
_ROUNDS = 5


class Batch(NamedTuple):
    windows: Windows
    cell: Int64s


class Sample(NamedTuple):
    """Distinct `demands`, the place among them of each of a grid's, and the log of how many
    demands each stands for."""

    demands: Array
    places: Int64s
    corrections: Floats


class Rivals:
    """`demands` holds each step's."""

    def __init__(self, demands: Int32s, random: np.random.Generator) -> None:
        self.demands = demands
        self.random = random
        counts = np.bincount(demands)
        self.seen = counts.nonzero()[0]
        self.rates = DRAWS * (counts / len(demands) + 1 / len(self.seen))

    def batches(self, windows: Windows, vectors: Vectors) -> list[Batch]:
        """One pass through the windows, in cells that follow the vectors as they now are."""
        size = windows.batch_steps
        most = int(windows.lengths.sum()) // (LEAST_BATCHES * size)
        count = max(min(len(self.seen) // CELL, most), 1)
        cells = self._cells(vectors, count)
        middles = self.seen.searchsorted(self.demands[windows.starts + windows.lengths // 2])
        members = [self.seen[each] for each in _split(cells, count)]
        batches = [
            Batch(part, cell)
            for cell, chosen in zip(members, _split(cells[middles], count), strict=True)
            for part in windows[chosen].batches(self.random, size)
        ]
        return [batches[each] for each in self.random.permutation(len(batches))]

    def sample(self, own: Int32s, cell: Int64s) -> Sample:
        """The rivals for a grid of demands, which are all among them."""
        random = self.random
        share = min(MOST_MEMBERS / len(cell), 1)
        drawn = random.choice(self.seen, DRAWS), random.choice(self.demands, DRAWS)
        members = random.choice(cell, min(MOST_MEMBERS, len(cell)), replace=False)
        demands, places, _ = exact_sample(own, np.concatenate([members, *drawn]))
        is_member = cell.take(cell.searchsorted(demands), mode="clip") == demands
        chances = 1 - np.exp(-self.rates[demands]) * (1 - share * is_member)
        chances[places] = 1
        return Sample(demands, places, -np.log(chances).astype(np.float32))

    def _cells(self, vectors: Vectors, count: int) -> Int32s:
        if count == 1:
            return np.zeros(len(self.seen), np.int32)
        units = vectors.take(self.seen).detach().cpu().numpy()
        faiss.omp_set_num_threads(torch.get_num_threads())
        seed = int(self.random.integers(2**31))
        means = faiss.Kmeans(units.shape[1], count, niter=_ROUNDS, spherical=True, seed=seed)
        means.train(units)
        return means.assign(units)[1].astype(np.int32)


def exact_sample(own: Int32s, others: Array) -> Sample:
    """Each demand stands for itself alone."""
    demands, places = np.unique(np.append(own, others), return_inverse=True)
    return Sample(
        demands, places[: own.size].reshape(own.shape), np.zeros(len(demands), np.float32)
    )


def _split(cells: Int32s, count: int) -> list[Int64s]:
    offsets, positions = group(cells, count)
    return np.split(positions, offsets[1:-1])
