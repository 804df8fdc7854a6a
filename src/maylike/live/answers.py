"""One model's answers to several requests at once, each with what is logged about it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from maylike.batches import schema_of
from maylike.config import Policy
from maylike.data.asking import Asked, ask_few, one_list
from maylike.data.queries import Queries
from maylike.drafts import Draft
from maylike.kernels.arrays import Int64s
from maylike.kernels.ragged import Ragged
from maylike.live.asks import Id, Label, Page, SimilarAsk, Suggestion
from maylike.live.experiments import STATIC
from maylike.model import Model
from maylike.reading.cells import as_id
from maylike.recommender import OWN_SOURCES, Cards
from maylike.results import Recommendation
from maylike.store.contract import Entry

_GIVEN = "From the given list"
_POPULAR = "Popular right now"


class Outcome(NamedTuple):
    """What the caller is shown, and then the fields of its logged card."""

    shown: list[Suggestion] | list[Label]
    entries: list[Entry]
    open: bool = False
    explorable: Sequence[str] = ()
    schema: str = ""
    signals: bytes = b""


@dataclass(frozen=True)
class Answering:
    """For one batch. `strangers` are the ids in it that the model does not know."""

    model: Model
    strangers: dict[str, int] = field(default_factory=dict)

    def cards(
        self, asked: Sequence[Asked], k: int, policy: Policy, random: np.random.Generator
    ) -> list[Outcome]:
        recommender = self.model.recommender
        queries = self._queries(asked)
        draft = recommender.draft(queries, k, policy, random, logged=True)
        assert draft.chances is not None
        cards = recommender.cards(queries, draft)
        shown = self.suggestions(cards)
        entries = self._entries(shown, cards, draft)
        signals = draft.candidates.lists.values[draft.entries]
        eligible = draft.chances.eligible
        explorable = [recommender.source_names[each] for each in eligible.keys.tolist()]
        schema = schema_of(recommender)
        return [
            Outcome(shown[own], entries[own], is_open, names, schema, signals[own].tobytes())
            for own, is_open, names in zip(
                _spans(draft.offsets),
                draft.chances.is_open.tolist(),
                _cut(explorable, eligible.offsets),
                strict=True,
            )
        ]

    def hot_words(
        self, asked: Sequence[Asked], k: int, policy: Policy, words: Sequence[str]
    ) -> list[Outcome]:
        """The same card for all: given words, the commonest searches, or the commonest items."""
        recommender = self.model.recommender
        catalogue = recommender.catalogue
        first = (policy.page - 1) * k
        if words:
            shown = [Suggestion(word, 0, _POPULAR, word, "query") for word in words]
            return [_outcome(shown[first : first + k], STATIC)] * len(asked)
        if "query" in policy.types and "query" in catalogue.types_held:
            policy = replace(policy, types=("query",))
        eligibility = recommender.eligibility(self._queries(asked), policy)
        spares = eligibility.filling(first + k)
        spares = spares.where(eligibility.passes(spares))
        spares = spares.where((spares.ranks >= first) & (spares.ranks < first + k))
        shown = [self._suggestion(demand, 0, _POPULAR) for demand in spares.keys.tolist()]
        return [_outcome(each, STATIC) for each in _cut(shown, spares.offsets)]

    def reranked(
        self, asked: Sequence[Asked], lists: Sequence[Sequence[Id]], k: int
    ) -> list[Outcome]:
        queries = self._queries(asked)
        given = Ragged.stack([self._list(each) for each in lists])
        cards = self.model.recommender.rerank(queries, given, k)
        return [_outcome(each) for each in _cut(self.suggestions(cards), cards.lists.offsets)]

    def unchanged(self, candidates: Sequence[Id], k: int) -> Outcome:
        demands = self._list(candidates).keys[:k].tolist()
        return _outcome([self._suggestion(demand, 0, _GIVEN) for demand in demands], STATIC)

    def similar(self, ask: SimilarAsk, withdrawn: Sequence[str], static: bool) -> Outcome:
        """An item with no vector gets the card of a visitor who has seen only that."""
        items = [as_id(each) for each in (ask.item if isinstance(ask.item, tuple) else [ask.item])]
        embedding = self.model.recommender.embedding
        like = self._list(items)
        is_placed = embedding.has(like.keys) if embedding else np.zeros(len(like.keys), np.bool_)
        if ask.candidates and (static or not is_placed.any()):
            return self.unchanged(ask.candidates, ask.k)
        if ask.candidates:
            order = self.model.similarity.order(like.where(is_placed), self._list(ask.candidates))
            scores = order.values[: ask.k, 0].tolist()
            reason = self._like(like.keys[is_placed][0])
            pairs = zip(order.keys.tolist(), scores, strict=False)
            return _outcome([self._suggestion(*pair, reason) for pair in pairs], "similar")
        if static or not is_placed.any():
            return self._instead_of_similar(ask, items, withdrawn, static)
        ids = self.model.recommender.catalogue.ids
        unlike = self._list(ask.unlike).keys
        found = self.model.similar(
            [ids[demand] for demand in like.keys[is_placed].tolist()],
            ask.k + len(withdrawn),
            unlike=[ids[demand] for demand in unlike[embedding.has(unlike)].tolist()],  # type: ignore[union-attr]
            where=ask.where,
            within_km=ask.within_km,
        )
        gone = set(withdrawn)
        return _from_results([each for each in found if each.item not in gone][: ask.k], "similar")

    def intents(self, asked: Sequence[Asked], k: int) -> list[Outcome]:
        catalogue = self.model.recommender.catalogue
        return [
            Outcome(
                [Label(*each[:3], [Page(*page) for page in each.pages]) for each in intents],
                [Entry(each.label, each.probability) for each in intents],
            )
            for intents in self.model.require_intent().answer(self._queries(asked), k, catalogue)
        ]

    def _instead_of_similar(
        self, ask: SimilarAsk, items: list[str], withdrawn: Sequence[str], static: bool
    ) -> Outcome:
        options: dict[str, Any] = {
            "where": ask.where or None,
            "types": ["item"],
            "exclude": [*items, *map(as_id, ask.unlike), *withdrawn],
            "pins": {},
            "explore": 0,
        }
        if ask.within_km is not None:
            places = self.model.recommender.catalogue.table.filter(item=items[0])
            if not {"lat", "lon"} <= {each.name for each in places if each.count()}:
                return _outcome([])
            options |= {"near": places.select("lat", "lon").row(0), "within_km": ask.within_km}
        if static:
            return self.hot_words([Asked((), None, 0, {})], ask.k, self.model.policy(options), ())[
                0
            ]
        return _from_results(self.model.recommend(items, ask.k, **options), "fallback")

    def _like(self, demand: int) -> str:
        return f"Similar to {self.model.recommender.catalogue.titles[demand]}"

    def _queries(self, asked: Sequence[Asked]) -> Queries:
        demands = self.model.recommender.catalogue.demands
        return ask_few(self.model.encoder, demands, self.strangers, asked)

    def _list(self, items: Sequence[Id]) -> Ragged:
        return one_list(self.model.recommender.catalogue.demands, items, self.strangers)

    def _suggestion(self, demand: int, score: float, reason: str) -> Suggestion:
        catalogue = self.model.recommender.catalogue
        if demand < len(catalogue.ids):
            title = catalogue.titles[demand]
            kind = catalogue.type_names[demand]
            return Suggestion(catalogue.ids[demand], score, reason, title, kind)
        name = self._stranger_names[demand]
        return Suggestion(name, score, reason, name)

    @cached_property
    def _stranger_names(self) -> dict[int, str]:
        """Asked for only once the whole batch has been read."""
        return {index: key[1:] for key, index in self.strangers.items()}

    def suggestions(self, cards: Cards) -> list[Suggestion]:
        demands = cards.lists.keys.tolist()
        scores = cards.lists.values[:, 0].tolist()
        reasons = map(self.model.recommender.explain, cards.reasons.tolist())
        return list(map(self._suggestion, demands, scores, reasons, strict=True))

    def _entries(self, shown: list[Suggestion], cards: Cards, draft: Draft) -> list[Entry]:
        assert draft.chances is not None
        recommender = self.model.recommender
        rows = draft.entries
        names = recommender.source_names
        sources = (cards.reasons >> 32).tolist()
        entries = list(
            map(
                Entry,
                [each.item for each in shown],
                [each.score for each in shown],
                [names[each] if each >= 0 else OWN_SOURCES[each] for each in sources],
                [each.type for each in shown],
                draft.chances.propensities[rows].tolist(),
                draft.chances.inclusions[rows].tolist(),
                [
                    names[each] if each >= 0 else None
                    for each in draft.chances.explorers[rows].tolist()
                ],
                draft.history_scores[rows].tolist(),
                strict=True,
            )
        )
        if len(draft.opinions.rows):
            backing = draft.backing()
            rules = recommender.rulebook.rules
            ids = [rules[number].id for number in backing.lists.keys.tolist()]
            chances = backing.chances.tolist()
            targets = backing.targets.tolist()
            for entry, own in zip(entries, _spans(backing.lists.offsets), strict=True):
                entry.rules = ids[own]
                entry.rule_chances = chances[own]
                entry.rule_targets = targets[own]
        return entries


def _outcome(shown: list[Suggestion], source: str = "") -> Outcome:
    return Outcome(shown, [Entry(each.item, each.score, source, each.type) for each in shown])


def _from_results(results: list[Recommendation], source: str) -> Outcome:
    return _outcome([Suggestion(*each) for each in results], source)


def _spans(offsets: Int64s) -> list[slice]:
    return [slice(*pair) for pair in pairwise(offsets.tolist())]


def _cut[Value](values: list[Value], offsets: Int64s) -> list[list[Value]]:
    return [values[own] for own in _spans(offsets)]
