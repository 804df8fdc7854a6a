"""One run of skip-gram: its parameters, and the passes that change and measure them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Protocol

import numpy as np

from maylike.config import Config
from maylike.embeddings.corpora import Corpora
from maylike.embeddings.corpus import Corpus
from maylike.embeddings.descent import descend
from maylike.embeddings.samples import BLOCK, Sampler, Samples, draw
from maylike.embeddings.vectors import Vectors, Workings, directions
from maylike.kernels.arrays import Array, Floats, Int32s, Int64s
from maylike.kernels.lanes import width_of
from maylike.kernels.ragged import Ragged
from maylike.kernels.threads import in_parallel, spans

# A successor is ranked among at most this many items.
_RIVALS = 10_000


class Epoch(NamedTuple):
    """Mean losses for each positive pair. There is no validation loss with nothing held out."""

    training: float
    validation: float | None


@dataclass(frozen=True)
class Course:
    """What runs learn from. `held` lists each item's attribute values; markets count from 1."""

    corpora: Corpora
    markets: Int32s
    held: Ragged | None
    earlier: Vectors
    config: Config

    @property
    def counts(self) -> Int64s:
        return self.corpora.counts


class Device(Protocol):
    # How many blocks of the corpus it takes at once.
    blocks: ClassVar[int]

    def step(self, samples: Samples, rate: float) -> tuple[float, float]:
        """Learn from samples; return their loss, and the weight of their positives."""

    def fetch(self) -> Workings:
        """The parameters as they now stand."""


@dataclass(frozen=True)
class Cpu:
    workings: Workings
    l2: float
    # So that the samples stay in the second-level cache.
    blocks: ClassVar[int] = 64

    def step(self, samples: Samples, rate: float) -> tuple[float, float]:
        width = width_of(self.workings.parameters.inputs.shape[1])
        return descend(samples, *self.workings, float(rate), float(self.l2), width)

    def fetch(self) -> Workings:
        return self.workings


def device_named(name: str) -> Callable[[Workings, float], Device]:
    if name == "cpu":
        return Cpu
    from maylike.embeddings.gpu import available_gpu

    return available_gpu()


class Run:
    def __init__(self, course: Course, exponent: float) -> None:
        self.course, self.exponent, self.settings = course, exponent, course.config.embedding
        self.random = np.random.default_rng(course.config.seed)
        self.sampler = Sampler.of(course.counts, course.markets, exponent, self.settings)
        start = Workings.starting(
            course.earlier, course.counts, course.held, self.settings, self.random
        )
        self.device = device_named(self.settings.device)(start, self.settings.l2)
        self.epochs: list[Epoch] = []

    def epoch(self, blocks: Int64s, held_out: Int64s) -> None:
        rate, seed = self.settings.learning_rate, int(self.random.integers(2**62))
        training = self._pass(self.random.permutation(blocks), rate, seed)
        # The same negatives each time, so that epochs can be compared.
        validation = self._pass(held_out, 0, 0) if len(held_out) else None
        self.epochs.append(Epoch(training, validation))

    def merit(self, held_out: Int64s) -> float:
        """How near each held-out event's successor is to it, as a mean reciprocal rank.

        The loss is a poor guide to this, and cannot be compared between exponents.
        """
        workings, counts = self.device.fetch(), self.course.counts
        inputs, outputs = workings.blended(), workings.parameters.outputs

        def units(items: Array) -> Floats:
            return directions(inputs[items], outputs[items], counts[items], self.settings)

        pairs = [_successions(corpus, own) for _, corpus, own in self.course.corpora.walk(held_out)]
        sources, successors = map(units, np.hstack(pairs))
        rivals = units(np.arange(0, len(counts), -(-len(counts) // _RIVALS)))
        rivals = np.ascontiguousarray(rivals.T)
        bars = np.einsum("ij,ij->i", sources, successors)[:, None]
        ranks = (
            np.count_nonzero(sources[some] @ rivals > bars[some], axis=1)
            for some in spans(len(sources), 128)
        )
        return sum(float((1 / (2 + each)).sum()) for each in ranks) / max(len(sources), 1)

    def finished(self) -> Vectors:
        return self.device.fetch().finished(self.course.earlier, self.course.counts)

    def _pass(self, blocks: Int64s, rate: float, seed: int) -> float:
        totals = np.zeros(2)
        for number, corpus, own in self.course.corpora.walk(blocks):
            totals += self._sweep(corpus, own, rate, seed + number)
        loss, positives = totals
        return float(loss / max(positives, 1))

    def _sweep(self, corpus: Corpus, blocks: Int64s, rate: float, seed: int) -> Array:
        def work(span: slice) -> Array:
            totals = np.zeros(2)
            for part in spans(span.stop - span.start, self.device.blocks):
                state = hash((seed, span.start, part.start))
                samples = draw(corpus, blocks[span][part], self.sampler, state)
                totals += self.device.step(samples, rate)
            return totals

        tasks = spans(len(blocks), max(self.device.blocks, min(len(blocks) // 16, 2048)))
        return sum(in_parallel(work, tasks, self.course.config.threads), np.zeros(2))


def _successions(corpus: Corpus, blocks: Int64s) -> Int32s:
    """Two rows: the item of each event that has a successor, and the successor's."""
    events = (blocks[:, None] * BLOCK + np.arange(BLOCK)).ravel()
    events = events[corpus.reach[:, 1].take(events, mode="clip") > 0]
    return corpus.items[np.stack([events, events + 1])]
