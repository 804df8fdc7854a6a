"""A weighted bag of pages, which remembers the particulars that a mean of vectors blurs."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from maylike.intent.embedding import softmax_errors
from maylike.intent.pages import Pages
from maylike.kernels.arrays import Floats, Int32s, Int64s
from maylike.kernels.jit import kernel, step
from maylike.kernels.ragged import Ragged, position
from maylike.kernels.threads import in_parallel

EPOCHS, RATE, FIRST_SQUARES = 5, 1.0, 2.0
# The precision of a Gaussian prior on each weight.
L2 = 0.5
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

        bag = Bag(Ragged.empty(0), _steps(visits), len(log_prior), fade)
        each, count = bag.cues(visits, pages), len(pages.is_learned) + len(bag.steps)
        repeated = by_history(each, visits)
        cues = repeated.distinct()
        cues = cues.with_values(repeated.sums_at(cues))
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
        return Ragged(*_cues(visits, pages.parts, *sizes, self._followers, self.fade))

    @cached_property
    def _followers(self) -> Ragged:
        """`steps` as a list of first pages, and then a list for each page of those after it."""
        previous, pages = np.divmod(self.steps, 2**32)
        return Ragged.of(np.bincount(previous + 1), pages)


def by_history(cues: Ragged, visits: Ragged) -> Ragged:
    return Ragged(cues.offsets[visits.offsets], cues.keys, cues.values)


@kernel
def tallies(lists: Ragged, votes: Ragged, classes: int) -> Floats:
    """By column, list and label: the sum over the list's keys of their value times their vote."""
    sums = np.zeros((votes.values.shape[1], len(lists.offsets) - 1, classes), np.float32)
    for index in range(sums.shape[1]):
        for column in range(sums.shape[0]):
            add_votes(lists, index, votes, column, sums[column, index])
    return sums


@step
def add_votes(lists: Ragged, index: int, votes: Ragged, column: int, sums: Floats) -> None:
    """One list's part of `tallies`."""
    for entry in range(lists.offsets[index], lists.offsets[index + 1]):
        key, value = lists.keys[entry], lists.values[entry, column]
        if value and key < len(votes.offsets) - 1:
            for vote in range(np.uint64(votes.offsets[key]), np.uint64(votes.offsets[key + 1])):
                sums[np.uint32(votes.keys[vote])] += value * votes.values[vote, column]


def _steps(visits: Ragged) -> Int64s:
    """Each distinct step from page to page as a number, sorted. A first page follows page -1."""
    previous = np.where(visits.ranks > 0, np.roll(visits.keys, 1), -1)
    steps = np.sort(previous.astype(np.int64) * 2**32 + visits.keys)
    # Several times as fast as `np.unique`, which hashes.
    return steps[np.diff(steps, append=2**63 - 1) != 0]


@kernel
def _cues(
    visits: Ragged, parts: Ragged, first_trait: int, first_step: int, followers: Ragged, fade: float
) -> tuple[Int64s, Int32s, Floats]:
    room = 0
    for page in visits.keys:
        room += parts.offsets[page + 1] - parts.offsets[page] + 1
    offsets = np.empty(len(visits.keys) + 1, np.int64)
    keys = np.empty(room, np.int32)
    values = np.empty((room, VIEWS), np.float32)
    offsets[0] = end = 0
    for history in range(len(visits.offsets) - 1):
        previous, stop = -1, visits.offsets[history + 1]
        for visit in range(visits.offsets[history], stop):
            page, fading = visits.keys[visit], fade ** (stop - 1 - visit)
            weights = np.float64(visits.values[visit, 0]), fading * (fading > _NEGLIGIBLE), 1.0
            for part in range(parts.offsets[page], parts.offsets[page + 1]):
                keys[end] = parts.keys[part]
                for view in range(VIEWS):
                    values[end, view] = weights[view] * (
                        TRAIT_WEIGHT if keys[end] >= first_trait else 1
                    )
                end += 1
            is_followed = previous + 2 < len(followers.offsets)
            taken = position(followers, previous + 1, page) if is_followed else -1
            if taken >= 0:
                keys[end] = first_step + taken
                for view in range(VIEWS):
                    # Where a visitor came in says why they came, and that does not fade.
                    values[end, view] = 1 if previous < 0 else weights[view] * STEP_WEIGHT
                end += 1
            offsets[visit + 1], previous = end, page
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
    errors = np.empty_like(log_prior)
    for example in order:
        for label in range(len(errors)):
            errors[label] = log_prior[label]
        add_votes(cues, example, votes, 0, errors)
        softmax_errors(errors, labels[example])
        for entry in range(cues.offsets[example], cues.offsets[example + 1]):
            cue, value = cues.keys[entry], cues.values[entry, 0]
            for vote in range(np.uint64(votes.offsets[cue]), np.uint64(votes.offsets[cue + 1])):
                gradient = value * errors[np.uint32(votes.keys[vote])]
                gradient += decays[cue] * votes.values[vote, 0]
                squares[vote] += gradient * gradient
                votes.values[vote, 0] -= rate * gradient / np.sqrt(squares[vote])
