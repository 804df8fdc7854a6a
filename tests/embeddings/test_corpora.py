"""A log in many shards teaches what it does in one."""

from types import SimpleNamespace

import numpy as np
import pytest
from logs import Studied, towns

from maylike.embeddings import corpora, schedule
from maylike.embeddings.corpora import Corpora
from maylike.embeddings.embedding import Embedding
from maylike.embeddings.runs import Course, Run
from maylike.embeddings.vectors import Vectors
from maylike.parts import held
from maylike.simulate import travel

STRICT = {"preset": "homestay", "max_daily_clicks": 12}


def sharded(log, count):
    """The last shard is empty."""
    users = [*np.array_split(np.arange(len(log)), count), np.arange(0)]
    return held(*(log.windows(each, log.offsets[each], log.offsets[each + 1]) for each in users))


def corpora_of(shards, study):
    return Corpora.of(shards, study.catalogue.is_item, study.config.embedding)


@pytest.fixture(scope="module")
def trips():
    market = travel(20_000)
    return Studied(market.events, market.items, embedding=STRICT)


def test_shards_hold_the_same_events_since_rare_items_are_counted_across_them(trips):
    whole, dropped = corpora_of(held(trips.log), trips)
    parts, dropped_from_parts = corpora_of(sharded(trips.log, 7), trips)
    assert len(dropped) == 3
    assert dropped_from_parts == dropped
    assert parts.ingredients == whole.ingredients
    np.testing.assert_array_equal(parts.counts, whole.counts)
    for column in (lambda c: c.items, lambda c: c.booked, lambda c: c.skipped.keys):
        joined = np.concatenate([column(parts.load(number)) for number in range(7)])
        np.testing.assert_array_equal(joined, column(whole.load(0)))


def test_an_epoch_takes_each_block_once_and_the_corpora_in_a_new_order(trips, monkeypatch):
    parts, _ = corpora_of(sharded(trips.log, 7), trips)
    markets = trips.catalogue.codes("market")
    run = Run(Course(parts, markets, None, Vectors.blank(64), trips.config), 0.5)
    visits = []

    def note(corpus, blocks, *_):
        visits.append((len(corpus.items), sorted(blocks)))
        return np.zeros(2)

    monkeypatch.setattr(run, "device", SimpleNamespace(sweep=note))
    blocks = parts.shuffled(np.random.default_rng(0))
    for _ in range(2):
        run.epoch(blocks, blocks[:0])
    sizes = [len(parts.load(number).items) for number in range(7)]
    expected = sorted((size, list(range(-(-size // 64)))) for size in sizes)
    assert sorted(visits[:7]) == sorted(visits[7:]) == expected
    assert visits[:7] != visits[7:]


def test_many_shards_find_the_planted_groups_as_well_as_one():
    study = Studied(*towns(4000), embedding={"attributes": False})
    items = study.catalogue.is_item.nonzero()[0]
    groups = np.array([study.catalogue.ids[item].rpartition("-")[0] for item in items])

    def purity(shards):
        units = Embedding.learn(shards, study.catalogue, study.config).units[items]
        nearest = np.argsort(-units @ units.T, axis=1)[:, 1:20]
        return (groups[nearest] == groups[:, None]).mean()

    assert purity(sharded(study.log, 12)) > purity(held(study.log)) - 0.01 > 0.97


def test_shards_past_the_budget_are_left_out(trips, monkeypatch):
    whole, _ = corpora_of(sharded(trips.log, 9), trips)
    monkeypatch.setattr(corpora, "MOST_EVENTS", whole.events // 2)
    some, _ = corpora_of(sharded(trips.log, 9), trips)
    assert 0.25 * whole.events < some.events < 0.7 * whole.events


@pytest.mark.parametrize(("passes", "epochs"), [(5, 3), (2.5, 2), (0.5, 1)])
def test_a_longer_log_gets_fewer_epochs_but_at_least_one(passes, epochs, monkeypatch):
    study = Studied(*towns(300))
    events = corpora_of(held(study.log), study)[0].events
    monkeypatch.setattr(schedule, "BUDGET", events)
    monkeypatch.setattr(schedule, "MOST_PASSED", int(passes * events))
    embedding = Embedding.learn(sharded(study.log, 3), study.catalogue, study.config)
    assert embedding.study.plan.epochs == len(embedding.study.losses) == epochs
