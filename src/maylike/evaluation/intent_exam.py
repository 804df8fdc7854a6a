"""Cuts labelled histories into some to learn from and later ones to predict."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from maylike.config import Config
from maylike.data.catalogue import Catalogue
from maylike.data.queries import Queries
from maylike.errors import InputError
from maylike.evaluation.metrics import gains, label_ranks
from maylike.intent.examples import Examples
from maylike.intent.fitting import fit_intent
from maylike.kernels.arrays import Doubles, Int32s, Int64s
from maylike.progress import Progress, silent

TEST_SHARE = 0.2
# At most this many requests × labels are asked.
MOST_CELLS = 5_000_000


@dataclass(frozen=True)
class IntentExam:
    """`labels` are those of `later`, numbered as in `past`; -1 for one that `past` lacks.

    For a validation cut that leaves `later` unseen, make another exam of `past`.
    """

    past: Examples
    later: Examples
    labels: Int32s
    catalogue: Catalogue

    @staticmethod
    def of(examples: Examples, catalogue: Catalogue, share: float = TEST_SHARE) -> IntentExam:
        """One cut in time, which pre-training obeys too. With no times, the last users."""
        log, times = examples.log, examples.times
        if times is not None and times[0] < times[-1]:
            cut = max(times[int((1 - share) * len(times))], times[times > times[0]][0])
            is_later, is_earlier_event = times >= cut, log.times < cut
        else:
            is_later = examples.latest_users(share)
            is_earlier_event = ~np.isin(log.owners, examples.owners[is_later])
        past = examples[~is_later]
        known, renumbered = np.unique(past.labels, return_inverse=True)
        if len(known) < 2 or not is_later.any():
            raise InputError(
                f"These {len(examples):,} labels cannot be cut into an earlier part with two "
                "labels to tell apart, and a later part to predict. Give more labels."
            )
        past = replace(
            past,
            is_usable=examples.is_usable & is_earlier_event,
            labels=renumbered.astype(np.int32),
            names=tuple(examples.names[number] for number in known),
        )
        numbers = np.full(len(examples.names), -1, np.int32)
        numbers[known] = np.arange(len(known))
        stride = -(-int(is_later.sum()) * len(known) // MOST_CELLS)
        later = examples[is_later][::stride]
        return IntentExam(past, later, numbers[later.labels], catalogue)

    @cached_property
    def queries(self) -> Queries:
        return self.later.queries()

    @property
    def users(self) -> Int64s:
        """Each request's user, numbered from 0."""
        return np.unique(self.later.owners, return_inverse=True)[1]

    def marks(self, config: Config, progress: Progress = silent) -> Doubles:
        """Fit only the intent model, and give each request's reciprocal rank of its label."""
        report = partial(progress, "Learning intent")
        model, _ = fit_intent(self.past, self.catalogue, config, report=report)
        ranks = label_ranks(model.probabilities(self.queries), self.labels)
        return gains(*ranks, len(model.labels))["mrr"]
