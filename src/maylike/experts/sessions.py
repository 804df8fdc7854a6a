"""Session neighbours: find recent visits like this one, and let them vote."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from maylike.data.histories import ANONYMOUS, Histories
from maylike.data.queries import RECENT, Queries
from maylike.errors import NothingToLearn
from maylike.experts.expert import Follower, Lessons, Proposals
from maylike.kernels.arrays import Bools, Floats, Int32s, Int64s, Uint64s
from maylike.kernels.jit import kernel
from maylike.kernels.ragged import Ragged, preload_list
from maylike.kernels.slots import locate, longest, new_table
from maylike.kernels.spread import spread

# A user's short sessions are joined until they hold this many events; long ones are cut.
SHORTEST, LONGEST = 10, 50
STORED = 2_000_000
PER_DEMAND = 200
NEIGHBOURS = 100
# As a share of the log.
HALF_LIFE = 1.0

_SIMILARITY = np.array([[RECENT, 0]])


@dataclass(frozen=True)
class SessionNeighbours(Follower):
    """Proposes what similar sessions held, near the demand that they share with the history.

    `sessions` lists each stored session's distinct demands in order, `users` holds its user's
    keyed hash, and `containing` lists the latest sessions of each demand, with a weight.
    """

    name = "sessions"
    phrase = "Viewed by people who browsed like you, around"

    sessions: Ragged
    users: Uint64s
    containing: Ragged

    @classmethod
    def fit(cls, lessons: Lessons) -> Self:
        most, count = STORED // len(lessons.shards), len(lessons.catalogue)
        found = list(lessons.interests.map(lambda log: _latest_sessions(log, most)))
        lists, users, ages = zip(*found, strict=True)
        latest = np.concatenate(ages).argsort(kind="stable")
        if not len(latest):
            raise NothingToLearn("no user has two different items")
        sessions = Ragged.stack(lists).take(latest)

        # Sharing a rare demand with a short and recent session says the most.
        rarity = np.log1p(sessions.size / np.bincount(sessions.keys)[sessions.keys])
        worth = 0.5 ** (np.concatenate(ages)[latest] / HALF_LIFE) / np.sqrt(sessions.lengths)
        containing = sessions.with_values(rarity / np.log1p(sessions.size) * worth[sessions.owners])
        containing = containing.transposed(count)
        containing = containing.where(containing.ranks < PER_DEMAND)
        return cls(sessions, np.concatenate(users)[latest], containing)

    def forget(self, users: Uint64s) -> None:
        """Make these users nobody's neighbours. In place, to reach every model that shares it."""
        is_theirs = np.isin(self.users, users)
        if is_theirs.any():
            self.containing.values[is_theirs[self.containing.keys]] = np.nan

    @property
    def signals(self) -> tuple[str, ...]:
        return ("near", "anywhere", "after", "closest")

    def propose(self, queries: Queries) -> Proposals:
        similar = spread(queries.seeds, self.containing, _SIMILARITY).lists
        _disown(similar, self.users, queries.histories.users)
        offsets, keys, values, causes = _vote(similar.top(NEIGHBOURS), self.sessions, queries.seen)
        return Proposals(Ragged(offsets, keys, values), causes)


def _latest_sessions(log: Histories, most: int) -> tuple[Ragged, Uint64s, Floats]:
    """Those with two demands or more, and each one's user and age."""
    starts = _stretch_starts(log.offsets, log.opens_session)
    ends = np.append(starts, len(log.demands))[1:]
    sessions = Ragged.of(ends - starts, log.demands).distinct()
    useful, ages = (sessions.lengths > 1).nonzero()[0], log.ages[ends - 1]
    latest = useful[ages[useful].argsort(kind="stable")[:most]]
    return sessions.take(latest), log.users[log.owners[starts[latest]]], ages[latest]


@kernel
def _stretch_starts(offsets: Int64s, opens_session: Bools) -> Int64s:
    starts = np.empty(len(opens_session), np.int64)
    count = 0
    for history in range(len(offsets) - 1):
        length = LONGEST
        for event in range(offsets[history], offsets[history + 1]):
            if length >= (SHORTEST if opens_session[event] else LONGEST):
                starts[count] = event
                count, length = count + 1, 0
            length += 1
    return starts[:count]


@kernel
def _disown(similar: Ragged, users: Uint64s, asking: Uint64s) -> None:
    """Nobody is their own neighbour."""
    for query in range(len(asking)):
        if asking[query] != ANONYMOUS:
            for entry in range(similar.offsets[query], similar.offsets[query + 1]):
                if users[similar.keys[entry]] == asking[query]:
                    similar.values[entry, 0] = np.nan


@kernel
def _vote(
    neighbours: Ragged, sessions: Ragged, seen: Ragged
) -> tuple[Int64s, Int32s, Floats, Int32s]:
    capacity = 0
    for session in neighbours.keys:
        capacity += sessions.offsets[session + 1] - sessions.offsets[session]
    table = new_table(min(capacity, longest(neighbours.offsets) * LONGEST))
    seen_table = new_table(4 * longest(seen.offsets))
    offsets = np.empty(len(neighbours.offsets), np.int64)
    keys = np.empty(capacity, np.int32)
    values = np.empty((capacity, 4), np.float32)
    causes = np.empty(capacity, np.int32)
    offsets[0] = end = 0
    for query in range(len(offsets) - 1):
        start, first_seen = end, seen.offsets[query]
        for entry in range(first_seen, seen.offsets[query + 1]):
            seen_table[locate(seen_table, seen.keys, first_seen, seen.keys[entry])] = entry
        total = 0.0
        for neighbour in range(neighbours.offsets[query], neighbours.offsets[query + 1]):
            preload_list(sessions, neighbours.keys[min(neighbour + 3, len(neighbours.keys) - 1)])
            session = neighbours.keys[neighbour]
            first, stop = sessions.offsets[session], sessions.offsets[session + 1]
            # The pivot is the shared demand that the history saw last.
            pivot, pivot_entry, shared = first, len(seen.keys), 0
            for place in range(first, stop):
                entry = seen_table[locate(seen_table, seen.keys, first_seen, sessions.keys[place])]
                if entry >= first_seen:
                    shared += 1
                    if entry < pivot_entry:
                        pivot, pivot_entry = place, entry
            # A session with nothing new is likely the visitor's own, asked for without their id.
            if shared == stop - first:
                continue
            similarity = neighbours.values[neighbour, 0]
            total += similarity
            for place in range(first, stop):
                if place == pivot:
                    continue
                slot = locate(table, keys, start, sessions.keys[place])
                if table[slot] < start:
                    table[slot], keys[end] = end, sessions.keys[place]
                    values[end, 0] = values[end, 1] = values[end, 2] = 0
                    # Neighbours come most similar first.
                    values[end, 3], causes[end] = similarity, sessions.keys[pivot]
                    end += 1
                entry = table[slot]
                near = similarity / (1 + 0.3 * abs(place - pivot))
                values[entry, 0] += near
                values[entry, 1] += similarity * shared
                values[entry, 2] += near * (place > pivot)
        for entry in range(start, end):
            for column in range(3):
                values[entry, column] /= total
        offsets[query + 1] = end
    return offsets, keys[:end], values[:end], causes[:end]
