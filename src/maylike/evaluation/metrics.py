"""Ranking metrics, with intervals that treat users, not requests, as independent."""

from typing import NamedTuple

import numpy as np

from maylike.kernels.arrays import Array, Doubles, Int32s
from maylike.kernels.ragged import Ragged

# The half-width of a 95% interval, in standard errors.
Z = 1.96
RESAMPLES = 30


class Estimate(NamedTuple):
    """A figure and its 95% interval."""

    value: float
    low: float
    high: float

    @staticmethod
    def around(value: float, error: float) -> "Estimate":
        return Estimate(value, max(value - Z * error, 0), min(value + Z * error, 1))

    def __str__(self) -> str:
        return f"{self.value:.3f} ±{max(self.high - self.value, self.value - self.low):.3f}"


def target_ranks(scored: Ragged, targets: Int32s) -> tuple[Doubles, Doubles]:
    """How many entries score above each list's target, and how many tie with it, itself included.

    A target that is not in its list has infinitely many above it.
    """
    owners, scores = scored.owners, scored.values[:, 0]
    is_target = scored.keys == targets[owners]
    bars = np.full(scored.size, np.nan)
    bars[owners[is_target]] = scores[is_target]
    above = np.bincount(owners, scores > bars[owners], scored.size)
    tied = np.bincount(owners, scores == bars[owners], scored.size)
    return np.where(np.isnan(bars), np.inf, above), np.maximum(tied, 1)


def gains(above: Doubles, tied: Doubles, k: int) -> dict[str, Doubles]:
    """Each request's hit, reciprocal rank and NDCG at k.

    A tie earns the mean over the ranks that it spans, so the order of the input cannot help.
    """
    ranks = np.arange(1, k + 1)
    by_rank = {"hit_rate": np.ones(k), "mrr": 1 / ranks, "ndcg": 1 / np.log2(ranks + 1)}
    first, last = (np.minimum(bound, k).astype(np.int64) for bound in (above, above + tied))
    running = {name: np.append(0, values.cumsum()) for name, values in by_rank.items()}
    return {name: (sums[last] - sums[first]) / tied for name, sums in running.items()}


def mean_over_users(values: Array, users: Array) -> Estimate:
    """The mean over requests. `users` numbers each request's user from 0, with no gaps."""
    sums, counts = np.bincount(users, values), np.bincount(users)
    mean, size = float(sums.sum() / counts.sum()), len(counts)
    if size < 2:
        return Estimate(mean, 0, 1)
    variance = ((sums - mean * counts) ** 2).sum() / (size * (size - 1) * counts.mean() ** 2)
    if variance < 1e-20 and mean in (0, 1):
        # No spread is no certainty: this is the rule of three.
        return Estimate(mean, max(mean - 3 / size, 0), min(mean + 3 / size, 1))
    return Estimate.around(mean, float(np.sqrt(variance)))


def coverage(cards: Ragged, users: Array, item_count: int, seed: int) -> Estimate:
    """The share of the catalogue shown to anybody, with its spread over resampled users."""
    random, size, shown_to = np.random.default_rng(seed), users.max() + 1, users[cards.owners]

    def covered(keys: Array) -> float:
        return np.count_nonzero(np.bincount(keys)) / max(item_count, 1)

    draws = (
        np.bincount(random.integers(size, size=size), minlength=size) for _ in range(RESAMPLES)
    )
    spread = np.std([covered(cards.keys[(drawn > 0)[shown_to]]) for drawn in draws])
    return Estimate.around(covered(cards.keys), float(spread))
