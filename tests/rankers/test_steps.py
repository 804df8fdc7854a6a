import numpy as np

from maylike.rankers import Evidence
from maylike.rankers.bins import MAX_BINS, MISSING, SAMPLE, Bins


def test_bins_hold_equal_shares_of_a_table_too_large_to_sort():
    rising = np.linspace(0, 9, 2 * SAMPLE, dtype=np.float32)[:, None] ** 3
    codes = Bins.fit(rising, None, 10, seed=0).assign(rising, threads=2)
    np.testing.assert_allclose(np.bincount(codes[0]) / len(rising), [0.1] * 10, atol=0.005)


def test_a_very_common_top_value_is_parted_from_the_rest():
    column = np.minimum(np.arange(1000, dtype=np.float32), 20)[:, None]
    np.testing.assert_array_equal(Bins.fit(column, None, 4, 0).assign(column, 1), column.T == 20)


def test_the_scorer_equals_a_look_up_of_each_bin():
    random = np.random.default_rng(0)
    features = random.normal(size=(700, 5)).astype(np.float32)
    features[:, 3], features[:, 4] = features[:, 3].round(), np.nan
    features[random.random(features.shape) < 0.1] = np.nan
    features[:9, :3], features[9:18, :3] = np.inf, -np.inf
    bins = Bins.fit(features, None, MAX_BINS, 0)
    found = [edges.searchsorted(each) for edges, each in zip(bins.edges, features.T, strict=True)]
    codes = np.where(np.isnan(features.T), MISSING, found)
    np.testing.assert_array_equal(bins.assign(features, 1), codes)

    table = random.integers(-1, 2, bins.edges.shape) / 4
    ranker, terms = Evidence.from_table(bins, table, 7.0), np.take_along_axis(table, codes, 1).T
    np.testing.assert_array_equal(ranker.contributions(features), terms)
    np.testing.assert_array_equal(ranker.predict(features), 7 + terms.sum(axis=1))
