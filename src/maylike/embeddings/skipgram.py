"""Skip-gram with negative sampling, on arrays."""

from dataclasses import dataclass

import numpy as np

from maylike.config import EmbeddingSettings
from maylike.embeddings.descent import BIAS, Parameters, descend
from maylike.embeddings.samples import draw
from maylike.errors import ModelError
from maylike.kernels.arrays import Floats, Int64s
from maylike.kernels.draws import urn
from maylike.kernels.lanes import aligned_rows, width_of
from maylike.kernels.ragged import Ragged
from maylike.kernels.threads import in_parallel

_TASK_EVENTS = 50_000


@dataclass(frozen=True)
class Vectors:
    inputs: Floats
    outputs: Floats
    biases: Floats
    losses: tuple[float, ...]


def train_vectors(
    sequences: Ragged, count: int, settings: EmbeddingSettings, seed: int, threads: int
) -> Vectors:
    random = np.random.default_rng(seed)
    counts = np.bincount(sequences.keys, minlength=count)
    negatives = urn(np.maximum(counts, 1) ** settings.exponent * (counts > 0), 8 * count + 4096)
    parameters = Parameters(
        aligned_rows(count, settings.dim),
        aligned_rows(count, settings.dim),
        np.ones((count, 4), np.float32),
    )
    parameters.inputs[:, : settings.dim] = (
        random.random((count, settings.dim), np.float32) - 0.5
    ) / np.sqrt(settings.dim)
    parameters.inputs[counts == 0] = 0
    parameters.state[:, BIAS] = -np.log(settings.negatives)
    width = width_of(parameters.inputs.shape[1])

    def work(task: tuple[Int64s, int]) -> tuple[float, float]:
        samples = draw(
            task[0],
            sequences.offsets,
            sequences.keys,
            negatives,
            settings.window,
            settings.negatives,
            task[1],
        )
        return descend(samples, parameters, settings.learning_rate, settings.l2, width)

    losses = []
    for _ in range(settings.epochs):
        parts = np.array_split(
            random.permutation(sequences.size), 2 + len(sequences.keys) // _TASK_EVENTS
        )
        tasks = [(part, int(random.integers(2**63))) for part in parts]
        loss, positives = np.sum(list(in_parallel(work, tasks, threads)), axis=0)
        losses.append(float(loss / max(positives, 1)))
    if not all(np.isfinite(array).all() for array in parameters):
        raise ModelError("The embedding diverged. Lower learning_rate under [embedding].")
    return Vectors(
        parameters.inputs, parameters.outputs, parameters.state[:, BIAS].copy(), tuple(losses)
    )
