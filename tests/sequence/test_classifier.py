import numpy as np
import pytest
from logs import Studied, walks

from maylike import bundle
from maylike.data.queries import Queries
from maylike.errors import NothingToLearn
from maylike.sequence.classifier import SequenceClassifier
from maylike.sequence.learning.networks import NETWORKS

USERS = 900
IS_CHECK = np.arange(USERS) >= 700


def orders(kind):
    """Everybody sees both a and b, then two other pages. The label is which came first."""
    random = np.random.default_rng(0)
    labels = random.integers(2, size=USERS).astype(np.int32)
    others = random.integers(20, size=(USERS, 2))
    texts = [
        f"{'b a' if label else 'a b'} p{first} p{second}"
        for label, (first, second) in zip(labels, others, strict=True)
    ]
    study = Studied(walks(*texts), sequence=kind)
    log = study.log
    queries = Queries.before(log, np.arange(USERS), log.offsets[1:], np.zeros(USERS, int), {})
    return study, queries, labels


def fitted(study, queries, labels, is_check=IS_CHECK):
    return SequenceClassifier.fit(queries, labels, 3, is_check, study.catalogue, study.config)


@pytest.mark.parametrize("kind", NETWORKS)
def test_it_learns_an_order_that_a_bag_of_pages_cannot_see(kind, tmp_path):
    study, queries, labels = orders(kind)
    classifier = fitted(study, queries, labels)
    logits = classifier.logits(queries)
    assert logits.shape == (USERS, 3)
    assert (logits.argmax(axis=1) == labels)[IS_CHECK].mean() > 0.95
    bundle.write(tmp_path / "classifier", classifier)
    reloaded = bundle.read(tmp_path / "classifier", SequenceClassifier, {})
    np.testing.assert_array_equal(reloaded.logits(queries), logits)
    shares = (1 + np.bincount(labels[~IS_CHECK], minlength=3)) / 703
    for history in ([], ["never seen"]):
        np.testing.assert_allclose(np.exp(classifier.logits(study.ask(history))[0]), shares, 1e-5)


def test_shuffled_labels_leave_it_near_the_prior():
    study, queries, labels = orders("attention")
    logits = fitted(study, queries, np.random.default_rng(1).permutation(labels)).logits(queries)
    assert np.abs(logits[:, 0] - logits[:, 1]).mean() < 0.4


def test_with_no_history_to_learn_from_it_says_so():
    with pytest.raises(NothingToLearn, match="no labelled user"):
        fitted(*orders("attention"), np.ones(USERS, np.bool_))
