"""LambdaMART: LightGBM grows the trees, and `Forest` scores them."""

import math
import os
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from maylike.config import Config
from maylike.errors import ConfigError, InputError, ModelError
from maylike.kernels.arrays import Doubles
from maylike.kernels.threads import thread_count
from maylike.progress import Report, silent
from maylike.rankers.forest import MAX_LEAVES, Forest
from maylike.rankers.lambdas import objective
from maylike.rankers.ranker import Examples, Learner, soft_rank

# Growing stops once the latest trees, whose rates add up to the first number, have lowered the
# validation loss by less than the second.
PATIENCE, LEAST_GAIN = 5, 0.001
# With examples enough to validate, a leaf is held back more, so that trees can take longer steps.
LARGE_PENALTY, LARGE_FEATURE_SHARE = 100, 0.35
# The most leaves and the highest rate where there is no validation to stop by.
SMALL_LEAVES = 12
SMALL_RATE = 0.04
# Sorting a request for the first time takes the square of its rows.
MOST_ROWS = 10_000


@dataclass(frozen=True)
class LambdaMART(Learner):
    """`trees` is the most to grow; validation stops it earlier.

    If each request's rows share one weight, it scales the request. Otherwise every pair of
    rows weighs the product of their weights. `penalty` is L2 on the leaves' values, and each tree
    chooses among `feature_share` of the features.
    """

    fitted = Forest

    trees: int = 250
    leaves: int = MAX_LEAVES
    learning_rate: float = 0.08
    least_rows: int = 50
    seed: int = 0
    threads: int = 0
    penalty: float = 10
    feature_share: float = 0.5

    def __post_init__(self) -> None:
        if not (self.trees >= 1 and 2 <= self.leaves <= MAX_LEAVES and self.learning_rate > 0):
            raise ConfigError(
                f"LambdaMART needs a tree or more, 2 to {MAX_LEAVES} leaves and a positive "
                f"learning rate, and not {self}."
            )
        if not (self.penalty >= 0 and 0 < self.feature_share <= 1):
            raise ConfigError(
                f"LambdaMART needs a penalty from 0 and a feature share up to 1, and not {self}."
            )

    @classmethod
    def configured(cls, config: Config, is_validated: bool) -> Self:
        chosen = config.ranker
        learner = cls(
            chosen.trees,
            chosen.leaves,
            chosen.learning_rate,
            seed=config.seed,
            threads=config.threads,
        )
        if is_validated:
            return replace(learner, penalty=LARGE_PENALTY, feature_share=LARGE_FEATURE_SHARE)
        leaves, rate = min(chosen.leaves, SMALL_LEAVES), min(chosen.learning_rate, SMALL_RATE)
        return replace(learner, leaves=leaves, learning_rate=rate)

    def learn(
        self,
        examples: Examples,
        validation: Examples | None = None,
        report: Report = silent,
    ) -> Forest:
        examples.check_lengths()
        if (longest := examples.group_sizes.max()) > MOST_ROWS:
            raise InputError(
                f"LambdaMART takes up to {MOST_ROWS:,} rows a request, and one has {longest:,}. "
                "Keep fewer of its rows, or use RankBoost."
            )
        if (booster := self._booster(examples, validation)) is None:
            return Forest.flat(examples.features.shape[1])
        derivatives, losses = objective(examples, self.threads), list[float]()
        for grown in range(1, self.trees + 1):
            booster.update(fobj=lambda scores, _: derivatives(scores))
            report(grown / self.trees)
            if validation is not None:
                [checked] = booster.eval_valid(partial(_loss, validation))
                losses.append(checked[2])
                if self._has_stalled(losses):
                    break
        kept = int(np.argmin(losses)) + 1 if losses else None
        forest = Forest.from_lightgbm(booster.dump_model(kept))
        if not np.isfinite(forest.leaves).all():
            raise ModelError("The ranker diverged. Lower learning_rate under [ranker].")
        return replace(forest, losses=tuple(losses))

    def _has_stalled(self, losses: list[float]) -> bool:
        earlier = losses[: -math.ceil(PATIENCE / self.learning_rate)]
        return min(earlier, default=math.inf) - min(losses) < LEAST_GAIN

    def _booster(self, examples: Examples, validation: Examples | None) -> Any:
        """None if no feature can part the rows, which LightGBM would fail on."""
        lightgbm = _import_lightgbm()
        parameters = {
            "objective": "none",
            "metric": "none",
            "num_leaves": self.leaves,
            "learning_rate": self.learning_rate,
            "min_data_in_leaf": self.least_rows,
            "lambda_l2": self.penalty,
            "feature_fraction": self.feature_share,
            "max_bin": 63,
            "bin_construct_sample_cnt": 20_000,
            "force_col_wise": True,
            "deterministic": True,
            "seed": self.seed,
            "num_threads": thread_count(self.threads),
            "verbose": -1,
        }

        def dataset(rows: Examples, reference: Any = None) -> Any:
            return lightgbm.Dataset(
                rows.features, rows.labels, reference, init_score=rows.offsets, params=parameters
            )

        training = dataset(examples).construct()
        if not any(map(training.feature_num_bin, range(training.num_feature()))):
            return None
        booster = lightgbm.Booster(parameters, training)
        if validation is not None:
            booster.add_valid(dataset(validation, training), "validation")
        return booster


def _loss(validation: Examples, scores: Doubles, _: object) -> tuple[str, float, bool]:
    """LightGBM's own NDCG breaks ties by row order."""
    return "loss", soft_rank(scores, validation), False


def _import_lightgbm() -> Any:
    """Late, since it takes a second to import and serving does not need it."""
    # Threads that spin while they wait make training ten times slower on a busy machine.
    os.environ.setdefault("GOMP_SPINCOUNT", "20000")
    try:
        import lightgbm
    except OSError as error:
        raise ModelError(
            f"LightGBM cannot start: {error}. It needs OpenMP: "
            "`apt install libgomp1` on Debian or Ubuntu, `brew install libomp` on macOS."
        ) from None
    return lightgbm
