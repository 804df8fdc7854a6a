"""A trained model as its users hold it: ids and frames in, results out, saved and loaded."""

import os
import secrets
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, overload

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from maylike import bundle, rankers
from maylike.batches import Job
from maylike.candidates import Panel
from maylike.config import Config, Policy
from maylike.data.asking import Batch, ask_one, checked_k, checked_seed, one_list, policy_with
from maylike.data.encoding import Encoder
from maylike.data.engines import SparkFrame, as_one, shards_of
from maylike.data.histories import Histories
from maylike.data.inquiries import Inquiry
from maylike.data.shards import Shards
from maylike.errors import ConfigError, InputError, ModelError
from maylike.experts import STORED, Expert
from maylike.experts.covisits import Covisits, with_one_first_hop
from maylike.intent.evidence import Intent
from maylike.intent.model import IntentModel
from maylike.intent.tables import IntentJob
from maylike.kernels.ragged import Ragged
from maylike.kernels.threads import in_parallel, spans
from maylike.parts import Parts
from maylike.progress import Progress, silent
from maylike.rankers import Ranker
from maylike.reading.events import Events, read_events
from maylike.reading.files import Source
from maylike.reading.items import Items, read_items, text_columns
from maylike.reading.limits import check_list
from maylike.reading.requests import Requests, read_requests
from maylike.recommender import BATCH, Recommender
from maylike.reranking import LIST_SIGNALS
from maylike.results import (
    Recommendation,
    likeness_reasons,
    likeness_table,
    recommendations,
    titled,
)
from maylike.rules.schema import RuleSource, read_rules
from maylike.similarity import Similarity
from maylike.summary import Summary
from maylike.web.tables import Results
from maylike.writing import VECTORS, write_file

_NO_POLICY_FOR_LISTS = (
    "Candidates are re-ordered and never filtered or logged, so leave the other options out."
)


