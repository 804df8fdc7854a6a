"""How common each label is, before anything is known of the visitor."""

import numpy as np

from maylike.kernels.arrays import Doubles, Floats, Int32s

LATEST_SHARE = 0.25
# The latest labels must differ from the rest by this many standard deviations to count as a trend.
SURPRISE = 3


def overall_log_prior(labels: Int32s, classes: int) -> Floats:
    return np.log(_shares(labels, classes)).astype(np.float32)


def current_log_prior(labels: Int32s, classes: int) -> Floats:
    """Halfway to the shares among the latest labels, if fashions have clearly changed."""
    overall, latest = _shares(labels, classes), labels[round((1 - LATEST_SHARE) * len(labels)) :]
    expected = len(latest) * overall
    gaps = np.bincount(latest, minlength=classes) - expected
    chi_square = (gaps**2 / (expected * (1 - LATEST_SHARE) + 1e-9)).sum()
    has_changed = chi_square > classes + SURPRISE * np.sqrt(2 * classes)
    if not has_changed or _is_grouped(labels, overall):
        return overall_log_prior(labels, classes)
    return np.log((overall + _shares(latest, classes)) / 2).astype(np.float32)


def _shares(labels: Int32s, classes: int) -> Doubles:
    counts = np.bincount(labels, minlength=classes) + 0.5
    return counts / counts.sum()


def _is_grouped(labels: Int32s, shares: Doubles) -> bool:
    """Whether a label changes less than half as often as by chance, so the order is not time's."""
    return bool((labels[1:] != labels[:-1]).mean() < (1 - shares @ shares) / 2)
