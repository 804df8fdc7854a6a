"""What every training shares: the network's state, its steps, early stopping and the clock."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy

import numpy as np
import torch
from torch import Tensor

from maylike.config import Config
from maylike.data.catalogue import Catalogue
from maylike.errors import ModelError
from maylike.kernels.arrays import Array, Int64s
from maylike.kernels.threads import thread_count
from maylike.progress import Report
from maylike.sequence.encoder import SequenceEncoder, Table, units_of
from maylike.sequence.learning.export import exported
from maylike.sequence.learning.networks import NETWORKS
from maylike.sequence.learning.vectors import Rows, Vectors
from maylike.sequence.steps import BARE_CODES, Steps, minutes_between

# Takes a batch, and leaves its gradients.
type Lesson[Batch] = Callable[[Batch], None]

# AdamW's rate for the network, which it reaches in so many steps, and Adagrad's for the traits.
RATE = 2e-3
WARM_UP = 20
TRAIT_RATE = 0.1
# One history in this many is stripped to item ids, so that the network also suits such callers.
BARE_EVERY = 8
# Training stops after this many epochs in a row that gain less than this on the best.
PATIENCE = 2
LEAST_GAIN = 0.002
MOST_EPOCHS = 100
# The share of the time that may go on that. The rest is for settling.
SEARCHING = 0.8
# A batch's matrices are too small to share among more.
MOST_THREADS = 8


@contextmanager
def torch_for(config: Config) -> Iterator[None]:
    """PyTorch's threads and random state belong to the process, so they are put back."""
    threads = torch.get_num_threads()
    torch.set_num_threads(min(thread_count(config.threads), MOST_THREADS))
    try:
        with torch.random.fork_rng():
            torch.manual_seed(config.seed)
            yield
    finally:
        torch.set_num_threads(threads)


class Learner:
    """A network and its vectors in training, from nothing or from where `start` left off."""

    def __init__(
        self,
        catalogue: Catalogue,
        config: Config,
        id_rate: float,
        start: SequenceEncoder | None,
        report: Report,
    ) -> None:
        self.report = report
        self.catalogue = catalogue
        self.settings = settings = config.sequence
        self.random = np.random.default_rng(config.seed)
        self.device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        self.network = NETWORKS[settings.kind](settings.dim).to(self.device)
        blank = Table(np.empty((0, settings.dim), np.float32), np.empty(0, np.float32))
        ids, traits = (start.ids, start.traits) if start else (blank, blank)
        self.vectors = Vectors(
            Rows(ids, len(catalogue), id_rate, self.device),
            Rows(traits, len(catalogue.traits), TRAIT_RATE, self.device),
            catalogue.traits.vectors,
        )
        if start:
            weights = {name: torch.tensor(each) for name, each in start.weights.items()}
            self.network.load_state_dict(weights)
        self.optimiser = torch.optim.AdamW(self.network.parameters(), RATE, (0.9, 0.98), fused=True)
        self.steps_taken = 0
        self.share_done = 0.0
        self.started = time.monotonic()

    def tensor(self, values: Array) -> Tensor:
        return torch.as_tensor(values, device=self.device)

    def read(self, steps: Steps, grid: Int64s, items: Tensor) -> Tensor:
        """The state after each step of a grid, given those steps' vectors."""
        codes = steps.codes[grid]
        times = steps.times[grid]
        minutes = minutes_between(times[:, :1], times)
        # A request knows no gap before the first step that it reads.
        codes[:, 0, -1] = BARE_CODES[-1]
        if self.network.training:
            is_bare = self.random.integers(BARE_EVERY, size=len(grid)) == 0
            codes[is_bare] = BARE_CODES
            minutes[is_bare] = 0
        return self.network(items, self.tensor(codes), self.tensor(minutes))

    def until_no_gain[Batch](
        self, epoch: Callable[[], Sequence[Batch]], learn: Lesson[Batch], check: Callable[[], float]
    ) -> None:
        """Learn until `check` stops rising or most of the time is spent, and keep the best."""
        best = -math.inf
        kept = deepcopy(self._state())
        misses = 0
        for number in range(MOST_EPOCHS):
            batches = epoch()
            for done, batch in enumerate(batches):
                self._step(learn, batch, 1)
                # Most trainings stop after a few epochs, but none knows when.
                self._report(SEARCHING * (1 - 0.7 ** (number + done / len(batches))))
                if self._time_spent() > SEARCHING:
                    break
            self.network.eval()
            with torch.no_grad():
                found = check()
            self.network.train()
            misses = 0 if found > best + LEAST_GAIN else misses + 1
            if found > best:
                best = found
                kept = deepcopy(self._state())
            if misses == PATIENCE or self._time_spent() > SEARCHING:
                break
        for current, earlier in zip(self._state(), kept, strict=True):
            current.copy_(earlier)

    def settle[Batch](self, batches: Sequence[Batch], learn: Lesson[Batch]) -> None:
        """Learn at a rate that falls to zero by the last batch, or by the end of the time."""
        before = self.share_done
        for done, batch in enumerate(batches):
            lateness = (self._time_spent() - SEARCHING) / (1 - SEARCHING)
            if lateness >= 1:
                break
            self._step(learn, batch, 1 - max(done / len(batches), lateness))
            self._report(before + (1 - before) * done / len(batches))

    def encoder(self) -> SequenceEncoder:
        ids = self.vectors.ids.table()
        traits = self.vectors.traits.table()
        units = units_of(ids, traits, self.catalogue)
        if not all(each.isfinite().all() for each in self._state()):
            raise ModelError("The sequence network diverged. Train with another seed.")
        graph = np.frombuffer(exported(self.network, self.settings.kind), np.uint8)
        weights = {name: each.cpu().numpy() for name, each in self.network.state_dict().items()}
        return SequenceEncoder(
            self.settings.kind, self.settings.length, graph, units, ids, traits, weights
        )

    def _state(self) -> list[Tensor]:
        dense = [each.data for group in self.optimiser.param_groups for each in group["params"]]
        tables = self.vectors.tables
        return [*dense, *(each.rows for each in tables), *(each.squares for each in tables)]

    def _step[Batch](self, learn: Lesson[Batch], batch: Batch, pace: float) -> None:
        """Follow a batch's gradients, at a share of the full rate."""
        learn(batch)
        self.steps_taken += 1
        pace *= min(self.steps_taken / WARM_UP, 1)
        for group in self.optimiser.param_groups:
            group["lr"] = pace * RATE
        self.optimiser.step()
        self.optimiser.zero_grad()
        for table in self.vectors.tables:
            table.descend(pace)

    def _time_spent(self) -> float:
        """As a share of the budget."""
        return (time.monotonic() - self.started) / (60 * self.settings.minutes)

    def _report(self, share: float) -> None:
        self.share_done = min(max(share, self._time_spent()), 1)
        self.report(self.share_done)
