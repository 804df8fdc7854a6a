"""Tries every rule on every request, with nothing but array look-ups."""

from typing import Any, NamedTuple

import numpy as np

from maylike.data.histories import BOOK, DAY
from maylike.kernels.arrays import Array, Bools, Floats, Int32s, Int64s
from maylike.kernels.jit import kernel, step
from maylike.kernels.ragged import Ragged
from maylike.kernels.sorting import best

# A request's triggers are sought among this many of its latest events.
EVENTS_BACK = 500
# A rule looks this far down its list for targets that are eligible.
MOST_TARGETS = 32
NO_KEY, BY_CITY, BY_HOME = -1, -2, -3

# A compiled rule. Conditions are rows of `Tables.conditions`; actions are bit sets.
ROW = np.dtype(
    [
        *((name, np.int32) for name in ("actions", "condition", "at_least", "absent_actions")),
        *(
            (name, np.int32)
            for name in ("absent_condition", "absent_here", "key", "lists", "limit")
        ),
        *((name, np.float32) for name in ("days", "km", "price_sign", "confidence")),
        ("trip", np.float32, 4),
    ]
)


class Tables(NamedTuple):
    """`keys[rule.key, subject]` is which of a rule's lists of `targets` an event leads to.

    Those begin at `rule.lists`. A list is in order of appeal, or for a rule with a distance, of
    its first coordinate. Its values are a point in space, a log price, and the rank by appeal.
    """

    rules: Array
    conditions: Array
    keys: Int32s
    targets: Ragged
    measures: Floats
    markets: Int32s


class Moments(NamedTuple):
    """Events: their item or else group, a bit for the action, and days before the request.

    `trips` holds the days from the request to each event's `starts` and `ends`.
    """

    offsets: Int64s
    subjects: Int32s
    actions: Int32s
    ages: Floats
    trips: Floats


@step
def _passes(conditions: Array, condition: int, demand: int) -> bool:
    return (conditions[demand, condition >> 3] >> (condition & 7)) & 1 != 0


@step
def _is_within(days: float, low: float, high: float) -> bool:
    return np.isnan(low) or low <= days <= high


@step
def _trigger(rule: Any, tables: Tables, past: Moments, first: int, stop: int) -> int:
    """The latest event that sets the rule off, or -1."""
    found, count = -1, 0
    for event in range(stop - 1, first - 1, -1):
        if past.ages[event] > rule.days or count == rule.at_least:
            break
        if (
            past.actions[event] & rule.actions
            and _passes(tables.conditions, rule.condition, past.subjects[event])
            and _is_within(past.trips[event, 0], rule.trip[0], rule.trip[1])
            and _is_within(past.trips[event, 1], rule.trip[2], rule.trip[3])
        ):
            found, count = max(found, event), count + 1
    if count < rule.at_least:
        return -1
    for event in range(stop - 1 if rule.absent_actions else first - 1, first - 1, -1):
        subject = past.subjects[event]
        # What was done for an earlier trip does not count for this one.
        is_over = (
            past.trips[event, 1] < -past.ages[found]
            or past.ages[event] > past.ages[found] + rule.days
        )
        if (
            past.actions[event] & rule.absent_actions
            and _passes(tables.conditions, rule.absent_condition, subject)
            and not (
                rule.absent_here and tables.markets[subject] != tables.markets[past.subjects[found]]
            )
            and not is_over
        ):
            return -1
    return found


@step
def _choose(rule: Any, tables: Tables, row: int, subject: int, chosen: Int64s) -> int:
    """Fill `chosen` with the entries of the rule's most appealing targets; return how many."""
    targets, count = tables.targets, 0
    first, stop = targets.offsets[row], targets.offsets[row + 1]
    if rule.km > 0:
        high = stop
        while first < high:
            middle = (first + high) >> 1
            if targets.values[middle, 0] < tables.measures[subject, 0] - rule.km:
                first = middle + 1
            else:
                high = middle
    for entry in range(first, stop):
        if rule.km > 0:
            if not targets.values[entry, 0] <= tables.measures[subject, 0] + rule.km:
                break
            squares = np.float32(0)
            for axis in range(3):
                squares += (targets.values[entry, axis] - tables.measures[subject, axis]) ** 2
            if squares > rule.km * rule.km:
                continue
        elif count == MOST_TARGETS:
            break
        is_priced = (
            not rule.price_sign
            or rule.price_sign * (targets.values[entry, 3] - tables.measures[subject, 3]) > 0
        )
        if is_priced and targets.keys[entry] != subject:
            place = count
            while place and targets.values[chosen[place - 1], 4] > targets.values[entry, 4]:
                chosen[place] = chosen[place - 1]
                place -= 1
            chosen[place], count = entry, min(count + 1, MOST_TARGETS)
    return count


