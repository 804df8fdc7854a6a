import numpy as np
import pytest

from maylike.intent.prior import current_log_prior


def drawn(*stretches):
    random = np.random.default_rng(0)
    labels = [random.choice(3, 1000, p=shares) for shares in stretches]
    return np.concatenate(labels).astype(np.int32)


def test_a_label_that_has_come_into_fashion_counts_for_more():
    labels = drawn(*[(0.6, 0.4, 0)] * 3, (0.2, 0.4, 0.4))
    assert np.exp(current_log_prior(labels, 3)) == pytest.approx([0.35, 0.4, 0.25], abs=0.02)


@pytest.mark.parametrize("arrange", [np.copy, np.sort])
def test_neither_chance_nor_sorting_passes_for_a_fashion(arrange):
    labels = arrange(drawn(*[(0.5, 0.3, 0.2)] * 4))
    shares = np.bincount(labels) / len(labels)
    assert np.exp(current_log_prior(labels, 3)) == pytest.approx(shares, abs=2e-4)
