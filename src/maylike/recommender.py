"""The stages in order, on arrays: experts propose, the ranker scores, the best are kept."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, TypeVar

import numpy as np

from maylike.candidates import NOBODY, Candidates, Eligibility, Panel
from maylike.config import Config
from maylike.data.catalogue import Catalogue
from maylike.data.histories import DISLIKE
from maylike.data.queries import Queries
from maylike.embeddings.embedding import Embedding
from maylike.experts import Expert, Follower
from maylike.experts.popularity import Popularity
from maylike.experts.vectors import Embedded, RecentTaste
from maylike.kernels.arrays import Bools, Floats, Int32s, Int64s
from maylike.kernels.ragged import Ragged
from maylike.rankers import Ranker
from maylike.reranking import Reranker, list_signals, slot_prior

Kind = TypeVar("Kind", bound=Expert)

# Requests go through this many at a time, so that their proposals stay in the cache.
BATCH = 128

# Sources that are no expert.
CALLERS_OWN, ITSELF = NOBODY - 1, NOBODY - 2
_OWN_REASONS = {
    NOBODY: "Offered to fill the list",
    CALLERS_OWN: "From the given list",
    ITSELF: "You viewed this earlier",
}
# The causes of a source that does not look at the history.
_EXCUSES = ("", " (no history yet)", " (nothing in this history is known yet)")


class Cards(NamedTuple):
    """Each request's demands, best first, with their scores, and a number for each reason."""

    lists: Ragged
    reasons: Int64s


@dataclass(frozen=True)
class Recommender:
    """`by_popularity` orders every demand. `repeats` says whether seen items may come back."""

    catalogue: Catalogue
    panel: Panel
    by_popularity: Int32s
    repeats: bool
    pool_size: int
    ranker: Ranker | None = None
    reranker: Reranker | None = None

    def recommend(self, queries: Queries, k: int) -> Cards:
        candidates = self.gather(queries, k)
        scores = self.score(candidates)
        scores[np.isnan(scores)] = -1
        return self._cards(queries, candidates, scores, *candidates.lists.best(scores, k))

    def rerank(self, queries: Queries, given: Ragged, k: int) -> Cards:
        """Order the caller's lists. Nothing is added to them or filtered out."""
        candidates = self.panel.judge(queries, given)
        candidates.sources[candidates.sources == NOBODY] = CALLERS_OWN
        if self.reranker is not None:
            signals = self.list_signals(queries, candidates, self.reranker.exposure)
            scores = slot_prior(given) + self.reranker.ranker.predict(signals)
        else:
            scores = np.where(given.keys < len(self.catalogue), self.score(candidates), np.nan)
        order = _around_unknowns(given, scores)
        first_k = given.where(given.ranks < k).offsets, order[given.ranks < k]
        return self._cards(queries, candidates, scores, *first_k)

    def gather(self, queries: Queries, k: int = 0) -> Candidates:
        return self.panel.gather(queries, self.eligibility(queries), max(k, self.pool_size))

    def score(self, candidates: Candidates) -> Floats:
        """NaN for no opinion, which only a model that answers by cosine may have."""
        if self.is_embedding_only:
            return candidates.lists.values[:, -1].copy()
        if self.ranker is None:
            return candidates.prior
        return candidates.prior + self.ranker.predict(candidates.lists.values)

    def list_signals(self, queries: Queries, candidates: Candidates, exposure: Floats) -> Floats:
        return list_signals(queries, candidates, exposure, self.catalogue, self.embedding)

    def eligibility(self, queries: Queries) -> Eligibility:
        """Available items, less what each user disliked or, without repeats, has seen."""
        past = queries.histories
        barring = (past.actions == DISLIKE) & (past.demands >= 0)
        events = (barring if self.repeats else barring | past.shows_interest).nonzero()[0]
        no_values = np.empty((len(events), 0), np.float32)
        barred = Ragged(events.searchsorted(past.offsets), past.demands[events], no_values)
        return Eligibility(self.catalogue.recommendable, barred, self._spares)

    def explain(self, reason: int) -> str:
        source, cause = divmod(reason, 2**32)
        if source < 0:
            return _OWN_REASONS[source] + _EXCUSES[cause]
        expert = self.panel.experts[source]
        words = expert.explain(cause, self.catalogue)
        return words + _EXCUSES[cause] if isinstance(expert, Popularity) else words

    def adapted(self, catalogue: Catalogue, config: Config) -> "Recommender":
        """The recommender for a later snapshot of the catalogue."""
        experts = tuple(expert.adapted(catalogue, config) for expert in self.panel.experts)
        added = np.arange(len(self.catalogue), len(catalogue), dtype=np.int32)
        panel, ordered = replace(self.panel, experts=experts), np.append(self.by_popularity, added)
        return replace(self, catalogue=catalogue, panel=panel, by_popularity=ordered)

    def expert(self, kind: type[Kind]) -> Kind | None:
        return next((each for each in self.panel.experts if isinstance(each, kind)), None)

    @cached_property
    def embedding(self) -> Embedding | None:
        holders = (each for each in self.panel.experts if isinstance(each, Embedded))
        return next((holder.embedding for holder in holders), None)

    @cached_property
    def is_embedding_only(self) -> bool:
        return self.expert(RecentTaste) is not None

    def _cards(
        self,
        queries: Queries,
        candidates: Candidates,
        scores: Floats,
        offsets: Int64s,
        kept: Int64s,
    ) -> Cards:
        cards = Ragged(offsets, candidates.lists.keys[kept], scores[kept, None])
        sources, causes = candidates.sources[kept], candidates.causes[kept]
        causes[sources < 0] = 0
        cites_itself = (causes == cards.keys) & self._follows[sources]
        sources[cites_itself], causes[cites_itself] = ITSELF, 0
        # Most histories end on a known demand, which settles it.
        if (queries.latest.view(np.uint32) >= len(self.catalogue)).any():
            seen = queries.seen
            is_known = seen.where(seen.keys < len(self.catalogue)).lengths > 0
            excuses = np.where(is_known, 0, 1 + (queries.histories.lengths > 0))[cards.owners]
            causes = np.where(np.isin(sources, self._impersonal), excuses, causes)
        return Cards(cards, sources.astype(np.int64) << 32 | causes)

    @cached_property
    def _spares(self) -> Int32s:
        return self.by_popularity[self.catalogue.recommendable[self.by_popularity]]

    @cached_property
    def _follows(self) -> Bools:
        """By source; those that are no expert count from the end."""
        follows = [isinstance(expert, Follower) for expert in self.panel.experts]
        return np.array(follows + [False] * len(_OWN_REASONS))

    @cached_property
    def _impersonal(self) -> list[int]:
        experts = enumerate(self.panel.experts)
        return [NOBODY, *(source for source, each in experts if isinstance(each, Popularity))]


def _around_unknowns(given: Ragged, scores: Floats) -> Int64s:
    """The entries in order of score, while those with NaN keep their slots.

    Those are then given the score of the nearest slot above, or failing that below.
    """
    order, is_known = np.arange(len(scores)), ~np.isnan(scores)
    _, order[is_known] = given.best(scores, len(scores))
    if not is_known.all():
        ranked = given.where(is_known)
        owners, known_scores = given.owners[~is_known], np.append(scores[order[is_known]], 0)
        nearest = np.maximum(is_known.cumsum()[~is_known] - 1, ranked.offsets[owners])
        scores[~is_known] = np.where(ranked.lengths[owners] > 0, known_scores[nearest], 0)
    return order
