"""Trains a network to tell what comes next, at every step of every history."""

from dataclasses import replace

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
from maylike.sequence.steps import Steps

ID_RATE = 0.1
# A batch's own demands are the rivals of its every target, with this many more drawn evenly.
NEGATIVES = 512
# The last steps of this share of the histories are held out, to say when to stop.
CHECK_SHARE, MOST_CHECKS, CHECK_NEGATIVES = 0.05, 4000, 4000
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
        counts = np.bincount(steps.demands)
        self.seen = counts.nonzero()[0]
        self.shares = counts / counts.sum()
        learner.vectors.wake(self.seen)

    def begin(self, windows: Windows) -> None:
        """Learn until the held-out steps stop gaining, and then settle on all."""
        learner, random = self.learner, self.learner.random
        count = min(int(CHECK_SHARE * len(windows)) + 1, MOST_CHECKS)
        is_held = random.permutation(len(windows)) < count
        checks = windows[is_held].batches(random, 4 * BATCH_STEPS)
        shortened = replace(windows, lengths=windows.lengths - is_held)
        learner.until_no_gain(
            shortened[shortened.lengths > 1], self.learn, lambda: self.gain(checks)
        )
        learner.settle(windows.batches(random), self.learn)

    def go_on(self, windows: Windows, is_new: Bools) -> None:
        """Learn the new steps, among some old ones so that those are not forgotten."""
        random, batches = self.learner.random, []
        news = np.append(0, is_new.cumsum())
        skipped = windows.lengths - (
            news[windows.starts + windows.lengths] - news[windows.starts + 1]
        )
        fresh = replace(windows, skipped=skipped)[skipped < windows.lengths]
        for _ in range(FURTHER_PASSES):
            is_replayed = random.random(len(windows)) < is_new.mean()
            batches += fresh.joined(windows[is_replayed]).batches(random)
        self.learner.settle(batches, self.learn)

    def learn(self, batch: Windows) -> None:
        grid, is_real = batch.grid()
        is_target = is_real & (np.arange(grid.shape[1]) >= np.maximum(batch.skipped, 1)[:, None])
        negatives = self.learner.random.choice(self.seen, NEGATIVES)
        states, vectors, logits, targets = self._logits(grid, is_target, negatives)
        # The softmax's gradient, by hand, saves most of the passes over the largest matrix.
        with torch.no_grad():
            errors = torch.softmax(logits, 1, out=logits)
            errors[torch.arange(len(targets)), targets] -= 1
            gradients = errors @ vectors, errors.T @ states
        torch.autograd.backward((states, vectors), gradients)

    def gain(self, batches: list[Windows]) -> float:
        """The NDCG of the windows' last steps. The loss turns up well before ranks get worse."""
        random, ranks = np.random.default_rng(0), []
        for batch in batches:
            grid, _ = batch.grid()
            is_last = np.arange(grid.shape[1]) == batch.lengths[:, None] - 1
            negatives = random.choice(self.seen, CHECK_NEGATIVES)
            *_, logits, targets = self._logits(grid, is_last, negatives)
            ranks.append((logits >= logits.gather(1, targets[:, None])).sum(dim=1))
        return float(torch.cat(ranks).double().add(1).log2().reciprocal().mean())

    def _logits(
        self, grid: Int64s, is_target: Bools, negatives: Int64s
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The state before each target, the vectors, the logits, and the targets' columns."""
        learner = self.learner
        drawn = np.append(self.steps.demands[grid], negatives)
        demands, places = np.unique(drawn, return_inverse=True)
        places = places[: grid.size].reshape(grid.shape)
        vectors = learner.vectors.take(demands)
        items = nn.functional.embedding(learner.tensor(places[:, :-1]), vectors)
        states = learner.read(self.steps, grid[:, :-1], items).flatten(0, 1)
        states = states.index_select(0, learner.tensor(np.flatnonzero(is_target[:, 1:])))
        targets = learner.tensor(places[is_target])
        # A rival stands for the more demands, the smaller its chance to be drawn.
        draws = grid.size * self.shares[demands] + len(negatives) / len(self.seen)
        corrections = learner.tensor(-np.log(-np.expm1(-draws), dtype=np.float32))
        own = learner.tensor(places[is_target.nonzero()[0]])
        is_excused = learner.tensor(_excused(places, is_target))
        with torch.no_grad():
            logits = torch.addmm(corrections, states, vectors.T)
            # A window's own demands are sure to be there, so each stands for itself alone.
            exact = logits.gather(1, own) - corrections[own]
            logits.scatter_(1, own, exact.masked_fill_(is_excused, -torch.inf))
        return states, vectors, logits, targets


def _excused(demands: Int64s, is_target: Bools) -> Bools:
    """For each target, the steps of its window that are no rivals to it.

    Those are the demands already seen, unless the target is one too. Other experts know how
    likely a revisit is, and a network that had to learn it would blur what is like what.
    """
    rows, columns = is_target.nonzero()
    firsts = (demands[:, :, None] == demands[:, None, :]).argmax(axis=2)
    is_novel = firsts[rows, columns] == columns
    return (firsts[rows] < columns[:, None]) & is_novel[:, None]
