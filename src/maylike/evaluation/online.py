"""Statistics of A/B tests in which users are randomised and results are looked at any time."""

from collections.abc import Sequence
from math import ceil, hypot, inf, log, log1p, sqrt
from statistics import NormalDist
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import chdtrc

from maylike.evaluation.metrics import Estimate, Z

ALPHA = 0.05
POWER = 0.8
MISMATCH_BELOW = 0.001
# A variance is trusted once each arm has this many users, and would have this many with the
# outcome, and without it, if the arms were alike.
FEWEST_USERS = 100
FEWEST_OUTCOMES = 25

type Finding = Literal["too_early", "better", "worse", "no_difference", "mismatch"]


class Ratio(NamedTuple):
    """Σ tops / Σ bottoms over users, such as clicks over cards. Disjoint users' sums add up."""

    users: int = 0
    tops: float = 0
    bottoms: float = 0
    top_squares: float = 0
    products: float = 0
    bottom_squares: float = 0
    # The users whose top is not 0, and those whose top is not their bottom.
    hits: int = 0
    misses: int = 0

    @staticmethod
    def of(tops: ArrayLike, bottoms: ArrayLike) -> Ratio:
        """From one top and one bottom for each user."""
        top = np.asarray(tops, np.float64)
        bottom = np.asarray(bottoms, np.float64)
        return Ratio(
            len(top),
            float(top.sum()),
            float(bottom.sum()),
            float((top * top).sum()),
            float((top * bottom).sum()),
            float((bottom * bottom).sum()),
            int(np.count_nonzero(top)),
            int(np.count_nonzero(top != bottom)),
        )

    def plus(self, other: Ratio) -> Ratio:
        return Ratio._make(mine + theirs for mine, theirs in zip(self, other, strict=True))

    @property
    def rate(self) -> float:
        return self.tops / self.bottoms

    @property
    def variance(self) -> float:
        """Of the rate, by the delta method."""
        if self.users < 2:
            return inf
        rate = self.rate
        residuals = self.top_squares - 2 * rate * self.products + rate**2 * self.bottom_squares
        return max(residuals, 0) * self.users / (self.users - 1) / self.bottoms**2

    @property
    def effective_users(self) -> float:
        """How many equally active users would be as informative."""
        return self.bottoms**2 / self.bottom_squares if self.bottoms else 0


class WeightedClicks(NamedTuple):
    """What a rule's unbiased rate is worked out from, as sums that days can add up."""

    # Σ weight × clicked / attention, over Σ weight.
    ratio: Ratio
    # Σ weight² / attention, and the ratio's top if attention falls as steeply as it may.
    noise: float
    steeper_tops: float

    def plus(self, other: WeightedClicks) -> WeightedClicks:
        return WeightedClicks(
            self.ratio.plus(other.ratio),
            self.noise + other.noise,
            self.steeper_tops + other.steeper_tops,
        )

    def estimate(self) -> Estimate:
        """Wilson's interval on the effective size, widened by the doubt about attention."""
        ratio = self.ratio
        rate = min(ratio.rate, 1.0)
        size = ratio.bottoms**2 / self.noise
        if rate < 1 and 0 < (variance := ratio.variance) < inf:
            size = min(size, rate * (1 - rate) / variance)
        low, high = wilson(rate, size)
        shift = min(self.steeper_tops / ratio.bottoms, 1) - rate
        below, above = hypot(rate - low, shift), hypot(high - rate, shift)
        return Estimate(rate, max(rate - below, 0.0), min(rate + above, 1.0))


class Comparison(NamedTuple):
    """An arm against the control. The intervals are None until they can be trusted.

    The lift is relative to the control, and is None also while the control's rate may be 0.
    """

    finding: Finding
    difference: Estimate | None = None
    lift: Estimate | None = None


def wilson(rate: float, size: float) -> tuple[float, float]:
    """The 95% score interval of a rate in `size` independent trials."""
    doubt = Z**2 / size
    middle = (rate + doubt / 2) / (1 + doubt)
    margin = sqrt(doubt * rate * (1 - rate) + doubt**2 / 4) / (1 + doubt)
    return max(middle - margin, 0.0), min(middle + margin, 1.0)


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


def split_chance(users: Sequence[int], shares: Sequence[float]) -> float | None:
    """The chi-square chance of a split as far from the plan. None while too few have come."""
    expected = sum(users) * np.array(shares) / sum(shares)
    if expected.min() < 5:
        return None
    return float(chdtrc(len(users) - 1, ((np.array(users) - expected) ** 2 / expected).sum()))


def compare(
    arms: Sequence[Ratio], shares: Sequence[float], planned: int, *, lower_is_better: bool = False
) -> list[Comparison]:
    """Each later arm against the first. All the intervals hold together, at every look."""
    users = [arm.users for arm in arms]
    chance = split_chance(users, shares)
    if chance is not None and chance < MISMATCH_BELOW:
        return [Comparison("mismatch")] * (len(arms) - 1)
    progress = sum(users) / planned
    alpha = ALPHA / (len(arms) - 1)
    return [_compared(arms[0], arm, progress, alpha, lower_is_better) for arm in arms[1:]]


def _compared(
    control: Ratio, arm: Ratio, progress: float, alpha: float, lower_is_better: bool
) -> Comparison:
    both = control.plus(arm)
    fewest = min(control.effective_users, arm.effective_users)
    outcomes = min(both.hits, both.misses) * min(control.users, arm.users)
    if fewest < FEWEST_USERS or outcomes < FEWEST_OUTCOMES * both.users:
        return Comparison("too_early")

    # An arm with few clicks by bad luck also seems to vary little, so none may vary less than
    # the two do on average.
    pooled = (control.variance * control.users**2 + arm.variance * arm.users**2) / both.users
    errors = multiplier(progress, alpha)
    control_margin, arm_margin = (
        errors * sqrt(max(each.variance, pooled / each.users)) for each in (control, arm)
    )
    change = arm.rate - control.rate
    margin = sqrt(control_margin**2 + arm_margin**2)
    finding: Finding = "too_early" if progress < 1 else "no_difference"
    if abs(change) > margin:
        finding = "better" if (change < 0) == lower_is_better else "worse"
    return Comparison(
        finding,
        Estimate(change, change - margin, change + margin),
        _lift(control.rate, control_margin, arm.rate, arm_margin),
    )


def _lift(control: float, control_margin: float, arm: float, arm_margin: float) -> Estimate | None:
    """Fieller's interval, which leaves out 0 exactly when that of the difference does."""
    square = control**2 - control_margin**2
    if square <= 0:
        return None
    reach = sqrt((arm * control_margin) ** 2 + arm_margin**2 * square)
    low, high = ((arm * control + side) / square for side in (-reach, reach))
    return Estimate(arm / control - 1, max(low, 0) - 1, high - 1)
