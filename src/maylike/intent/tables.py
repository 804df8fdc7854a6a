"""Answers a table of requests with a table of intents, or of users' vectors."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from maylike.data.asking import Batch
from maylike.data.catalogue import Catalogue
from maylike.data.queries import Queries
from maylike.intent.model import IntentModel, likeliest
from maylike.kernels.threads import in_parallel, spans
from maylike.progress import Report, silent

# Requests go through this many at a time, which bounds memory however many labels there are.
BATCH = 256


@dataclass(frozen=True)
class IntentJob:
    model: IntentModel
    catalogue: Catalogue
    batch: Batch
    threads: int

    def intents(self, k: int, *, reasons: bool, report: Report = silent) -> pl.DataFrame:
        """The columns `user, rank, label, probability`, and `reason` if asked."""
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

        results = self._over_all(explained if reasons else plain, report)
        asked, ranks = np.divmod(np.arange(len(results)), k)
        users = self.batch.requests["user"].gather(asked)
        return pl.DataFrame({"user": users, "rank": ranks + 1}).hstack(results)

    def vectors(self) -> pl.DataFrame:
        """The columns `user` and `vector`."""
        found = self._over_all(lambda asked: pl.DataFrame({"vector": self.model.vectors(asked)}))
        return self.batch.requests.select("user").hstack(found)

    def uninformed(self) -> int:
        """How many requests have no known page, and so get the prior."""
        found = self._over_all(lambda asked: pl.DataFrame(self.model.visits(asked).lengths == 0))
        return int(found.to_series().sum())

    def _over_all(
        self, work: Callable[[Queries], pl.DataFrame], report: Report = silent
    ) -> pl.DataFrame:
        def answer(span: slice) -> pl.DataFrame:
            return work(self.batch.queries(np.arange(span.start, span.stop)))

        tasks = spans(len(self.batch.requests), BATCH) or [slice(0, 0)]
        with threadpool_limits(1, "blas"):
            return pl.concat(list(in_parallel(answer, tasks, self.threads, report)))
