"""Scores a sum of step functions, one for each feature."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from maylike.kernels.arrays import Doubles, Floats, Int64s
from maylike.kernels.jit import kernel, step
from maylike.rankers.bins import MISSING, Bins
from maylike.rankers.ranker import Ranker

_BLOCK = 256


@dataclass(frozen=True)
class Steps(Ranker):
    """Feature f owns the steps from `offsets[f]` up to `offsets[f + 1]`, by rising threshold.

    It adds the height of the last step whose threshold the value exceeds, `lowest[f]` if there
    is none, and `missing[f]` for NaN. `base` is added to every score.
    """

    offsets: Int64s
    thresholds: Floats
    heights: Floats
    lowest: Floats
    missing: Floats
    base: float
    feature_count: int

    @classmethod
    def from_table(cls, bins: Bins, table: Doubles, base: float, **more: Any) -> Self:
        """From each bin's height. Level neighbours merge, so scoring pays only for real steps."""
        levels = table.astype(np.float32)
        edges = bins.edges[:, : MISSING - 1]
        above = levels[:, 1:MISSING]
        is_step = (above != levels[:, : MISSING - 1]) & (edges < np.inf)
        offsets = np.append(0, is_step.sum(axis=1).cumsum())
        ends = levels[:, 0].copy(), levels[:, MISSING].copy()
        return cls(offsets, edges[is_step], above[is_step], *ends, base, len(table), **more)

    def _scores(self, rows: Floats) -> Floats:
        steps = self.offsets, self.thresholds, self.heights
        return _predict(rows, *steps, self.lowest, self.missing, self.base)

    def _contributions(self, rows: Floats) -> Floats:
        steps = self.offsets, self.thresholds, self.heights
        return np.ascontiguousarray(_terms(rows.T.copy(), *steps, self.lowest, self.missing).T)


@step
def _climb(
    values: Floats, thresholds: Floats, heights: Floats, lowest: float, missing: float, out: Floats
) -> None:
    """Every value tries every step. That vectorises, and so beats a search for each."""
    for row in range(len(values)):
        out[row] = missing if np.isnan(values[row]) else lowest
    for each in range(len(thresholds)):
        threshold = thresholds[each]
        height = heights[each]
        for row in range(len(values)):
            # A product with 0 or 1 is exact, and spares a masked store, which is slow on AMD.
            passed = np.float32(values[row] > threshold)
            out[row] = passed * height + (np.float32(1) - passed) * out[row]


@kernel
def _predict(
    rows: Floats,
    offsets: Int64s,
    thresholds: Floats,
    heights: Floats,
    lowest: Floats,
    missing: Floats,
    base: float,
) -> Floats:
    scores = np.full(len(rows), base)
    values = np.empty(_BLOCK, np.float32)
    terms = np.empty(_BLOCK, np.float32)
    for start in range(0, len(rows), _BLOCK):
        block = rows[start : start + _BLOCK]
        sums = scores[start : start + _BLOCK]
        column = values[: len(block)]
        for feature in range(len(lowest)):
            for row in range(len(block)):
                column[row] = block[row, feature]
            own = slice(offsets[feature], offsets[feature + 1])
            _climb(column, thresholds[own], heights[own], lowest[feature], missing[feature], terms)
            for row in range(len(block)):
                sums[row] += terms[row]
    return scores.astype(np.float32)


@kernel
def _terms(
    columns: Floats,
    offsets: Int64s,
    thresholds: Floats,
    heights: Floats,
    lowest: Floats,
    missing: Floats,
) -> Floats:
    terms = np.empty_like(columns)
    for feature in range(len(columns)):
        column = columns[feature]
        out = terms[feature]
        own = slice(offsets[feature], offsets[feature + 1])
        _climb(column, thresholds[own], heights[own], lowest[feature], missing[feature], out)
    return terms
