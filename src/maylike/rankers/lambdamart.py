"""LambdaMART: LightGBM grows the trees, and `Forest` scores them."""

import os
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from maylike.config import Config
from maylike.errors import ConfigError, InputError, ModelError
from maylike.kernels.arrays import Doubles
from maylike.kernels.threads import thread_count
from maylike.progress import Report, silent
from maylike.rankers.forest import MAX_LEAVES, Forest
from maylike.rankers.lambdas import has_uneven_weights, lambdas
from maylike.rankers.ranker import Examples, Learner, soft_rank

PATIENCE = 40
# The most leaves and the highest rate where there is no validation to stop by.
SMALL_LEAVES = 12
SMALL_RATE = 0.04
# LightGBM's limit on one request's rows.
MOST_ROWS = 10_000


@dataclass(frozen=True)
class LambdaMART(Learner):
    """`trees` is the most to grow; validation stops it earlier.

    If each request's rows share one weight, it scales the request. Otherwise every pair of
    rows weighs the product of their weights.
    """

    fitted = Forest

    trees: int = 250
    leaves: int = MAX_LEAVES
    learning_rate: float = 0.08
    least_rows: int = 50
    seed: int = 0
    threads: int = 0

    def __post_init__(self) -> None:
        if not (self.trees >= 1 and 2 <= self.leaves <= MAX_LEAVES and self.learning_rate > 0):
            raise ConfigError(
                f"LambdaMART needs a tree or more, 2 to {MAX_LEAVES} leaves and a positive "
                f"learning rate, and not {self}."
            )

    @classmethod
    def configured(cls, config: Config, is_validated: bool) -> Self:
        chosen = config.ranker
        leaves = chosen.leaves if is_validated else min(chosen.leaves, SMALL_LEAVES)
        rate = chosen.learning_rate if is_validated else min(chosen.learning_rate, SMALL_RATE)
        return cls(chosen.trees, leaves, rate, seed=config.seed, threads=config.threads)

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
        lightgbm = _import_lightgbm()
        parameters: dict[str, Any] = {
            "objective": "lambdarank",
            "metric": "none",
            "num_leaves": self.leaves,
            "learning_rate": self.learning_rate,
            "min_data_in_leaf": self.least_rows,
            "lambda_l2": 10,
            "feature_fraction": 0.5,
            "max_bin": 63,
            "lambdarank_norm": False,
            "force_col_wise": True,
            "deterministic": True,
            "seed": self.seed,
            "num_threads": thread_count(self.threads),
            "verbose": -1,
        }

        def dataset(rows: Examples, reference: Any = None) -> Any:
            columns = {
                "weight": rows.weights,
                "group": rows.group_sizes,
                "init_score": rows.offsets,
            }
            return lightgbm.Dataset(
                rows.features, rows.labels, reference, params=parameters, **columns
            )

        training = dataset(examples)
        callbacks = [lambda state: report((state.iteration + 1) / self.trees)]
        checks: dict[str, Any] = {}
        losses: list[float] = []
        if validation is not None:

            def judge(scores: Doubles, _: object) -> tuple[str, float, bool]:
                losses.append(soft_rank(scores, validation))
                return "loss", losses[-1], False

            # LightGBM's own NDCG breaks ties by row order.
            callbacks.append(lightgbm.early_stopping(PATIENCE, verbose=False))
            checks["valid_sets"] = [dataset(validation, training)]
            checks["feval"] = judge
        if has_uneven_weights(examples):
            parameters = parameters | {"objective": lambda scores, _: lambdas(scores, examples)}
        booster = lightgbm.train(parameters, training, self.trees, callbacks=callbacks, **checks)
        forest = Forest.from_lightgbm(booster.dump_model())
        if not np.isfinite(forest.leaves).all():
            raise ModelError("The ranker diverged. Lower learning_rate under [ranker].")
        return replace(forest, losses=tuple(losses))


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
