"""A weighted bag of pages, which remembers the particulars that a mean of vectors blurs."""

from dataclasses import dataclass, replace

import numpy as np

from maylike.intent.embedding import softmax_errors
from maylike.intent.pages import Pages
from maylike.kernels.arrays import Floats, Int32s, Int64s
from maylike.kernels.jit import kernel, step
from maylike.kernels.ragged import Ragged
from maylike.kernels.threads import in_parallel

EPOCHS, RATE, FIRST_SQUARES = 8, 1.0, 4.0
# The precision of a Gaussian prior on each weight.
L2 = 1.0
# What a trait and a step count for, where the page itself is 1.
TRAIT_WEIGHT, STEP_WEIGHT = 0.4, 0.7
# A history is read in three views: as weighed, by its latest pages alone, and with all alike.
VIEWS = 3
# In the second, each page counts for this much of the next.
FADE = 0.25

_NEGLIGIBLE = 1e-3


@dataclass(frozen=True)
class Bag:
    """A logistic regression on cues: the pages' parts, then the steps from page to page.

    `votes` lists each cue's labels and weights. It holds only the pairs that training saw
    together, so its size follows the log's and not pages × labels. `steps` is sorted.
    Each view has a column of weights, fitted on its own: together they blend better than one.
    """

    votes: Ragged
    steps: Int64s
    classes: int
    fade: float

    @staticmethod
    def fit(
        visits: Ragged,
        labels: Int32s,
        log_prior: Floats,
        pages: Pages,
        random: np.random.Generator,
        fade: float,
        views: int,
        threads: int,
    ) -> Bag:
        """Only the first `views` are learned."""
        # Late, since it is slow to import and most commands do not need it.
        from scipy.sparse import csr_array

        bag = Bag(Ragged.empty(0), np.unique(_steps(visits)), len(log_prior), fade)
        each, count = bag.cues(visits, pages), len(pages.is_learned) + len(bag.steps)
        by_visit = each._replace(offsets=each.offsets[visits.offsets])
        cues = by_visit.distinct()
        cues = cues.with_values(by_visit.sums_at(cues))
        together = csr_array(
            (np.ones(len(cues.keys)), (cues.keys, labels[cues.owners])), (count, len(log_prior))
        )
        # An epoch pays each weight's penalty once, in equal parts over the examples that use it.
        decays = (L2 / np.bincount(cues.keys, minlength=count).clip(1)).astype(np.float32)
        orders = [random.permutation(len(labels)) for _ in range(EPOCHS)]
        blank = Ragged.of(np.diff(together.indptr), together.indices, np.zeros(together.nnz))

        def learned(view: int) -> Floats:
            votes = blank.with_values(blank.values.copy())
            squares = np.full(together.nnz, FIRST_SQUARES, np.float32)
            seen = cues.with_values(cues.values[:, view])
            seen = seen.where(seen.values[:, 0] > _NEGLIGIBLE)
            for epoch, order in enumerate(orders):
                rate = np.float32(RATE * (1 - epoch / EPOCHS))
                _descend(votes, squares, decays, seen, labels, log_prior, order, rate)
            return votes.values

        weights = np.hstack(list(in_parallel(learned, range(views), threads)))
        return replace(bag, votes=blank.with_values(weights))

    def cues(self, visits: Ragged, pages: Pages) -> Ragged:
        """The cues of each visit, with their weight in each view."""
        sizes = pages.trained, len(pages.is_learned)
        return Ragged(*_cues(visits, pages.parts, *sizes, self.steps, self.fade))

    def logits(self, visits: Ragged, cues: Ragged) -> Floats:
        """By view, history and label."""
        by_history = Ragged(cues.offsets[visits.offsets], cues.keys, cues.values)
        return tallies(by_history, self.votes, self.classes)


@kernel
def tallies(lists: Ragged, votes: Ragged, classes: int) -> Floats:
    """By column, list and label: the sum over the list's keys of their value times their vote."""
    sums = np.zeros((votes.values.shape[1], len(lists.offsets) - 1, classes), np.float32)
    for column in range(sums.shape[0]):
        for index in range(sums.shape[1]):
            _add_votes(lists, index, votes, column, sums[column, index])
    return sums


@step
def _add_votes(lists: Ragged, index: int, votes: Ragged, column: int, sums: Floats) -> None:
    for entry in range(lists.offsets[index], lists.offsets[index + 1]):
        key, value = lists.keys[entry], lists.values[entry, column]
        if value and key < len(votes.offsets) - 1:
            for vote in range(np.uint64(votes.offsets[key]), np.uint64(votes.offsets[key + 1])):
                sums[np.uint32(votes.keys[vote])] += value * votes.values[vote, column]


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
    visits: Ragged, parts: Ragged, first_trait: int, first_step: int, known_steps: Int64s,
    fade: float,
) -> tuple[Int64s, Int32s, Floats]:  # fmt: skip
    room = 0
    for page in visits.keys:
        room += parts.offsets[page + 1] - parts.offsets[page] + 1
    offsets = np.empty(len(visits.keys) + 1, np.int64)
    keys = np.empty(room, np.int32)
    values = np.empty((room, VIEWS), np.float32)
    offsets[0] = end = history = 0
    for visit, taken in enumerate(_steps(visits)):
        while visits.offsets[history + 1] <= visit:
            history += 1
        page, fading = visits.keys[visit], fade ** (visits.offsets[history + 1] - 1 - visit)
        weights = np.float64(visits.values[visit, 0]), fading * (fading > _NEGLIGIBLE), 1.0
        for part in range(parts.offsets[page], parts.offsets[page + 1]):
            keys[end] = parts.keys[part]
            for view, weight in enumerate(weights):
                values[end, view] = weight * (TRAIT_WEIGHT if keys[end] >= first_trait else 1)
            end += 1
        place = np.searchsorted(known_steps, taken)
        if place < len(known_steps) and known_steps[place] == taken:
            keys[end] = first_step + place
            for view, weight in enumerate(weights):
                # Where a visitor came in says why they came, and that does not fade.
                values[end, view] = 1 if taken < 0 else weight * STEP_WEIGHT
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
        _add_votes(cues, example, votes, 0, errors)
        softmax_errors(errors, labels[example])
        for entry in range(cues.offsets[example], cues.offsets[example + 1]):
            cue, value = cues.keys[entry], cues.values[entry, 0]
            for vote in range(np.uint64(votes.offsets[cue]), np.uint64(votes.offsets[cue + 1])):
                gradient = value * errors[np.uint32(votes.keys[vote])]
                gradient += decays[cue] * votes.values[vote, 0]
                squares[vote] += gradient * gradient
                votes.values[vote, 0] -= rate * gradient / np.sqrt(squares[vote])
