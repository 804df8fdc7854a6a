"""Stretches of histories in batches. A batch's are of about one length, so little is padding."""

from dataclasses import astuple, dataclass

import numpy as np

from maylike.kernels.arrays import Array, Bools, Int64s
from maylike.kernels.ragged import ranges
from maylike.sequence.steps import Steps

# A small log gets smaller batches, to have about so many in each pass.
BATCH_STEPS = 512
LEAST_STEPS = 64
LEAST_BATCHES = 30


@dataclass(frozen=True)
class Windows:
    """Window i is `lengths[i]` steps from `starts[i]` on, and belongs to history `owners[i]`.

    Its first `skipped[i]` steps are read but are not targets.
    """

    owners: Int64s
    starts: Int64s
    lengths: Int64s
    skipped: Int64s

    @staticmethod
    def whole(steps: Steps) -> Windows:
        owners = steps.lengths.nonzero()[0]
        return Windows(owners, steps.offsets[owners], steps.lengths[owners], np.zeros_like(owners))

    @staticmethod
    def covering(steps: Steps, targets: int) -> Windows:
        """Every step but a history's first is a target once. Long ones are cut from the end."""
        counts = -(-np.maximum(steps.lengths - 1, 0) // targets)
        owners = np.arange(len(counts)).repeat(counts)
        ends = steps.offsets[owners + 1] - targets * ranges(np.zeros_like(counts), counts)[1]
        starts = np.maximum(ends - targets - 1, steps.offsets[owners])
        return Windows(owners, starts, ends - starts, np.ones_like(owners))

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, chosen: Array) -> Windows:
        return Windows(*(column[chosen] for column in vars(self).values()))

    def joined(self, other: Windows) -> Windows:
        return Windows(*map(np.append, astuple(self), astuple(other), strict=True))

    def grid(self) -> tuple[Int64s, Bools]:
        """Each window's steps as a row, filled out with its last, and which of them are real."""
        places = np.arange(self.lengths.max())
        lengths = self.lengths[:, None]
        return self.starts[:, None] + np.minimum(places, lengths - 1), places < lengths

    @property
    def batch_steps(self) -> int:
        return int(np.clip(self.lengths.sum() // LEAST_BATCHES, LEAST_STEPS, BATCH_STEPS))

    def batches(self, random: np.random.Generator, steps: int) -> list[Windows]:
        """In random order, with about so many steps in each."""
        if not len(self):
            return []
        order = (self.lengths + random.random(len(self))).argsort()
        numbers = (self.lengths[order].cumsum() - 1) // steps
        parts = np.split(order, np.diff(numbers).nonzero()[0] + 1)
        return [self[parts[part]] for part in random.permutation(len(parts))]
