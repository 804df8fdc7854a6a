"""One run of skip-gram: its parameters, and the passes that change and measure them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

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
# The samples of this many blocks stay in the CPU's second-level cache.
_AT_ONCE = 64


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
    def sweep(self, corpus: Corpus, blocks: Int64s, states: Int64s, rate: float) -> Array:
        """Learn from blocks; return the samples' loss, and the weight of their positives.

        `states` has a random generator's state for each block.
        """

    def fetch(self) -> Workings:
        """The parameters as they now stand."""


@dataclass(frozen=True)
class Cpu:
    workings: Workings
    sampler: Sampler
    config: Config

    def sweep(self, corpus: Corpus, blocks: Int64s, states: Int64s, rate: float) -> Array:
        def work(span: slice) -> Array:
            totals = np.zeros(2)
            for part in spans(span.stop - span.start, _AT_ONCE):
                state = states[span][part.start]
                totals += self.step(draw(corpus, blocks[span][part], self.sampler, state), rate)
            return totals

        tasks = spans(len(blocks), max(_AT_ONCE, min(len(blocks) // 16, 2048)))
        return sum(in_parallel(work, tasks, self.config.threads), np.zeros(2))

    def step(self, samples: Samples, rate: float) -> tuple[float, float]:
        l2, width = self.config.embedding.l2, width_of(self.workings.parameters.inputs.shape[1])
        return descend(samples, *self.workings, float(rate), float(l2), width)

    def fetch(self) -> Workings:
        return self.workings


def device_named(name: str) -> Callable[[Workings, Sampler, Config], Device]:
    if name == "cpu":
        return Cpu
    from maylike.embeddings.gpu import available_gpu

    return available_gpu()


class Run:
    def __init__(self, course: Course, exponent: float) -> None:
        self.course, self.exponent, self.settings = course, exponent, course.config.embedding
        self.random = np.random.default_rng(course.config.seed)
        sampler = Sampler.of(course.counts, course.markets, exponent, self.settings)
        start = Workings.starting(
            course.earlier, course.counts, course.held, self.settings, self.random
        )
        self.device = device_named(self.settings.device)(start, sampler, course.config)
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

        pairs = [_successions(corpus, own) for corpus, own in self.course.corpora.walk(held_out)]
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
        totals, random = np.zeros(2), np.random.default_rng(seed)
        for corpus, own in self.course.corpora.walk(blocks):
            totals += self.device.sweep(corpus, own, random.integers(2**62, size=len(own)), rate)
        loss, positives = totals
        return float(loss / max(positives, 1))


def _successions(corpus: Corpus, blocks: Int64s) -> Int32s:
    """Two rows: the item of each event that has a successor, and the successor's."""
    events = (blocks[:, None] * BLOCK + np.arange(BLOCK)).ravel()
    events = events[corpus.reach[:, 1].take(events, mode="clip") > 0]
    return corpus.items[np.stack([events, events + 1])]
