"""Statistics of A/B tests in which users are randomised and results are looked at any time."""

from collections.abc import Sequence
from math import ceil, log, log1p, sqrt
from statistics import NormalDist

ALPHA = 0.05
POWER = 0.8


def multiplier(progress: float, alpha: float = ALPHA) -> float:
    """How many standard errors wide each side of an interval must be to hold at every look.

    `progress` is the share of the planned users who have come. The interval is tightest near 1.
    """
    information = progress * (-2 * log(alpha) + log1p(-2 * log(alpha)))
    return sqrt((1 + 1 / information) * log((1 + information) / alpha**2))


def users_needed(rate: float, lift: float, spread: float, shares: Sequence[float]) -> int:
    """The users, in all arms together, with whom the smallest arm shows a lift at `POWER`."""
    errors = multiplier(1, ALPHA / (len(shares) - 1)) + NormalDist().inv_cdf(POWER)
    # A rate that grows may spread in proportion, and one that falls may keep its spread.
    growth = max(1 + lift, 1)
    variance = spread**2 * sum(shares) * (1 / shares[0] + growth**2 / min(shares[1:]))
    return ceil(variance * (errors / (rate * lift)) ** 2)
