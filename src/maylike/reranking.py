"""Orders a caller's list as the log's visitors chose from the lists that they were shown."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from maylike.candidates import Candidates
from maylike.data.catalogue import Catalogue
from maylike.data.histories import Histories
from maylike.data.lists import Choices
from maylike.data.positions import (
    FROM_LAST_TOUCHED,
    PAST_SIGNALS,
    SLOT_SIGNALS,
    past_signals,
    slot_signals,
)
from maylike.data.queries import DWELL, TOP_WEIGHT, Queries
from maylike.embeddings.embedding import Embedding
from maylike.experts.transitions import smoothed
from maylike.experts.vectors import recent_clicks
from maylike.kernels.arrays import Array, Floats, Int64s
from maylike.kernels.ragged import Ragged, rows_of
from maylike.parts import Parts
from maylike.rankers import Ranker

LONG_CLICK_SECONDS = 60
# How many slots above a click count as skipped.
SKIPS = 8

_EXPOSURE = (
    "click_lift", "showings", "usual_slot", "rate_when_reached", "rate_when_first", "first_share",
    "users_per_showing",
)  # fmt: skip
_USUAL_SLOT = _EXPOSURE.index("usual_slot")
_RELATIVE = (
    "mean_lift", "mean_showings", "mean_usual_slot", "lift_over_mean", "showings_over_mean",
    "above_usual_slot", "idle_seconds", "slots_per_second", "over_list_price", "over_own_price",
)  # fmt: skip
_TASTES = ("clicks_cosine", "long_clicks_cosine", "skips_cosine", "favourites_cosine")
LIST_SIGNALS = tuple(
    f"list.{name}" for name in (*SLOT_SIGNALS, *PAST_SIGNALS, *_EXPOSURE, *_RELATIVE, *_TASTES)
)


@dataclass(frozen=True)
class Reranker:
    """`exposure` says of each item how it fared in lists. The ranker also reads `LIST_SIGNALS`."""

    exposure: Floats
    ranker: Ranker
    signals: tuple[str, ...] = LIST_SIGNALS


def slot_prior(lists: Ragged) -> Floats:
    """The score that the ranker adds to, so that with little to go on it keeps the order."""
    return -np.log1p(lists.ranks, dtype=np.float32)


def exposure_of(shards: Parts[Histories], count: int) -> Floats:
    """A row of `_EXPOSURE` for each demand. Lift is its clicks over its slots' usual clicks."""
    clicks_at, lists_with = shards.total(_by_slot)
    by_slot = np.array([clicks_at[slot] / lists_with[slot] for slot in range(len(lists_with))])

    def counted(log: Histories) -> tuple[Array, ...]:
        choices = Choices.of(log)
        lists = choices.lists
        slots, chosen = lists.ranks, choices.slots[lists.owners]
        is_click, is_first = slots == chosen, slots == 0
        values = (
            None,
            is_click,
            by_slot[slots],
            slots,
            slots <= chosen,
            is_first,
            is_first & is_click,
        )
        sums = (np.bincount(lists.keys, each, count) for each in values)
        return log.interests.users_by_demand(count), *sums

    def rate(successes: Array, trials: Array, strength: float) -> Array:
        return smoothed(successes, trials, successes.sum() / max(trials.sum(), 1), strength)

    users, showings, clicks, usual, slots, reached, firsts, first_clicks = shards.total(counted)
    columns = [
        rate(clicks, usual, 2),
        showings / max(lists_with[0], 1),
        slots / np.where(showings, showings, np.nan),
        rate(clicks, reached, 5),
        rate(first_clicks, firsts, 3),
        rate(firsts, showings, 1),
        rate(users, showings, 10),
    ]
    return np.column_stack(columns).astype(np.float32)


def _by_slot(log: Histories) -> tuple[Counter[int], Counter[int]]:
    """For each slot, its clicks, and the lists with a click that reach it."""
    choices = Choices.of(log)
    reaching = np.bincount(log.shown.lengths[choices.rows])[::-1].cumsum()[::-1][1:]
    return Counter(choices.slots.tolist()), Counter(dict(enumerate(reaching.tolist())))


def list_signals(
    queries: Queries,
    candidates: Candidates,
    exposure: Floats,
    catalogue: Catalogue,
    embedding: Embedding | None,
) -> Floats:
    """The experts' signals, then `LIST_SIGNALS`. Candidates are in the order displayed."""
    given, seen, choices = candidates.lists, queries.seen, Choices.of(queries.histories)
    slots, record = slot_signals(given, seen), rows_of(exposure, given.keys)
    usual = given.with_values(record[:, :3]).means().repeat(given.lengths, axis=0)
    # A request with no time of its own is asked at its last event, so a wait of 0 says nothing.
    idle = np.where(queries.idle_seconds > 0, queries.idle_seconds, np.nan).repeat(given.lengths)
    priced = [each.with_values(rows_of(catalogue.log_prices, each.keys)) for each in (given, seen)]
    blocks = [
        given.values,
        slots,
        past_signals(given, choices),
        record,
        usual,
        record[:, :2] / (usual[:, :2] + np.float32(1e-6)),
        record[:, _USUAL_SLOT] - given.ranks,
        idle,
        slots[:, FROM_LAST_TOUCHED] / (idle + 5),
        *(priced[0].values - each.means().repeat(given.lengths, axis=0) for each in priced),
    ]
    for taste in _tastes(queries, choices):
        unknown = np.full(len(given.keys), np.nan, np.float32)
        blocks.append(unknown if embedding is None else embedding.cosines(taste, given))
    return np.column_stack(blocks).astype(np.float32, copy=False)


def _tastes(queries: Queries, choices: Choices) -> list[Ragged]:
    seen, skipped = queries.seen, choices.skipped(SKIPS)
    by_request = skipped.offsets[choices.events.searchsorted(queries.histories.offsets)]
    return [
        recent_clicks(queries),
        seen.with_values(seen.values[:, DWELL] >= LONG_CLICK_SECONDS),
        Ragged(by_request, skipped.keys, np.ones((len(skipped.keys), 1), np.float32)),
        seen.with_values(seen.values[:, TOP_WEIGHT] > 1),
    ]


def around_unknowns(given: Ragged, scores: Floats) -> Int64s:
    """The entries in order of score, while those with NaN keep their slots.

    Those are then given the score of the nearest slot above, or failing that below.
    """
    order, is_known = np.arange(len(scores)), ~np.isnan(scores)
    _, order[is_known] = given.best(scores, len(scores))
    if not is_known.all():
        ranked = given.where(is_known)
        owners, known_scores = given.owners[~is_known], np.append(scores[order[is_known]], 0)
        nearest = np.maximum(is_known.cumsum()[~is_known] - 1, ranked.offsets[owners])
        scores[~is_known] = np.where(ranked.lengths[owners] > 0, known_scores[nearest], 0)
    return order
