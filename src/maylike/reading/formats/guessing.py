"""Which of a sample's unrecognised columns could be ours, from their names and their values."""

import math
import re
from collections.abc import Callable, Iterable, Mapping

import polars as pl

from maylike.reading.actions import KNOWN_ACTIONS, canonical_action
from maylike.reading.cells import first_text
from maylike.reading.headers import plain_name
from maylike.reading.settings import DataSettings

# A header or a path -> its values, as text.
type Sample = Mapping[str, pl.Series]

_PEOPLE = "user visitor customer member guest account client cookie buyer shopper person reader"
_SESSIONS = "session visit"
_THINGS = "item product model sku listing article hotel property movie book song track offer asin"
_QUALITIES = "category type kind class group price brand colour color count quantity rating city"
_IDS = "id code key number no"
_TIMES = "time timestamp ts date day when at created occurred"
# The dates of something other than the event.
_OTHER_TIMES = "birth birthday born signup registered check checkin checkout start end release"
_UNDOING = "remove removed delete deleted un not no fail failed start started begin attempt"
_DATE_PARTS = ("year yr yyyy", "month mon", "day dd")
_CLOCK_PARTS = ("hour hr hh", "minute min", "second sec")
_CLOCK = r"\d\d?:\d\d"
_DAY = r"\d{1,4}[-/. 年]\w{1,9}[-/. 月]+\d|[A-Za-z]{3,9} \d\d?,? \d{4}|(19|20)\d\d[01]\d[0-3]\d$"
_EPOCH = r"1\d{9}(\d{3}){0,3}(\.\d+)?$"


def words(name: str) -> list[str]:
    return plain_name(re.sub("(?<=[a-z])(?=[A-Z])", " ", name)).split("_")


def _names(name: str, vocabulary: str) -> bool:
    return not set(words(name)).isdisjoint(vocabulary.split())


def names_people(name: str) -> bool:
    return _names(name, _PEOPLE) and not _names(name, _QUALITIES)


def names_things(name: str) -> bool:
    return _names(name, _THINGS) and not _names(name, _QUALITIES)


def _share(values: pl.Series, pattern: str) -> float:
    return int(values.str.contains(f"^({pattern})").sum()) / max(values.count(), 1)


def _best_first(sample: Sample, score: Callable[[str, pl.Series], float]) -> list[str]:
    ids = {name: values for name, values in sample.items() if _could_be_ids(name, values)}
    return sorted(ids, key=lambda name: -score(name, ids[name]))


def _could_be_ids(name: str, values: pl.Series) -> bool:
    """Not a constant, an amount, a date, or a count of rows or of steps."""
    if _names(name, _IDS) and _names(name, f"{_PEOPLE} {_SESSIONS} {_THINGS}"):
        return True
    steps = (values.cast(pl.Int64, strict=False).diff() == 1).sum()
    is_measure = _share(values, r"-?\d+[.,]\d{1,6}$") + _share(values, _DAY) > 0.5
    return values.drop_nulls().n_unique() > 1 and not is_measure and steps <= len(values) / 2


def _variety(name: str, values: pl.Series) -> float:
    """Ids take many values, but those of users and items recur."""
    distinct = values.n_unique()
    return (
        math.log(distinct)
        - 6 * (distinct > 0.98 * values.count() > 50)
        - 4 * _names(name, _QUALITIES)
        + _names(name, _IDS)
    )


def _runs(values: pl.Series) -> float:
    """The share of rows that repeat the row above, as a user's do."""
    return int((values == values.shift()).sum()) / len(values)


def users(sample: Sample) -> list[str]:
    def score(name: str, values: pl.Series) -> float:
        named = 8 * _names(name, _PEOPLE) + 5 * _names(name, _SESSIONS) - 8 * _names(name, _THINGS)
        return _variety(name, values) + named + 4 * _runs(values)

    return _best_first({name: v for name, v in sample.items() if not v.has_nulls()}, score)


def items(sample: Sample) -> list[str]:
    def score(name: str, values: pl.Series) -> float:
        named = 3 * _names(name, _THINGS) - 8 * _names(name, f"{_PEOPLE} {_SESSIONS}")
        return _variety(name, values) + named - _runs(values)

    return _best_first(sample, score)


def sessions(sample: Sample) -> list[str]:
    named = {
        name: values
        for name, values in sample.items()
        if _names(name, _SESSIONS) and (_names(name, _IDS) or words(name)[-1] in _SESSIONS.split())
    }
    return _best_first(named, _variety)


def actions(sample: Sample, settings: DataSettings) -> list[str]:
    def known_share(values: pl.Series) -> float:
        names = values.drop_nulls().unique()
        known = [name for name in names if meaning(name, settings)] if len(names) <= 50 else []
        return int(values.is_in(known).sum()) / len(values)

    return [name for name, values in sample.items() if known_share(values) > 0.5]


def meaning(action: str, settings: DataSettings) -> str | None:
    """The known action that this is, or that one of its words is, as in `hotel_booked`."""
    if (whole := canonical_action(action, settings)) in KNOWN_ACTIONS:
        return whole
    found = {canonical_action(word, settings) for word in words(action) if word} & {*KNOWN_ACTIONS}
    if found == {"book", "cancel"}:
        return "cancel"
    return found.pop() if len(found) == 1 and not _names(action, _UNDOING) else None


def times(sample: Sample) -> list[str]:
    """Headers, and templates that join several."""
    full = {
        name: values
        for name, values in sample.items()
        if not values.has_nulls() and not _names(name, _OTHER_TIMES) and not {*name} & {*"{}"}
    }
    whole = [
        name
        for name, values in full.items()
        if _share(values, _DAY) > 0.9 or (_share(values, _EPOCH) > 0.9 and not _names(name, _IDS))
    ]
    whole.sort(key=lambda name: (not _names(name, _TIMES), -full[name].n_unique()))
    joined = [with_clock(name, full[name], full) or name for name in whole]
    return [*joined, *filter(None, [_from_parts(full)])]


def with_clock(name: str, days: pl.Series, sample: Sample) -> str | None:
    """For a column of bare dates, a template that adds the column with the time of day."""
    if not re.match(_DAY, first_text(days)) or ":" in first_text(days):
        return None
    clock = _clock(sample)
    return clock and f"{{{name}}} {{{clock}}}"


def _clock(sample: Sample) -> str | None:
    clocks = (name for name, values in sample.items() if not values.has_nulls())
    return _first(name for name in clocks if _share(sample[name], _CLOCK) == 1)


def _from_parts(sample: Sample) -> str | None:
    year, month, day = (_part(sample, vocabulary) for vocabulary in _DATE_PARTS)
    if not (year and month and day):
        return None
    is_named = first_text(sample[month]).isalpha()
    date = f"{{{day}}} {{{month}}} {{{year}}}" if is_named else f"{{{year}}}-{{{month}}}-{{{day}}}"
    numbers = {name: values for name, values in sample.items() if _share(values, r"\d\d?$") == 1}
    hour, minute, second = (_part(numbers, vocabulary) for vocabulary in _CLOCK_PARTS)
    if hour and minute:
        return f"{date} {{{hour}}}:{{{minute}:02}}" + (f":{{{second}:02}}" if second else "")
    if clock := _clock(sample):
        return f"{date} {{{clock}}}"
    return f"{date} {{{hour}}}:00" if hour else date


def _part(sample: Sample, vocabulary: str) -> str | None:
    return _first(name for name in sample if words(name)[-1] in vocabulary.split())


def _first(names: Iterable[str]) -> str | None:
    return next(iter(names), None)
