"""Answers a table of requests with a table of intents, or of users' vectors."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl

from maylike.data.asking import Batch
from maylike.data.catalogue import Catalogue
from maylike.data.queries import Queries
from maylike.intent.model import IntentModel, likeliest
from maylike.kernels.arrays import Int64s
from maylike.kernels.threads import in_parallel, spans
from maylike.progress import Report, silent

# Requests go through this many at a time, which bounds memory however many labels there are.
BATCH = 256


@dataclass(frozen=True)
class IntentJob:
    model: IntentModel
    catalogue: Catalogue
    threads: int

    def intents(
        self,
        batch: Batch,
        numbers: Int64s,
        report: Report,
        *,
        k: int,
        reasons: bool,
        informed: bool,
    ) -> pl.DataFrame:
        """The columns `asked, user, rank, label, probability`, and those that are asked for.

        `informed` is false for a request that has no known page, and so gets the prior.
        """
        k, names = min(k, len(self.model.labels)), pl.Series(self.model.labels)

        def plain(queries: Queries) -> pl.DataFrame:
            probabilities = self.model.probabilities(queries)
            best = likeliest(probabilities, k)
            chances = np.take_along_axis(probabilities, best, axis=1)
            return pl.DataFrame({"label": names[best.ravel()], "probability": chances.ravel()})

        def explained(queries: Queries) -> pl.DataFrame:
            answers = self.model.answer(queries, k, self.catalogue)
            rows = [(each.label, each.score, each.reason) for own in answers for each in own]
            schema = {"label": pl.String, "probability": pl.Float32, "reason": pl.String}
            return pl.DataFrame(rows, schema, orient="row")

        def has_pages(queries: Queries) -> pl.DataFrame:
            return pl.DataFrame({"informed": (self.model.visits(queries).lengths > 0).repeat(k)})

        results = self._over_all(batch, explained if reasons else plain, report)
        if informed:
            results = results.hstack(self._over_all(batch, has_pages, silent))
        asked, ranks = np.divmod(np.arange(len(results)), k)
        users = batch.requests["user"].gather(asked)
        keys = pl.DataFrame({"asked": numbers[asked], "user": users, "rank": ranks + 1})
        return keys.hstack(results)

    def vectors(self, batch: Batch, numbers: Int64s, report: Report) -> pl.DataFrame:
        """The columns `asked, user, vector`."""

        def embedded(queries: Queries) -> pl.DataFrame:
            return pl.DataFrame({"vector": self.model.vectors(queries)})

        keys = pl.DataFrame({"asked": numbers, "user": batch.requests["user"]})
        return keys.hstack(self._over_all(batch, embedded, report))

    def _over_all(
        self, batch: Batch, work: Callable[[Queries], pl.DataFrame], report: Report
    ) -> pl.DataFrame:
        def answer(span: slice) -> pl.DataFrame:
            return work(batch.queries(np.arange(span.start, span.stop)))

        tasks = spans(len(batch.requests), BATCH) or [slice(0, 0)]
        return pl.concat(list(in_parallel(answer, tasks, self.threads, report)))
