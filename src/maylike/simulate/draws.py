"""Random draws on whole arrays."""

from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray

type Ints = NDArray[np.integer[Any]]
type Floats = NDArray[np.floating[Any]]
type Bools = NDArray[np.bool_]


def weighted(random: Generator, weights: ArrayLike, count: int) -> Ints:
    """Indexes into `weights`, each drawn in proportion to its weight."""
    shares = np.asarray(weights, np.float64)
    return random.choice(len(shares), count, p=shares / shares.sum())


def happens(random: Generator, chance: float | Floats, count: int) -> Bools:
    return random.random(count) < chance


def fixed_uniform(tokens: Ints, keys: Ints) -> Floats:
    """A number in (0, 1) that looks random, but is always the same for a token and a key.

    It stands in for a table with a cell for every person and item, or person and day.
    """
    # The SplitMix64 mixer.
    bits = tokens.astype(np.uint64) + keys.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> 27)) * np.uint64(0x94D049BB133111EB)
    shares: Floats = (((bits ^ (bits >> 31)) >> 12) + 0.5) / 2**52
    return shares


def repeat_rows(counts: Ints) -> Ints:
    """Each row's index, as many times as its count: [2, 0, 1] gives [0, 0, 2]."""
    return np.repeat(np.arange(len(counts)), counts)


def one_of_each_row(random: Generator, log_weights: Floats) -> Ints:
    """A column for each row, drawn from the row's softmax."""
    columns: Ints = np.argmax(log_weights + random.gumbel(size=log_weights.shape), axis=1)
    return columns
