"""Trains one sequence network forward through time, and keeps it as it was at each stage.

The rankers need an expert for each of several pasts. This way all of them cost about one
training, and none has seen an event that came after its own past.
"""

import time
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
from msgspec.structs import replace

from maylike.data.histories import Histories
from maylike.data.joining import joined, sampled
from maylike.errors import NothingToLearn
from maylike.experts import Expert, Lessons
from maylike.experts.sequence import NextInSequence
from maylike.parts import Parts, held
from maylike.progress import Report
from maylike.sequence.extra import require_training

# What a stage gets once the others have spent the whole budget.
_LEAST_MINUTES = 1e-6


def trained_forward(
    lessons: Lessons, pasts: Sequence[Parts[Histories]], report: Report
) -> list[tuple[Expert, ...]]:
    """The sequence expert, if there can be one, of each past. Each holds the one before."""
    config = lessons.config
    logs = [joined(sampled(shards, config)) for shards in pasts]
    require_training()
    from maylike.sequence.learning.export import blank_graph

    # Traced now, or its seconds could use up the later stages' whole share of a short budget.
    blank_graph(config.sequence.kind, config.sequence.dim)
    deadline = time.monotonic() + 60 * config.sequence.minutes
    total, known = len(logs[-1].rows), np.zeros(len(logs[-1]), np.int64)
    latest: dict[type, Expert] = {}
    stages = []
    for log in logs:
        done, size = int(known.sum()), len(log.rows)
        minutes = (deadline - time.monotonic()) / 60 * (size - done) / (total - done)
        settings = replace(config.sequence, minutes=max(minutes, _LEAST_MINUTES))
        is_new = held(np.arange(size) >= (log.offsets[:-1] + known)[log.owners])
        stage = Lessons(
            held(log), lessons.catalogue, replace(config, sequence=settings), latest, is_new=is_new
        )
        with suppress(NothingToLearn):
            expert = NextInSequence.fit(stage, _between(report, done / total, size / total))
            latest = {NextInSequence: expert}
        stages.append(tuple(latest.values()))
        known = log.lengths
    return stages


def _between(report: Report, start: float, stop: float) -> Report:
    return lambda share: report(start + share * (stop - start))
