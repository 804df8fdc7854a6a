import pickle

import numpy as np
import pytest

from maylike import InputError
from maylike.intent import IntentClassifier, classifier, numbering

RANDOM = np.random.default_rng(0)
PAGES = RANDOM.integers(30, size=(900, 4))
DWELL = RANDOM.permuted(np.tile([100, 5, 5, 5], (900, 1)), axis=1)
# The label follows the page that was read for longest.
LABELS = 10 * (PAGES[np.arange(900), DWELL.argmax(axis=1)] % 3) + 5


@pytest.fixture(scope="module")
def fitted():
    return IntentClassifier(dim=8, threads=1).fit(PAGES[:700], LABELS[:700], dwell=DWELL[:700])


def test_it_learns_from_a_matrix_and_keeps_the_labels_type(fitted):
    assert fitted.classes_.tolist() == [5, 15, 25]
    assert (fitted.predict(PAGES[700:], dwell=DWELL[700:]) == LABELS[700:]).mean() > 0.9


def test_ragged_empty_and_unknown_sequences_get_a_row_each(fitted):
    sequences = [[4], [], [999], [2, 5, 8]]
    probabilities, vectors = fitted.predict_proba(sequences), fitted.transform(sequences)
    assert probabilities.argmax(axis=1)[[0, 3]].tolist() == [1, 2]
    assert probabilities[1].tolist() == probabilities[2].tolist()
    assert vectors.shape == (4, 8)
    assert vectors.any(axis=1).tolist() == [True, False, False, True]
    assert fitted.predict_proba([[]]).tolist() == [probabilities[1].tolist()]
    assert fitted.predict([]).shape == (0,)


def test_times_from_any_origin_give_the_dwell(fitted):
    assert fitted.predict([[0, 1, 2]] * 2, times=[[0, 200, 201], [0, 1, 200]]).tolist() == [5, 15]


def test_pages_are_put_in_time_order_and_an_id_may_be_text_or_a_number(fitted):
    ordered = fitted.predict_proba([[0, 1], [2, 4]], times=[[0, 90], [5, 7]])
    mixed = fitted.predict_proba([["1", 0.0], [4, "2"]], times=[[90, 0], [7, 5]])
    assert mixed.tolist() == ordered.tolist()
    assert fitted.transform([[" 4 "]]).tolist() == fitted.transform([[4]]).tolist()


def test_many_sequences_get_the_same_answers_in_batches(fitted, monkeypatch):
    more = {"dwell": DWELL, "times": DWELL}
    at_once = fitted.predict_proba(PAGES, **more)
    monkeypatch.setattr(classifier, "BATCH", 64)
    np.testing.assert_array_equal(fitted.predict_proba(PAGES, **more), at_once)


def test_a_pickled_classifier_knows_its_pages_where_text_has_other_hashes(fitted, monkeypatch):
    before, pickled = fitted.predict_proba(PAGES), pickle.dumps(fitted)
    monkeypatch.setattr(numbering, "hash", lambda text: hash((text, 1)), raising=False)
    np.testing.assert_array_equal(pickle.loads(pickled).predict_proba(PAGES), before)


@pytest.mark.parametrize(
    ("sequences", "labels", "more", "message"),
    [
        ([1, 2], [0, 1], {}, "a list for each visitor"),
        (["ab", "cd"], [0, 1], {}, "a list for each visitor"),
        ([[1], [2]], [0], {}, "one label for each of the 2"),
        ([[1], [2]], [0, 0], {}, "nothing to tell apart"),
        ([[1], [2]], [0, 1], {"dwell": [[1], [2, 3]]}, "a value for each page"),
        ([[1], [2]], [0, 1], {"dwell": [[1], [-2]]}, "between 0 and"),
        ([[1], [True]], [0, 1], {}, "not an id"),
        ([[1], [2]], [0, 1], {"times": [[1], ["noon"]]}, "numbers of seconds"),
        ([[1], [2]], [0, 1], {"times": [[1], [np.nan]]}, "finite"),
    ],
)
def test_bad_arrays_are_refused(sequences, labels, more, message):
    with pytest.raises(InputError, match=message):
        IntentClassifier().fit(sequences, labels, **more)
