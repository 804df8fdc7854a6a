"""Cuts each feature into quantile bins, with one more bin for a missing value."""

from dataclasses import dataclass

import numpy as np

from maylike.errors import ConfigError, InputError
from maylike.kernels.arrays import Array, Doubles, Floats
from maylike.kernels.jit import kernel
from maylike.kernels.threads import in_parallel, spans

# A bin's number fits in a byte, and the last number is for NaN.
SLOTS = 256
MISSING = MAX_BINS = SLOTS - 1
# Quantiles of this many rows are close enough to those of any more.
SAMPLE = 100_000
_ROWS_A_TASK = 2**16


def check_bin_count(learner: str, count: int) -> None:
    if not 2 <= count <= MAX_BINS:
        raise ConfigError(f"{learner} needs 2 to {MAX_BINS} bins, and not {count}.")


@dataclass(frozen=True)
class Bins:
    """A value's bin is the number of its feature's `edges` below it.

    Each feature has a row of `SLOTS` rising edges, padded with infinity.
    """

    edges: Floats

    @staticmethod
    def fit(features: Floats, weights: Array | None, count: int, seed: int) -> Bins:
        """At most `count` bins a feature, of about equal weight."""
        rows = np.arange(len(features)) if weights is None else np.flatnonzero(weights)
        if len(rows) > SAMPLE:
            rows = np.sort(np.random.default_rng(seed).choice(rows, SAMPLE, replace=False))
        masses = np.ones(len(rows)) if weights is None else weights[rows].astype(np.float64)
        edges = np.full((features.shape[1], SLOTS), np.inf, np.float32)
        for padded, column in zip(edges, features[rows].T, strict=True):
            found = _edges(column, masses, count)
            padded[: len(found)] = found
        return Bins(edges)

    def assign(self, features: Floats, threads: int) -> Array:
        """Each value's bin, as features × rows, so that one feature's bins lie together."""
        rows = np.ascontiguousarray(features, np.float32)
        if rows.shape[1:] != self.edges.shape[:1]:
            raise InputError(f"Give rows of {len(self.edges)} features, and not {rows.shape}.")
        codes = np.empty(rows.shape[::-1], np.uint8)

        def work(span: slice) -> None:
            _assign(rows, self.edges, span.start, span.stop, codes)

        list(in_parallel(work, spans(len(rows), _ROWS_A_TASK), threads))
        return codes


def bin_sums(codes: Array, values: Array) -> Doubles:
    """The total of the rows' values in each bin, as features × `SLOTS`."""
    sums = np.zeros((len(codes), SLOTS))
    add_to_bins(codes, 0, np.ascontiguousarray(values, np.float64), sums)
    return sums


@kernel
def add_to_bins(codes: Array, start: int, values: Doubles, sums: Doubles) -> None:
    """`values` are those of the rows from `start`."""
    stop = start + len(values)
    grouped = len(codes) - len(codes) % 4
    # Four features at once, since an addition waits for the last one to the same bin.
    for feature in range(0, grouped, 4):
        first = codes[feature, start:stop]
        second = codes[feature + 1, start:stop]
        third = codes[feature + 2, start:stop]
        fourth = codes[feature + 3, start:stop]
        four = sums[feature : feature + 4].reshape(4 * SLOTS)
        for row in range(len(values)):
            value = values[row]
            four[first[row]] += value
            four[second[row] + np.uint64(SLOTS)] += value
            four[third[row] + np.uint64(2 * SLOTS)] += value
            four[fourth[row] + np.uint64(3 * SLOTS)] += value
    for feature in range(grouped, len(codes)):
        column = codes[feature, start:stop]
        totals = sums[feature]
        for row in range(len(values)):
            totals[column[row]] += values[row]


def _edges(column: Floats, masses: Doubles, count: int) -> Floats:
    present = ~np.isnan(column)
    values, places = np.unique(column[present], return_inverse=True)
    if len(values) <= count:
        return values[:-1]
    running = np.bincount(places, masses[present]).cumsum()
    cuts = running.searchsorted(running[-1] * np.arange(1, count) / count)
    # A cut inside a heavy top value would part nothing, so it goes just below.
    return values[np.unique(np.minimum(cuts, len(values) - 2))]


@kernel
def _assign(rows: Floats, edges: Floats, start: int, stop: int, codes: Array) -> None:
    # Few rows at a time, so that they stay in cache from one feature to the next.
    for first in range(start, stop, 256):
        for feature in range(len(edges)):
            own = edges[feature]
            for row in range(first, min(first + 256, stop)):
                value = rows[row, feature]
                below = np.uint64(0)
                for stride in (128, 64, 32, 16, 8, 4, 2, 1):
                    is_above = value > own[below + np.uint64(stride - 1)]
                    below += np.uint64(stride) * np.uint64(is_above)
                codes[feature, row] = MISSING if np.isnan(value) else below
