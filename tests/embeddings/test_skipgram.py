import numpy as np
import pytest

from maylike import InputError
from maylike.embeddings import SkipGram


def clustered(count, clusters=20, size=10, length=6, seed=0):
    random = np.random.default_rng(seed)
    return random.integers(clusters, size=(count, 1)) * size + random.integers(
        size, size=(count, length)
    )


def purity(vectors, size=10):
    cosines = vectors @ vectors.T - 9 * np.eye(len(vectors))
    return (cosines.argmax(axis=1) // size == np.arange(len(vectors)) // size).mean()


@pytest.mark.parametrize("dim", [12, 64])
def test_planted_clusters_are_found_and_vectors_are_normalised(dim):
    vectors = SkipGram(dim=dim).fit(clustered(1000)).vectors
    assert vectors.shape == (200, dim)
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), 1, atol=1e-5)
    assert purity(vectors) > 0.98


def test_nothing_is_found_in_noise():
    assert purity(SkipGram().fit(clustered(1000, clusters=1, size=200)).vectors) < 0.15


def test_given_epochs_all_run_and_both_losses_fall():
    fitted = SkipGram(epochs=6, threads=1).fit(clustered(3000))
    training, validation = zip(*fitted.losses, strict=True)
    assert fitted.plan.epochs == len(training) == 6
    assert training[0] > training[2] > training[5]
    assert validation[0] > validation[4]
    assert validation[5] is None


def test_training_stops_early_once_the_neighbours_get_worse():
    # Sparse clusters whose members differ in popularity: long training crowds in the rare ones.
    random = np.random.default_rng(0)
    members = np.minimum(random.geometric(0.12, (6000, 4)), 40) - 1
    fitted = SkipGram(threads=1).fit(random.integers(150, size=(6000, 1)) * 40 + members)
    assert fitted.plan.epochs < len(fitted.losses) < 60
    assert all(each.validation for each in fitted.losses)


def test_the_exponent_is_chosen_on_held_out_events_unless_it_is_given():
    def chosen(seed, **settings):
        return SkipGram(threads=1, seed=seed, dim=16, **settings).fit(clustered(2500)).plan.exponent

    assert len({chosen(seed) for seed in range(5)}) > 1
    assert chosen(0, exponent=-0.25) == -0.25


def test_one_thread_repeats_and_an_item_with_no_context_has_no_vector():
    sequences = [[0, 1, 2], [], [4], [2, 1]]
    first, second = (SkipGram(threads=1).fit(sequences).vectors for _ in range(2))
    np.testing.assert_array_equal(first, second)
    assert first.any(axis=1).tolist() == [True, True, True, False, False]


@pytest.mark.parametrize("sequences", [[], [["a", "b"]], [[-1, 2]], [[0.5, 1]], [[1], [2]]])
def test_unusable_sequences_are_refused(sequences):
    with pytest.raises(InputError, match="sequence"):
        SkipGram().fit(sequences)
