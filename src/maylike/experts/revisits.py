"""People who think hard come back to what they have seen."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from maylike.data.catalogue import Catalogue
from maylike.data.queries import HEAT, LAST_ACTION, SEEN_COLUMNS, Queries
from maylike.experts.expert import Expert, Lessons, Proposals
from maylike.experts.transitions import smoothed
from maylike.kernels.arrays import Floats
from maylike.kernels.ragged import Ragged
from maylike.reading.actions import KNOWN_ACTIONS, PAST_TENSE

# How many events' worth of evidence the whole log's rate counts for.
SMOOTHING = 20


@dataclass(frozen=True)
class Revisits(Expert):
    """Proposes the history's own demands, the more so the more recent and repeated they are.

    `rates` is the share of each demand's events that were revisits; its last is the log's.
    """

    name = "revisits"

    rates: Floats

    @classmethod
    def fit(cls, lessons: Lessons) -> Self:
        count = len(lessons.catalogue) + 1
        events, users = lessons.interests.total(
            lambda log: (np.bincount(log.demands, minlength=count), log.users_by_demand(count))
        )
        revisits = events - users
        overall = np.array((revisits.sum() + 1) / (events.sum() + 2))
        return cls(smoothed(revisits, events, overall, SMOOTHING).astype(np.float32))

    @property
    def signals(self) -> tuple[str, ...]:
        return ("confidence", *SEEN_COLUMNS[1:], "rate", "rate_of_latest")

    def propose(self, queries: Queries) -> Proposals:
        seen = queries.seen
        values = seen.values.copy()
        values[:, HEAT] = seen.normalised().values[:, HEAT] * self.rates.take(
            seen.keys, mode="clip"
        )
        return Proposals(seen.with_values(values), seen.values[:, LAST_ACTION].astype(np.int32))

    def score(self, queries: Queries, candidates: Ragged, proposed: Floats) -> Floats:
        demands = np.column_stack([candidates.keys, queries.latest.repeat(candidates.lengths)])
        return np.column_stack([proposed, self.rates.take(demands.view(np.uint32), mode="clip")])

    def explain(self, cause: int, catalogue: Catalogue) -> str:
        action = KNOWN_ACTIONS[cause] if cause < len(KNOWN_ACTIONS) else "view"
        return f"You {PAST_TENSE.get(action, 'viewed')} this earlier"
