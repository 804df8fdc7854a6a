"""The classical ways to predict intent, each tuned and calibrated on held-out users."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import lightgbm
import numpy as np
from scipy.sparse import csr_array, csr_matrix, hstack, safely_cast_index_arrays
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from maylike.config import Config
from maylike.data.catalogue import Catalogue
from maylike.data.histories import Histories
from maylike.intent.blend import blended, fit_blend, log_losses, softmax
from maylike.intent.fitting import descend
from maylike.kernels.arrays import Array, Bools, Floats, Int32s
from maylike.kernels.threads import thread_count

# The commonest columns are kept, up to this many columns × labels.
MOST_WEIGHTS = 4_000_000
# Stays are capped at this quantile, so that a tab left open does not rule a history.
LONGEST_STAY = 0.95
STRENGTHS = (0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100)
LEAF_SIZES = (1, 2, 5, 10, 20)
ROUNDS, PATIENCE = 500, 10
# Trees hold a number for each node and label, so a forest is grown a few at a time.
TREES, TREES_AT_ONCE = 100, 20
_LEAST_PROBABILITY = 1e-3


class Task(NamedTuple):
    """Rows of features, sparse or dense, with their labels, and other rows to predict."""

    rows: Any
    labels: Int32s
    asked: Any
    classes: int
    config: Config


@dataclass(frozen=True)
class Features:
    """Turns histories into visits and stay times, by page or in total. Counts are log-scaled."""

    catalogue: Catalogue
    usual_stay: float | None
    longest_stay: float

    @staticmethod
    def of(past: Histories, catalogue: Catalogue) -> Features:
        stays = past.interests.dwell[past.interests.dwell > 0]
        if not len(stays):
            return Features(catalogue, None, 0)
        return Features(catalogue, *np.quantile(stays, [0.5, LONGEST_STAY]).tolist())

    def per_page(self, histories: Histories) -> Any:
        return hstack([each.log1p() for each in self._sums(histories)], "csr")

    def totals(self, histories: Histories) -> Any:
        """Over all pages, and over those with each attribute value: as sums, and as shares."""
        held, columns = self.catalogue.traits.held, []
        shape = held.size, len(self.catalogue.traits)
        traits = csr_array((np.ones(len(held.keys)), held.keys, held.offsets), shape)
        for sums in self._sums(histories):
            whole, by_trait = sums.sum(axis=1)[:, None], sums @ traits
            shares = by_trait.multiply(1 / whole.clip(1e-9))
            columns += [csr_array(np.log1p(whole)), by_trait.log1p(), shares]
        return hstack(columns, "csr")

    def _sums(self, histories: Histories) -> list[Any]:
        pages = histories.interests
        amounts: list[Array] = [np.ones(len(pages.demands))]
        if self.usual_stay is not None:
            stays = np.nan_to_num(pages.dwell, nan=self.usual_stay).clip(max=self.longest_stay)
            amounts.append(stays / self.usual_stay)
        places, shape = (pages.owners, pages.demands), (len(pages), len(self.catalogue))
        return [csr_array((amount, places), shape) for amount in amounts]


def sparse_task(rows: Any, labels: Int32s, asked: Any, classes: int, config: Config) -> Task:
    uses = np.bincount(rows.indices, minlength=rows.shape[1])
    kept = (-uses).argsort(kind="stable")[: min(np.count_nonzero(uses), MOST_WEIGHTS // classes)]
    return Task(_narrowed(rows[:, kept]), labels, _narrowed(asked[:, kept]), classes, config)


def _narrowed(rows: Any) -> Any:
    """As scikit-learn's trees and LightGBM want them: the matrix class, and 32 bits throughout."""
    return csr_matrix((rows.data, *safely_cast_index_arrays(rows)), rows.shape, np.float32)


def logistic_regression(task: Task, is_check: Bools) -> Floats:
    return _tuned(_regress, STRENGTHS, task, is_check)


def random_forest(task: Task, is_check: Bools) -> Floats:
    return _tuned(_grow_forest, LEAF_SIZES, task, is_check)


