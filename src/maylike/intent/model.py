"""A trained intent model on arrays: requests in, probabilities and their evidence out."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from maylike.data.catalogue import Catalogue
from maylike.data.queries import Queries
from maylike.intent.bag import Bag, tallies
from maylike.intent.blend import blended, softmax
from maylike.intent.embedding import SequenceEmbedding, mean_vectors
from maylike.intent.evidence import COMMON, NO_HISTORY, NOTHING_KNOWN, Intent, heaviest, worded
from maylike.intent.pages import Pages
from maylike.intent.weighing import Weighing
from maylike.kernels.arrays import Array, Floats
from maylike.kernels.ragged import Ragged
from maylike.sequence.classifier import SequenceClassifier

# What the blend weighs. The two "by mass" let a long history speak more firmly than a short one.
OPINIONS = (
    "prior", "embedding", "embedding by mass", "bag", "bag by mass", "share", "log share",
    "sequence",
)  # fmt: skip
PRIOR, EMBEDDING, EMBEDDING_BY_MASS, BAG, BAG_BY_MASS, SHARE, LOG_SHARE, SEQUENCE = range(8)
# The share of a history's weight on a label's own pages at which the logarithm levels off.
LEAST_SHARE = 0.02


@dataclass(frozen=True)
class IntentModel:
    """`blend` has a weight for each of the OPINIONS. Columns of probabilities follow `labels`."""

    labels: tuple[str, ...]
    log_prior: Floats
    weighing: Weighing
    pages: Pages
    embedding: SequenceEmbedding
    dim: int
    bag: Bag
    blend: Floats
    sequence: SequenceClassifier | None = None

    def adapted(self, catalogue: Catalogue) -> "IntentModel":
        """For a later catalogue: new pages count through their attributes."""
        sequence = self.sequence and self.sequence.adapted(catalogue)
        return replace(self, pages=self.pages.adapted(catalogue, self.labels), sequence=sequence)

    def probabilities(self, queries: Queries) -> Floats:
        """By request and label. A history with no known page gets the prior."""
        return self._probabilities(queries, self.visits(queries))

    def vectors(self, queries: Queries) -> Floats:
        """Each history's sequence embedding; zeros if it has no known page."""
        return mean_vectors(self.visits(queries), self._page_vectors)[:, : self.dim]

    def answer(self, queries: Queries, k: int, catalogue: Catalogue) -> list[list[Intent]]:
        """Each request's `k` likeliest labels, with the pages that weighed most."""
        visits = self.visits(queries)
        probabilities = self._probabilities(queries, visits)
        best = likeliest(probabilities, k)
        pages, weights = heaviest(visits.offsets, visits.keys, self._support(visits), best)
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
        opinions = np.zeros((len(OPINIONS), visits.size, len(self.labels)), np.float32)
        size = np.log1p(visits.totals())
        opinions[PRIOR] = self.log_prior
        opinions[EMBEDDING] = mean_vectors(visits, self._page_vectors) @ self.embedding.label_rows.T
        opinions[EMBEDDING_BY_MASS] = opinions[EMBEDDING] * size
        opinions[BAG] = self.bag.logits(visits, self.pages)
        opinions[BAG_BY_MASS] = opinions[BAG] * size
        if self.pages.column:
            shares = own_shares(visits.normalised(), self.pages, len(self.labels))
            opinions[SHARE], opinions[LOG_SHARE] = shares
        if self.sequence:
            opinions[SEQUENCE] = self.sequence.logits(queries) - self.sequence.prior
        return opinions

    def _probabilities(self, queries: Queries, visits: Ragged) -> Floats:
        logits = blended(self.opinions(queries, visits), self.blend)
        logits[visits.lengths == 0] = self.log_prior
        return softmax(logits)

    def _support(self, visits: Ragged) -> Floats:
        """What each visit adds to each label's logit, apart from the sequence model's."""
        blend, classes = self.blend.tolist(), len(self.labels)
        mass = visits.totals().repeat(visits.lengths, axis=0)
        size, shares = np.log1p(mass), visits.values / mass
        support = self._page_vectors[visits.keys] @ self.embedding.label_rows.T
        support *= shares * (blend[EMBEDDING] + blend[EMBEDDING_BY_MASS] * size)
        votes = tallies(self.bag.cues(visits, self.pages), self.bag.votes, classes)
        support += votes * (blend[BAG] + blend[BAG_BY_MASS] * size)
        if self.pages.column:
            alone = Ragged(np.arange(len(shares) + 1), visits.keys, shares)
            share, log_share = own_shares(alone, self.pages, classes)
            support += blend[SHARE] * share + blend[LOG_SHARE] * log_share
        return support

    @cached_property
    def _page_vectors(self) -> Floats:
        return self.embedding.page_vectors(self.pages.parts)


def own_shares(shares: Ragged, pages: Pages, classes: int) -> tuple[Floats, Floats]:
    """The share of each history's weight that is on each label's own pages, and its logarithm."""
    own = tallies(shares, pages.named, classes)
    return own, np.log1p(own / LEAST_SHARE)


def likeliest(probabilities: Floats, k: int) -> Array:
    """The numbers of each request's `k` likeliest labels, in order."""
    return (-probabilities).argsort(axis=1, kind="stable")[:, :k].copy()
