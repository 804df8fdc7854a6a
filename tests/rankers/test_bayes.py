from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit

from maylike.rankers import Examples, SubjectiveBayes

# Of 100 rows, 10 are clicked. The expert fires on 6 of those, and on 18 of the other 90.
LABELS = np.repeat([1, 1, 0, 0], [6, 4, 18, 72])
FIRES = np.repeat([0.8, np.nan, 0.8, np.nan], [6, 4, 18, 72])[:, None]
EXACT = SubjectiveBayes(smoothing=1e-9)


def test_the_worked_example():
    ranker, rows = EXACT.fit(FIRES, LABELS, [100]), [[0.8], [np.nan]]
    assert np.exp(ranker.contributions(rows)[:, 0]) == pytest.approx([3, 0.5])
    assert expit(ranker.predict(rows)) == pytest.approx([0.25, 0.0526], abs=1e-4)


def test_a_duplicated_expert_counts_twice():
    ranker = EXACT.fit(FIRES.repeat(2, axis=1), LABELS, [100])
    assert expit(ranker.predict([[0.8, 0.8]])) == pytest.approx([0.5], abs=1e-6)


def test_smoothing_adds_rows_at_the_overall_rate():
    ranker = SubjectiveBayes(smoothing=20).fit(np.nan_to_num(FIRES), LABELS, [100])
    rates = expit(ranker.predict([[0.8], [0], [np.nan]]))
    assert rates == pytest.approx([(6 + 2) / (24 + 20), (4 + 2) / (76 + 20), 0.1])


def test_offsets_are_ignored():
    examples = Examples.checked(FIRES, LABELS, [100], None)
    shifted = EXACT.learn(replace(examples, offsets=3.0 * LABELS))
    np.testing.assert_array_equal(shifted.predict(FIRES), EXACT.learn(examples).predict(FIRES))
