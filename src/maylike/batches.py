"""Answers a table of requests as a table of results, with the record of each card if asked."""

import hashlib
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import polars as pl

from maylike.config import Policy
from maylike.data.asking import Batch
from maylike.drafts import Draft
from maylike.kernels.arrays import Array, Int64s
from maylike.kernels.ragged import Ragged
from maylike.kernels.threads import in_parallel, spans
from maylike.progress import Report
from maylike.recommender import BATCH, Recommender


def schema_of(recommender: Recommender) -> str:
    """Cards can be learned from by any model whose signals have the same names."""
    return _digest(recommender.panel.columns)


@lru_cache(maxsize=16)
def _digest(columns: tuple[str, ...]) -> str:
    return hashlib.sha256("\n".join(columns).encode()).hexdigest()[:16]


@dataclass(frozen=True)
class Job:
    """`log_name` starts the id of each card, and is None if the cards are not to be logged."""

    recommender: Recommender
    k: int
    policy: Policy
    log_name: str | None
    seed: int | None
    threads: int

    @property
    def logged(self) -> bool:
        return self.log_name is not None

    def answered(self, batch: Batch, numbers: Int64s, report: Report) -> pl.DataFrame:
        _keep_freed_memory()
        recommender = self.recommender
        kinds = (~batch.has_candidates).nonzero()[0], batch.has_candidates.nonzero()[0]
        parts = [kind[span] for kind in kinds for span in spans(len(kind), BATCH)] or [kinds[0]]
        # Each shard has draws of its own.
        seed = None if self.seed is None else [self.seed, *numbers[:1]]
        streams = np.random.default_rng(seed).spawn(len(parts))
        answers = in_parallel(
            lambda task: self._answer(batch, *task),
            list(zip(parts, streams, strict=True)),
            self.threads,
            report,
        )
        table = pl.concat(list(answers))
        if all(map(len, kinds)):
            table = table.sort("asked", maintain_order=True)

        reasons, which = np.unique(table["reason"].to_numpy(), return_inverse=True)
        texts = pl.Series([recommender.explain(each) for each in reasons.tolist()], dtype=pl.String)
        results = table.select(
            pl.Series("asked", numbers).gather(table["asked"]),
            batch.requests["user"].gather(table["asked"]),
            "rank",
            item=batch.demands.ids.gather(table["demand"]),
            score="score",
            reason=texts.gather(which),
        )
        if self.logged or self.policy.types != ("item",):
            types = pl.Series([*recommender.catalogue.type_names, "item"])
            results = results.with_columns(
                type=types.gather(table["demand"].clip(0, len(types) - 1))
            )
        if not self.logged:
            return results
        return results.with_columns(
            request=f"{self.log_name}-" + results["asked"].cast(pl.String),
            time=pl.Series(batch.times)
            .replace(0, None)
            .gather(table["asked"])
            .cast(pl.Datetime("us", "UTC")),
            schema=pl.lit(schema_of(recommender)),
        ).hstack(table.drop("asked", "rank", "demand", "score", "reason"))

    def _answer(self, batch: Batch, part: Int64s, random: np.random.Generator) -> pl.DataFrame:
        queries, recommender, record = batch.queries(part), self.recommender, {}
        if batch.has_candidates[part].any():
            cards = recommender.rerank(queries, batch.candidates.take(part), self.k)
        else:
            draft = recommender.draft(queries, self.k, self.policy, random, self.logged)
            cards = recommender.cards(queries, draft)
            record = self._record(draft, cards.lists) if self.logged else {}
        lists = cards.lists
        columns = {"asked": part[lists.owners], "rank": lists.ranks + 1, "demand": lists.keys}
        return pl.DataFrame(
            columns | {"score": lists.values[:, 0], "reason": cards.reasons} | record
        )

    def _record(self, draft: Draft, cards: Ragged) -> dict[str, pl.Series | Array]:
        assert draft.chances is not None
        names = pl.Series([*self.recommender.source_names, None], dtype=pl.String)
        rule_ids = pl.Series([rule.id for rule in self.recommender.rulebook.rules], dtype=pl.String)
        shown, backing = draft.entries, draft.backing()
        eligible = draft.chances.eligible.take(cards.owners)
        eligible = eligible.where(cards.ranks[eligible.owners] == 0)
        return {
            "propensity": draft.chances.propensities[shown],
            "inclusion": draft.chances.inclusions[shown],
            "open": draft.chances.is_open[cards.owners],
            "explorer": names.gather(draft.chances.explorers[shown]),
            "explorable": _as_lists(names.gather(eligible.keys), eligible),
            "rules": _as_lists(rule_ids.gather(backing.lists.keys), backing.lists),
            "rule_chances": _as_lists(pl.Series(backing.chances), backing.lists),
            "rule_targets": _as_lists(pl.Series(backing.targets), backing.lists),
            "history_score": draft.history_scores[shown],
            "signals": draft.candidates.lists.values[shown],
        }


def _keep_freed_memory() -> None:
    """Or else glibc gives it back after each part, and page faults are a fifth of the work.

    It keeps up to twice the largest block that it has seen freed. This one is never touched.
    """
    np.empty(24 * 2**20, np.uint8)


def _as_lists(values: pl.Series, shape: Ragged) -> pl.Series:
    grouped = pl.DataFrame({"owner": shape.owners, "value": values}).group_by("owner").all()
    every = pl.DataFrame({"owner": np.arange(shape.size)})
    return every.join(grouped, "owner", "left", maintain_order="left")["value"].fill_null([])
