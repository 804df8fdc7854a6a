"""Orders a caller's list as the log's visitors chose from the lists that they were shown."""

from dataclasses import dataclass

import numpy as np

from maylike.candidates import Candidates
from maylike.data.catalogue import Catalogue
from maylike.data.histories import Histories
from maylike.data.lists import Choices
from maylike.data.queries import DWELL, TOP_WEIGHT, Queries
from maylike.embeddings.embedding import Embedding
from maylike.experts.transitions import smoothed
from maylike.experts.vectors import recent_clicks
from maylike.kernels.arrays import Floats, Int32s, Int64s
from maylike.kernels.jit import kernel
from maylike.kernels.ragged import Ragged, rows_of
from maylike.kernels.slots import locate, longest, new_table
from maylike.rankers import Ranker

LONG_CLICK_SECONDS = 60
# A request looks back over this many of its user's lists, and this many slots above each click.
LISTS_BACK, SKIPS = 20, 8
# How many expected clicks' worth of evidence "as often as its slots" counts for.
SMOOTHING = 2

_SLOT_SIGNALS = (
    "slot", "slot_share", "length", "from_last_touched", "from_previous_touched",
    "from_furthest_touched", "untouched_between", "steps_since_touch", "touched_here",
)  # fmt: skip
_PAST_SIGNALS = (
    "times_shown", "times_skipped", "times_chosen", "in_last_list", "same_as_last_list",
    "from_last_choice", "mean_chosen_slot", "choices",
)  # fmt: skip
_TASTES = ("clicks", "long_clicks", "skips", "favourites")
LIST_SIGNALS = tuple(
    f"list.{name}"
    for name in (
        *_SLOT_SIGNALS,
        *_PAST_SIGNALS,
        *(
            "click_lift",
            "exposure",
            "usual_slot",
            "idle_seconds",
            "over_list_price",
            "over_own_price",
        ),
        *(f"cosine_to_{taste}" for taste in _TASTES),
    )
)


@dataclass(frozen=True)
class Reranker:
    """`exposure` says of each item how it fared in lists; see `exposure_of`."""

    exposure: Floats
    ranker: Ranker


def slot_prior(lists: Ragged) -> Floats:
    """The score that the ranker adds to, so that with little to go on it keeps the order."""
    return -np.log1p(lists.ranks, dtype=np.float32)


def exposure_of(log: Histories, count: int) -> Floats:
    """Each item's clicks over those that its slots usually get, its showings, and its mean slot."""
    choices = Choices.of(log)
    lists = choices.lists
    slots, showings = lists.ranks, np.bincount(lists.keys, minlength=count)
    rates = np.bincount(choices.slots, minlength=slots.max(initial=0) + 1) / np.bincount(
        slots, minlength=1
    ).clip(1)
    clicks = np.bincount(log.demands[choices.events], minlength=count)
    lift = smoothed(clicks, np.bincount(lists.keys, rates[slots], count), np.ones(1), SMOOTHING)
    mean_slot = np.bincount(lists.keys, slots, count) / np.where(showings, showings, np.nan)
    return np.column_stack([lift, showings / max(len(choices), 1), mean_slot]).astype(np.float32)


def list_signals(
    queries: Queries,
    candidates: Candidates,
    exposure: Floats,
    catalogue: Catalogue,
    embedding: Embedding | None,
) -> Floats:
    """The experts' signals, then `LIST_SIGNALS`. Candidates are in the order displayed."""
    given, seen, past = candidates.lists, queries.seen, queries.histories
    choices = Choices.of(past)
    # A request with no time of its own is asked at its last event, so a wait of 0 says nothing.
    idle = np.where(queries.idle_seconds > 0, queries.idle_seconds, np.nan).repeat(given.lengths)
    prices = rows_of(catalogue.log_prices, given.keys)[:, 0]
    means = (_mean_price(each, catalogue).repeat(given.lengths) for each in (given, seen))
    blocks = [
        given.values,
        _slot_signals(given, seen, seen.find(given)),
        _past_signals(
            given, past.offsets, past.rows, past.shown, choices.events, choices.slots, past.demands
        ),
        rows_of(exposure, given.keys),
        idle,
        *(prices - mean for mean in means),
    ]
    for taste in _tastes(queries, choices):
        unknown = np.full(len(given.keys), np.nan, np.float32)
        blocks.append(unknown if embedding is None else embedding.cosines(taste, given))
    return np.column_stack(blocks).astype(np.float32, copy=False)


