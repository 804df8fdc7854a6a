"""RankBoost's weights on pairs of rows, kept as one number a row.

A pair in one request, with labels a > b, weighs (a - b) · w_a·e^-H_a · w_b·e^H_b. That is a
product, so each row's pairs add up without being listed.
"""

from dataclasses import dataclass

import numpy as np

from maylike.kernels.arrays import Array, Bools, Doubles, Int64s
from maylike.kernels.jit import kernel, step
from maylike.rankers.bins import SLOTS, add_to_bins
from maylike.rankers.ranker import Examples

# e^H stays within this factor of 1, so that no product of two overflows.
_LIMIT = 1e100
# A run of this many rows has its potentials in the first-level cache.
_RUN = 2048


@dataclass(frozen=True)
class Potentials:
    """The state of one fit. `odds` is each row's e^H, and changes in place.

    Request r owns the rows from `starts[r]` up to `starts[r + 1]`.
    """

    codes: Array
    starts: Int64s
    labels: Array
    weights: Doubles
    odds: Doubles

    @staticmethod
    def of(examples: Examples, codes: Array, scores: Doubles) -> Potentials:
        sizes = examples.group_sizes
        weights = examples.row_weights
        starts = np.append(0, sizes.cumsum()).astype(np.int64)
        centred = scores - (np.add.reduceat(scores, starts[:-1]) / sizes).repeat(sizes)
        odds = np.exp(centred.clip(-np.log(_LIMIT), np.log(_LIMIT)))
        scaled = weights / (weights.max() or 1)
        return Potentials(codes, starts, examples.labels.astype(np.uint8), scaled, odds)

    def shares(self, rows: int) -> list[slice]:
        """Spans of whole requests, with about this many rows each."""
        firsts = self.starts.searchsorted(np.arange(0, self.starts[-1], rows))
        bounds = np.unique(np.append(firsts, len(self.starts) - 1))
        return list(map(slice, bounds[:-1], bounds[1:], strict=True))

    def add(self, requests: slice, feature: int, fires: Bools, alpha: float) -> None:
        """Raise H by `alpha` for the rows whose bin of `feature` fires."""
        starts = self.starts[requests.start : requests.stop + 1]
        _multiply(starts, self.codes[feature], np.exp(alpha * fires), self.odds)

    def by_bin(self, requests: slice) -> tuple[Doubles, float]:
        """The potential in each bin, not yet divided by the pairs' total weight; and that total."""
        starts = self.starts[requests.start : requests.stop + 1]
        return _by_bin(starts, self.codes, self.labels, self.weights, self.odds)


@kernel
def _multiply(starts: Int64s, column: Array, factors: Doubles, odds: Doubles) -> None:
    for request in range(len(starts) - 1):
        rows = range(np.uint64(starts[request]), np.uint64(starts[request + 1]))
        strays = False
        for row in rows:
            odds[row] *= factors[column[row]]
            strays |= (odds[row] > _LIMIT) | (odds[row] < 1 / _LIMIT)
        if strays:
            _centre(odds[starts[request] : starts[request + 1]])


@step
def _centre(odds: Doubles) -> None:
    """Only ratios within a request matter."""
    least = np.inf
    most = 0.0
    for each in odds:
        least = min(least, each)
        most = max(most, each)
    for row in range(len(odds)):
        odds[row] = min(max(odds[row] / np.sqrt(least * most), 1 / _LIMIT), _LIMIT)


@kernel
def _by_bin(
    starts: Int64s, codes: Array, labels: Array, weights: Doubles, odds: Doubles
) -> tuple[Doubles, float]:
    sums = np.zeros((len(codes), SLOTS))
    total = 0.0
    grades = labels[starts[0] : starts[-1]].max() + 1
    above = np.empty(grades)
    below = np.empty(grades)
    potentials = np.empty(_RUN + np.diff(starts).max())
    first = starts[0]
    for request in range(len(starts) - 1):
        start = starts[request]
        stop = starts[request + 1]
        own = slice(start, stop)
        out = potentials[start - first : stop - first]
        total += _weigh(labels[own], weights[own], odds[own], above, below, out)
        if stop - first >= _RUN or stop == starts[-1]:
            add_to_bins(codes, first, potentials[: stop - first], sums)
            first = stop
    return sums, total


@step
def _weigh(
    labels: Array, weights: Doubles, odds: Doubles, above: Doubles, below: Doubles, out: Doubles
) -> float:
    """One request's potentials: a row's pairs as the better row, less those as the worse."""
    for grade in range(len(above)):
        above[grade] = below[grade] = 0
    for row in range(len(labels)):
        grade = labels[row]
        out[row] = weights[row] / odds[row]
        above[grade] += out[row]
        below[grade] += weights[row] * odds[row]
    _sum_over_cuts(above, len(above) - 1, -1, -1)
    _sum_over_cuts(below, 0, len(below), 1)
    total = 0.0
    for row in range(len(labels)):
        grade = labels[row]
        as_better = out[row] * below[grade]
        out[row] = as_better - weights[row] * odds[row] * above[grade]
        total += as_better
    return total


@step
def _sum_over_cuts(masses: Doubles, start: int, stop: int, direction: int) -> None:
    """Replace each grade's mass by that of the earlier grades, each times its distance."""
    passed = reach = 0.0
    for grade in range(start, stop, direction):
        reach += passed
        passed += masses[grade]
        masses[grade] = reach
