"""Scores LightGBM's trees without LightGBM, many rows at a time.

This is QuickScorer (Lucchese et al. 2015). A tree's leaves are bits, left to right. Each test
that sends a row right clears the bits of its left subtree, and the row's leaf is the first bit
left. No step depends on another, so a whole block of rows goes through in vector registers.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from maylike.kernels.arrays import Array, Doubles, Floats, Int32s, Int64s
from maylike.kernels.jit import kernel
from maylike.kernels.lanes import Width, filled, load, store, where_above, width_of
from maylike.rankers.paths import credit_paths
from maylike.rankers.ranker import Ranker

MAX_LEAVES = 32
_BLOCK = 32
_ALL_LEAVES = 2**MAX_LEAVES - 1
# LightGBM takes any value up to this size for zero.
_READ_AS_ZERO = np.float32(1e-35)
_LARGEST = float(np.finfo(np.float32).max)


@dataclass(frozen=True)
class Forest(Ranker):
    """Tree t owns the tests from `offsets[t]` up to `offsets[t + 1]`.

    A test reads column 2f for feature f if a missing value goes left, and 2f + 1 if right.
    `leaf_rows` counts each leaf's training rows; without it, contributions take leaves as equal.
    """

    name = "lambdamart"

    offsets: Int64s
    columns: Int32s
    thresholds: Floats
    masks: Array
    leaves: Doubles
    feature_count: int
    leaf_rows: Doubles | None = None
    losses: tuple[float, ...] = ()

    @staticmethod
    def from_lightgbm(dump: dict[str, Any]) -> Forest:
        """From `Booster.dump_model()`, for numeric features and at most 32 leaves."""
        tests: list[tuple[int, float, int]] = []
        offsets = [0]
        leaves = np.zeros((len(dump["tree_info"]), MAX_LEAVES))
        leaf_rows = np.ones_like(leaves)

        def visit(node: dict[str, Any], tree: int, first: int) -> int:
            """Number the subtree's leaves from `first`, and return the next number."""
            if "leaf_value" in node:
                leaves[tree, first] = node["leaf_value"]
                leaf_rows[tree, first] = max(node.get("leaf_count", 1), 1)
                return first + 1
            middle = visit(node["left_child"], tree, first)
            # Where training saw no NaN, LightGBM reads one as zero.
            knows_missing = node["missing_type"] == "NaN"
            missing_left = node["default_left"] if knows_missing else node["threshold"] >= 0
            column = 2 * node["split_feature"] + (not missing_left)
            tests.append((column, node["threshold"], _ALL_LEAVES - (2**middle - 2**first)))
            return visit(node["right_child"], tree, middle)

        for tree, grown in enumerate(dump["tree_info"]):
            visit(grown["tree_structure"], tree, 0)
            offsets.append(len(tests))
        columns, thresholds, masks = np.array(tests).reshape(-1, 3).T
        return Forest(
            np.array(offsets),
            columns.astype(np.int32),
            _rounded_down(thresholds),
            masks.astype(np.uint32),
            leaves,
            dump["max_feature_idx"] + 1,
            leaf_rows,
        )

    @staticmethod
    def flat(feature_count: int) -> Forest:
        """One leaf, which gives every row a score of 0."""
        tree = {"tree_structure": {"leaf_value": 0}}
        return Forest.from_lightgbm({"tree_info": [tree], "max_feature_idx": feature_count - 1})

    def describe(self) -> str:
        return f"LambdaMART, {len(self.leaves)} trees"

    def _scores(self, rows: Floats) -> Floats:
        tests = self.offsets, self.columns, self.thresholds, self.masks
        return _predict(rows, *tests, self.leaves, width_of(_BLOCK))

    def _contributions(self, rows: Floats) -> Floats:
        tests = self.offsets, self.columns, self.thresholds, self.masks
        counts = np.ones_like(self.leaves) if self.leaf_rows is None else self.leaf_rows
        return credit_paths(rows, *tests, self.leaves, counts)


def _rounded_down(thresholds: Doubles) -> Floats:
    """The float32 that every float32 compares with as it does with the double."""
    nearest = np.clip(thresholds, -_LARGEST, _LARGEST).astype(np.float32)
    too_high = (nearest > np.maximum(thresholds, -_LARGEST)) | (nearest == -_READ_AS_ZERO)
    nearest[too_high] = np.nextafter(nearest[too_high], np.float32(-np.inf))
    return nearest


@kernel
def _predict(
    features: Floats,
    offsets: Int64s,
    columns: Int32s,
    thresholds: Floats,
    masks: Array,
    leaves: Doubles,
    width: Width,
) -> Floats:
    scores = np.empty(len(features), np.float32)
    block = np.empty((2 * features.shape[1], _BLOCK), np.float32)
    reached = np.empty((len(leaves), _BLOCK), np.uint32)
    sums = np.empty(_BLOCK, np.float64)
    for start in range(0, len(features), _BLOCK):
        count = min(_BLOCK, len(features) - start)
        for row in range(count):
            sums[row] = 0
            for feature in range(features.shape[1]):
                value = features[start + row, feature]
                block[2 * feature, row] = -np.inf if np.isnan(value) else value
                block[2 * feature + 1, row] = np.inf if np.isnan(value) else value
        for tree in range(len(leaves)):
            left = filled(np.uint32(_ALL_LEAVES), width)
            for test in range(np.uint64(offsets[tree]), np.uint64(offsets[tree + 1])):
                values = load(block, columns[test], width)
                left = where_above(values, thresholds[test], left & masks[test], left)
            store(reached, tree, left)
        for tree in range(len(leaves)):
            for row in range(_BLOCK):
                sums[row] += leaves[tree, trailing_zeros(reached[tree, row])]
        for row in range(count):
            scores[start + row] = sums[row]
    return scores
