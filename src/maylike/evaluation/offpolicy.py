"""What a policy would have earned, estimated from the log of another.

Each array has one entry for each logged choice. `weights` come from `importance_weights`.
With `users`, an id for each choice, the 95% intervals treat users as independent, not choices.
Rewards may be any numbers, so only `weighted_rate` is held between 0 and 1.
"""

import numpy as np
from numpy.typing import ArrayLike

from maylike.errors import InputError
from maylike.evaluation.metrics import Estimate, Z
from maylike.evaluation.online import wilson
from maylike.kernels.arrays import Doubles

# A probability summed in float32 may pass 1 by this much.
_ROUNDING = 1e-6


def importance_weights(target: ArrayLike, logged: ArrayLike) -> Doubles:
    """From each logged choice's probability under the target policy, and under the logging one."""
    wanted, propensities = _columns(target=target, logged=logged)
    _check_probabilities(target=wanted, logged=propensities)
    if impossible := np.count_nonzero(propensities == 0):
        raise InputError(
            f"logged is 0 for {impossible:,} of {len(wanted):,} choices, yet each was made. "
            "Give the probability that the logging policy had of making it."
        )
    return wanted / propensities


def ips(weights: ArrayLike, rewards: ArrayLike, users: ArrayLike | None = None) -> Estimate:
    """Inverse propensity scoring: unbiased, and noisy where some weights are large."""
    ratios, earned = _weighted(weights, rewards=rewards)
    return _ratio(ratios * earned, np.ones_like(ratios), ratios, users)


def snips(weights: ArrayLike, rewards: ArrayLike, users: ArrayLike | None = None) -> Estimate:
    """Self-normalised IPS: slightly biased, and always within the range of the rewards."""
    ratios, earned = _weighted(weights, rewards=rewards)
    if not ratios.any():
        raise InputError(
            "Every weight is 0: the target policy makes none of the logged choices. "
            "Use a log with more exploration."
        )
    return _ratio(ratios * earned, ratios, ratios, users)


def weighted_rate(
    weights: ArrayLike,
    clicked: ArrayLike,
    users: ArrayLike | None = None,
    attention: ArrayLike | None = None,
) -> Estimate:
    """SNIPS for clicks, with Wilson's score interval on the effective sample size.

    The spread of the clicks says nothing of heavy rows that happened to get none, so with few
    clicks the interval of `snips` is too short above. `attention` is the factor by which each
    row's slot changed its chance of a click, and is divided out.
    """
    if attention is None:
        attention = np.ones(np.shape(weights))
    ratios, clicks, looks = _weighted(weights, clicked=clicked, attention=attention)
    _check_probabilities(clicked=clicks)
    if (looks <= 0).any():
        raise InputError("attention must be above 0 for every row.")
    seen = snips(ratios, clicks / looks, users)
    rate = min(seen.value, 1.0)
    size = float(ratios.sum() ** 2 / (ratios**2 / looks).sum())
    if 0 < rate < 1 and np.isfinite(seen.high):
        # Where a user's clicks go together, the spread says so and the weights do not.
        size = min(size, rate * (1 - rate) * (Z / (seen.high - seen.value)) ** 2)
    return Estimate(rate, *wilson(rate, size))


def doubly_robust(
    weights: ArrayLike,
    rewards: ArrayLike,
    predicted: ArrayLike,
    expected: ArrayLike,
    users: ArrayLike | None = None,
) -> Estimate:
    """A reward model's answer, corrected by IPS on its errors. Unbiased if either is right.

    `predicted` is the model's reward for the logged choice, and `expected` its mean over the
    target policy's choices in the same place. Fit the model on other rows than these.
    """
    ratios, earned, guessed, baseline = _weighted(
        weights, rewards=rewards, predicted=predicted, expected=expected
    )
    return _ratio(baseline + ratios * (earned - guessed), np.ones_like(ratios), ratios, users)


def effective_size(weights: ArrayLike) -> float:
    """How many equally weighted choices would be as informative."""
    (ratios,) = _weighted(weights)
    return float(ratios.sum() ** 2 / (ratios**2).sum()) if ratios.any() else 0.0


def unsupported_share(target: ArrayLike, logged: ArrayLike) -> float:
    """The share of the target policy's probability on choices that the log could never make.

    Unlike elsewhere, both arrays cover every possible choice, made or not, in any one shape
    such as requests × items. The log says nothing of this share, and IPS counts it as earning 0.
    """
    wanted, propensities = _numbers("target", target), _numbers("logged", logged)
    if wanted.shape != propensities.shape:
        raise InputError(
            f"target and logged need one shape, and not {wanted.shape} and {propensities.shape}."
        )
    _check_probabilities(target=wanted, logged=propensities)
    if not wanted.any():
        raise InputError("target gives no choice any probability.")
    return float(wanted[propensities == 0].sum() / wanted.sum())


def _ratio(tops: Doubles, bottoms: Doubles, weights: Doubles, users: ArrayLike | None) -> Estimate:
    """Σ tops / Σ bottoms, with the delta method's interval."""
    if users is not None:
        ids = np.asarray(users)
        if ids.shape != tops.shape:
            raise InputError(f"users needs an id for each of {len(tops):,} rows, not {ids.shape}.")
        owners = np.unique(ids, return_inverse=True)[1]
        tops, bottoms, weights = (
            np.bincount(owners, each).astype(np.float64) for each in (tops, bottoms, weights)
        )
    value, size = float(tops.sum() / bottoms.sum()), len(tops)
    if size < 2 or not weights.any():
        return Estimate(value, -np.inf, np.inf)
    spread = ((tops - value * bottoms) ** 2).sum() * size / (size - 1)
    margin = float(Z * np.sqrt(spread) / bottoms.sum())
    if margin <= 1e-12 * abs(value):
        # No spread, as in a log without clicks, is no certainty: this is the rule of three.
        margin = 3 / effective_size(weights)
    return Estimate(value, value - margin, value + margin)


def _weighted(weights: ArrayLike, **others: ArrayLike) -> list[Doubles]:
    columns = _columns(weights=weights, **others)
    if negative := np.count_nonzero(columns[0] < 0):
        raise InputError(f"weights are ratios of probabilities, yet {negative:,} are negative.")
    return columns


def _columns(**given: ArrayLike) -> list[Doubles]:
    columns = {name: _numbers(name, values) for name, values in given.items()}
    first, *rest = columns.values()
    if first.ndim != 1 or not first.size or any(each.shape != first.shape for each in rest):
        shapes = ", ".join(f"{name} {each.shape}" for name, each in columns.items())
        raise InputError(f"Give one number for each logged choice, and not the shapes: {shapes}.")
    return [first, *rest]


def _numbers(name: str, values: ArrayLike) -> Doubles:
    try:
        numbers = np.asarray(values, np.float64)
    except TypeError, ValueError:
        raise InputError(f"{name} must be an array of numbers.") from None
    if bad := np.count_nonzero(~np.isfinite(numbers)):
        raise InputError(f"{name} has {bad:,} missing or infinite values. Leave those rows out.")
    return numbers


def _check_probabilities(**given: Doubles) -> None:
    for name, values in given.items():
        if len(outside := values[(values < 0) | (values > 1 + _ROUNDING)]):
            raise InputError(
                f"{name} holds probabilities from 0 to 1, yet {len(outside):,} are outside that, "
                f"such as {outside[0]:g}."
            )
