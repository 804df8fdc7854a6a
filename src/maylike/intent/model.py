"""A trained intent model on arrays: requests in, probabilities and their evidence out."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from maylike.data.catalogue import Catalogue
from maylike.data.queries import Queries
from maylike.intent.bag import Bag, tallies
from maylike.intent.blend import blended, softmax
from maylike.intent.embedding import SequenceEmbedding, mean_vectors
from maylike.intent.pages import Pages
from maylike.intent.weighing import Weighing
from maylike.kernels.arrays import Array, Floats
from maylike.kernels.ragged import Ragged

# What the blend weighs. The two "by mass" let a long history speak more firmly than a short one.
OPINIONS = (
    "prior", "embedding", "embedding by mass", "bag", "bag by mass", "share", "log share",
    "sequence",
)  # fmt: skip
PRIOR, EMBEDDING, EMBEDDING_BY_MASS, BAG, BAG_BY_MASS, SHARE, LOG_SHARE, SEQUENCE = range(8)
# The share of a history's weight on a label's own pages at which the logarithm levels off.
LEAST_SHARE = 0.02
SHOWN_PAGES = 3

_COMMON = "Common among visitors"
_NO_HISTORY = f"{_COMMON} (no history yet)"
_NOTHING_KNOWN = f"{_COMMON} (nothing in this history is known yet)"


class Evidence(NamedTuple):
    """A page, and its share of all that the history says for a label."""

    item: str
    title: str
    weight: float


class Intent(NamedTuple):
    """`pages` weighed most for this label, the heaviest first."""

    label: str
    probability: float
    reason: str
    pages: tuple[Evidence, ...] = ()

    @property
    def score(self) -> float:
        return self.probability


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

    def adapted(self, catalogue: Catalogue) -> "IntentModel":
        """For a later catalogue: new pages count through their attributes."""
        return replace(self, pages=self.pages.adapted(catalogue, self.labels))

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
        support = self._support(visits)
        offsets, pages = visits.offsets.tolist(), visits.keys.tolist()
        answers = []
        for request, best in enumerate(likeliest(probabilities, k)):
            own = slice(offsets[request], offsets[request + 1])
            has_events = queries.histories.lengths[request] > 0
            excuse = _COMMON if pages[own] else _NOTHING_KNOWN if has_events else _NO_HISTORY
            chances, amounts = probabilities[request, best].tolist(), support[own, best].T.tolist()
            intents = []
            for label, chance, amount in zip(best.tolist(), chances, amounts, strict=True):
                shown = _heaviest(pages[own], amount, catalogue)
                titles = "; ".join(page.title for page in shown)
                reason = f"Suggested by {titles}" if shown else excuse
                intents.append(Intent(self.labels[label], chance, reason, shown))
            answers.append(intents)
        return answers

    def visits(self, queries: Queries) -> Ragged:
        return self.weighing.visits(queries.histories, self.pages.is_known)

    def opinions(self, queries: Queries, visits: Ragged) -> Floats:
        """Logits by opinion, request and label."""
        opinions = np.zeros((len(OPINIONS), visits.size, len(self.labels)), np.float32)
        mass = visits.totals()
        size = np.log1p(mass)
        opinions[PRIOR] = self.log_prior
        opinions[EMBEDDING] = mean_vectors(visits, self._page_vectors) @ self.embedding.label_rows.T
        opinions[EMBEDDING_BY_MASS] = opinions[EMBEDDING] * size
        opinions[BAG] = self.bag.logits(visits, self.pages)
        opinions[BAG_BY_MASS] = opinions[BAG] * size
        opinions[SHARE] = tallies(visits, self.pages.named, len(self.labels)) / mass.clip(1e-30)
        opinions[LOG_SHARE] = np.log1p(opinions[SHARE] / LEAST_SHARE)
        return opinions

    def _probabilities(self, queries: Queries, visits: Ragged) -> Floats:
        logits = blended(self.opinions(queries, visits), self.blend)
        logits[visits.lengths == 0] = self.log_prior
        return softmax(logits)

    def _support(self, visits: Ragged) -> Floats:
        """What each visit adds to each label's logit, beyond what it adds to the average label."""
        blend, classes = self.blend.tolist(), len(self.labels)
        mass = visits.totals().repeat(visits.lengths, axis=0)
        size, shares = np.log1p(mass), visits.values / mass
        support = self._page_vectors[visits.keys] @ self.embedding.label_rows.T
        support *= shares * (blend[EMBEDDING] + blend[EMBEDDING_BY_MASS] * size)
        votes = tallies(self.bag.cues(visits, self.pages), self.bag.votes, classes)
        support += votes * (blend[BAG] + blend[BAG_BY_MASS] * size)
        if self.pages.column:
            alone = Ragged(np.arange(len(shares) + 1), visits.keys, shares)
            named = tallies(alone, self.pages.named, classes)
            support += blend[SHARE] * named + blend[LOG_SHARE] * np.log1p(named / LEAST_SHARE)
        return support - support.sum(axis=1, keepdims=True) / classes

    @cached_property
    def _page_vectors(self) -> Floats:
        return self.embedding.page_vectors(self.pages.parts)


def likeliest(probabilities: Floats, k: int) -> Array:
    """The numbers of each request's `k` likeliest labels, in order."""
    return (-probabilities).argsort(axis=1, kind="stable")[:, :k]


def _heaviest(pages: list[int], amounts: list[float], catalogue: Catalogue) -> tuple[Evidence, ...]:
    sums: dict[int, float] = {}
    for page, amount in zip(pages, amounts, strict=True):
        if amount > 0:
            sums[page] = sums.get(page, 0) + amount
    whole = sum(sums.values())
    return tuple(
        Evidence(catalogue.ids[page], catalogue.titles[page], sums[page] / whole)
        for page in sorted(sums, key=sums.__getitem__, reverse=True)[:SHOWN_PAGES]
    )
