"""What an evaluation asked and how each request went, kept so that a report can look closer."""

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from maylike.config import Policy
from maylike.data.demands import Demands
from maylike.data.histories import DAY, Histories
from maylike.data.overview import Overview
from maylike.kernels.arrays import Array, Bools, Doubles
from maylike.parts import Parts
from maylike.training.replay import Cut, Replay


class Tallies(NamedTuple):
    """Of the whole log. `days` counts events by their day and whether they follow the cut.

    `lengths` counts histories, and `is_known` marks the demands with an event before the cut.
    """

    days: Counter[tuple[int, bool]]
    lengths: Counter[int]
    is_known: Bools

    @staticmethod
    def of(shards: Parts[Histories], cut: Cut, demand_count: int) -> Tallies:
        def tally(log: Histories) -> Tallies:
            later, days = cut.later(log), Counter[tuple[int, bool]]()
            for side in (False, True):
                found = np.unique(log.times[later == side] // DAY, return_counts=True)
                days.update({(int(day), side): int(n) for day, n in zip(*found, strict=True)})
            earlier = log.demands[~later & (log.demands >= 0)]
            is_known = np.bincount(earlier, minlength=demand_count) > 0
            return Tallies(days, Counter(log.lengths.tolist()), is_known)

        return Tallies(*shards.total(tally))


@dataclass(frozen=True, eq=False)
class Sitting:
    """`overview` and `demands` are the whole log's. The replay's log has only the users who were
    asked about, and `later` marks its events after the cut.

    `users` numbers each request's user, and `hits[method]` is each request's hit, from 0 to 1.
    """

    overview: Overview
    demands: Demands
    tallies: Tallies
    later: Bools
    replay: Replay
    policy: Policy
    users: Array
    hits: dict[str, Doubles]
