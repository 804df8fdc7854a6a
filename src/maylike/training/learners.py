"""Fits the kind of ranker that the config names, or whichever does best on validation."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from maylike.config import Config
from maylike.kernels.arrays import Array
from maylike.opinions import scored
from maylike.progress import Report, part_of
from maylike.rankers import Examples, LambdaMART, Learner, Ranker, learners_for

# With fewer answered requests than this, a ranker learns noise and does harm.
LEAST_EXAMPLES = 300
# With fewer than this, validation is too noisy to stop by, and a small ranker is grown instead.
FEW_EXAMPLES = 8000


class Trials(NamedTuple):
    """Examples, with each row's prior score and how many rows it stands for."""

    examples: Examples
    priors: Array
    multiples: Array

    @staticmethod
    def joined(parts: Sequence[Trials]) -> Trials:
        examples, *others = zip(*parts, strict=True)
        return Trials(Examples.joined(examples), *map(np.concatenate, others))


def fit_ranker(
    learning: list[Trials],
    checks: list[Trials],
    config: Config,
    report: Report,
    least: int = LEAST_EXAMPLES,
) -> Ranker | None:
    count = sum(len(each.examples) for each in learning + checks)
    if count < least:
        return None
    kinds = learners_for(config.ranker.kind)
    is_checked = any(len(each.examples) for each in checks)
    is_few = count < FEW_EXAMPLES or not is_checked
    if len(kinds) > 1 and is_checked:
        trials = Trials.joined(learning)
        validation = Trials.joined(checks)
        stopping = None if is_few else validation
        rivals = [
            _fit(each, trials, stopping, config, part_of(report, n, len(kinds)))
            for n, each in enumerate(kinds)
        ]
        return max(rivals, key=lambda ranker: _reciprocal_rank(ranker, validation))
    kind = kinds[0] if len(kinds) == 1 else LambdaMART
    if is_few:
        return _fit(kind, Trials.joined(learning + checks), None, config, report)
    return _fit(kind, Trials.joined(learning), Trials.joined(checks), config, report)


def _fit(
    kind: type[Learner], trials: Trials, validation: Trials | None, config: Config, report: Report
) -> Ranker:
    learner = kind.configured(config, validation is not None)
    examples = learner.weighted(trials.examples, trials.multiples)
    return learner.learn(examples, validation.examples if validation else None, report)


def _reciprocal_rank(ranker: Ranker, trials: Trials) -> float:
    """Of each request's best chosen row, among all the rows that the kept ones stand for."""
    examples, sizes = trials.examples, trials.examples.group_sizes
    scores, starts = scored(ranker, examples.features, trials.priors), sizes.cumsum() - sizes
    bars = np.maximum.reduceat(np.where(examples.labels > 0, scores, -np.inf), starts).repeat(sizes)
    above = (examples.labels == 0) * ((scores > bars) + (scores == bars) / 2) * trials.multiples
    return float((1 / (1 + np.add.reduceat(above, starts))).mean())
