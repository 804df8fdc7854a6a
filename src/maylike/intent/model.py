"""A trained intent model on arrays: requests in, probabilities and their evidence out."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from maylike.data.catalogue import Catalogue
from maylike.data.queries import Queries
from maylike.embeddings.content import weighted_sums
from maylike.embeddings.index import unit_rows
from maylike.intent.bag import Bag, by_history, tallies
from maylike.intent.embedding import SequenceEmbedding, mean_vectors, to_probabilities
from maylike.intent.evidence import COMMON, NO_HISTORY, NOTHING_KNOWN, Intent, heaviest, worded
from maylike.intent.opinions import PRIOR, SEQUENCE, Knowledge, opinions_of, support_of
from maylike.intent.pages import Pages
from maylike.intent.weighing import Weighing
from maylike.kernels.arrays import Array, Floats, Int64s
from maylike.kernels.jit import kernel
from maylike.kernels.lanes import Width, width_of
from maylike.kernels.ragged import Ragged
from maylike.sequence.classifier import SequenceClassifier


@dataclass(frozen=True)
class IntentModel:
    """`blend` has weights for the first OPINIONS. Columns of probabilities follow `labels`."""

    labels: tuple[str, ...]
    log_prior: Floats
    weighing: Weighing
    pages: Pages
    embedding: SequenceEmbedding
    dim: int
    bag: Bag
    outlook: Ragged
    blend: Floats
    sequence: SequenceClassifier | None = None

    def adapted(self, catalogue: Catalogue) -> IntentModel:
        """For a later catalogue: new pages count through their attributes."""
        sequence = self.sequence and self.sequence.adapted(catalogue)
        return replace(self, pages=self.pages.adapted(catalogue, self.labels), sequence=sequence)

    def probabilities(self, queries: Queries) -> Floats:
        """By request and label. A history with no known page gets the prior."""
        visits = self.visits(queries)
        return _probabilities(self.opinions(queries, visits), self.blend, visits.offsets)

    def vectors(self, queries: Queries) -> Floats:
        """Each history's sequence embedding; zeros if it has no known page."""
        return mean_vectors(self.visits(queries), self._known.page_vectors)[:, : self.dim]

    def answer(self, queries: Queries, k: int, catalogue: Catalogue) -> list[list[Intent]]:
        """Each request's `k` likeliest labels, with the pages that weighed most."""
        visits = self.visits(queries)
        cues = self.bag.cues(visits, self.pages)
        opinions = self._opinions(queries, visits, cues)
        probabilities = _probabilities(opinions, self.blend, visits.offsets)
        best = likeliest(probabilities, k)
        votes = tallies(cues, self.bag.votes, len(self.labels))
        support = support_of(visits, votes, opinions, self.blend, self._known, self._width)
        pages, weights = heaviest(visits.offsets, visits.keys, support, best)
        answers = []
        for request, labels in enumerate(best):
            excuse = COMMON
            if visits.offsets[request] == visits.offsets[request + 1]:
                excuse = NOTHING_KNOWN if queries.histories.lengths[request] else NO_HISTORY
            columns = labels, probabilities[request][labels], pages[request], weights[request]
            rows = zip(*[column.tolist() for column in columns], strict=True)
            answers.append(
                [
                    worded(self.labels[label], chance, shown, shares, excuse, catalogue)
                    for label, chance, shown, shares in rows
                ]
            )
        return answers

    def visits(self, queries: Queries) -> Ragged:
        return self.weighing.visits(queries.histories, self.pages.is_known)

    def opinions(self, queries: Queries, visits: Ragged) -> Floats:
        """Logits by opinion, request and label."""
        return self._opinions(queries, visits, self.bag.cues(visits, self.pages))

    def _opinions(self, queries: Queries, visits: Ragged, cues: Ragged) -> Floats:
        opinions = opinions_of(visits, by_history(cues, visits), self._known, self._width)
        if self.sequence:
            opinions[SEQUENCE] = self.sequence.logits(queries) - self.sequence.prior
        return opinions

    @cached_property
    def _known(self) -> Knowledge:
        vectors, named = self.embedding.page_vectors(self.pages.parts), self.pages.named
        # Pages that are added after training must not change what the others say.
        learned = named.where(named.owners < self.pages.trained)
        centres = unit_rows(weighted_sums(learned.transposed(len(self.labels)), vectors))
        label_rows, votes = self.embedding.label_rows, self.bag.votes
        return Knowledge(self.log_prior, vectors, label_rows, centres, votes, self.outlook, named)

    @cached_property
    def _width(self) -> Width:
        return width_of(self.embedding.label_rows.shape[1])


@kernel
def _probabilities(opinions: Floats, blend: Floats, visit_offsets: Int64s) -> Floats:
    chances = np.zeros(opinions.shape[1:], np.float32)
    for history in range(len(chances)):
        is_empty = visit_offsets[history] == visit_offsets[history + 1]
        for opinion in range(len(blend)):
            weight = np.float32(opinion == PRIOR) if is_empty else blend[opinion]
            for label in range(chances.shape[1]):
                chances[history, label] += weight * opinions[opinion, history, label]
        to_probabilities(chances[history])
    return chances


def likeliest(probabilities: Floats, k: int) -> Array:
    """The numbers of each request's `k` likeliest labels, in order."""
    return (-probabilities).argsort(axis=1, kind="stable")[:, :k].copy()
