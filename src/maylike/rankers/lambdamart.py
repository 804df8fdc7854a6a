"""LambdaMART: LightGBM grows the trees, and `Forest` scores them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from maylike.config import RankerSettings
from maylike.errors import ModelError
from maylike.kernels.arrays import Array, Floats
from maylike.kernels.threads import thread_count
from maylike.rankers.forest import Forest
from maylike.rankers.ranker import Examples

PATIENCE = 30
EXTRA: dict = {}


@dataclass(frozen=True)
class LambdaMART:
    """`gains` is each feature's share of the loss that the trees removed."""

    forest: Forest
    gains: Floats

    @staticmethod
    def fit(
        examples: Examples,
        validation: Examples | None = None,
        settings: RankerSettings = RankerSettings(),
        *,
        seed: int = 0,
        threads: int = 0,
        on_tree: Callable[[], None] = lambda: None,
    ) -> "LambdaMART":
        lightgbm = _import_lightgbm()
        parameters = {
            "objective": "lambdarank",
            "metric": "none",
            "num_leaves": settings.leaves,
            "learning_rate": settings.learning_rate,
            "min_data_in_leaf": 50,
            "lambda_l2": 10,
            "feature_fraction": 0.5,
            "max_bin": 63,
            "lambdarank_norm": False,
            "force_col_wise": True,
            "deterministic": True,
            "seed": seed,
            "num_threads": thread_count(threads),
            "verbose": -1,
        } | EXTRA

        def dataset(rows: Examples, reference: Any = None) -> Any:
            # LightGBM weights rows and not pairs, so a weight must hold for a whole request.
            weights = None if rows.weights is None else rows.weights.repeat(rows.group_sizes)
            return lightgbm.Dataset(
                rows.features,
                rows.labels,
                reference,
                weights,
                rows.group_sizes,
                rows.offsets,
                params=parameters,
            )

        training = dataset(examples)
        callbacks = [lambda _: on_tree()]
        checks: dict[str, Any] = {}
        if validation is not None:
            callbacks.append(lightgbm.early_stopping(PATIENCE, verbose=False))
            checks["valid_sets"] = [dataset(validation, training)]
            checks["feval"] = lambda scores, _: ("loss", pair_loss(scores, validation), False)
        booster = lightgbm.train(
            parameters, training, settings.trees, callbacks=callbacks, **checks
        )
        forest = Forest.from_lightgbm(booster.dump_model())
        if not np.isfinite(forest.leaves).all():
            raise ModelError("The ranker diverged. Lower learning_rate under [ranker].")
        gains = booster.feature_importance("gain")
        return LambdaMART(forest, (gains / max(gains.sum(), 1e-30)).astype(np.float32))

    def predict(self, features: Floats) -> Floats:
        return self.forest.predict(features)


def pair_loss(scores: Array, examples: Examples) -> float:
    """The mean log of a chosen row's soft rank. Unlike LightGBM's NDCG, row order cannot move it."""
    starts = examples.group_sizes.cumsum() - examples.group_sizes
    odds = np.exp(scores - np.maximum.reduceat(scores, starts).repeat(examples.group_sizes))
    chosen = np.add.reduceat(odds * (examples.labels > 0), starts)
    return float(np.mean(np.log(np.add.reduceat(odds, starts) / chosen)))


def _import_lightgbm() -> Any:
    """Late, since it takes a second to import and serving does not need it."""
    try:
        import lightgbm
    except OSError as error:
        raise ModelError(
            f"LightGBM cannot start: {error}. It needs OpenMP: "
            "`apt install libgomp1` on Debian or Ubuntu, `brew install libomp` on macOS."
        ) from None
    return lightgbm
