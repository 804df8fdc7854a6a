"""Trains a network to give a history's label."""

from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from maylike.config import Config
from maylike.data.catalogue import Catalogue
from maylike.data.histories import Histories
from maylike.errors import NothingToLearn
from maylike.kernels.arrays import Bools, Floats, Int32s
from maylike.progress import Report
from maylike.sequence.encoder import SequenceEncoder
from maylike.sequence.learning.batches import BATCH_STEPS, Windows
from maylike.sequence.learning.learner import Learner, torch_for
from maylike.sequence.steps import Steps

# Labels are few, so an item's own row moves slowly and its attributes do most of the work.
ID_RATE = 0.01
# Every step learns the label, weighted by its share of the way to the end, to this power.
LATENESS = 2


def learn_labels(
    histories: Histories,
    labels: Int32s,
    prior: Floats,
    is_check: Bools,
    catalogue: Catalogue,
    config: Config,
    report: Report,
) -> tuple[SequenceEncoder, Floats]:
    """The encoder, and the head whose products with its states add to `prior` to give logits."""
    is_taught = histories.shows_interest & ~is_check[histories.owners]
    taught = np.unique(histories.demands[is_taught & (histories.demands < len(catalogue))])
    if not len(taught):
        raise NothingToLearn("no labelled user has an event before their label")
    with torch_for(config):
        learner = Learner(catalogue, config, ID_RATE, None, report)
        learner.vectors.wake(taught)
        steps = Steps.of(histories, learner.vectors.known(), config.sequence.length)
        task = _Labelling(learner, steps, labels, prior)
        windows = Windows.whole(steps)
        learning = windows[~is_check[windows.owners]]
        checking = windows[is_check[windows.owners]]
        checks = (checking or learning).batches(learner.random, 8 * BATCH_STEPS)
        epoch = partial(learning.batches, learner.random, learning.batch_steps)
        learner.until_no_gain(epoch, task.learn, lambda: -task.loss(checks))
        return learner.encoder(), task.head.detach().cpu().numpy()


class _Labelling:
    def __init__(self, learner: Learner, steps: Steps, labels: Int32s, prior: Floats) -> None:
        self.learner = learner
        self.steps = steps
        self.labels = labels.astype(np.int64)
        self.prior = learner.tensor(prior)
        self.head = nn.Parameter(self.prior.new_zeros(len(prior), learner.settings.dim))
        learner.optimiser.add_param_group({"params": [self.head]})

    def learn(self, batch: Windows) -> None:
        lengths = batch.lengths[:, None]
        progress = np.arange(1, lengths.max() + 1) / lengths
        weights = np.where(progress <= 1, progress**LATENESS, 0).astype(np.float32)
        weights /= weights.sum(axis=1, keepdims=True)
        torch.autograd.backward(self._losses(batch), self.learner.tensor(weights))

    def loss(self, batches: list[Windows]) -> float:
        """The mean loss at the histories' ends."""
        ends = [self._losses(each)[np.arange(len(each)), each.lengths - 1] for each in batches]
        return float(torch.cat(ends).double().mean())

    def _losses(self, batch: Windows) -> Tensor:
        learner = self.learner
        grid, _ = batch.grid()
        demands, places = np.unique(self.steps.demands[grid], return_inverse=True)
        items = nn.functional.embedding(learner.tensor(places), learner.vectors.take(demands))
        logits = nn.functional.linear(learner.read(self.steps, grid, items), self.head, self.prior)
        labels = learner.tensor(self.labels[batch.owners].repeat(grid.shape[1]))
        losses = nn.functional.cross_entropy(logits.flatten(0, 1), labels, reduction="none")
        return losses.view(grid.shape)
