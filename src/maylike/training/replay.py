"""Cuts a log into a past and a future, and asks about the future as if it were live."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from maylike.data.demands import NO_DEMAND
from maylike.data.histories import Histories
from maylike.data.joining import some_times
from maylike.data.queries import Queries
from maylike.kernels.arrays import Bools, Int32s, Int64s
from maylike.parts import Parts, held

# So that a few busy users do not stand for everyone.
PER_USER = 20


class Cut(NamedTuple):
    """Divides every shard into a past and a future. Each user's future events are their last.

    With times, this is one `start` for everybody. Without, the log cannot say whether the future
    holds new visitors or more of the same, so it gets both: the users who come last in the
    file, and the last events of some others.
    """

    share: float
    start: int | None
    seed: int

    @staticmethod
    def of(shards: Parts[Histories], share: float, random: np.random.Generator) -> Cut:
        """The future gets about `share` of the events."""
        return Cut.among(some_times(shards.map(lambda log: log.times)), share, random)

    @staticmethod
    def among(times: Int64s, share: float, random: np.random.Generator) -> Cut:
        """From a fair sample of the events' times."""
        start = None
        if times.min() < times.max():
            # Coarse times, such as dates, may put more than the share on the last one.
            start = int(min(np.quantile(times, 1 - share, method="lower") + 1, times.max()))
        return Cut(share, start, int(random.integers(2**62)))

    def later(self, log: Histories) -> Bools:
        if self.start is not None:
            return log.times >= self.start
        events, random = len(log.demands), np.random.default_rng(self.seed)
        later = log.offsets[:-1][log.owners] >= (1 - self.share / 2) * events
        lasts = log.offsets[1:][log.lengths > 1] - 1
        later[random.permutation(lasts[~later[lasts]])[: int(self.share / 2 * events)]] = True
        return later

    def past(self, log: Histories) -> Histories:
        return log.without(self.later(log))


def later_events(log: Histories, share: float, random: np.random.Generator) -> Bools:
    return Cut.of(held(log), share, random).later(log)


@dataclass(frozen=True)
class Replay:
    """A request for each of `events`: it sees what its user did before, and the event answers."""

    log: Histories
    events: Int64s

    @staticmethod
    def sample(log: Histories, wanted: Bools, limit: int, random: np.random.Generator) -> Replay:
        """At most `limit` of the wanted events, in random order."""
        events = random.permutation(wanted.nonzero()[0])
        by_user = log.owners[events].argsort(kind="stable")
        owners = log.owners[events[by_user]]
        turns = np.empty(len(events), np.int64)
        turns[by_user] = np.arange(len(events)) - owners.searchsorted(owners)
        return Replay(log, events[turns < PER_USER][:limit])

    def __len__(self) -> int:
        return len(self.events)

    def __getitem__(self, part: slice | Bools) -> Replay:
        return Replay(self.log, self.events[part])

    @property
    def owners(self) -> Int64s:
        return self.log.owners[self.events]

    @property
    def targets(self) -> Int32s:
        return self.log.demands[self.events]

    def queries(self) -> Queries:
        log, rows = self.log, self.log.rows[self.events]
        context = {name: texts.at(rows) for name, texts in log.context.items()}
        return Queries.before(log, self.owners, self.events, log.times[self.events], context)


def as_bare_ids(queries: Queries) -> Queries:
    """The same requests as they come from a caller who passes item ids and nothing else."""
    past = queries.histories.interests
    opens_session = np.zeros_like(past.opens_session)
    opens_session[past.offsets[:-1][past.lengths > 0]] = True
    bare = replace(
        past,
        actions=np.zeros_like(past.actions),
        weights=np.ones_like(past.weights),
        times=np.zeros_like(past.times),
        opens_session=opens_session,
        given_dwell=np.full_like(past.given_dwell, np.nan),
        groups=np.full_like(past.groups, NO_DEMAND),
        starts_in=np.full_like(past.starts_in, np.nan),
        ends_in=np.full_like(past.ends_in, np.nan),
        context={},
        has_times=False,
    )
    return Queries(bare, np.zeros_like(queries.times), {})
