"""People who think hard come back to what they have seen."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from maylike.data.catalogue import Catalogue
from maylike.data.queries import HEAT, LAST_ACTION, SEEN_COLUMNS, Queries
from maylike.experts.expert import Expert, Lessons, Proposals
from maylike.experts.transitions import smoothed
from maylike.kernels.arrays import Floats, Int32s
from maylike.kernels.jit import kernel, step
from maylike.kernels.ragged import Ragged, shares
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
        values, actions = _confidences(seen, self.rates)
        return Proposals(Ragged(seen.offsets, seen.keys, values), actions)

    def score(self, queries: Queries, candidates: Ragged, proposed: Floats) -> Floats:
        return _with_rates(proposed, candidates, queries.latest, self.rates)

    def explain(self, cause: int, catalogue: Catalogue) -> str:
        action = KNOWN_ACTIONS[cause] if cause < len(KNOWN_ACTIONS) else "view"
        return f"You {PAST_TENSE.get(action, 'viewed')} this earlier"


@step
def _rate(rates: Floats, demand: int) -> float:
    return rates[demand if 0 <= demand < len(rates) else -1]


@kernel
def _confidences(seen: Ragged, rates: Floats) -> tuple[Floats, Int32s]:
    """The values of `seen`, with a confidence in place of the heat, and the last actions."""
    values, actions, heats = seen.values.copy(), np.empty_like(seen.keys), shares(seen)
    for entry in range(len(values)):
        values[entry, HEAT] = heats[entry, HEAT] * _rate(rates, seen.keys[entry])
        actions[entry] = values[entry, LAST_ACTION]
    return values, actions


@kernel
def _with_rates(proposed: Floats, candidates: Ragged, latest: Int32s, rates: Floats) -> Floats:
    signals = np.empty((len(proposed), len(SEEN_COLUMNS) + 2), np.float32)
    for query in range(len(latest)):
        for row in range(candidates.offsets[query], candidates.offsets[query + 1]):
            for column in range(len(SEEN_COLUMNS)):
                signals[row, column] = proposed[row, column]
            signals[row, -2] = _rate(rates, candidates.keys[row])
            signals[row, -1] = _rate(rates, latest[query])
    return signals
