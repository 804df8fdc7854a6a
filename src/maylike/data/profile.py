"""Who is asking: where they are, where they live, what they use, and their local time."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np

from maylike.data.histories import DAY, SECOND, Histories
from maylike.data.queries import Queries
from maylike.errors import InputError
from maylike.kernels.arrays import Int32s, Int64s
from maylike.kernels.jit import kernel

# A home is inferred from at least this many days in a city, spread over at least this many.
HOME_DAYS, HOME_SPAN = 3, 14

# Three bare digits, as in -300, are minutes to some and hours and minutes to others.
_OFFSET = re.compile(r"(?i:UTC|GMT)? ?([-+])(?!\d{3}$)(\d\d?)(?::?([0-5]\d))?")

type Names = list[str | None]


class Profiles(NamedTuple):
    """A name in lower case, or None, for each request or event."""

    cities: Names
    homes: Names
    devices: Names

    @property
    def residents(self) -> list[bool | None]:
        pairs = zip(self.cities, self.homes, strict=True)
        return [city == home if city and home else None for city, home in pairs]


def profiles_of(queries: Queries) -> Profiles:
    """Call it through `queries.once`."""
    homes = stated(queries, "home")
    if None in homes:
        inferred = inferred_homes(queries.histories)
        homes = [given or guess for given, guess in zip(homes, inferred, strict=True)]
    return Profiles(*map(folded, (stated(queries, "city"), homes, stated(queries, "device"))))


def folded(names: Names) -> Names:
    return [name and name.lower() for name in names]


def stated(queries: Queries, column: str) -> Names:
    """The request's own value, or else the latest in its history."""
    given, past = queries.context.get(column), queries.histories
    values: Names = [None] * len(queries) if given is None else given.tolist()
    if column in past.context and None in values:
        texts = past.context[column]
        latest = texts.named(_latest(past.offsets, texts.codes[past.rows]))
        return [own or earlier for own, earlier in zip(values, latest, strict=True)]
    return values


def inferred_homes(log: Histories) -> Names:
    """The city of the most distinct days. Counting events would pick the holiday."""
    if "city" not in log.context or not log.has_times:
        return [None] * len(log)
    cities = log.context["city"]
    return cities.named(_homes(log.offsets, cities.codes[log.rows], log.times)).tolist()


def local_times(queries: Queries, default_zone: str) -> list[datetime | None]:
    """None for a request with no time."""
    zones, own = stated(queries, "timezone"), queries.context.get("timezone")
    for name in () if own is None else own.tolist():
        if name and _zone(name) is None:
            raise InputError(f'There is no time zone "{name[:60]}". Write Asia/Shanghai or +08:00.')
    # An earlier event's zone that cannot be read is no fault of this request's.
    return [
        datetime.fromtimestamp(instant / SECOND, _zone(zone or default_zone) or _zone(default_zone))
        if instant
        else None
        for instant, zone in zip(queries.times.tolist(), zones, strict=True)
    ]


@lru_cache(maxsize=1024)
def _zone(name: str) -> tzinfo | None:
    with suppress(KeyError, ValueError, OSError):
        if offset := _OFFSET.fullmatch(name):
            shift = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
            return timezone(-shift if offset[1] == "-" else shift)
        return UTC if name.upper() == "UTC" else ZoneInfo(name)
    return None


@kernel
def _latest(offsets: Int64s, codes: Int32s) -> Int32s:
    latest = np.empty(len(offsets) - 1, np.int32)
    for history in range(len(latest)):
        event = offsets[history + 1] - 1
        while event >= offsets[history] and codes[event] < 0:
            event -= 1
        latest[history] = codes[event] if event >= offsets[history] else -1
    return latest


@kernel
def _homes(offsets: Int64s, cities: Int32s, times: Int64s) -> Int32s:
    homes = np.empty(len(offsets) - 1, np.int32)
    # By city: the history that last named it, its days there, and the first and last of them.
    tally = np.full((cities.max() + 1 if len(cities) else 0, 4), -1, np.int64)
    for history in range(len(homes)):
        best, all_days, last_day = -1, 0, -1
        for event in range(offsets[history], offsets[history + 1]):
            city, day = cities[event], times[event] // DAY
            if city < 0:
                continue
            if tally[city, 0] != history:
                tally[city, 0], tally[city, 1], tally[city, 2], tally[city, 3] = history, 0, day, -1
            tally[city, 1] += day != tally[city, 3]
            all_days += day != last_day
            tally[city, 3] = last_day = day
            if best < 0 or tally[city, 1] > tally[best, 1]:
                best = city
        homes[history] = -1
        if best >= 0:
            days, span = tally[best, 1], tally[best, 3] - tally[best, 2] + 1
            if days >= HOME_DAYS and span >= HOME_SPAN and 2 * days >= all_days:
                homes[history] = best
    return homes
