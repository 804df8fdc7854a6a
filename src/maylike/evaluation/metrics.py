"""Ranking metrics, with intervals that treat users, not requests, as independent."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
import polars as pl

from maylike.kernels.arrays import Array, Doubles, Floats, Int32s
from maylike.kernels.ragged import Ragged
from maylike.web.tables import html_table

# The half-width of a 95% interval, in standard errors.
Z = 1.96
RESAMPLES = 30
CALIBRATION_BINS = 10
# The method that is the whole model.
MODEL = "maylike"


class Estimate(NamedTuple):
    """A figure and its 95% interval."""

    value: float
    low: float
    high: float

    @staticmethod
    def around(value: float, error: float) -> Estimate:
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


def label_ranks(probabilities: Floats, labels: Int32s) -> tuple[Doubles, Doubles]:
    """As `target_ranks`, for a matrix by request and label. A label of -1 is in no column."""
    bars = probabilities[np.arange(len(labels)), labels][:, None]
    above, tied = (probabilities > bars).sum(axis=1), (probabilities == bars).sum(axis=1)
    return np.where(labels < 0, np.inf, above), tied.astype(np.float64)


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
    mean, low, high = unbounded_mean(values, users)
    if high - low < 1e-9 and mean in (0, 1):
        # No spread is no certainty: this is the rule of three.
        doubt = 3 / (int(users.max()) + 1)
        low, high = mean - doubt, mean + doubt
    return Estimate(mean, max(low, 0), min(high, 1))


def unbounded_mean(values: Array, users: Array) -> Estimate:
    """The same for values that are not shares, such as losses and paired differences."""
    sums, counts = np.bincount(users, values), np.bincount(users)
    mean, size = float(sums.sum() / counts.sum()), len(counts)
    if size < 2:
        return Estimate(mean, -np.inf, np.inf)
    variance = ((sums - mean * counts) ** 2).sum() / (size * (size - 1) * counts.mean() ** 2)
    margin = Z * float(np.sqrt(variance))
    return Estimate(mean, mean - margin, mean + margin)


def calibration_error(probabilities: Floats, labels: Int32s, users: Array, seed: int) -> Estimate:
    """The mean gap between the top label's probability and how often it is right.

    Requests are binned by that probability. Chance alone opens a gap when they are few.
    """
    confidence = probabilities.max(axis=1)
    gaps = confidence - (probabilities.argmax(axis=1) == labels)
    bins = np.minimum((confidence * CALIBRATION_BINS).astype(np.int64), CALIBRATION_BINS - 1)

    def error(weights: Array) -> float:
        return float(np.abs(np.bincount(bins, weights * gaps)).sum() / weights.sum())

    spread = np.std([error(drawn[users]) for drawn in _resamples(users, seed)])
    return Estimate.around(error(np.ones(len(labels))), float(spread))


def coverage(cards: Ragged, users: Array, item_count: int, seed: int) -> Estimate:
    """The share of the catalogue shown to anybody, with its spread over resampled users."""
    shown_to = users[cards.owners]

    def covered(keys: Array) -> float:
        return np.count_nonzero(np.bincount(keys)) / max(item_count, 1)

    draws = _resamples(users, seed)
    spread = np.std([covered(cards.keys[(drawn > 0)[shown_to]]) for drawn in draws])
    return Estimate.around(covered(cards.keys), float(spread))


def _resamples(users: Array, seed: int) -> Iterator[Array]:
    """How many times each user is drawn, in each resample."""
    random, size = np.random.default_rng(seed), users.max() + 1
    for _ in range(RESAMPLES):
        yield np.bincount(random.integers(size, size=size), minlength=size)


def figures_frame(figures: Mapping[str, Mapping[str, Estimate]]) -> pl.DataFrame:
    rows = [
        (method, metric, *map(float, estimate))
        for method, estimates in figures.items()
        for metric, estimate in estimates.items()
    ]
    return pl.DataFrame(rows, ["method", "metric", *Estimate._fields], orient="row")


def figures_html(figures: Mapping[str, Mapping[str, Estimate]], caption: str) -> str:
    rows = ([method, *each.values()] for method, each in figures.items())
    return html_table(["method", *figures[MODEL]], rows, caption)


def figures_text(figures: Mapping[str, Mapping[str, Estimate]]) -> str:
    """A table with a row for each method."""
    rows = {"method": list(figures[MODEL])}
    rows |= {method: list(map(str, each.values())) for method, each in figures.items()}
    width = max(16, *(len(method) + 2 for method in rows))
    lines = (
        method.ljust(width) + "".join(f"{cell:<16}" for cell in row) for method, row in rows.items()
    )
    return "\n".join(line.rstrip() for line in lines)
