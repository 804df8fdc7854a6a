"""The stages in order, on arrays: experts propose, the ranker scores, the best are kept."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, reduce
from typing import NamedTuple

import numpy as np

from maylike.candidates import NOBODY, Candidates, Panel
from maylike.config import Config, Policy
from maylike.data.catalogue import Catalogue
from maylike.data.queries import Queries
from maylike.drafts import Draft, explored
from maylike.embeddings.embedding import Embedding
from maylike.experts import Expert, Follower
from maylike.experts.popularity import Popularity
from maylike.experts.transitions import smoothed
from maylike.experts.vectors import Embedded, RecentTaste
from maylike.kernels.arrays import Floats, Int32s, Int64s
from maylike.kernels.jit import kernel
from maylike.kernels.ragged import Ragged
from maylike.opinions import NO_OPINIONS, CardRanker, Opinions, scored, with_rules
from maylike.policy.eligibility import Eligibility, Shelf
from maylike.policy.selection import Makeup
from maylike.rankers import Ranker
from maylike.reranking import Reranker, around_unknowns, list_signals, slot_prior
from maylike.rules.rulebook import Firings, Rulebook
from maylike.rules.schema import Rule

# Requests go through this many at a time, so that their proposals stay in the cache.
BATCH = 128
# How many of the rules' targets are sure of a place among the candidates.
RESERVED_TARGETS, EXPLORED_TARGETS = 40, 400
# Until it has been inserted this often, a rule is drawn this many times as often for exploring.
NEW_RULE_IMPRESSIONS, NEW_RULE_WEIGHT = 300, 5
# How many looks' worth of evidence a written confidence counts for.
WRITTEN_LOOKS = 10

type Random = np.random.Generator | None
_ITEMS_ONLY = Policy()

# Sources that are no expert.
CALLERS_OWN, ITSELF, PINNED = NOBODY - 1, NOBODY - 2, NOBODY - 3
OWN_SOURCES = {NOBODY: "filler", CALLERS_OWN: "given", ITSELF: "revisits", PINNED: "pin"}
_OWN_REASONS = {
    NOBODY: "Offered to fill the list",
    CALLERS_OWN: "From the given list",
    ITSELF: "You looked at this earlier",
    PINNED: "Featured",
}
# The causes of a source that does not look at the history.
_EXCUSES = ("", " (no history yet)", " (nothing in this history is known yet)")
# What a source's causes are: its own affair, demands in the history, or those excuses.
_PLAIN, _FOLLOWING, _IMPERSONAL = range(3)


class Cards(NamedTuple):
    """Each request's demands, best first, with their scores, and a number for each reason."""

    lists: Ragged
    reasons: Int64s


