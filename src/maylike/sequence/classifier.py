"""Labels a history with a network that reads it in order."""

from dataclasses import dataclass, replace

import numpy as np

from maylike.config import Config
from maylike.data.catalogue import Catalogue
from maylike.data.queries import Queries
from maylike.kernels.arrays import Bools, Floats, Int32s
from maylike.progress import Report, silent
from maylike.sequence.encoder import SequenceEncoder
from maylike.sequence.extra import require_training


@dataclass(frozen=True)
class SequenceClassifier:
    """`head` has a row for each class. `prior` is the log of each class's share of the labels."""

    encoder: SequenceEncoder
    head: Floats
    prior: Floats

    @staticmethod
    def fit(
        queries: Queries,
        labels: Int32s,
        classes: int,
        is_check: Bools,
        catalogue: Catalogue,
        config: Config,
        report: Report = silent,
    ) -> SequenceClassifier:
        """Learn from the rows that are not `is_check`, until the others stop improving."""
        require_training()
        from maylike.sequence.learning.labels import learn_labels

        counts = 1 + np.bincount(labels[~is_check], minlength=classes)
        prior = np.log(counts / counts.sum()).astype(np.float32)
        lesson = queries.histories, labels, prior, is_check
        encoder, head = learn_labels(*lesson, catalogue, config, report)
        return SequenceClassifier(encoder, head, prior)

    def logits(self, queries: Queries) -> Floats:
        """A row for each request. A history in which nothing is known gets the prior."""
        states, _ = self.encoder.encode(queries.histories)
        return np.einsum("qd,cd->qc", states, self.head) + self.prior

    def adapted(self, catalogue: Catalogue) -> SequenceClassifier:
        """For a later snapshot of the catalogue, so that new pages count by their attributes."""
        return replace(self, encoder=self.encoder.adapted(catalogue))
