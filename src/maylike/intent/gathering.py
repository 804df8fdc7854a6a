"""The users that intent learns from, gathered from every shard of a log."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from maylike.data.histories import Histories
from maylike.data.joining import joined, only
from maylike.kernels.arrays import Bools, Uint64s
from maylike.parts import Parts


class Gathered(NamedTuple):
    """`log` has `share` of the users who were needed."""

    log: Histories
    share: float

    @staticmethod
    def of(shards: Parts[Histories], needs: Callable[[Histories], Bools], budget: int) -> Gathered:
        """About `budget` events: the users that `needs` marks, then others to pre-train on."""
        needed, events = shards.total(
            lambda log: (int(log.lengths[needs(log)].sum()), len(log.rows))
        )
        if events <= budget:
            return Gathered(joined(list(shards)), 1)
        share = min(budget / max(needed, 1), 1)
        spare = max(budget - needed, 0) / max(events - needed, 1)

        def chosen(log: Histories) -> Histories:
            return only(log, (_draws(log.users) < np.where(needs(log), share, spare))[log.owners])

        return Gathered(joined(list(shards.map(chosen))), share)

    def has_room_for(self, users: Uint64s) -> Bools:
        return _draws(users) < self.share

    @property
    def notes(self) -> tuple[str, ...]:
        if self.share == 1:
            return ()
        return (
            f"Intent learns from a random {self.share:.1%} of the users who have a label. "
            "Raise sample_events to use more.",
        )


def _draws(users: Uint64s) -> np.ndarray:
    """From 0 up to 1. A keyed hash is as good as a random number, and the same in any shard."""
    return (users >> np.uint64(11)) / 2**53
