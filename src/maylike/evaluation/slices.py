"""Hit rates for parts of the requests: by history length, and for new users and new items."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from maylike.evaluation.metrics import MODEL, Estimate, mean_over_users, unbounded_mean
from maylike.evaluation.sitting import Sitting
from maylike.kernels.arrays import Array, Bools

# Where each band of history lengths starts.
BANDS = (0, 1, 2, 3, 6, 11, 21)
# With fewer users than this, an interval from the normal curve cannot be trusted.
LEAST_USERS = 20


class Slice(NamedTuple):
    """`hit_rates` is by method, and empty if there are too few users to say."""

    name: str
    requests: int
    hit_rates: dict[str, Estimate]


def bands_of(lengths: Array) -> dict[str, Bools]:
    """Which lengths are in each band, by its name."""
    bands = {}
    for first, stop in pairwise(BANDS):
        name = str(first) if stop == first + 1 else f"{first}–{stop - 1}"
        bands[name] = (lengths >= first) & (lengths < stop)
    return bands | {f"{BANDS[-1]}+": lengths >= BANDS[-1]}


def history_lengths(sitting: Sitting) -> Array:
    replay = sitting.replay
    return replay.events - replay.log.offsets[replay.owners]


def by_history_length(sitting: Sitting) -> list[Slice]:
    bands = bands_of(history_lengths(sitting))
    return [_slice(name, wanted, sitting) for name, wanted in bands.items() if wanted.any()]


def by_novelty(sitting: Sitting) -> list[Slice]:
    """New means with no event before the cut, whether or not the item table had the item."""
    replay, log = sitting.replay, sitting.replay.log
    is_new_user = sitting.later[log.offsets[replay.owners]]
    is_new_item = ~sitting.tallies.is_known[replay.targets]
    parts = {
        "Known users": ~is_new_user,
        "New users": is_new_user,
        "Known items": ~is_new_item,
        "New items": is_new_item,
    }
    return [_slice(name, wanted, sitting) for name, wanted in parts.items()]


def gain_over(method: str, sitting: Sitting) -> Estimate | None:
    """In hit rate, paired by request. None if there are too few users to say."""
    if sitting.users.max() + 1 < LEAST_USERS:
        return None
    return unbounded_mean(sitting.hits[MODEL] - sitting.hits[method], sitting.users)


def _slice(name: str, wanted: Bools, sitting: Sitting) -> Slice:
    distinct, users = np.unique(sitting.users[wanted], return_inverse=True)
    methods = sitting.hits if len(distinct) >= LEAST_USERS else {}
    rates = {method: mean_over_users(hits[wanted], users) for method, hits in methods.items()}
    return Slice(name, len(users), rates)
