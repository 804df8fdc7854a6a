"""Where a list's slots lie, from what its visitor has touched and been shown before."""

import numpy as np

from maylike.data.lists import Choices
from maylike.kernels.arrays import Floats, Int32s, Int64s
from maylike.kernels.jit import kernel
from maylike.kernels.ragged import Ragged
from maylike.kernels.slots import locate, longest, new_table

# A request looks back over this many of its user's lists.
LISTS_BACK = 20

SLOT_SIGNALS = (
    "slot", "slot_share", "length", "from_last_touched", "from_previous_touched",
    "from_furthest_touched", "untouched_between", "steps_since_touch", "touched_here",
)  # fmt: skip
FROM_LAST_TOUCHED = SLOT_SIGNALS.index("from_last_touched")
PAST_SIGNALS = (
    "times_shown", "times_skipped", "times_chosen", "moved_up", "same_as_last_list",
    "shared_with_last_list", "from_last_choice", "last_chosen_slot", "mean_chosen_slot", "choices",
)  # fmt: skip


def slot_signals(given: Ragged, seen: Ragged) -> Floats:
    """Where each slot lies, in the list and from the slots that the user has touched."""
    return _slot_signals(given, seen, seen.find(given))


def past_signals(given: Ragged, choices: Choices) -> Floats:
    """What became of each candidate in the lists that the user was shown before."""
    past, chosen = choices.log, (choices.events, choices.slots)
    return _past_signals(given, past.offsets, past.rows, past.shown, *chosen, past.demands)


@kernel
def _slot_signals(given: Ragged, seen: Ragged, seen_entries: Int64s) -> Floats:
    signals = np.empty((len(given.keys), len(SLOT_SIGNALS)), np.float32)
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
    signals = np.zeros((len(given.keys), len(PAST_SIGNALS)), np.float32)
    table = new_table(4 * longest(given.offsets))
    for query in range(len(offsets) - 1):
        first, stop = given.offsets[query], given.offsets[query + 1]
        for entry in range(first, stop):
            table[locate(table, given.keys, first, given.keys[entry])] = entry
            signals[entry, 3] = np.nan
        low = np.searchsorted(chosen_events, offsets[query])
        high = np.searchsorted(chosen_events, offsets[query + 1])
        lists = same = shared = 0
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
                        signals[entry, 3] = slot - (entry - first)
                        same, shared = same + (slot == entry - first), shared + 1
            lists, reached = lists + 1, 0
        last_slot = mean_slot = np.nan
        if high > low:
            last_slot, mean_slot = (
                chosen_slots[high - 1],
                chosen_slots[low:high].sum() / (high - low),
            )
        for entry in range(first, stop):
            row = signals[entry]
            row[4] = same / (stop - first) if lists else np.nan
            row[5] = shared / (stop - first) if lists else np.nan
            row[6], row[7] = entry - first - last_slot, last_slot
            row[8], row[9] = mean_slot, high - low
    return signals
