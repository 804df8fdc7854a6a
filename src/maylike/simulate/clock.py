"""The log's calendar, and when people are online. A `day` counts local days from `START`."""

from datetime import UTC, datetime

import numpy as np
from numpy.random import Generator

from maylike.simulate.draws import Bools, Floats, Ints, fixed_uniform, weighted

START = datetime(2025, 3, 3, tzinfo=UTC)
DAYS = 120
# Plans also begin before the log does, so that its first days are as busy as its last.
WARM_UP_DAYS = 60
FRIDAY, SATURDAY = 4, 5
EVENING_HOUR = 18

# Traffic in each hour from 06:00 to 01:00. Work pushes it to lunchtime and the evening.
_HOURS = np.arange(6, 26)
_WORKDAY = np.cumsum([0, 1, 2, 4, 3, 3, 4, 8, 6, 3, 3, 3, 4, 6, 8, 11, 12, 10, 5, 2])
_WEEKEND = np.cumsum([0, 1, 1, 3, 6, 9, 9, 7, 7, 8, 8, 7, 6, 5, 6, 8, 8, 7, 5, 3])


def is_weekend(day: Ints) -> Bools:
    return _weekday(day) >= SATURDAY


def next_weekday(day: Ints, weekday: int) -> Ints:
    """The first such weekday on or after `day`."""
    return day + (weekday - _weekday(day)) % 7


def draw_days(random: Generator, count: int) -> Ints:
    """Days on which people start to plan something."""
    days = np.arange(-WARM_UP_DAYS, DAYS)
    return days[weighted(random, np.where(is_weekend(days), 1.4, 1.0), count)]


def hour_online(tokens: Ints, day: Ints) -> Floats:
    """The local hour at which a person opens the site on a day; above 24 is after midnight."""
    share = fixed_uniform(~tokens, day)
    weekend, workday = (
        np.interp(share * traffic[-1], traffic, _HOURS) for traffic in (_WEEKEND, _WORKDAY)
    )
    hours: Floats = np.where(is_weekend(day), weekend, workday)
    return hours


def _weekday(day: Ints) -> Ints:
    return (day + START.weekday()) % 7
