"""What a ranker learns from, how it learns, and what it is once it has."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from maylike.config import Config
from maylike.errors import ConfigError, InputError, suggestion
from maylike.kernels.arrays import Array, Doubles, Floats
from maylike.progress import Report, silent

TOP_LABEL = 30


@dataclass(frozen=True)
class Examples:
    """Rows of features, NaN for missing, in consecutive groups that each belong to one request.

    `labels` are whole numbers from 0 (not chosen). `weights` has one for each row.
    `offsets` are added to the scores while learning, and are no part of the result.
    """

    features: Floats
    labels: Array
    group_sizes: Array
    weights: Array | None = None
    offsets: Array | None = None

    @staticmethod
    def checked(
        features: ArrayLike, labels: ArrayLike, group_sizes: ArrayLike, weights: ArrayLike | None
    ) -> Examples:
        rows = np.ascontiguousarray(features, np.float32)
        grades = np.asarray(labels)
        sizes = np.asarray(group_sizes, np.int64)
        if rows.ndim != 2 or not rows.size or grades.shape != rows.shape[:1]:
            raise InputError(
                f"Give a matrix of features and a label for each row, and not the shapes "
                f"{rows.shape} and {grades.shape}."
            )
        if sizes.ndim != 1 or (sizes < 1).any() or sizes.sum() != len(rows):
            raise InputError(
                f"group_sizes counts each request's rows, so each is at least 1 and they add up "
                f"to {len(rows):,}. These add up to {sizes.sum():,}."
            )
        if not np.isin(grades, range(TOP_LABEL + 1)).all():
            raise InputError(f"Labels are whole numbers from 0 to {TOP_LABEL}.")
        if weights is not None:
            weights = np.asarray(weights, np.float64)
            if weights.shape != grades.shape or not (np.isfinite(weights) & (weights >= 0)).all():
                raise InputError("sample_weight needs a finite weight from 0 for each row.")
        return Examples(rows, grades.astype(np.int32), sizes, weights)

    @staticmethod
    def joined(parts: Sequence[Examples]) -> Examples:
        columns = {
            each.name: [getattr(part, each.name) for part in parts] for each in fields(Examples)
        }
        given = {name: arrays for name, arrays in columns.items() if arrays[0] is not None}
        return Examples(**{name: np.concatenate(arrays) for name, arrays in given.items()})

    def check_lengths(self) -> None:
        """For examples that `checked` did not make, since kernels do not check indexes."""
        columns = self.features, self.labels, self.weights, self.offsets
        lengths = {len(each) for each in columns if each is not None}
        if lengths != {self.group_sizes.sum()}:
            raise InputError(
                f"group_sizes add up to {self.group_sizes.sum():,} rows, but the other arrays "
                f"have the lengths {sorted(lengths)}."
            )

    def __len__(self) -> int:
        """The number of requests."""
        return len(self.group_sizes)

    @property
    def row_weights(self) -> Doubles:
        """`weights`, or 1 for each row where there are none."""
        if self.weights is None:
            return np.ones(len(self.labels))
        return np.ascontiguousarray(self.weights, np.float64)


class Ranker(ABC):
    """A frozen dataclass of arrays and numbers, which the model folder stores as it is.

    `losses` is the validation's `soft_rank` after each tree or round, those not kept included.
    It is empty if nothing was held out.
    """

    name: ClassVar[str]
    # Whether a score is the whole log-odds of a click, and not a correction to the experts' own.
    stands_alone: ClassVar[bool] = False
    feature_count: int
    losses: tuple[float, ...] = ()

    def predict(self, features: ArrayLike) -> Floats:
        """A score for each row. Only the order within a request has meaning."""
        return self._scores(self._rows(features))

    def contributions(self, features: ArrayLike) -> Floats:
        """Each feature's part in each row's score, as rows × features.

        A row's parts add up to its score, less one constant that all rows share.
        """
        return self._contributions(self._rows(features))

    def _scores(self, rows: Floats) -> Floats:
        return self._contributions(rows).sum(axis=1)

    @abstractmethod
    def _contributions(self, rows: Floats) -> Floats: ...

    @abstractmethod
    def describe(self) -> str:
        """Its kind and size, such as "LambdaMART, 120 trees"."""

    def _rows(self, features: ArrayLike) -> Floats:
        rows = np.ascontiguousarray(features, np.float32)
        if rows.ndim != 2 or rows.shape[1] != self.feature_count:
            raise InputError(f"Give rows of {self.feature_count} features, and not {rows.shape}.")
        return rows


class Learner(ABC):
    """A frozen dataclass of settings. Fitting returns a ranker, and changes nothing.

    Once a subclass says what is `fitted`, a config can name that ranker and a model can hold it.
    """

    fitted: ClassVar[type[Ranker]]

    def __init_subclass__(cls) -> None:
        if "fitted" in vars(cls):
            LEARNERS[cls.fitted.name] = cls

    @classmethod
    def configured(cls, config: Config, is_validated: bool) -> Self:
        """For training a model. Without validation, examples are few and it should be small."""
        return cls()

    def weighted(self, examples: Examples, multiples: Array) -> Examples:
        """For training a model: each row has its request's weight, and stands for `multiples`."""
        return examples

    def fit(
        self,
        features: ArrayLike,
        labels: ArrayLike,
        group_sizes: ArrayLike,
        sample_weight: ArrayLike | None = None,
    ) -> Ranker:
        return self.learn(Examples.checked(features, labels, group_sizes, sample_weight))

    @abstractmethod
    def learn(
        self,
        examples: Examples,
        validation: Examples | None = None,
        report: Report = silent,
    ) -> Ranker:
        """`validation` says when to stop."""


LEARNERS: dict[str, type[Learner]] = {}


def learners_for(kind: str) -> list[type[Learner]]:
    """The one that a config names, or all of them for "auto"."""
    if kind == "auto":
        return list(LEARNERS.values())
    if kind not in LEARNERS:
        hint = suggestion(kind, [*LEARNERS, "auto"])
        raise ConfigError(f'ranker.kind: there is no ranker "{kind}". {hint}')
    return [LEARNERS[kind]]


def soft_rank(scores: Array, examples: Examples) -> float:
    """The mean log of the chosen rows' soft rank: a loss that row order cannot move."""
    starts = examples.group_sizes.cumsum() - examples.group_sizes
    odds = np.exp(scores - np.maximum.reduceat(scores, starts).repeat(examples.group_sizes))
    chosen = np.add.reduceat(odds * (examples.labels > 0), starts)
    answered = np.maximum.reduceat(examples.labels, starts) > 0
    ranks = np.add.reduceat(odds, starts) / np.maximum(chosen, 1e-300)
    return float(np.log(ranks[answered]).sum() / max(answered.sum(), 1))
