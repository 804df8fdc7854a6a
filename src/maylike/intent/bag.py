"""A weighted bag of pages, which remembers the particulars that a mean of vectors blurs."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from maylike.intent.embedding import softmax_errors
from maylike.intent.pages import Pages
from maylike.kernels.arrays import Floats, Int32s, Int64s
from maylike.kernels.jit import kernel, step
from maylike.kernels.ragged import Ragged

EPOCHS, RATE, FIRST_SQUARES = 8, 1.0, 4.0
# The precision of a Gaussian prior on each weight.
L2 = 1.0
# What a trait and a step count for, where the page itself is 1.
TRAIT_WEIGHT, STEP_WEIGHT = 0.4, 0.7


@dataclass(frozen=True)
class Bag:
    """A logistic regression on cues: the pages' parts, then the steps from page to page.

    `votes` lists each cue's labels and weights. It holds only the pairs that training saw
    together, so its size follows the log's and not pages × labels. `steps` is sorted.
    """

    votes: Ragged
    steps: Int64s
    classes: int

    @staticmethod
    def fit(
        visits: Ragged, labels: Int32s, log_prior: Floats, pages: Pages, random: np.random.Generator
    ) -> "Bag":
        steps = np.unique(_steps(visits))
        each = Ragged(*_cues(visits, pages.parts, pages.trained, len(pages.is_learned), steps))
        shape = len(labels), len(pages.is_learned) + len(steps)
        matrix = csr_array((each.values[:, 0], each.keys, each.offsets[visits.offsets]), shape)
        matrix.sum_duplicates()
        cues = Ragged.of(np.diff(matrix.indptr), matrix.indices, matrix.data)
        together = csr_array(
            (np.ones(len(cues.keys)), (cues.keys, labels[cues.owners])), (shape[1], len(log_prior))
        )
        votes = Ragged.of(np.diff(together.indptr), together.indices, np.zeros(together.nnz))

        # An epoch pays each weight's penalty once, in equal parts over the examples that use it.
        decays = (L2 / np.bincount(cues.keys, minlength=shape[1]).clip(1)).astype(np.float32)
        squares = np.full(len(votes.keys), FIRST_SQUARES, np.float32)
        for epoch in range(EPOCHS):
            rate = np.float32(RATE * (1 - epoch / EPOCHS))
            order = random.permutation(len(labels))
            _descend(votes, squares, decays, cues, labels, log_prior, order, rate)
        return Bag(votes, steps, len(log_prior))

    def cues(self, visits: Ragged, pages: Pages) -> Ragged:
        """The cues of each visit, with their weights."""
        return Ragged(*_cues(visits, pages.parts, pages.trained, len(pages.is_learned), self.steps))

    def logits(self, visits: Ragged, pages: Pages) -> Floats:
        cues = self.cues(visits, pages)
        return tallies(
            cues._replace(offsets=cues.offsets[visits.offsets]), self.votes, self.classes
        )


@kernel
def tallies(lists: Ragged, votes: Ragged, classes: int) -> Floats:
    """For each list and label, the sum over the list's keys of their value times their vote."""
    sums = np.zeros((len(lists.offsets) - 1, classes), np.float32)
    for index in range(len(sums)):
        _add_votes(lists, index, votes, sums[index])
    return sums


@step
def _add_votes(lists: Ragged, index: int, votes: Ragged, sums: Floats) -> None:
    for entry in range(lists.offsets[index], lists.offsets[index + 1]):
        key, value = lists.keys[entry], lists.values[entry, 0]
        for vote in range(np.uint64(votes.offsets[key]), np.uint64(votes.offsets[key + 1])):
            sums[np.uint32(votes.keys[vote])] += value * votes.values[vote, 0]


@kernel
def _steps(visits: Ragged) -> Int64s:
    """A number for each visit's page and the page before it. A first page follows page -1."""
    steps = np.empty(len(visits.keys), np.int64)
    for history in range(len(visits.offsets) - 1):
        previous = -1
        for visit in range(visits.offsets[history], visits.offsets[history + 1]):
            steps[visit] = previous * 2**32 + visits.keys[visit]
            previous = visits.keys[visit]
    return steps


@kernel
def _cues(
    visits: Ragged, parts: Ragged, first_trait: int, first_step: int, known_steps: Int64s
) -> tuple[Int64s, Int32s, Floats]:
    room = 0
    for page in visits.keys:
        room += parts.offsets[page + 1] - parts.offsets[page] + 1
    offsets = np.empty(len(visits.keys) + 1, np.int64)
    keys = np.empty(room, np.int32)
    values = np.empty((room, 1), np.float32)
    offsets[0] = end = 0
    for visit, taken in enumerate(_steps(visits)):
        page, weight = visits.keys[visit], visits.values[visit, 0]
        for part in range(parts.offsets[page], parts.offsets[page + 1]):
            keys[end] = parts.keys[part]
            values[end, 0] = weight * (TRAIT_WEIGHT if keys[end] >= first_trait else 1)
            end += 1
        place = np.searchsorted(known_steps, taken)
        if place < len(known_steps) and known_steps[place] == taken:
            keys[end] = first_step + place
            # Where a visitor came in says why they came, and that does not fade.
            values[end, 0] = 1 if taken < 0 else weight * STEP_WEIGHT
            end += 1
        offsets[visit + 1] = end
    return offsets, keys[:end], values[:end]


@kernel
def _descend(
    votes: Ragged,
    squares: Floats,
    decays: Floats,
    cues: Ragged,
    labels: Int32s,
    log_prior: Floats,
    order: Int64s,
    rate: np.float32,
) -> None:
    """One epoch of Adagrad."""
    for example in order:
        errors = log_prior.copy()
        _add_votes(cues, example, votes, errors)
        softmax_errors(errors, labels[example])
        for entry in range(cues.offsets[example], cues.offsets[example + 1]):
            cue, value = cues.keys[entry], cues.values[entry, 0]
            for vote in range(np.uint64(votes.offsets[cue]), np.uint64(votes.offsets[cue + 1])):
                gradient = value * errors[np.uint32(votes.keys[vote])]
                gradient += decays[cue] * votes.values[vote, 0]
                squares[vote] += gradient * gradient
                votes.values[vote, 0] -= rate * gradient / np.sqrt(squares[vote])
