"""Trains a network to tell what comes next, at every step of every history."""

from dataclasses import replace
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from maylike.config import Config
from maylike.data.catalogue import Catalogue
from maylike.data.histories import Histories
from maylike.errors import NothingToLearn
from maylike.kernels.arrays import Bools, Int64s
from maylike.progress import Report
from maylike.sequence.encoder import SequenceEncoder
from maylike.sequence.learning.batches import BATCH_STEPS, Windows
from maylike.sequence.learning.learner import Learner, torch_for
from maylike.sequence.learning.rivals import Batch, Rivals, Sample, exact_sample
from maylike.sequence.steps import Steps

ID_RATE = 0.1
# The last steps of this share of the histories are held out, to say when to stop.
CHECK_SHARE = 0.05
MOST_CHECKS = 4000
CHECK_RIVALS = 8000
# A trained network goes this many times through new events, each time with as many old ones.
FURTHER_PASSES = 3


def learn_next(
    log: Histories,
    catalogue: Catalogue,
    config: Config,
    start: tuple[SequenceEncoder, Bools] | None,
    report: Report,
) -> SequenceEncoder:
    """`start` is a network to go on from, and the events that are new to it."""
    steps = Steps.of(log, np.ones(len(catalogue), np.bool_), len(log.demands))
    windows = Windows.covering(steps, config.sequence.length)
    if not len(windows):
        raise NothingToLearn("no user has two events")
    with torch_for(config):
        learner = Learner(catalogue, config, ID_RATE, start[0] if start else None, report)
        task = _NextStep(learner, steps)
        if start:
            task.go_on(windows, start[1][steps.events])
        else:
            task.begin(windows)
        return learner.encoder()


class _NextStep:
    def __init__(self, learner: Learner, steps: Steps) -> None:
        self.learner = learner
        self.steps = steps
        self.rivals = Rivals(steps.demands, learner.random)
        learner.vectors.wake(self.rivals.seen)

    def begin(self, windows: Windows) -> None:
        """Learn until the held-out steps stop gaining, and then settle on all."""
        learner = self.learner
        random = self.learner.random
        count = min(int(CHECK_SHARE * len(windows)) + 1, MOST_CHECKS)
        is_held = random.permutation(len(windows)) < count
        checks = windows[is_held].batches(random, 4 * BATCH_STEPS)
        check = partial(self.gain, checks, random.permutation(self.rivals.seen)[:CHECK_RIVALS])
        shortened = replace(windows, lengths=windows.lengths - is_held)
        epoch = partial(self.rivals.batches, shortened[shortened.lengths > 1], learner.vectors)
        learner.until_no_gain(epoch, self.learn, check)
        learner.settle(self.rivals.batches(windows, learner.vectors), self.learn)

    def go_on(self, windows: Windows, is_new: Bools) -> None:
        """Learn the new steps, among some old ones so that those are not forgotten."""
        learner = self.learner
        batches = []
        running = is_new.cumsum()
        news = running[windows.starts + windows.lengths - 1] - running[windows.starts]
        fresh = replace(windows, skipped=windows.lengths - news)[news > 0]
        for _ in range(FURTHER_PASSES):
            is_replayed = learner.random.random(len(windows)) < is_new.mean()
            batches += self.rivals.batches(fresh.joined(windows[is_replayed]), learner.vectors)
        learner.settle(batches, self.learn)

    def learn(self, batch: Batch) -> None:
        grid, is_real = batch.windows.grid()
        is_target = is_real & (np.arange(grid.shape[1]) >= batch.windows.skipped[:, None])
        sample = self.rivals.sample(self.steps.demands[grid], batch.cell)
        states, vectors, logits, targets = self._logits(grid, is_target, sample)
        # The softmax's gradient, by hand, saves most of the passes over the largest matrix.
        with torch.no_grad():
            errors = torch.softmax(logits, 1, out=logits)
            errors[torch.arange(len(targets)), targets] -= 1
            gradients = errors @ vectors, errors.T @ states
        torch.autograd.backward((states, vectors), gradients)

    def gain(self, checks: list[Windows], rivals: Int64s) -> float:
        """The NDCG of the windows' last steps. The loss turns up well before ranks get worse."""
        ranks = []
        for windows in checks:
            grid, _ = windows.grid()
            is_last = np.arange(grid.shape[1]) == windows.lengths[:, None] - 1
            sample = exact_sample(self.steps.demands[grid], rivals)
            *_, logits, targets = self._logits(grid, is_last, sample)
            ranks.append((logits >= logits.gather(1, targets[:, None])).sum(dim=1))
        return float(torch.cat(ranks).double().add(1).log2().reciprocal().mean())

    def _logits(
        self, grid: Int64s, is_target: Bools, sample: Sample
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The state before each target, the vectors, the logits, and the targets' columns."""
        learner = self.learner
        places = sample.places
        vectors = learner.vectors.take(sample.demands)
        items = nn.functional.embedding(learner.tensor(places[:, :-1]), vectors)
        states = learner.read(self.steps, grid[:, :-1], items).flatten(0, 1)
        states = states.index_select(0, learner.tensor(np.flatnonzero(is_target[:, 1:])))
        rows, columns = _excused(places, is_target)
        with torch.no_grad():
            logits = torch.addmm(learner.tensor(sample.corrections), states, vectors.T)
            logits[learner.tensor(rows), learner.tensor(columns)] = -torch.inf
        return states, vectors, logits, learner.tensor(places[is_target])


def _excused(demands: Int64s, is_target: Bools) -> tuple[Int64s, Int64s]:
    """Pairs of a target's number and a demand that is no rival to it.

    Those are the demands already seen, unless the target is one too. Other experts know how
    likely a revisit is, and a network that had to learn it would blur what is like what.
    """
    rows, columns = is_target.nonzero()
    firsts = (demands[:, :, None] == demands[:, None, :]).argmax(axis=2)
    is_novel = firsts[rows, columns] == columns
    is_earlier = np.arange(demands.shape[1]) < columns[:, None]
    targets, steps = (is_earlier & is_novel[:, None]).nonzero()
    return targets, demands[rows[targets], steps]
