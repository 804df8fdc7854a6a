"""What an evaluation asked and how each request went, kept so that a report can look closer."""

from dataclasses import dataclass

from maylike.config import Policy
from maylike.data.demands import Demands
from maylike.data.overview import Overview
from maylike.kernels.arrays import Array, Bools, Doubles
from maylike.training.replay import Replay


@dataclass(frozen=True, eq=False)
class Sitting:
    """`overview` and `demands` are the whole log's, and `later` marks its events after the cut.

    `users` numbers each request's user, and `hits[method]` is each request's hit, from 0 to 1.
    """

    overview: Overview
    demands: Demands
    later: Bools
    replay: Replay
    policy: Policy
    users: Array
    hits: dict[str, Doubles]