def gbdt(task: Task, is_check: Bools) -> Floats:
    rounds = ROUNDS // 10
    if is_check.any():
        trial = _trial(task, is_check)
        checks = lightgbm.Dataset(trial.asked, task.labels[is_check])
        stop = lightgbm.early_stopping(PATIENCE, verbose=False)
        booster = _boost(trial, ROUNDS, valid_sets=[checks], callbacks=[stop])
        rounds = booster.best_iteration or ROUNDS
        weights = _calibration(trial, booster.predict(trial.asked), task.labels[is_check])
    given = _boost(task, rounds).predict(task.asked)
    return _calibrated(task, given, weights) if is_check.any() else np.asarray(given)


BASELINES = {
    "logistic regression": logistic_regression,
    "GBDT": gbdt,
    "random forest": random_forest,
}


def _tuned(
    predict: Callable[[Task, Any], Array], values: Sequence[Any], task: Task, is_check: Bools
) -> Floats:
    trial, labels = _trial(task, is_check), task.labels[is_check]
    if not len(labels) or len(np.unique(trial.labels)) < 2:
        return predict(task, values[len(values) // 2])
    weights = {}

    def loss(value: Any) -> float:
        given = predict(trial, value)
        weights[value] = _calibration(trial, given, labels)
        return float(log_losses(_calibrated(trial, given, weights[value]), labels).mean())

    best = descend(values, loss)
    return _calibrated(task, predict(task, best), weights[best])


def _trial(task: Task, is_check: Bools) -> Task:
    rows = task.rows
    return task._replace(rows=rows[~is_check], labels=task.labels[~is_check], asked=rows[is_check])


def _opinions(task: Task, given: Any) -> Floats:
    counts = np.bincount(task.labels, minlength=task.classes) + 0.5
    prior = np.broadcast_to(counts / counts.sum(), given.shape)
    return np.log([prior, given + _LEAST_PROBABILITY * prior]).astype(np.float32)


def _calibration(task: Task, given: Any, labels: Int32s) -> Floats:
    return fit_blend(_opinions(task, given), labels, np.array([0, 1], np.float32))


def _calibrated(task: Task, given: Any, weights: Floats) -> Floats:
    return softmax(blended(_opinions(task, given), weights))


def _predictions(estimator: Any, task: Task, **fitting: Any) -> Array:
    probabilities = np.zeros((task.asked.shape[0], task.classes))
    with warnings.catch_warnings():
        # Neither a slow last digit nor many rare labels is something for the user to fix.
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.filterwarnings("ignore", "The number of unique classes")
        estimator.fit(task.rows, task.labels, **fitting)
    probabilities[:, estimator.classes_] = estimator.predict_proba(task.asked)
    return probabilities


def _regress(task: Task, strength: float) -> Array:
    # Weighing every row is the same as setting C, which scikit-learn 1.10 renames and inverts.
    weights = np.full(len(task.labels), strength, np.float64)
    return _predictions(LogisticRegression(max_iter=200), task, sample_weight=weights)


def _grow_forest(task: Task, leaf_size: int) -> Array:
    grove = partial(
        RandomForestClassifier,
        TREES_AT_ONCE,
        min_samples_leaf=leaf_size,
        n_jobs=thread_count(task.config.threads),
    )
    seeds = np.random.default_rng(task.config.seed).integers(2**31, size=TREES // TREES_AT_ONCE)
    return np.mean([_predictions(grove(random_state=seed), task) for seed in seeds], axis=0)


def _boost(task: Task, rounds: int, **options: Any) -> lightgbm.Booster:
    parameters = {
        "objective": "multiclass",
        "num_class": task.classes,
        "learning_rate": 0.1,
        "num_leaves": 8,
        "min_data_in_leaf": 5,
        "feature_fraction": 0.3,
        # Without these two, a rare label's first trees overshoot and never recover.
        "lambda_l2": 2,
        "max_delta_step": 3,
        "max_bin": 31,
        "force_col_wise": True,
        "num_threads": thread_count(task.config.threads),
        "seed": task.config.seed,
        "verbosity": -1,
    }
    return lightgbm.train(parameters, lightgbm.Dataset(task.rows, task.labels), rounds, **options)