@dataclass(frozen=True)
class Recommender:
    """`by_popularity` orders every demand. `repeats` says whether seen items may come back.

    `ranker` orders items, `wide_ranker` any mix with queries or groups, and `card_ranker` corrects
    both by the card's own clicks. `zone` is the local time of a request that names none.
    """

    catalogue: Catalogue
    panel: Panel
    by_popularity: Int32s
    repeats: bool
    pool_size: int
    zone: str
    ranker: Ranker | None = None
    wide_ranker: Ranker | None = None
    card_ranker: CardRanker | None = None
    reranker: Reranker | None = None
    rules: tuple[Rule, ...] = ()

    def recommend(self, queries: Queries, k: int, policy: Policy, random: Random) -> Cards:
        return self.cards(queries, self.draft(queries, k, policy, random))

    def draft(
        self, queries: Queries, k: int, policy: Policy, random: Random, logged: bool = False
    ) -> Draft:
        """A later page is the card that is left once the earlier ones are barred.

        It explores only if given `random`. A card to be `logged` gets its chances either way.
        """
        eligibility = self.eligibility(queries, policy)
        for _ in range(policy.page - 1):
            page = self._page(Makeup(eligibility, k), None)
            eligibility = eligibility.barring(
                page.candidates.lists.pick(page.offsets, page.entries)
            )
        return self._page(
            Makeup(eligibility, k), random if logged or policy.explore or policy.swaps else None
        )

    def _page(self, makeup: Makeup, random: Random) -> Draft:
        eligibility, policy = makeup.eligibility, makeup.eligibility.policy
        firings = self.fire(eligibility, EXPLORED_TARGETS if policy.explore else RESERVED_TARGETS)
        candidates, opinions = self._gather(makeup, firings)
        lists, scores = candidates.lists, self.score(candidates, policy)
        scores[np.isnan(scores)] = -1
        history_scores = scores
        if self.rules or self.card_ranker or random:
            causes = NO_OPINIONS.rules if firings is None else firings.causes
            first_rule = len(self.panel.experts)
            history_scores = with_rules(candidates, scores, opinions, causes, first_rule)
            scores = scores if firings is None else history_scores
        if card_ranker := self.card_ranker_for(policy):
            scores = card_ranker.score(lists.values, history_scores, self.recorded(opinions))
        scores = makeup.boosted(lists, scores)
        chosen, chances = makeup.choose(lists, scores), None
        if random:
            among = len(self.panel.experts), self._exploration_weights
            chosen, chances = explored(
                candidates, scores, opinions, chosen, *among, (policy.explore, policy.swaps), random
            )
        candidates.sources[chosen.pinned] = PINNED
        return Draft(
            candidates, opinions, history_scores, scores, *makeup.with_pins(lists, chosen), chances
        )

    def fire(self, eligibility: Eligibility, most: int) -> Firings | None:
        """The rules' likeliest eligible targets."""
        if not self.rules:
            return None
        return self.rulebook.fire(eligibility.queries, eligibility.passes, self._confidences, most)

    def _gather(self, makeup: Makeup, firings: Firings | None) -> tuple[Candidates, Opinions]:
        eligibility, others = makeup.eligibility, makeup.reserved()
        lists = others if firings is None else [firings.lists, *others]
        reserved = reduce(Ragged.joined, lists) if lists else None
        limit = max(makeup.k, self.pool_size)
        candidates, rows = self.panel.gather(eligibility.queries, eligibility, limit, reserved)
        if firings is None or reserved is None:
            return candidates, NO_OPINIONS
        if others:
            rows = rows[reserved.ranks < firings.lists.lengths[reserved.owners]]
        return candidates, Opinions(rows, firings.rules, firings.lists.values[:, 0])

    def recorded(self, opinions: Opinions) -> Opinions:
        """With the rules numbered as the card's ranker knows them."""
        return opinions._replace(rules=self._recorded_as[opinions.rules])

    def cards(self, queries: Queries, draft: Draft) -> Cards:
        return self._cards(queries, draft.candidates, draft.scores, draft.offsets, draft.entries)

    def rerank(self, queries: Queries, given: Ragged, k: int) -> Cards:
        """Order the caller's lists. Nothing is added to them or filtered out."""
        candidates = self.panel.judge(queries, given)
        candidates.sources[candidates.sources == NOBODY] = CALLERS_OWN
        if self.reranker is not None:
            signals = self.list_signals(queries, candidates, self.reranker.exposure)
            scores = slot_prior(given) + self.reranker.ranker.predict(signals)
        else:
            scores = np.where(given.keys < len(self.catalogue), self.score(candidates), np.nan)
        order = around_unknowns(given, scores)
        first_k = given.where(given.ranks < k).offsets, order[given.ranks < k]
        return self._cards(queries, candidates, scores, *first_k)

    def gather(self, queries: Queries, policy: Policy) -> Candidates:
        return self.panel.gather(queries, self.eligibility(queries, policy), self.pool_size)[0]

    def score(self, candidates: Candidates, policy: Policy = _ITEMS_ONLY) -> Floats:
        """NaN for no opinion, which only a model that answers by cosine may have."""
        if self.is_embedding_only:
            return candidates.lists.values[:, -1].copy()
        return scored(self.ranker_for(policy), candidates.lists.values, candidates.prior)

    def ranker_for(self, policy: Policy) -> Ranker | None:
        return self.ranker if policy.types == _ITEMS_ONLY.types else self.wide_ranker

    def card_ranker_for(self, policy: Policy) -> CardRanker | None:
        ranker = self.card_ranker
        return None if ranker and ranker.items_only and policy.types != ("item",) else ranker

    def list_signals(self, queries: Queries, candidates: Candidates, exposure: Floats) -> Floats:
        return list_signals(queries, candidates, exposure, self.catalogue, self.embedding)

    def eligibility(self, queries: Queries, policy: Policy) -> Eligibility:
        return Eligibility.of(self._shelf, queries, policy, self.repeats)

    @cached_property
    def explain(self) -> Callable[[int], str]:
        """A reason's number in words."""
        return lru_cache(2**16)(self._explain)

    def _explain(self, reason: int) -> str:
        source, cause = divmod(reason, 2**32)
        if source < 0:
            return _OWN_REASONS[source] + _EXCUSES[cause]
        if source >= len(self.panel.experts):
            return self.rulebook.explain(source - len(self.panel.experts), cause)
        expert = self.panel.experts[source]
        words = expert.explain(cause, self.catalogue)
        return words + _EXCUSES[cause] if isinstance(expert, Popularity) else words

    def adapted(self, catalogue: Catalogue, config: Config) -> Recommender:
        """The recommender for a later snapshot of the catalogue."""
        experts = tuple(expert.adapted(catalogue, config) for expert in self.panel.experts)
        added = np.arange(len(self.catalogue), len(catalogue), dtype=np.int32)
        panel, ordered = replace(self.panel, experts=experts), np.append(self.by_popularity, added)
        return replace(self, catalogue=catalogue, panel=panel, by_popularity=ordered)

    def expert[Kind: Expert](self, kind: type[Kind]) -> Kind | None:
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
        cards = Ragged(offsets, candidates.lists.keys[kept], scores[kept][:, None])
        sources, causes = candidates.sources[kept], candidates.causes[kept]
        asking = queries.seen, queries.histories.offsets, len(self.catalogue)
        return Cards(cards, _reasons(cards, sources, causes, self._styles, *asking))

    @cached_property
    def rulebook(self) -> Rulebook:
        return Rulebook(self.rules, self.catalogue, self.by_popularity, self.zone)

    @cached_property
    def source_names(self) -> list[str]:
        """The experts, and then the rules."""
        return [
            *(each.name for each in self.panel.experts),
            *(f"rule:{each.id}" for each in self.rulebook.rules),
        ]

    @cached_property
    def _shelf(self) -> Shelf:
        return Shelf(self.catalogue, self.by_popularity)

    @cached_property
    def _recorded_as(self) -> Int32s:
        numbers = self.card_ranker.numbers if self.card_ranker else {}
        return np.array([numbers.get(rule.id, -1) for rule in self.rulebook.rules], np.int32)

    @cached_property
    def _confidences(self) -> Floats:
        """Each rule's, as written and then as exploration has measured it."""
        written = self.rulebook.confidences
        if self.card_ranker is None:
            return written
        clicks, looks = np.append(self.card_ranker.trials, [[0, 0]], axis=0)[self._recorded_as].T
        return smoothed(clicks, looks, written, WRITTEN_LOOKS).clip(max=1).astype(np.float32)

    @cached_property
    def _exploration_weights(self) -> Floats:
        record = np.append(self.card_ranker.impressions if self.card_ranker else [], 0)
        is_new = record[self._recorded_as] < NEW_RULE_IMPRESSIONS
        return np.append(
            np.ones(len(self.panel.experts)), np.where(is_new, NEW_RULE_WEIGHT, 1)
        ).astype(np.float32)

    @cached_property
    def _styles(self) -> Int64s:
        """By source; those that are no expert count from the end."""
        styles = np.full(len(self.panel.experts) + len(self.rules) + len(_OWN_REASONS), _PLAIN)
        for source, expert in enumerate(self.panel.experts):
            if isinstance(expert, Follower | Popularity):
                styles[source] = _FOLLOWING if isinstance(expert, Follower) else _IMPERSONAL
        styles[NOBODY] = _IMPERSONAL
        return styles


@kernel
def _reasons(
    cards: Ragged, sources: Int32s, causes: Int32s, styles: Int64s, seen: Ragged,
    event_offsets: Int64s, known: int,
) -> Int64s:  # fmt: skip
    """Each entry's source and cause in one number. The model knows the first `known` demands."""
    reasons = np.empty(len(sources), np.int64)
    for query in range(len(event_offsets) - 1):
        excuse = 2 if event_offsets[query + 1] > event_offsets[query] else 1
        for entry in range(seen.offsets[query], seen.offsets[query + 1]):
            excuse *= seen.keys[entry] >= known
        for entry in range(cards.offsets[query], cards.offsets[query + 1]):
            source, cause = sources[entry], causes[entry] if sources[entry] >= 0 else 0
            if styles[source] == _IMPERSONAL:
                cause = excuse
            elif styles[source] == _FOLLOWING and cause == cards.keys[entry]:
                source, cause = ITSELF, 0
            reasons[entry] = source << 32 | cause
    return reasons
