"""The sequence embedding: a history is the weighted mean of its pages' vectors."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from maylike.embeddings.content import weighted_sums
from maylike.kernels.arrays import Floats, Int32s, Int64s
from maylike.kernels.draws import advance, below
from maylike.kernels.jit import kernel, step
from maylike.kernels.lanes import Width, aligned_rows, filled, load, store, total, width_of
from maylike.kernels.ragged import Ragged

# Training passes over about this many examples, within these numbers of epochs.
BUDGET, LEAST_EPOCHS, MOST_EPOCHS = 300_000, 3, 6
PART_RATE, LABEL_RATE = 0.1, 0.05
# Adagrad's sum of squares starts here, which keeps a rare page near its pre-trained vector.
FIRST_SQUARES = 0.1
# Each pass hides this share of an example's pages, and of its vector's coordinates.
DROPOUT = 0.3
_MASKS, _DRAWS = 512, 1000


@dataclass(frozen=True)
class SequenceEmbedding:
    """A page's vector is the weighted sum of its parts' rows.

    A label's logit, beyond its prior, is the product of its row with the history's vector.
    """

    part_rows: Floats
    label_rows: Floats

    @staticmethod
    def fit(
        visits: Ragged,
        labels: Int32s,
        log_prior: Floats,
        parts: Ragged,
        start: Floats,
        dim: int,
        random: np.random.Generator,
    ) -> SequenceEmbedding:
        """Learn the vectors together with a softmax classifier, going on from `start`."""
        rows = aligned_rows(len(start), dim)
        rows[:] = start
        label_rows = aligned_rows(len(log_prior), dim)
        label_rows[:, :dim] = random.normal(0, 0.1, (len(log_prior), dim))
        is_kept = random.random((_MASKS, rows.shape[1])) >= DROPOUT
        masks = (is_kept / (1 - DROPOUT)).astype(np.float32)
        squares = np.full(len(rows), FIRST_SQUARES, np.float32)
        learner = _Learner(rows, squares, label_rows, log_prior, masks)
        epochs = min(max(BUDGET // len(labels), LEAST_EPOCHS), MOST_EPOCHS)
        for epoch in range(epochs):
            order = random.permutation(len(labels))
            seed = int(random.integers(2**62))
            pace = 1 - epoch / epochs
            _descend(learner, visits, labels, parts, order, pace, seed, width_of(rows.shape[1]))
        return SequenceEmbedding(rows, label_rows)

    def page_vectors(self, parts: Ragged) -> Floats:
        return weighted_sums(parts, self.part_rows)


def mean_vectors(visits: Ragged, page_vectors: Floats) -> Floats:
    """Σ w·e / Σ w for each history, and zeros for one with no page."""
    return weighted_sums(visits.normalised(), page_vectors)


class _Learner(NamedTuple):
    rows: Floats
    squares: Floats
    label_rows: Floats
    log_prior: Floats
    masks: Floats


@kernel
def _descend(
    learner: _Learner,
    visits: Ragged,
    labels: Int32s,
    parts: Ragged,
    order: Int64s,
    pace: float,
    state: int,
    width: Width,
) -> None:
    shares = np.empty(len(visits.keys), np.float32)
    errors = np.empty(len(learner.log_prior), np.float32)
    rows, label_rows = learner.rows, learner.label_rows
    for example in order:
        start, stop = visits.offsets[example], visits.offsets[example + 1]
        state = _thin(visits, start, stop, state, shares)
        mask = load(learner.masks, below(state, _MASKS), width)
        vector = filled(np.float32(0), width)
        for visit in range(start, stop):
            page = visits.keys[visit]
            for part in range(parts.offsets[page], parts.offsets[page + 1]):
                weight = shares[visit] * parts.values[part, 0]
                vector = vector + load(rows, parts.keys[part], width) * weight
        vector = vector * mask

        for label in range(len(errors)):
            product = total(load(label_rows, label, width) * vector)
            errors[label] = learner.log_prior[label] + product
        softmax_errors(errors, labels[example])
        gradient = filled(np.float32(0), width)
        for label in range(len(errors)):
            row = load(label_rows, label, width)
            gradient = gradient + row * errors[label]
            store(label_rows, label, row + vector * (-LABEL_RATE * pace * errors[label]))
        gradient = gradient * mask

        square = total(gradient * gradient) / rows.shape[1]
        for visit in range(start, stop):
            page = visits.keys[visit]
            for part in range(parts.offsets[page], parts.offsets[page + 1]):
                key, weight = parts.keys[part], shares[visit] * parts.values[part, 0]
                learner.squares[key] += weight * weight * square
                rate = PART_RATE * pace / np.sqrt(learner.squares[key])
                store(rows, key, load(rows, key, width) + gradient * (-rate * weight))


@step
def _thin(visits: Ragged, start: int, stop: int, state: int, shares: Floats) -> int:
    """Drop some visits, share a weight of 1 among the rest, and return the generator's state."""
    kept = np.float32(1e-30)
    for visit in range(start, stop):
        state = advance(state)
        shares[visit] = visits.values[visit, 0] * (below(state, _DRAWS) >= DROPOUT * _DRAWS)
        kept += shares[visit]
    for visit in range(start, stop):
        shares[visit] /= kept
    return advance(state)


@step
def softmax_errors(logits: Floats, label: int) -> None:
    """Turn logits into the gradient of the log loss: probabilities, less 1 at the true label."""
    to_probabilities(logits)
    logits[label] -= 1


@step
def to_probabilities(logits: Floats) -> None:
    highest, mass = logits[0], np.float32(0)
    for logit in logits:
        highest = max(highest, logit)
    for index in range(len(logits)):
        # The floor keeps clear of denormal numbers, which are a hundred times slower.
        logits[index] = np.exp(max(logits[index] - highest, np.float32(-30)))
        mass += logits[index]
    for index in range(len(logits)):
        logits[index] /= mass
