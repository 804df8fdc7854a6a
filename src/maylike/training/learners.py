"""Fits the kind of ranker that the config names, or whichever does best on validation."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from maylike.config import Config
from maylike.kernels.arrays import Array
from maylike.opinions import scored
from maylike.progress import Report, part_of
from maylike.rankers import Examples, LambdaMART, RankBoost, Ranker, SubjectiveBayes

# With fewer answered requests than this, a ranker learns noise and does harm.
LEAST_EXAMPLES = 300
# With fewer than this, validation is too noisy to stop by, and a small ranker is grown instead.
FEW_EXAMPLES = 8000
SMALL_LEAVES, SMALL_RATE, SMALL_ROUNDS = 12, 0.04, 100
KINDS = ("lambdamart", "rankboost", "bayes")


class Trials(NamedTuple):
    """Examples, with each row's prior score and how many rows it stands for."""

    examples: Examples
    priors: Array
    multiples: Array

    @staticmethod
    def joined(parts: Sequence["Trials"]) -> "Trials":
        examples, *others = zip(*parts, strict=True)
        return Trials(Examples.joined(examples), *map(np.concatenate, others))


def fit_ranker(
    learning: list[Trials],
    checks: list[Trials],
    config: Config,
    report: Report,
    least: int = LEAST_EXAMPLES,
) -> Ranker | None:
    count, checked = (
        sum(len(each.examples) for each in parts) for parts in (learning + checks, checks)
    )
    if count < least:
        return None
    kind, is_few = config.ranker.kind, count < FEW_EXAMPLES or not checked
    if kind == "auto" and checked:
        trials, validation = Trials.joined(learning), Trials.joined(checks)
        stopping = None if is_few else validation
        rivals = [
            _fit(each, trials, stopping, config, part_of(report, n, len(KINDS)))
            for n, each in enumerate(KINDS)
        ]
        return max(rivals, key=lambda ranker: _reciprocal_rank(ranker, validation))
    if is_few:
        return _fit(kind, Trials.joined(learning + checks), None, config, report)
    return _fit(kind, Trials.joined(learning), Trials.joined(checks), config, report)


def _fit(
    kind: str, trials: Trials, validation: Trials | None, config: Config, report: Report
) -> Ranker:
    examples, chosen, running = (
        trials.examples,
        config.ranker,
        {"seed": config.seed, "threads": config.threads},
    )
    weights = np.ones(len(trials.priors)) if examples.weights is None else examples.weights
    checks = validation.examples if validation else None
    if kind == "bayes":
        return SubjectiveBayes(**running).learn(
            replace(examples, weights=weights * trials.multiples)
        )
    if kind == "rankboost":
        # It weighs a pair by both of its rows.
        rounds = 4 * chosen.trees if validation else min(chosen.trees, SMALL_ROUNDS)
        return RankBoost(rounds, **running).learn(
            replace(examples, weights=np.sqrt(weights)), checks, report
        )
    leaves, rate = chosen.leaves, chosen.learning_rate
    if validation is None:
        leaves, rate = min(leaves, SMALL_LEAVES), min(rate, SMALL_RATE)
    return LambdaMART(chosen.trees, leaves, rate, **running).learn(examples, checks, report)


def _reciprocal_rank(ranker: Ranker, trials: Trials) -> float:
    """Of each request's best chosen row, among all the rows that the kept ones stand for."""
    examples, sizes = trials.examples, trials.examples.group_sizes
    scores, starts = scored(ranker, examples.features, trials.priors), sizes.cumsum() - sizes
    bars = np.maximum.reduceat(np.where(examples.labels > 0, scores, -np.inf), starts).repeat(sizes)
    above = (examples.labels == 0) * ((scores > bars) + (scores == bars) / 2) * trials.multiples
    return float((1 / (1 + np.add.reduceat(above, starts))).mean())
