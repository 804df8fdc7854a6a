"""What a ranker learns from, and what it is once it has."""

from dataclasses import dataclass
from typing import Protocol

from maylike.kernels.arrays import Array, Floats


@dataclass(frozen=True)
class Examples:
    """Rows of features, NaN for missing, in groups that each belong to one request.

    `labels` are whole numbers from 0 (not chosen). `weights` has one for each group.
    `offsets` are added to the scores while learning, and are no part of the result.
    """

    features: Floats
    labels: Array
    group_sizes: Array
    weights: Array | None = None
    offsets: Array | None = None


class Ranker(Protocol):
    def predict(self, features: Floats) -> Floats:
        """A score for each row. Only the order within a request has meaning."""
        ...
