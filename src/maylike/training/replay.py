"""Cuts a log into a past and a future, and asks about the future as if it were live."""

from dataclasses import dataclass, replace

import numpy as np

from maylike.data.demands import NO_DEMAND
from maylike.data.histories import Histories
from maylike.data.queries import Queries
from maylike.kernels.arrays import Bools, Int32s, Int64s

# So that a few busy users do not stand for everyone.
PER_USER = 20


def later_events(log: Histories, share: float, random: np.random.Generator) -> Bools:
    """Mark about `share` of the events as the future. Each user's marked events are their last.

    With times, this is one cut for everybody. Without, the log cannot say whether the future
    holds new visitors or more of the same, so it gets both: the users who come last in the
    file, and the last events of some others.
    """
    if log.has_times and log.times.min() < log.times.max():
        cut = np.quantile(log.times, 1 - share, method="lower")
        # Coarse times, such as dates, may put more than the share on the last one.
        return log.times > cut if cut < log.times.max() else log.times == cut
    events = len(log.demands)
    later = log.offsets[:-1][log.owners] >= (1 - share / 2) * events
    lasts = log.offsets[1:][log.lengths > 1] - 1
    later[random.permutation(lasts[~later[lasts]])[: int(share / 2 * events)]] = True
    return later


@dataclass(frozen=True)
class Replay:
    """A request for each of `events`: it sees what its user did before, and the event answers."""

    log: Histories
    events: Int64s

    @staticmethod
    def sample(log: Histories, wanted: Bools, limit: int, random: np.random.Generator) -> "Replay":
        """At most `limit` of the wanted events, in random order."""
        events = random.permutation(wanted.nonzero()[0])
        by_user = log.owners[events].argsort(kind="stable")
        owners = log.owners[events[by_user]]
        turns = np.empty(len(events), np.int64)
        turns[by_user] = np.arange(len(events)) - owners.searchsorted(owners)
        return Replay(log, events[turns < PER_USER][:limit])

    def __len__(self) -> int:
        return len(self.events)

    def __getitem__(self, part: slice | Bools) -> "Replay":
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
