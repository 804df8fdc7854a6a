"""RankBoost (Freund et al. 2003): boosted thresholds on single features."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import islice
from typing import NamedTuple, Self

import numpy as np

from maylike.config import Config
from maylike.errors import ConfigError
from maylike.kernels.arrays import Array, Bools, Doubles
from maylike.kernels.threads import thread_count
from maylike.progress import Report, silent
from maylike.rankers.bins import MISSING, SLOTS, Bins, bin_sums, check_bin_count
from maylike.rankers.potentials import Potentials
from maylike.rankers.ranker import Examples, Learner, soft_rank
from maylike.rankers.steps import Steps

PATIENCE = 60
# The most rounds where there is no validation to stop by.
SMALL_ROUNDS = 100
# The exponential loss is least where H is half the log-odds.
LOG_ODDS_PER_H = 2
# A weak ranker that orders every pair has r = 1, and would get an infinite weight.
MOST_R = 0.999
# Below these, r is rounding error, and the pairs are all ordered beyond doubt.
_LEAST_R = 1e-12
_LEAST_LOSS = 1e-60
# The split into tasks does not depend on the threads, and so neither does the result.
_ROWS_A_TASK = 2**16


@dataclass(frozen=True)
class Stumps(Steps):
    """The thresholds of `rounds` rounds, merged by feature. Each feature's heights average 0
    over the training rows, and the gap between two scores is a log-odds."""

    name = "rankboost"

    rounds: int
    losses: tuple[float, ...] = ()

    def describe(self) -> str:
        return f"RankBoost, {self.rounds} rounds"


class WeakRanker(NamedTuple):
    """Adds `alpha` to H where the feature's bin fires."""

    feature: int
    fires: Bools
    alpha: float

    @property
    def log_odds(self) -> Doubles:
        return np.where(self.fires, LOG_ODDS_PER_H * self.alpha, 0.0)


@dataclass(frozen=True)
class RankBoost(Learner):
    """`rounds` is the most to run; validation stops it earlier.

    A pair of rows weighs the gap between their labels times both rows' weights. Boosting's own
    score H tends to half a log-odds, whereas offsets and `soft_rank` are in log-odds. So H starts
    from half the offsets, and both validation and the fitted ranker use 2H.
    `seed` picks the rows that place the bins of a large table.
    """

    fitted = Stumps

    rounds: int = 300
    bins: int = 64
    seed: int = 0
    threads: int = 0

    def __post_init__(self) -> None:
        check_bin_count("RankBoost", self.bins)
        if self.rounds < 1:
            raise ConfigError(f"RankBoost needs a round or more, and not {self.rounds}.")

    @classmethod
    def configured(cls, config: Config, is_validated: bool) -> Self:
        trees = config.ranker.trees
        rounds = 4 * trees if is_validated else min(trees, SMALL_ROUNDS)
        return cls(rounds, seed=config.seed, threads=config.threads)

    def weighted(self, examples: Examples, multiples: Array) -> Examples:
        # A pair is weighed by both of its rows.
        return replace(examples, weights=np.sqrt(examples.row_weights))

    def learn(
        self,
        examples: Examples,
        validation: Examples | None = None,
        report: Report = silent,
    ) -> Stumps:
        examples.check_lengths()
        bins = Bins.fit(examples.features, examples.weights, self.bins, self.seed)
        codes = bins.assign(examples.features, self.threads)
        potentials = Potentials.of(examples, codes, _offsets(examples) / LOG_ODDS_PER_H)
        # One pool for all rounds, since a round is too short to start threads for.
        with ThreadPoolExecutor(thread_count(self.threads)) as pool:
            rounds = self._reported(_boost(potentials, pool), report)
            if validation is None or not (validation.labels > 0).any():
                kept = list(rounds)
                losses = list[float]()
            else:
                kept, losses = self._best_prefix(rounds, bins, validation)
        table = np.zeros(bins.edges.shape)
        for weak in kept:
            table[weak.feature] += weak.log_odds
        masses = bin_sums(codes, potentials.weights)
        table -= (table * masses).sum(axis=1, keepdims=True) / (masses[0].sum() or 1)
        report(1)
        return Stumps.from_table(bins, table, 0.0, rounds=len(kept), losses=tuple(losses))

    def _reported(self, rounds: Iterator[WeakRanker], report: Report) -> Iterator[WeakRanker]:
        for done, weak in enumerate(islice(rounds, self.rounds), 1):
            report(done / self.rounds)
            yield weak

    def _best_prefix(
        self, rounds: Iterator[WeakRanker], bins: Bins, validation: Examples
    ) -> tuple[list[WeakRanker], list[float]]:
        """Also gives the loss after each round that was tried."""
        codes = bins.assign(validation.features, self.threads)
        scores = _offsets(validation)
        seen = []
        best = 0
        least = np.inf
        losses = []
        for weak in rounds:
            seen.append(weak)
            scores += weak.log_odds[codes[weak.feature]]
            losses.append(soft_rank(scores, validation))
            if losses[-1] < least:
                best = len(seen)
                least = losses[-1]
            elif len(seen) - best >= PATIENCE:
                break
        return seen[:best], losses


def weight_for(r: float) -> float:
    """Alpha, from the weighted share of pairs put right less the share put wrong."""
    return float(np.arctanh(np.clip(r, -MOST_R, MOST_R)))


def _offsets(examples: Examples) -> Doubles:
    given = examples.offsets
    return np.zeros(len(examples.labels)) if given is None else given.astype(np.float64)


def _boost(potentials: Potentials, pool: ThreadPoolExecutor) -> Iterator[WeakRanker]:
    """Each round's weak ranker, until none helps."""

    def advance(last: WeakRanker | None, requests: slice) -> tuple[Doubles, float]:
        if last is not None:
            potentials.add(requests, *last)
        return potentials.by_bin(requests)

    tasks = potentials.shares(_ROWS_A_TASK)
    weak = None
    run = pool.map if len(tasks) > 1 else map
    while True:
        sums, losses = zip(*run(partial(advance, weak), tasks), strict=True)
        loss = sum(losses)
        if loss < _LEAST_LOSS or (weak := _strongest(reduce(np.add, sums) / loss)) is None:
            return
        yield weak


def _strongest(sums: Doubles) -> WeakRanker | None:
    """The feature, threshold and default for NaN with the largest |r|."""
    # Potentials add up to 0, so the sum above a threshold is minus the sum of the rest.
    with_missing = -sums[:, :MISSING].cumsum(axis=1)
    r = np.stack([with_missing - sums[:, MISSING:], with_missing], axis=1)
    sizes = np.abs(r)
    if (most := sizes.max()) < _LEAST_R:
        return None
    # The first among equals, so that rounding cannot choose between them.
    feature, default, cut = np.unravel_index((sizes >= most * (1 - 1e-9)).argmax(), r.shape)
    fires = np.arange(SLOTS) > cut
    fires[MISSING] = default
    return WeakRanker(int(feature), fires, weight_for(float(r[feature, default, cut])))
