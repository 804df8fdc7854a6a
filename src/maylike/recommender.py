"""The stages in order, on arrays: experts propose, the ranker scores, the best are kept."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from maylike.candidates import NOBODY, Candidates, Eligibility, Panel
from maylike.data.catalogue import Catalogue
from maylike.data.queries import Queries
from maylike.kernels.arrays import Floats, Int32s, Int64s
from maylike.kernels.ragged import Ragged
from maylike.rankers import Ranker
from maylike.reading.actions import KNOWN_ACTIONS

# Requests go through this many at a time, so that their proposals stay in the cache.
BATCH = 128

NO_HISTORY, UNKNOWN_HISTORY, CALLERS_OWN = NOBODY - 1, NOBODY - 2, NOBODY - 3
_OWN_REASONS = {
    NOBODY: "Popular, and offered to fill the list",
    NO_HISTORY: "Popular right now (no history yet)",
    UNKNOWN_HISTORY: "Popular right now (nothing in this history is known yet)",
    CALLERS_OWN: "From the given list",
}
_DISLIKE = KNOWN_ACTIONS.index("dislike")


class Cards(NamedTuple):
    """Each request's demands, best first, with their scores, and a number for each reason."""

    lists: Ragged
    reasons: Int64s


@dataclass(frozen=True)
class Recommender:
    """`by_popularity` orders every demand. `repeats` says whether seen items may come back."""

    catalogue: Catalogue
    panel: Panel
    ranker: Ranker | None
    by_popularity: Int32s
    repeats: bool
    pool_size: int

    def recommend(self, queries: Queries, k: int) -> Cards:
        return self._cards(queries, self.gather(queries, k), k)

    def rerank(self, queries: Queries, given: Ragged, k: int) -> Cards:
        """Order the caller's lists. Nothing is added to them or filtered out."""
        candidates = self.panel.judge(queries, given)
        candidates.sources[candidates.sources == NOBODY] = CALLERS_OWN
        return self._cards(queries, candidates, k)

    def gather(self, queries: Queries, k: int = 0) -> Candidates:
        return self.panel.gather(queries, self.eligibility(queries), max(k, self.pool_size))

    def score(self, candidates: Candidates) -> Floats:
        if self.ranker is None:
            return candidates.prior
        return candidates.prior + self.ranker.predict(candidates.lists.values)

    def eligibility(self, queries: Queries) -> Eligibility:
        """Available items, less what each user disliked or, without repeats, has seen."""
        past = queries.histories
        barring = past.actions == _DISLIKE
        if not self.repeats:
            barring |= past.weights > 0
        events = (barring & (past.demands >= 0)).nonzero()[0]
        no_values = np.empty((len(events), 0), np.float32)
        barred = Ragged(events.searchsorted(past.offsets), past.demands[events], no_values)
        return Eligibility(self.catalogue.recommendable, barred, self._spares)

    def explain(self, reason: int) -> str:
        source, cause = divmod(reason, 2**32)
        if source < 0:
            return _OWN_REASONS[source]
        return self.panel.experts[source].explain(cause, self.catalogue)

    def _cards(self, queries: Queries, candidates: Candidates, k: int) -> Cards:
        scores = self.score(candidates)
        offsets, entries = candidates.lists.best(scores, k)
        cards = Ragged(offsets, candidates.lists.keys[entries], scores[entries, None])
        sources, causes = candidates.sources[entries], candidates.causes[entries]

        # Most histories end on a known demand, which settles it.
        if (queries.latest.view(np.uint32) >= len(self.catalogue)).any():
            seen = queries.seen
            known = seen.where(seen.keys < len(self.catalogue)).lengths > 0
            excuses = np.where(seen.lengths > 0, UNKNOWN_HISTORY, NO_HISTORY)[cards.owners]
            impersonal = np.isin(sources, self._impersonal_sources) & ~known[cards.owners]
            sources, causes = np.where(impersonal, excuses, sources), causes * ~impersonal
        return Cards(cards, sources.astype(np.int64) << 32 | causes)

    @cached_property
    def _spares(self) -> Int32s:
        return self.by_popularity[self.catalogue.recommendable[self.by_popularity]]

    @cached_property
    def _impersonal_sources(self) -> list[int]:
        names = [expert.name for expert in self.panel.experts]
        return [NOBODY, *(index for index, name in enumerate(names) if name == "popularity")]
