"""A log that is walked in shards gives the model that it would give whole."""

import numpy as np
import polars as pl
import pytest
from logs import Studied, items_of, ring

import maylike
from maylike.data.joining import joined, only
from maylike.experts import covisits, places, transitions
from maylike.experts.covisits import Covisits
from maylike.experts.journeys import ACTIONS, Journeys
from maylike.experts.places import PlacePopularity
from maylike.experts.popularity import Popularity
from maylike.experts.revisits import Revisits
from maylike.experts.sessions import SessionNeighbours
from maylike.experts.transitions import Transitions
from maylike.progress import silent
from maylike.reranking import exposure_of
from maylike.simulate import travel
from maylike.training import rehearsals


@pytest.fixture(scope="module")
def pair():
    market = travel(12_000, items=200)
    whole, sharded = (Studied(market.events, market.items, shard_events=n) for n in (10**6, 2500))
    assert (len(whole.dataset.shards), len(sharded.dataset.shards) > 3) == (1, True)
    return whole, sharded


def names(study):
    return study.catalogue.demands.keys.to_numpy()


def entries(lists, rows, keys):
    labels = zip(rows[lists.owners], keys[lists.keys], strict=True)
    return dict(zip(labels, lists.values, strict=True))


def assert_same(one, other):
    assert one.keys() == other.keys()
    assert len(one) > 100
    np.testing.assert_allclose([*one.values()], [other[key] for key in one], rtol=1e-4)


def test_the_overview_and_the_catalogue_are_the_same(pair):
    whole, sharded = pair
    assert whole.dataset.overview.sizes() == sharded.dataset.overview.sizes()
    assert sorted(names(whole)) == sorted(names(sharded))


@pytest.mark.parametrize(("kind", "field"), [(Transitions, "successors"), (Covisits, "neighbours")])
def test_pair_counts_are_the_same(pair, kind, field, monkeypatch):
    # Ties at the end of a full list could fall either way.
    monkeypatch.setattr(transitions, "SUCCESSORS", 10**6)
    monkeypatch.setattr(covisits, "NEIGHBOURS", 10**6)
    assert_same(*(entries(getattr(kind.fit(s.lessons), field), names(s), names(s)) for s in pair))


def test_a_pair_that_is_minor_in_every_shard_survives_the_pruning(monkeypatch):
    monkeypatch.setattr(transitions, "SUCCESSORS", 1)
    # Each fad outnumbers "steady" in its own shard, but not over all of them.
    users = [f"u{n}" for n in range(400)]
    plain = pl.DataFrame({"user": users * 2, "item": ["a"] * 400 + users})
    study = Studied(plain, shard_events=100)
    rows = []
    for number, log in enumerate(study.dataset.shards):
        own = [study.catalogue.ids[each] for each in log.demands[1::2]]
        for place, user in enumerate(own):
            rows += [(user, "a"), (user, "steady" if place % 3 == 0 else f"fad{number}")]
    study = Studied(pl.DataFrame(rows, ["user", "item"], orient="row"), shard_events=100)
    assert list(study.proposed(Transitions, ["a"])) == ["steady"]


def test_journeys_are_the_same(pair):
    def counts(study):
        fitted = study.lessons.fitted(Journeys)
        demands, actions = np.divmod(fitted.behaviours, ACTIONS)
        return entries(fitted.successes, names(study)[demands] + actions.astype(str), names(study))

    assert_same(*map(counts, pair))


def test_rates_by_demand_are_the_same(pair):
    def rates(study):
        fitted, count = study.lessons.fitted, len(study.catalogue)
        exposure = exposure_of(study.dataset.shards, count)
        columns = [fitted(Revisits).rates[:-1], fitted(Popularity).table[:, 1], exposure]
        return dict(zip(names(study), np.column_stack(columns), strict=True))

    assert_same(*map(rates, pair))


def test_the_same_sessions_are_stored(pair):
    def sessions(study):
        lists = study.lessons.fitted(SessionNeighbours).sessions
        return sorted(map(tuple, np.split(names(study)[lists.keys], lists.offsets[1:-1])))

    assert sessions(pair[0]) == sessions(pair[1])


def test_places_have_the_same_cells_and_nearly_the_same_decayed_counts(pair):
    def counts(study):
        fitted = study.lessons.fitted(PlacePopularity)
        return entries(fitted.counts, fitted.cells.to_numpy(), names(study))

    one, other = map(counts, pair)
    assert one.keys() == other.keys()
    np.testing.assert_allclose([v[0] for v in one.values()], [other[k][0] for k in one], rtol=0.15)


def test_pruned_places_keep_their_totals(pair, monkeypatch):
    full = pair[1].lessons.fitted(PlacePopularity)
    monkeypatch.setattr(places, "MOST_COUNTS", 3000)
    pruned = PlacePopularity.fit(pair[1].lessons)
    assert len(pruned.counts.keys) < 4000 < len(full.counts.keys)
    np.testing.assert_allclose(pruned.totals, full.counts.totals(), rtol=1e-4)


def test_joined_shards_hold_each_event_with_its_list_and_context(pair):
    def events(study, log):
        lists = np.split(names(study)[log.shown.keys], log.shown.offsets[1:-1])
        shown = [tuple(lists[row]) for row in log.rows]
        cities = map(str, log.context["city"].at(log.rows))
        return sorted(zip(log.times, log.actions, cities, shown, strict=True))

    whole, sharded = pair
    assert events(whole, whole.log) == events(sharded, sharded.log)
    assert (np.diff(sharded.log.times[sharded.log.rows.argsort()]) >= 0).all()
    halves = [only(whole.log, whole.log.owners % 2 == half) for half in range(2)]
    assert events(whole, joined(halves)) == events(whole, whole.log)


@pytest.mark.parametrize("columns", [("user", "item", "time"), ("user", "item")])
def test_a_sharded_log_trains_a_ranker_and_remembers_every_event(columns):
    model = maylike.train(ring().select(columns), shard_events=1000, ranker={"trees": 20})
    assert "ranker" in model.summary.rankers
    assert items_of(model.recommend(["i20", "i21"], 2)) == ["i22", "i23"]
    assert len(model.memory.demands) == 7500


def test_a_bot_is_judged_against_the_users_of_all_shards():
    people = ring(300).drop("time")
    bot = pl.DataFrame({"user": "bot", "item": [f"i{n % 60}" for n in range(3000)]})
    model = maylike.train(pl.concat([people, bot]), shard_events=100, ranker={"requests": 0})
    assert model.summary.log.events == len(people)


def test_a_long_log_is_rehearsed_on_some_shards_and_counted_in_all(monkeypatch):
    monkeypatch.setattr(rehearsals, "REHEARSED_EVENTS", 3000)
    study = Studied(ring(), shard_events=1000, sample_events=1000)
    period = next(iter(rehearsals.periods_of(study.lessons, silent)))
    assert (len(period.past), len(study.lessons.shards)) == (3, 8)
    assert study.lessons.extent.events == 7500
