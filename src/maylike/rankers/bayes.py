"""Subjective Bayes: each feature is a witness that multiplies the odds of a click."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from maylike.config import Config
from maylike.errors import ConfigError
from maylike.kernels.arrays import Array
from maylike.progress import Report, silent
from maylike.rankers.bins import Bins, bin_sums, check_bin_count
from maylike.rankers.ranker import Examples, Learner
from maylike.rankers.steps import Steps


@dataclass(frozen=True)
class Evidence(Steps):
    """A score is the log-odds of a click: `base` is the prior's, and a height a log likelihood
    ratio. Features count as independent, so two copies of one count twice."""

    name = "bayes"
    stands_alone = True

    def describe(self) -> str:
        return f"Subjective Bayes, {self.feature_count} features"


@dataclass(frozen=True)
class SubjectiveBayes(Learner):
    """Counts clicks in each feature's bins. Any label above 0 is a click.

    `smoothing` is the weight of the rows, at the overall click rate, that every bin is given
    to start with. Groups, offsets and validation play no part.
    """

    fitted = Evidence

    bins: int = 16
    smoothing: float = 50.0
    seed: int = 0
    threads: int = 0

    def __post_init__(self) -> None:
        check_bin_count("SubjectiveBayes", self.bins)
        if not 0 < self.smoothing < np.inf:
            raise ConfigError(f"SubjectiveBayes needs smoothing above 0, and not {self.smoothing}.")

    @classmethod
    def configured(cls, config: Config, is_validated: bool) -> Self:
        return cls(seed=config.seed, threads=config.threads)

    def weighted(self, examples: Examples, multiples: Array) -> Examples:
        return replace(examples, weights=examples.row_weights * multiples)

    def learn(
        self,
        examples: Examples,
        validation: Examples | None = None,
        report: Report = silent,
    ) -> Evidence:
        examples.check_lengths()
        bins = Bins.fit(examples.features, examples.weights, self.bins, self.seed)
        codes = bins.assign(examples.features, self.threads)
        weights = examples.row_weights
        is_click = examples.labels > 0
        clicks = weights * is_click
        passes = weights * ~is_click
        table = np.zeros(bins.edges.shape)
        prior = 0.0
        # With only one outcome there is no evidence, and every row scores 0.
        if clicks.any() and passes.any():
            # Over each outcome's total, the start is one share, and an empty bin's ratio is 1.
            start = self.smoothing / weights.sum()
            given_click = bin_sums(codes, clicks) / clicks.sum() + start
            given_pass = bin_sums(codes, passes) / passes.sum() + start
            table = np.log(given_click / given_pass)
            prior = float(np.log(clicks.sum() / passes.sum()))
        report(1)
        return Evidence.from_table(bins, table, prior)
