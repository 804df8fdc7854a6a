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
from maylike.kernels.arrays import Array, Floats, Int32s, Int64s
from maylike.kernels.jit import kernel
from maylike.kernels.ragged import Ragged
from maylike.sequence.classifier import SequenceClassifier

# What the blend weighs. Those "by mass" let a long history speak more firmly than a short one, and
# the "sharp" one listens to its heaviest pages.
OPINIONS = (
    "prior", "embedding", "embedding by mass", "bag", "latest bag", "even bag", "bag by mass",
    "outlook", "share", "log share", "sharp share", "sequence",
)  # fmt: skip
PRIOR, EMBEDDING, EMBEDDING_BY_MASS, BAG, LATEST_BAG, EVEN_BAG, BAG_BY_MASS, OUTLOOK = range(8)
SHARE, LOG_SHARE, SHARP_SHARE, SEQUENCE = range(8, 12)
# The sharp share raises the pages' weights to this power.
SHARPNESS = 5
OUTLOOK_SHARPNESS = 3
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
        return self._probabilities(visits, self.opinions(queries, visits))

    def vectors(self, queries: Queries) -> Floats:
        """Each history's sequence embedding; zeros if it has no known page."""
        return mean_vectors(self.visits(queries), self._page_vectors)[:, : self.dim]

    def answer(self, queries: Queries, k: int, catalogue: Catalogue) -> list[list[Intent]]:
        """Each request's `k` likeliest labels, with the pages that weighed most."""
        visits = self.visits(queries)
        cues = self.bag.cues(visits, self.pages)
        opinions = self._opinions(queries, visits, cues)
        probabilities = self._probabilities(visits, opinions)
        best = likeliest(probabilities, k)
        support = self._support(visits, cues, opinions)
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
        opinions = np.zeros((len(OPINIONS), visits.size, len(self.labels)), np.float32)
        size = np.log1p(visits.totals())
        opinions[PRIOR] = self.log_prior
        opinions[EMBEDDING] = mean_vectors(visits, self._page_vectors) @ self.embedding.label_rows.T
        opinions[EMBEDDING_BY_MASS] = opinions[EMBEDDING] * size
        opinions[BAG:BAG_BY_MASS] = self.bag.logits(visits, cues)
        sharp = visits.with_values(visits.values**OUTLOOK_SHARPNESS).normalised()
        opinions[OUTLOOK] = np.log1p(tallies(sharp, self.outlook, len(self.labels))[0])
        opinions[BAG_BY_MASS] = opinions[BAG] * size
        if self.pages.column:
            opinions[SHARE:SEQUENCE] = own_shares(visits, self.pages, len(self.labels))
        if self.sequence:
            opinions[SEQUENCE] = self.sequence.logits(queries) - self.sequence.prior
        return opinions

    def _probabilities(self, visits: Ragged, opinions: Floats) -> Floats:
        logits = blended(opinions, self.blend)
        logits[visits.lengths == 0] = self.log_prior
        return softmax(logits)

    def _support(self, visits: Ragged, cues: Ragged, opinions: Floats) -> Floats:
        """What each visit adds to each label's logit, apart from the outlook and the network."""
        support = self._page_vectors.take(visits.keys, axis=0) @ self.embedding.label_rows.T
        votes = tallies(cues, self.bag.votes, len(self.labels))
        _weigh_support(support, votes, visits, *self.pages.named[:2], opinions, self.blend)
        return support

    @cached_property
    def _page_vectors(self) -> Floats:
        return self.embedding.page_vectors(self.pages.parts)


def own_shares(visits: Ragged, pages: Pages, classes: int) -> Floats:
    """The share of each history's weight on each label's own pages: plain, logarithmic, sharp."""
    return _own_shares(visits, pages.named.offsets, pages.named.keys, classes)


@kernel
def _own_shares(visits: Ragged, offsets: Int64s, named: Int32s, classes: int) -> Floats:
    shares = np.zeros((3, len(visits.offsets) - 1, classes), np.float32)
    for history in range(shares.shape[1]):
        own = range(visits.offsets[history], visits.offsets[history + 1])
        mass = sharp_mass = 0.0
        for visit in own:
            mass += visits.values[visit, 0]
            sharp_mass += np.float64(visits.values[visit, 0]) ** SHARPNESS
        for visit in own:
            page, weight = visits.keys[visit], np.float64(visits.values[visit, 0])
            for entry in range(offsets[page], offsets[page + 1]):
                label = named[entry]
                shares[0, history, label] += weight / mass
                shares[1, history, label] = np.log1p(shares[0, history, label] / LEAST_SHARE)
                shares[2, history, label] += weight**SHARPNESS / sharp_mass
    return shares


@kernel
def _weigh_support(
    support: Floats, votes: Floats, visits: Ragged, offsets: Int64s, named: Int32s,
    opinions: Floats, blend: Floats,
) -> None:  # fmt: skip
    """Blend each visit's logits from the embedding, in `support`, with its other opinions."""
    for history in range(len(visits.offsets) - 1):
        first, stop = visits.offsets[history], visits.offsets[history + 1]
        mass = visits.values[first:stop].sum()
        size = np.log1p(mass)
        for visit in range(first, stop):
            share, page = visits.values[visit, 0] / mass, visits.keys[visit]
            for label in range(support.shape[1]):
                support[visit, label] *= share * (
                    blend[EMBEDDING] + blend[EMBEDDING_BY_MASS] * size
                )
                support[visit, label] += blend[BAG_BY_MASS] * size * votes[0, visit, label]
                for view in range(len(votes)):
                    support[visit, label] += blend[BAG + view] * votes[view, visit, label]
            # A label's own pages split what they say together, since the logarithm is not a sum.
            for label in named[offsets[page] : offsets[page + 1]]:
                part = share / (opinions[SHARE, history, label] + 1e-30)
                for opinion in range(SHARE, SEQUENCE):
                    support[visit, label] += (
                        part * blend[opinion] * opinions[opinion, history, label]
                    )


def likeliest(probabilities: Floats, k: int) -> Array:
    """The numbers of each request's `k` likeliest labels, in order."""
    return (-probabilities).argsort(axis=1, kind="stable")[:, :k].copy()
