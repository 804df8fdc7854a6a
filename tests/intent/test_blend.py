import numpy as np
import pytest

from maylike.intent.blend import fit_blend


@pytest.mark.parametrize("start", [0, 30])
def test_it_recovers_the_weights_that_made_the_labels_from_any_start(start):
    random = np.random.default_rng(0)
    opinions = random.normal(size=(3, 20_000, 4)).astype(np.float32)
    # One is much like another, and one says nothing.
    opinions[1] += 2 * opinions[0] + 100
    opinions[2] = 0
    labels = (opinions[0] * 1.5 - opinions[1] / 2 + random.gumbel(size=(20_000, 4))).argmax(axis=1)
    weights = fit_blend(opinions, labels, np.array([start, 0, 7], np.float32))
    assert weights == pytest.approx([1.5, -0.5, 7], abs=0.1)
