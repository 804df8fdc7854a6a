"""Random draws inside kernels. The generator's state is one integer that the caller carries."""

import numpy as np

from maylike.kernels.arrays import Array, Int32s
from maylike.kernels.jit import step


@step
def advance(state: int) -> int:
    """Knuth's 64-bit linear congruential generator; only its high bits are used."""
    return state * 6364136223846793005 + 1442695040888963407


@step
def below(state: int, bound: int) -> int:
    """A uniform integer from 0 up to `bound`, which must fit in 31 bits."""
    return ((state >> 32 & 0xFFFFFFFF) * bound) >> 32


def urn(weights: Array, size: int) -> Int32s:
    """Indexes repeated in proportion to their weights, so that a weighted draw is one look-up."""
    edges = np.round(weights.cumsum(dtype=np.float64) * (size / weights.sum(dtype=np.float64)))
    return np.arange(len(weights), dtype=np.int32).repeat(np.diff(edges, prepend=0).astype(int))
