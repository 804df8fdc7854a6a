"""The time, which everything else is given."""

import time
from collections.abc import Callable

type Clock = Callable[[], int]


def wall_clock() -> int:
    """Microseconds since 1970 in UTC."""
    return time.time_ns() // 1000