@dataclass(frozen=True, repr=False)
class Model:
    """Immutable, and safe to share between threads. `memory` is what an update builds on."""

    config: Config
    summary: Summary
    encoder: Encoder
    recommender: Recommender
    memory: Histories | None
    intent_model: IntentModel | None = None

    def __repr__(self) -> str:
        return f"<maylike.Model of {self.recommender.catalogue.is_item.sum():,} items>"

    def _repr_html_(self) -> str:
        return self.summary._repr_html_()

    def recommend(
        self,
        history: Any = (),
        k: int = 10,
        *,
        user: Any = None,
        time: Any = None,
        context: Mapping[str, Any] | None = None,
        candidates: Iterable[Any] | None = None,
        seed: int | None = None,
        **policy: Any,
    ) -> list[Recommendation]:
        """The best `k` items for one history, or the best `k` of `candidates`.

        `history` is a list of item ids, oldest first, or whole events as dicts or a frame.
        Events after `time` are not seen. `user` keeps a user from being their own neighbour.
        `policy` is any of the `[policy]` settings, such as `where="price < 200"`.
        """
        k, catalogue = checked_k(k), self.recommender.catalogue
        strangers: dict[str, int] = {}
        queries = ask_one(self.encoder, catalogue.demands, strangers, history, user, time, context)
        chosen = self.policy(policy)
        if candidates is None:
            random = (
                np.random.default_rng(checked_seed(seed))
                if chosen.explore or chosen.swaps
                else None
            )
            cards = self.recommender.recommend(queries, k, chosen, random)
        elif isinstance(candidates, str):
            raise InputError(f"candidates is a list of item ids: try [{candidates!r}].")
        elif chosen != self.config.policy:
            raise InputError(_NO_POLICY_FOR_LISTS)
        else:
            listed = one_list(catalogue.demands, candidates, strangers)
            check_list(len(listed.keys), "candidates")
            cards = self.recommender.rerank(queries, listed, k)
        reasons = map(self.recommender.explain, cards.reasons.tolist())
        return recommendations(catalogue, cards.lists, reasons, strangers)

    @overload
    def recommend_batch[F: SparkFrame](self, events: F, *rest: Any, **more: Any) -> F: ...
    @overload
    def recommend_batch(
        self, events: Source | Events, requests: Source | Requests | None = None, k: int = 10, *,
        logged: bool = False, seed: int | None = None, progress: Progress = silent, **policy: Any,
    ) -> pl.DataFrame: ...  # fmt: skip
    def recommend_batch(
        self,
        events: Any,
        requests: Source | Requests | None = None,
        k: int = 10,
        *,
        logged: bool = False,
        seed: int | None = None,
        progress: Progress = silent,
        **policy: Any,
    ) -> Any:
        """The columns `user, rank, item, score, reason`, in the order of `requests`.

        `events` supplies the histories. With no `requests`, each of its users gets one.
        A `type` column follows if more than items are asked for. `logged` adds all that
        `maylike.learn` and `maylike.rule_report` need. A Spark DataFrame of events gives one back.
        """
        inquiry = self.inquiry(events, requests)
        parts = self.recommend_parts(
            inquiry, k, logged=logged, seed=seed, progress=progress, **policy
        )
        return as_one(parts, events)

    def recommend_parts(
        self,
        inquiry: Inquiry,
        k: int = 10,
        *,
        logged: bool = False,
        seed: int | None = None,
        progress: Progress = silent,
        **policy: Any,
    ) -> Parts[pl.DataFrame]:
        """The rows of `recommend_batch`, as tables that need not fit in memory together."""
        chosen, asked = self.policy(policy), inquiry.requests
        has_lists = asked and "candidates" in asked.table and asked.table["candidates"].count()
        if has_lists and (logged or chosen != self.config.policy):
            raise InputError(_NO_POLICY_FOR_LISTS)
        name, threads = secrets.token_hex(8) if logged else None, self.config.threads
        job = Job(self.recommender, checked_k(k), chosen, name, checked_seed(seed), threads)
        return inquiry.answered(job.answered, partial(progress, "Answering"))

    def inquiry(
        self, events: Source | Events | Shards, requests: Source | Requests | None = None
    ) -> Inquiry:
        """Read the histories and the requests, for the methods that answer in parts."""
        asked = None if requests is None else read_requests(requests, self.config.data)
        users = None if asked is None else asked.table["user"]
        log = shards_of(events, self.config, allow_empty=True, users=users)
        return Inquiry(self.encoder, self.recommender.catalogue.demands, log, asked)

    def batch(self, events: Source | Events, requests: Source | Requests | None) -> Batch:
        """The requests over a log that is held in memory."""
        events = read_events(events, self.config.data, allow_empty=True)
        if requests is None:
            requests = Requests(events.table.select("user").unique(maintain_order=True))
        asked = read_requests(requests, self.config.data)
        return Batch.of(self.encoder, self.recommender.catalogue.demands, events, asked)

    def policy(self, overrides: Mapping[str, Any]) -> Policy:
        policy = policy_with(self.config.policy, overrides)
        if not self.recommender.catalogue.types_held.intersection(policy.types):
            raise InputError(
                f"This model has no {' or '.join(policy.types)} to recommend. Groups need a kind "
                "and a market, and queries need searches by three users or more."
            )
        return policy

    def with_rules(self, rules: RuleSource) -> Model:
        """A model with these rules in place of its own: a TOML file, a mapping, or "travel"."""
        if self.recommender.is_embedding_only:
            raise ModelError("Rules need a model from `train`, and this one is from `embed`.")
        recommender = replace(self.recommender, rules=read_rules(rules))
        # Compiled now, so that a faulty rule is refused here and not in some later request.
        for fault in recommender.rulebook.faults.values():
            raise ConfigError(fault)
        return replace(self, recommender=recommender)

    def intent(self, history: Any = (), k: int = 5, *, time: Any = None) -> list[Intent]:
        """The `k` labels that one history is likeliest to be heading for.

        `history` and `time` are as for `recommend`.
        """
        intent_model, catalogue = self.require_intent(), self.recommender.catalogue
        queries = ask_one(self.encoder, catalogue.demands, {}, history, None, time, None)
        return Results(intent_model.answer(queries, checked_k(k), catalogue)[0])

    @overload
    def intent_batch[F: SparkFrame](self, events: F, *rest: Any, **more: Any) -> F: ...
    @overload
    def intent_batch(
        self, events: Source | Events, requests: Source | Requests | None = None, k: int = 5, *,
        reasons: bool = False, progress: Progress = silent,
    ) -> pl.DataFrame: ...  # fmt: skip
    def intent_batch(
        self,
        events: Any,
        requests: Source | Requests | None = None,
        k: int = 5,
        *,
        reasons: bool = False,
        progress: Progress = silent,
    ) -> Any:
        """The columns `user, rank, label, probability`, and `reason` if asked.

        `events` and `requests` are as for `recommend_batch`.
        """
        self.require_intent()
        inquiry = self.inquiry(events, requests)
        return as_one(self.intent_parts(inquiry, k, reasons=reasons, progress=progress), events)

    def intent_parts(
        self,
        inquiry: Inquiry,
        k: int = 5,
        *,
        reasons: bool = False,
        informed: bool = False,
        progress: Progress = silent,
    ) -> Parts[pl.DataFrame]:
        """The rows of `intent_batch`. `informed` adds whether the history has a known page."""
        job = self._intent_job()
        answer = partial(job.intents, k=checked_k(k), reasons=reasons, informed=informed)
        with threadpool_limits(1, "blas"):
            return inquiry.answered(answer, partial(progress, "Answering"))

    @overload
    def user_vectors[F: SparkFrame](self, events: F, *rest: Any, **more: Any) -> F: ...
    @overload
    def user_vectors(
        self, events: Source | Events, requests: Source | Requests | None = None
    ) -> pl.DataFrame: ...
    def user_vectors(self, events: Any, requests: Source | Requests | None = None) -> Any:
        """The columns `user` and `vector`: each history's sequence embedding, or else zeros."""
        self.require_intent()
        return as_one(self.user_vector_parts(self.inquiry(events, requests)), events)

    def user_vector_parts(self, inquiry: Inquiry) -> Parts[pl.DataFrame]:
        with threadpool_limits(1, "blas"):
            return inquiry.answered(self._intent_job().vectors, silent)

    def _intent_job(self) -> IntentJob:
        return IntentJob(self.require_intent(), self.recommender.catalogue, self.config.threads)

    def require_intent(self) -> IntentModel:
        if self.intent_model is None:
            raise ModelError(
                "This model was trained with no labels, so it predicts no intent. "
                "Train it with --labels FILE, or with --label-attribute COLUMN."
            )
        return self.intent_model

    def similar(
        self,
        items: Any,
        k: int = 10,
        *,
        unlike: Any = (),
        where: str | None = None,
        within_km: float | None = None,
    ) -> list[Recommendation]:
        """The `k` items most like one item, or like several together and unlike others.

        `where` is a filter such as "price < 200", and `within_km` is from any of `items`.
        """
        similarity, catalogue = self.similarity, self.recommender.catalogue
        like, averse = similarity.asked(items, within_km), similarity.asked(unlike, None)
        if not len(like.keys):
            raise InputError("Name an item to find others like it.")
        found = similarity.find(like, averse, checked_k(k), where, within_km)
        reasons = likeness_reasons(catalogue, like, found.is_covisited)
        return recommendations(catalogue, found.lists, reasons, {})

    def similar_batch(
        self,
        items: Iterable[Any] | None = None,
        k: int = 10,
        *,
        where: str | None = None,
        within_km: float | None = None,
        progress: Progress = silent,
    ) -> pl.DataFrame:
        """The columns `source, rank, item, score`, for some items or all that have a vector."""
        similarity, catalogue, k = self.similarity, self.recommender.catalogue, checked_k(k)
        known = similarity.embedding.known.nonzero()[0]
        if within_km is not None and not catalogue.places.known.any():
            raise InputError("A distance needs the items' lat and lon, and this model has none.")
        sources = known if items is None else similarity.asked(items, within_km).keys

        def answer(span: slice) -> Ragged:
            like = Ragged.of(np.ones(len(sources[span]), np.int64), sources[span])
            return similarity.find(like, Ragged.empty(like.size), k, where, within_km).lists

        tasks, report = spans(len(sources), BATCH), partial(progress, "Searching")
        found = in_parallel(answer, tasks, self.config.threads, report)
        return likeness_table(catalogue, sources, Ragged.stack([Ragged.empty(0, 1), *found]))

    def vectors(self) -> pl.DataFrame:
        """The columns `item` and `vector`, of length 1, for every item that has one."""
        embedding, ids = self.similarity.embedding, self.recommender.catalogue.demands.ids
        rows = embedding.units[embedding.known, : self.config.embedding.dim]
        return pl.DataFrame({"item": ids.filter(embedding.known), "vector": rows})

    def export_vectors(self, path: str | os.PathLike[str]) -> None:
        """Write `vectors()` as .parquet, or in word2vec's text (.txt) or binary (.bin) format."""
        write_file(self.vectors(), Path(path), VECTORS)

    def with_items(self, items: Source | Items) -> Model:
        """A model that also knows these items, or their new values, with no training."""
        catalogue = self.recommender.catalogue
        listed = read_items(items, self.config.data, text_columns(catalogue.table.schema))
        later = catalogue.extended(catalogue.demands, listed.table)
        return replace(
            self,
            recommender=self.recommender.adapted(later, self.config),
            intent_model=self.intent_model and self.intent_model.adapted(later),
        )

    @cached_property
    def similarity(self) -> Similarity:
        recommender = self.recommender
        if recommender.embedding is None:
            cause = self.summary.left_out["embedding"]
            raise ModelError(f"This model has no item vectors: {cause}.")
        return Similarity(
            recommender.catalogue, recommender.embedding, recommender.expert(Covisits)
        )

    def with_titles(self, results: pl.DataFrame) -> pl.DataFrame:
        """Results with a `title` column after `item`, if the item table had titles."""
        return titled(self.recommender.catalogue, results)

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write the model, or replace an earlier one, all at once or not at all."""
        config = self.config.lasting()
        # Notes quote file names and cells, which may be personal.
        summary = replace(self.summary, log=replace(self.summary.log, notes=()))
        encoder = replace(self.encoder, settings=config.data)
        bundle.write(Path(folder), replace(self, config=config, summary=summary, encoder=encoder))


def load(folder: str | os.PathLike[str], *, experts: Sequence[type[Expert]] = ()) -> Model:
    """Open a saved model. `experts` are the classes of your own that it was trained with."""
    fitted = [learner.fitted for learner in rankers.LEARNERS.values()]
    model = bundle.read(Path(folder), Model, {Expert: (*STORED, *experts), Ranker: fitted})
    panel, reranker = model.recommender.panel, model.recommender.reranker
    for_lists = reranker.signals if reranker else LIST_SIGNALS
    if (panel.columns, for_lists) != (Panel.untried(panel.experts).columns, LIST_SIGNALS):
        raise ModelError(f"The model in {folder} was trained on other signals. Train it again.")
    panel = replace(panel, experts=with_one_first_hop(panel.experts))
    return replace(model, recommender=replace(model.recommender, panel=panel))
