import numpy as np
import pytest

from maylike.sequence.learning.rivals import Rivals


@pytest.mark.parametrize("members", [300, 2000])
def test_a_corrected_sample_adds_up_to_the_whole_softmax(members):
    random = np.random.default_rng(0)
    demands = np.append(np.arange(5000), random.zipf(1.3, 50_000) % 5000).astype(np.int32)
    rivals, cell = Rivals(demands, random), np.arange(1000, 1000 + members)
    masses, own = random.lognormal(size=5000), np.array([[1, 1001, 4000]], np.int32)
    masses[own] = 300
    samples = [rivals.sample(own, cell) for _ in range(400)]
    totals = [masses[each.demands] @ np.exp(each.corrections) for each in samples]
    assert np.mean(totals) == pytest.approx(masses.sum(), rel=0.02)
    assert all((each.demands[each.places] == own).all() for each in samples)
    assert max(len(each.demands) for each in samples) < 1100
