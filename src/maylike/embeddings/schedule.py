"""Chooses the exponent and the number of epochs on held-out events, then trains."""

from typing import NamedTuple

import numpy as np

from maylike.embeddings.runs import Course, Epoch, Run
from maylike.embeddings.vectors import Vectors
from maylike.kernels.arrays import Int64s
from maylike.progress import Report, part_of, silent

# Choosing and training together pass over about this many events at most.
BUDGET = 40_000_000
LEAST_EPOCHS, MOST_EPOCHS = 3, 60
# A log so long that the least epochs would pass over more events than this gets fewer.
MOST_PASSED = 200_000_000
# Tried in this order, for as long as each beats the one before.
EXPONENTS = (1.0, 0.5, 0.0, -0.5)
USUAL_EXPONENT = 0.5
# The neighbours are checked each time the epochs have grown by this factor. Training stops when
# they have fallen to this share of their best, which is more than noise.
GROWTH, DECLINE = 1.6, 0.99
# In blocks. With fewer than the least, a choice would be noise.
HELD_OUT_SHARE, LEAST_HELD_OUT, MOST_HELD_OUT = 0.04, 8, 64


class Plan(NamedTuple):
    exponent: float
    epochs: int


class Learned(NamedTuple):
    """`losses` are from the run that chose the plan, if one did."""

    vectors: Vectors
    plan: Plan
    losses: tuple[Epoch, ...]


def learn(course: Course, plan: Plan | None = None, report: Report = silent) -> Learned:
    """With a plan, nothing is held out."""
    settings, events = course.config.embedding, course.corpora.events
    blocks = course.corpora.shuffled(np.random.default_rng(course.config.seed))
    size = 0 if plan else min(round(HELD_OUT_SHARE * len(blocks)), MOST_HELD_OUT)
    held_out, kept = np.split(blocks, [size])

    affordable, losses = BUDGET // events, list[Epoch]()
    most = min((affordable - LEAST_EPOCHS * (len(EXPONENTS) - 1)) // 2, MOST_EPOCHS)
    if plan is None and not settings.epochs and size >= LEAST_HELD_OUT and most > LEAST_EPOCHS:
        plan, losses = _choose(course, kept, held_out, most, part_of(report, 0, 2))
        held_out, report = blocks[:0], part_of(report, 1, 2)
    elif plan is None:
        exponent = USUAL_EXPONENT if settings.exponent is None else settings.exponent
        usual = min(max(affordable // 2, LEAST_EPOCHS), MOST_EPOCHS // 2)
        usual = min(usual, max(MOST_PASSED // events, 1))
        plan = Plan(exponent, settings.epochs or usual)

    run = Run(course, plan.exponent)
    for done in range(1, plan.epochs + 1):
        # The last epoch also learns from what was held out.
        if len(held_out) and done < plan.epochs:
            run.epoch(kept, held_out)
        else:
            run.epoch(blocks, blocks[:0])
        report(done / plan.epochs)
    return Learned(run.finished(), plan, tuple(losses or run.epochs))


def _choose(
    course: Course, kept: Int64s, held_out: Int64s, most: int, report: Report
) -> tuple[Plan, list[Epoch]]:
    def merit_after(run: Run, epochs: int) -> float:
        while len(run.epochs) < epochs:
            run.epoch(kept, held_out)
        return run.merit(held_out)

    given = course.config.embedding.exponent
    first, *others = EXPONENTS if given is None else (given,)
    run = Run(course, first)
    best = merit_after(run, LEAST_EPOCHS)
    for exponent in others:
        rival = Run(course, exponent)
        if (merit := merit_after(rival, LEAST_EPOCHS)) <= best:
            break
        run, best = rival, merit

    chosen = epochs = LEAST_EPOCHS
    while epochs < most:
        epochs = min(round(GROWTH * epochs), most)
        if (merit := merit_after(run, epochs)) < DECLINE * best:
            break
        chosen, best = epochs, max(best, merit)
        report(epochs / most)
    return Plan(run.exponent, chosen), run.epochs
