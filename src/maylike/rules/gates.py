"""Rules' conditions on the user, the context and the local time, as rows to look up."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from datetime import date
from functools import lru_cache
from operator import getitem
from typing import Any

import numpy as np

from maylike.data.profile import Profiles, folded, local_times, profiles_of, stated
from maylike.data.queries import Queries
from maylike.kernels.arrays import Int32s
from maylike.reading.headers import plain_name
from maylike.rules.schema import WEEKDAYS, Rule, listed

_FROM_PROFILE = {"city": "cities", "home": "homes", "device": "devices"}


class _Rows(dict[Any, int]):
    def __missing__(self, value: Any) -> int:
        return self[None]


class Gates:
    """Row r of `matrix` says which rules a request allows if one of its values leads to r."""

    def __init__(
        self, rules: Sequence[Rule], default_zone: str, markets: Mapping[str | None, int]
    ) -> None:
        self._markets = markets
        self._zone, self._rows = default_zone, list[list[bool]]()
        whens = [rule.when for rule in rules]
        contexts = [
            {
                plain_name(name): {each.lower() for each in listed(words)}
                for name, words in when.context.items()
            }
            for when in whens
        ]
        self._context = {
            name: self._lookup([context.get(name) for context in contexts])
            for name in dict.fromkeys(name for context in contexts for name in context)
        }
        self._resident = self._lookup([None if w.resident is None else {w.resident} for w in whens])
        self._hour = self._lookup([w.hours and _hours(*w.hours) for w in whens])
        self._weekday = self._lookup(
            [{WEEKDAYS.index(d[:3].lower()) for d in listed(w.weekdays)} for w in whens]
        )
        self._month = self._lookup([set(w.months) for w in whens])
        # The set of active rules changes only on these days.
        ranges = [
            ((r.starts or date.min).toordinal(), (r.ends or date.max).toordinal() + 1)
            for r in rules
        ]
        self._edges = sorted({0, *(edge for each in ranges for edge in each)})
        self._first_period = len(self._rows)
        self._rows.append([not (rule.starts or rule.ends) for rule in rules])
        self._rows += [[low <= edge < high for low, high in ranges] for edge in self._edges[1:]]
        self._is_timed = any(
            r.when.hours or r.when.weekdays or r.when.months or r.starts or r.ends for r in rules
        )
        self._of_day = lru_cache(1024)(self._day_rows)
        self.matrix = np.array(self._rows, np.bool_).reshape(len(self._rows), len(rules))

    def rows(self, queries: Queries) -> Int32s:
        """For each request, the markets of its city and home, or -1, and then its rows."""
        profiles: Profiles = queries.once(profiles_of)
        markets, columns = self._markets, []
        for name in self._context:
            own = _FROM_PROFILE.get(name)
            columns.append(getattr(profiles, own) if own else folded(stated(queries, name)))
        times = local_times(queries, self._zone) if self._is_timed else [None] * len(queries)
        found: list[int] = []
        for city, home, resident, time, *values in zip(
            profiles.cities, profiles.homes, profiles.residents, times, *columns, strict=True
        ):
            hour, day = (time.hour, time.toordinal()) if time else (None, 0)
            found += markets.get(city, -1), markets.get(home, -1)
            found += self._resident[resident], self._hour[hour], *self._of_day(day)
            found += map(getitem, self._context.values(), values, strict=True)
        return np.array(found, np.int32).reshape(len(queries), 7 + len(columns))

    def _day_rows(self, day: int) -> tuple[int, int, int]:
        weekday, month = (None, None) if not day else ((day - 1) % 7, date.fromordinal(day).month)
        period = self._first_period + bisect_right(self._edges, day) - 1
        return self._weekday[weekday], self._month[month], period

    def _lookup(self, wanted: Sequence[set[Any] | None]) -> _Rows:
        """A row for each value that some rule wants, and one for any other or none."""
        values = [None, *{value: None for each in wanted for value in each or ()}]
        rows = _Rows({value: len(self._rows) + n for n, value in enumerate(values)})
        self._rows += [[not each or value in each for each in wanted] for value in values]
        return rows


def _hours(first: int, stop: int) -> set[int]:
    """Up to but not including `stop`, past midnight if need be."""
    return {hour % 24 for hour in range(first, stop if stop > first else stop + 24)}
