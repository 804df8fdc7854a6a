"""Puts requests beside their users' histories, and the answers back in the order of asking."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from maylike.data.asking import Batch
from maylike.data.demands import Demands
from maylike.data.encoding import Encoder
from maylike.data.shards import Shards
from maylike.kernels.arrays import Int64s
from maylike.parts import Parts
from maylike.progress import Report
from maylike.reading.events import Events
from maylike.reading.requests import Requests

# Given a batch and a number for each of its requests, rows whose column `asked` is such a number.
type Answer = Callable[[Batch, Int64s, Report], pl.DataFrame]


@dataclass(frozen=True)
class Inquiry:
    """With no `requests`, each user of the log asks once."""

    encoder: Encoder
    demands: Demands
    log: Shards
    requests: Requests | None

    @property
    def notes(self) -> tuple[str, ...]:
        return self.log.notes + (self.requests.notes if self.requests else ())

    def answered(self, answer: Answer, report: Report) -> Parts[pl.DataFrame]:
        """Tables that follow one another in the order of the requests, or else shard by shard."""
        tables, count = self.log.tables, len(self.log.tables)
        encoder, demands, inner = self.encoder, self.demands, tables.inner(report)
        asked = None if self.requests is None else self.requests.table
        homes = np.empty(0, np.int64) if asked is None else self.log.plan.shards_of(asked["user"])

        def in_shard(shard: int, events: pl.DataFrame) -> pl.DataFrame:
            if asked is None:
                own = events.select("user").unique(maintain_order=True)
                numbers = shard + count * np.arange(len(own))
            else:
                numbers = (homes == shard).nonzero()[0]
                own = asked[numbers]
            return answer(Batch.of(encoder, demands, Events(events), Requests(own)), numbers, inner)

        results = tables.numbered_map(in_shard).watched(report)
        if asked is not None and count > 1:
            size = len(asked) // count + 1
            results = results.regrouped(partial(_by_block, size, count), count).map(_in_order)
        else:
            results = results.stored()
        return results.map(lambda table: table.drop("asked"))


def _by_block(size: int, count: int, results: pl.DataFrame) -> Iterator[tuple[int, pl.DataFrame]]:
    """Every block gets a piece, so that one with no rows still has the columns."""
    ends = results["asked"].to_numpy().searchsorted(size * np.arange(count + 1))
    for block in range(count):
        yield block, results[ends[block] : ends[block + 1]]


def _in_order(pieces: list[pl.DataFrame]) -> pl.DataFrame:
    return pl.concat(pieces).sort("asked", maintain_order=True)
