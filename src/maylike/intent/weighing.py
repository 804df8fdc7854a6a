"""How much each page of a history counts: its capped dwell, times how lately it was seen."""

from dataclasses import dataclass

import numpy as np

from maylike.data.histories import DAY, Histories
from maylike.kernels.arrays import Bools, Floats, Int32s, Int64s
from maylike.kernels.jit import kernel
from maylike.kernels.ragged import Ragged

# Intent reads this many of a history's latest events.
EVENT_LIMIT = 300
# A page that was closed at once still counts for this many seconds.
LEAST_DWELL = 1.0
# However old a page is, a history with nothing newer has a mean.
_LEAST_RECENCY = 1e-6


@dataclass(frozen=True)
class Weighing:
    """A view of usual dwell that ends its history weighs 1. None switches a factor off.

    Dwell is in seconds, and a page whose dwell is unknown has the usual one. A weight halves
    with each `half_life_pages` pages, and each `half_life_days` days, that the history goes on.
    """

    usual_dwell: float = 1
    dwell_cap: float | None = None
    half_life_pages: float | None = None
    half_life_days: float | None = None

    def visits(self, histories: Histories, is_known: Bools) -> Ragged:
        """Each history's known pages, oldest first, with their weights."""
        interest = histories.weights * histories.shows_interest
        if self.dwell_cap is not None:
            dwell = np.where(np.isnan(histories.dwell), self.usual_dwell, histories.dwell)
            capped = np.minimum(np.maximum(dwell, LEAST_DWELL), self.dwell_cap)
            interest *= capped / min(self.usual_dwell, self.dwell_cap)
        per_page = 1 / (self.half_life_pages or np.inf)
        per_instant = 1 / (DAY * (self.half_life_days or np.inf))
        events = histories.offsets, histories.demands, histories.times
        return Ragged(*_decayed(*events, interest, is_known, per_page, per_instant))

    def __str__(self) -> str:
        halvings = [
            f"{half_life:g} {unit}"
            for half_life, unit in ((self.half_life_pages, "pages"), (self.half_life_days, "days"))
            if half_life
        ]
        dwell = "no dwell" if self.dwell_cap is None else f"dwell up to {self.dwell_cap:.0f} s"
        recency = f"a half-life of {' and '.join(halvings)}" if halvings else "no recency"
        return f"{dwell}, and {recency}"


@kernel
def _decayed(
    offsets: Int64s,
    pages: Int32s,
    times: Int64s,
    interest: Floats,
    is_known: Bools,
    per_page: float,
    per_instant: float,
) -> tuple[Int64s, Int32s, Floats]:
    kept_offsets = np.empty_like(offsets)
    kept_pages = np.empty_like(pages)
    weights = np.empty((len(pages), 1), np.float32)
    kept_offsets[0] = end = 0
    for history in range(len(offsets) - 1):
        stop = offsets[history + 1]
        start = max(offsets[history], stop - EVENT_LIMIT)
        later_pages, latest = 0, 0
        for event in range(start, stop):
            if interest[event] > 0:
                later_pages += 1
                latest = times[event]
        for event in range(start, stop):
            later_pages -= interest[event] > 0
            if interest[event] > 0 and pages[event] < len(is_known) and is_known[pages[event]]:
                halvings = per_page * later_pages + per_instant * (latest - times[event])
                kept_pages[end] = pages[event]
                weights[end, 0] = interest[event] * max(np.exp2(-halvings), _LEAST_RECENCY)
                end += 1
        kept_offsets[history + 1] = end
    return kept_offsets, kept_pages[:end], weights[:end]