def _mean_price(lists: Ragged, catalogue: Catalogue) -> Floats:
    prices = rows_of(catalogue.log_prices, lists.keys)[:, 0]
    known = ~np.isnan(prices)
    sums, counts = (
        lists.with_values(np.column_stack([np.where(known, prices, 0), known])).totals().T
    )
    return sums / np.where(counts, counts, np.nan)


def _tastes(queries: Queries, choices: Choices) -> list[Ragged]:
    seen, skipped = queries.seen, choices.skipped(SKIPS)
    by_request = skipped.offsets[choices.events.searchsorted(queries.histories.offsets)]
    return [
        recent_clicks(queries),
        seen.with_values(seen.values[:, DWELL] >= LONG_CLICK_SECONDS),
        Ragged(by_request, skipped.keys, np.ones((len(skipped.keys), 1), np.float32)),
        seen.with_values(seen.values[:, TOP_WEIGHT] > 1),
    ]


@kernel
def _slot_signals(given: Ragged, seen: Ragged, seen_entries: Int64s) -> Floats:
    """Where each slot lies, in the list and from the slots that the user has touched."""
    signals = np.empty((len(given.keys), len(_SLOT_SIGNALS)), np.float32)
    for query in range(len(given.offsets) - 1):
        first, length = given.offsets[query], given.offsets[query + 1] - given.offsets[query]
        touches = seen_entries[first : first + length]
        # Seen demands are listed latest first, so a lower entry is a later touch.
        last = previous = furthest = -1
        touched = 0
        for slot in range(length):
            if touches[slot] >= 0:
                furthest, touched = slot, touched + 1
                if last < 0 or touches[slot] < touches[last]:
                    last, previous = slot, last
                elif previous < 0 or touches[slot] < touches[previous]:
                    previous = slot
        untouched = 0
        for slot in range(length):
            row = signals[first + slot]
            row[0], row[1], row[2] = slot, slot / length, length
            row[3] = slot - last if last >= 0 else np.nan
            row[4] = slot - previous if previous >= 0 else np.nan
            row[5] = slot - furthest if last >= 0 else np.nan
            row[6] = untouched if 0 <= last < slot else np.nan
            row[7] = touches[last] - seen.offsets[query] if last >= 0 else np.nan
            row[8] = touched
            untouched += slot > last and touches[slot] < 0
    return signals


@kernel
def _past_signals(
    given: Ragged,
    offsets: Int64s,
    rows: Int64s,
    shown: Ragged,
    chosen_events: Int64s,
    chosen_slots: Int64s,
    demands: Int32s,
) -> Floats:
    """What became of each candidate in the lists that the user was shown before."""
    signals = np.zeros((len(given.keys), len(_PAST_SIGNALS)), np.float32)
    table = new_table(4 * longest(given.offsets))
    for query in range(len(offsets) - 1):
        first, stop = given.offsets[query], given.offsets[query + 1]
        for entry in range(first, stop):
            table[locate(table, given.keys, first, given.keys[entry])] = entry
        low = np.searchsorted(chosen_events, offsets[query])
        high = np.searchsorted(chosen_events, offsets[query + 1])
        lists = same = 0
        # The deepest slot chosen from the list that is about to be read, walking back.
        choice, reached = high - 1, 0
        for event in range(offsets[query + 1] - 1, offsets[query] - 1, -1):
            if choice >= low and chosen_events[choice] == event:
                reached, choice = max(reached, chosen_slots[choice]), choice - 1
                entry = table[locate(table, given.keys, first, demands[event])]
                if entry >= first:
                    signals[entry, 2] += 1
            start, end = shown.offsets[rows[event]], shown.offsets[rows[event] + 1]
            if start == end or lists == LISTS_BACK:
                continue
            for slot in range(end - start):
                entry = table[locate(table, given.keys, first, shown.keys[start + slot])]
                if entry >= first:
                    signals[entry, 0] += 1
                    signals[entry, 1] += slot < reached
                    if lists == 0:
                        signals[entry, 3], same = 1, same + (slot == entry - first)
            lists, reached = lists + 1, 0
        last_slot = mean_slot = np.nan
        if high > low:
            last_slot, mean_slot = chosen_slots[high - 1], chosen_slots[low:high].sum() / (high - low)
        for entry in range(first, stop):
            row = signals[entry]
            row[4] = same / (stop - first) if lists else np.nan
            row[5], row[6], row[7] = entry - first - last_slot, mean_slot, high - low
    return signals
