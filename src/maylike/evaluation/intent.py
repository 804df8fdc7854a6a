"""`maylike.evaluate_intent`: the intent model beside its parts and the classical baselines."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from maylike.config import Config, ConfigSource, read_config
from maylike.data.asking import checked_k
from maylike.data.dataset import Dataset
from maylike.data.shards import Shards
from maylike.errors import InputError
from maylike.evaluation.intent_exam import IntentExam
from maylike.evaluation.metrics import (
    MODEL,
    Estimate,
    calibration_error,
    figures_frame,
    figures_html,
    figures_text,
    gains,
    label_ranks,
    mean_over_users,
    unbounded_mean,
)
from maylike.intent.blend import log_losses
from maylike.intent.embedding import mean_vectors
from maylike.intent.examples import Examples
from maylike.intent.fitting import fit_intent, held_out, pretrained
from maylike.intent.model import IntentModel
from maylike.intent.opinions import BAG, EMBEDDING, LOG_SHARE, PRIOR, SEQUENCE
from maylike.intent.weighing import Weighing
from maylike.kernels.arrays import Floats
from maylike.progress import Progress, silent
from maylike.reading.events import Events
from maylike.reading.files import Source
from maylike.reading.items import Items
from maylike.reading.labels import read_labels
from maylike.training.train import ready_config

# A method's name, and how to get its probabilities by request and label.
type Methods = Iterator[tuple[str, Callable[[], Floats]]]


@dataclass(frozen=True)
class IntentEvaluation:
    """`figures[method][metric]`. `gain` is in top-1 over `best_baseline`, paired by request."""

    figures: dict[str, dict[str, Estimate]]
    best_baseline: str
    gain: Estimate
    requests: int
    users: int
    labels: int
    split: str
    notes: tuple[str, ...]

    def to_frame(self) -> pl.DataFrame:
        """The columns `method, metric, value, low, high`."""
        own = self.figures[MODEL] | {"top_1_gain": self.gain}
        return figures_frame(self.figures | {MODEL: own})

    def caption(self) -> str:
        gain = "{:+.3f}, from {:+.3f} to {:+.3f}".format(*self.gain)
        return (
            f"Which of {self.labels:,} labels, for {self.requests:,} requests by {self.users:,} "
            f"users, {self.split}; with 95% intervals. The gain in top-1 over the best baseline "
            f"({self.best_baseline}) is {gain}."
        )

    def __str__(self) -> str:
        return f"{figures_text(self.figures)}\n{self.caption()}"

    __repr__ = __str__

    def _repr_html_(self) -> str:
        return figures_html(self.figures, self.caption())


def evaluate_intent(
    events: Source | Events | Shards,
    items: Source | Items | None = None,
    config: ConfigSource = None,
    *,
    labels: Source | None = None,
    k: int = 5,
    progress: Progress = silent,
    **settings: Any,
) -> IntentEvaluation:
    """Learn from the earlier labels, and predict the later. The arguments are those of `train`."""
    chosen, k = ready_config(config, settings, progress), checked_k(k)
    if labels is None and not chosen.intent.attribute:
        raise InputError("Intent needs labels: pass --labels FILE, or --label-attribute COLUMN.")
    given = None if labels is None else read_labels(labels, chosen.data)
    dataset = Dataset.read(events, items, chosen)
    examples = Examples.of(dataset, given, chosen)
    exam = IntentExam.of(examples, dataset.catalogue)

    progress("Learning intent", 0)
    vectors = pretrained(exam.past, exam.catalogue, chosen)
    baselines = dict(_baselines(exam, vectors, chosen))
    methods = dict(_own_methods(exam, vectors, chosen, progress)) | baselines
    figures, hits = {}, {}
    for done, (method, predict) in enumerate(methods.items()):
        progress("Comparing methods", done / len(methods))
        probabilities = predict()
        hits[method] = gains(*label_ranks(probabilities, exam.labels), 1)["hit_rate"]
        figures[method] = _figures(probabilities, exam, k, chosen.seed)
    best = max(baselines, key=lambda method: hits[method].mean())
    times = examples.times
    return IntentEvaluation(
        figures,
        best,
        gain=unbounded_mean(hits[MODEL] - hits[best], exam.users),
        requests=len(exam.later),
        users=int(exam.users.max()) + 1,
        labels=len(exam.past.names),
        split="from the last users"
        if times is None or not np.ptp(times)
        else "after a cut in time",
        notes=dataset.overview.notes + examples.notes,
    )


def _figures(probabilities: Floats, exam: IntentExam, k: int, seed: int) -> dict[str, Estimate]:
    labels, users = exam.labels, exam.users
    ranks = label_ranks(probabilities, labels)
    figures = {
        f"top_{top}": mean_over_users(
            gains(*ranks, min(top, len(exam.past.names)))["hit_rate"], users
        )
        for top in (1, k)
    }
    figures["log_loss"] = unbounded_mean(log_losses(probabilities, labels), users)
    figures["calibration_error"] = calibration_error(probabilities, labels, users, seed)
    return figures


def _own_methods(exam: IntentExam, vectors: Floats, config: Config, progress: Progress) -> Methods:
    def ablated(**switches: bool) -> Floats:
        """None has a sequence model, which reads dwell and order for itself."""
        chosen = read_config(config, intent=switches, sequence="none")
        return fit_intent(exam.past, exam.catalogue, chosen, vectors)[0].probabilities(exam.queries)

    report = partial(progress, "Learning intent")
    model, _ = fit_intent(exam.past, exam.catalogue, config, vectors, report)
    yield MODEL, partial(model.probabilities, exam.queries)
    if model.sequence:
        yield f"its {config.sequence.kind} alone", partial(_alone, model, exam, SEQUENCE)
        yield f"without the {config.sequence.kind}", ablated
    has_dwell = config.intent.dwell and (exam.past.log.dwell >= 0).any()
    if has_dwell:
        yield "without dwell", partial(ablated, dwell=False)
    if config.intent.recency:
        yield "without recency", partial(ablated, recency=False)
    if has_dwell and config.intent.recency:
        yield "without either", partial(ablated, dwell=False, recency=False)
    yield "its embedding alone", partial(_alone, model, exam, EMBEDDING)
    yield "its bag alone", partial(_alone, model, exam, BAG)
    if model.pages.column:
        # Knowing that a column names the labels is much of what the model has over the baselines.
        for_ties = model.log_prior / np.float32(1000)
        counting = replace(model, weighing=Weighing(), log_prior=for_ties)
        yield f"most viewed {model.pages.column}", partial(_alone, counting, exam, LOG_SHARE)
    yield "commonest label", partial(_alone, model, exam, PRIOR)


def _alone(model: IntentModel, exam: IntentExam, opinion: int) -> Floats:
    blend = np.zeros_like(model.blend)
    blend[[PRIOR, opinion]] = 1
    return replace(model, blend=blend).probabilities(exam.queries)


def _baselines(exam: IntentExam, vectors: Floats, config: Config) -> Methods:
    # scikit-learn takes a second to import, which nothing else here needs.
    from maylike.evaluation import intent_baselines as classical

    past, asked = exam.past.queries().histories, exam.queries.histories
    labels, classes, is_check = exam.past.labels, len(exam.past.names), held_out(exam.past)
    has_vector = np.count_nonzero(vectors, axis=1) > 0
    rows, others = (
        mean_vectors(Weighing().visits(each, has_vector), vectors) for each in (past, asked)
    )
    # Means of unit vectors are short, which would put the best strength out of reach.
    scale = 1 / max(float(rows.std()), 1e-6)
    task = classical.Task(scale * rows, labels, scale * others, classes, config)
    yield "plain mean of vectors", partial(classical.logistic_regression, task, is_check)
    features = classical.Features.of(past, exam.catalogue)
    for kind, describe in (("per page", features.per_page), ("totals", features.totals)):
        task = classical.sparse_task(describe(past), labels, describe(asked), classes, config)
        for name, baseline in classical.BASELINES.items():
            yield f"{name}, {kind}", partial(baseline, task, is_check)