@kernel
def fire(
    table_parts: Any, events: Any, now: Int64s, gates: Array, rows: Int32s
) -> tuple[Int64s, Int32s, Int32s, Int32s, Bools]:
    """Offsets, targets, their rules, the triggering subjects, and what triggered.

    `rows` holds the market of each request's city and home, or -1, and then its rows of `gates`,
    every one of which must allow a rule. Tables come as plain tuples, which Numba reads faster.
    """
    rules, conditions, joins, lists, measures, markets, groups, types = table_parts
    tables = Tables(rules.view(ROW), conditions, joins, Ragged(*lists), measures, markets)
    past = _moments(events, now, groups, types)
    count, room = len(rows), 0
    triggers = np.empty((count, len(tables.rules)), np.int32)
    triggered = np.empty(triggers.shape, np.bool_)
    for query in range(count):
        is_open, stop = triggered[query], past.offsets[query + 1]
        first = max(past.offsets[query], stop - EVENTS_BACK)
        is_open[:] = True
        for row in rows[query, 2:]:
            for index in range(len(is_open)):
                is_open[index] &= gates[row, index]
        room += _try_all(tables, past, first, stop, is_open, triggers[query])

    offsets, keys = np.empty(count + 1, np.int64), np.empty(room, np.int32)
    fired, causes = np.empty_like(keys), np.empty_like(keys)
    chosen = np.empty(MOST_TARGETS + 1, np.int64)
    offsets[0] = end = 0
    for query in range(count):
        for index in range(len(tables.rules)):
            if not triggered[query, index]:
                continue
            rule, subject = tables.rules[index], triggers[query, index]
            key = 0
            if rule.key >= 0:
                key = tables.keys[rule.key, subject]
            elif rule.key != NO_KEY:
                key = rows[query, BY_CITY - rule.key]
            found = _choose(rule, tables, rule.lists + key, subject, chosen) if key >= 0 else 0
            for place in range(found):
                keys[end] = tables.targets.keys[chosen[place]]
                fired[end], causes[end] = index, max(subject, 0)
                end += 1
        offsets[query + 1] = end
    return offsets, keys[:end], fired[:end], causes[:end], triggered


@kernel
def first_passing(
    fired: Any, passes: Bools, limits: Int32s, confidences: Floats, most: int
) -> tuple[Int64s, Int32s, Floats, Int32s, Int32s]:
    """Each rule's first targets that pass, with their chances; a request keeps its likeliest."""
    offsets, keys, rules, causes, _ = fired
    chances = np.full(len(keys), np.nan, np.float32)
    for query in range(len(offsets) - 1):
        rule, place = -1, 0
        for entry in range(offsets[query], offsets[query + 1]):
            if rules[entry] != rule:
                rule, place = rules[entry], 0
            if passes[entry] and place < limits[rule]:
                place += 1
                chances[entry] = confidences[rule] / place
    kept_offsets, kept = best(offsets, chances, most)
    return kept_offsets, keys[kept], chances[kept].reshape(-1, 1), rules[kept], causes[kept]


@step
def _try_all(
    tables: Tables, past: Moments, first: int, stop: int, is_open: Bools, subjects: Int32s
) -> int:
    """Close the rules that nothing sets off, and return the most targets that the rest can give."""
    room = done = 0
    for event in range(first, stop):
        done |= past.actions[event]
    for index in range(len(is_open)):
        rule, subjects[index] = tables.rules[index], -1
        if is_open[index] and rule.at_least:
            event = _trigger(rule, tables, past, first, stop) if done & rule.actions else -1
            is_open[index] = event >= 0
            subjects[index] = past.subjects[event] if event >= 0 else -1
        room += MOST_TARGETS * is_open[index]
    return room


@kernel
def _moments(events: Any, now: Int64s, group_of: Int32s, types: Array) -> Moments:
    """An event on nothing known gets no action bit, nor does a booking that was cancelled."""
    offsets, demands, groups, actions, shows_interest, times, starts_in, ends_in = events
    subjects, bits = np.empty_like(demands), np.empty_like(demands)
    ages, trips = np.empty(len(demands), np.float32), np.empty((len(demands), 2), np.float32)
    for query in range(len(now)):
        for event in range(offsets[query], offsets[query + 1]):
            demand, subject = demands[event], groups[event]
            if 0 <= demand < len(types) and (types[demand] == 0 or subject < 0):
                subject = demand if types[demand] == 0 or group_of[demand] < 0 else group_of[demand]
            counts = subject >= 0 and (shows_interest[event] or actions[event] != BOOK)
            subjects[event] = max(subject, 0)
            bits[event] = 1 << min(actions[event], 30) if counts else 0
            ages[event] = (now[query] - times[event]) / DAY if times[event] else 0
            trips[event, 0] = starts_in[event] - ages[event]
            trips[event, 1] = ends_in[event] - ages[event]
    return Moments(offsets, subjects, bits, ages, trips)
