import subprocess
import threading
from contextlib import closing

import polars as pl
import pytest
from logs import START, items_of, noise, ring
from servers import eventually

import maylike
from maylike.errors import ConflictError, InputError, NotFoundError
from maylike.experts.sessions import SessionNeighbours
from maylike.live import changes, snapshot
from maylike.live.asks import CardAsk, IntentAsk, SimilarAsk
from maylike.live.engine import Engine
from maylike.live.experiments import Arm, Experiment
from maylike.live.retraining import offer, retrain
from maylike.live.stats import digest, read_stats
from maylike.live.versions import KEPT, Versions
from maylike.simulate import cars
from maylike.store import open_store
from maylike.store.transfer import import_events

NOW = 1_800_000_000_000_000


@pytest.fixture
def versions(tmp_path):
    with open_store(tmp_path / "live.db") as store:
        yield Versions.beside(store, None)


def engine_for(versions, model, explore=0):
    versions.start_with(model, NOW)
    return closing(Engine(versions, explore, lambda: NOW))


def card(engine, **fields):
    (answer,) = engine.answer([CardAsk(**fields)])
    return items_of(answer.items)


def later(events):
    return events.with_columns(user="later-" + pl.col("user"), time=pl.col("time") + 10**7)


def test_a_faulty_request_fails_no_other_in_its_batch(versions, ring_model):
    rule = {
        "id": "night",
        "confidence": 0.001,
        "reason": "r",
        "target": {},
        "when": {"hours": [0, 1]},
    }
    asks = [
        CardAsk(history=("i10",)),
        CardAsk(history=("i10",), context={"timezone": "Nowhere/Land"}),
        CardAsk(history=({"item": "i20", "time": START, "timezone": "Pacific Time"},)),
        CardAsk(history=({"time": "soon"},)),
        CardAsk(history=("i30",), context={"timezone": "GMT+8"}),
    ]
    with engine_for(versions, ring_model.with_rules({"rule": [rule]})) as engine:
        answers = engine.answer(asks)
    assert [each.items[0].item for each in answers[::2]] == ["i11", "i21", "i31"]
    assert all(isinstance(each, InputError) for each in answers[1::2])


def test_a_withdrawn_item_goes_before_the_catalogue_is_rebuilt(versions, ring_model, monkeypatch):
    rule = {"id": "all", "confidence": 1, "reason": "r", "target": {"item": "item = 'i11'"}}
    go_on, stocked = threading.Event(), snapshot.stocked
    with engine_for(versions, ring_model.with_rules({"rule": [rule]}), explore=0.5) as engine:
        monkeypatch.setattr(snapshot, "stocked", lambda *given: go_on.wait() and stocked(*given))
        changes.change_items(engine.store, engine.model, [{"item": "i11", "available": False}])
        for _ in range(2):
            cards = engine.answer([CardAsk(history=("i10",))] * 30 + [SimilarAsk(item="i10")])
            assert all(len({*items_of(each.items)} - {"i11"}) == 10 for each in cards)
            go_on.set()
            assert engine.mirror.settle(60)
        assert engine.mirror.withdrawn == ()


def test_an_erased_user_is_no_neighbour_and_leaves_no_trace(versions, tmp_path):
    secret = pl.DataFrame({"user": "cookie-77", "item": ["rare", "private"], "time": [START] * 2})
    log = pl.concat([ring(), secret])
    model = maylike.train(log, leave_out=["embedding"], ranker={"requests": 0})
    import_events(pl.concat([log, later(ring(300))]), versions.store)

    def neighbours_say(served):
        queries = served.batch([{"user": "x", "item": "rare"}], None).queries([0])
        return len(served.recommender.expert(SessionNeighbours).propose(queries).lists.keys)

    with engine_for(versions, model) as engine, closing(Engine(versions)) as other:
        card(other, user="cookie-77")
        engine.store.merge("cookie-77", "person-77")
        card(other, user="person-77")
        engine.record([[{"user": "cookie-77", "item": "late"}]])
        assert neighbours_say(other.model) == 1
        assert engine.store.erase("person-77") == 3
        # The other worker's card was still waiting to be written.
        assert other.journal.flush() is None
        assert neighbours_say(other.model) == 0
        # From another process, as closing a file here would drop SQLite's locks on it.
        files = [path for path in tmp_path.glob("live.db*") if path.is_file()]
        held = subprocess.run(["cat", *files], capture_output=True, check=True).stdout
        assert (b"person-77" in held, b"cookie-77" in held, b"later-u1" in held) == (
            False,
            False,
            True,
        )
    # A model from another log hashes its users under another key.
    elsewhere = maylike.train(log[5:], leave_out=["embedding"], ranker={"requests": 0})
    assert neighbours_say(elsewhere) == 1
    with engine_for(versions, elsewhere) as restarted:
        assert neighbours_say(restarted.model) == 0
    fresh = versions.load(retrain(versions, NOW, force=True).version.name)
    assert not set(fresh.encoder.hash_users(["cookie-77", "person-77"])) & set(fresh.memory.users)


def test_no_stored_item_or_rule_can_stop_a_model_being_served(versions, ring_model):
    starred = ring_model.with_items([{"item": "i40", "stars": 5, "floor": "G"}])
    rule = {"confidence": 1, "reason": "r", "target": {"item": "stars > 4"}}
    versions.start_with(ring_model.with_items([{"item": "i40", "floor": 3}]), NOW)
    with engine_for(versions, starred) as engine:
        changes.set_rule(engine.store, engine.model, "top", rule)
        items = [{"item": "i1", "floor": "1.10", "zip": "10115"}, {"item": "i2", "floor": "1,200"}]
        changes.change_items(engine.store, engine.model, items)
        assert engine.mirror.settle(60)
        changes.change_items(engine.store, engine.model, [{"item": "i2", "zip": "01067"}])
        assert engine.mirror.settle(60)
        table = engine.model.recommender.catalogue.table.drop_nulls("zip").sort("item")
        assert table.select("floor", "zip").rows() == [("1.10", "10115"), ("1,200", "01067")]
        assert card(engine, k=1) == ["i40"]
        versions.roll_back()
        assert engine.mirror.settle(60)
        assert "stars" in engine.model.recommender.rulebook.skipped["top"]
        assert card(engine, history=("i10",), k=1) == ["i11"]


def test_a_restart_undoes_no_edit_until_the_file_of_rules_changes(versions, ring_model):
    def started_with(name):
        changes.start_with_rules(versions.store, ring_model, {"rule": [rule | {"id": name}]})
        return [each["id"] for each in versions.store.topic(changes.RULES)[changes.ALL]]

    rule = {"confidence": 1, "reason": "r", "target": {}}
    assert started_with("filed") == ["filed"]
    changes.set_rule(versions.store, ring_model, "edited", rule)
    assert started_with("filed") == ["filed", "edited"]
    assert started_with("other") == ["other"]


def test_an_item_id_too_long_for_a_databases_index_is_refused(versions, ring_model):
    with pytest.raises(InputError, match="256 characters"):
        changes.change_items(versions.store, ring_model, [{"item": "字" * 1000}])


def test_a_change_that_cannot_be_applied_is_not_waited_for(versions, ring_model):
    with engine_for(versions, ring_model) as engine:
        name = versions.add(ring_model.with_items([{"item": "new"}]), "given", NOW).name
        (versions.folder / name).rename(versions.folder / "away")
        versions.promote(name)
        assert not engine.mirror.settle(600)
        assert "no such folder" in engine.mirror.fault
        assert card(engine, history=("i10",), k=1) == ["i11"]
        (versions.folder / "away").rename(versions.folder / name)
        eventually(lambda: engine.mirror.snapshot.live.version == name)


def test_only_a_model_that_passes_goes_live(versions, ring_model):
    versions.start_with(ring_model, NOW)
    first, useless = versions.lineage().live, maylike.train(noise(), ranker={"requests": 0})
    assert "Not validated" in str(retrain(versions, NOW))
    assert "Not validated" in str(offer(versions, useless, NOW))
    import_events(later(ring(300, seed=2)), versions.store)
    review = offer(versions, useless, NOW)
    assert review.verdict.candidate < review.verdict.live
    with pytest.raises(ConflictError, match="only if forced"):
        versions.promote(review.version.name)
    assert versions.lineage().live == first
    assert offer(versions, maylike.train(ring(seed=5), ranker={"trees": 30}), NOW).promoted
    # A restart with the first model's folder keeps the promotion.
    versions.start_with(ring_model, NOW)
    assert versions.lineage().previous == first


def test_a_model_that_has_seen_every_event_is_judged_on_the_latest(versions, ring_model):
    versions.start_with(ring_model, NOW)
    today = later(ring(300, seed=2))
    import_events(today, versions.store)
    wrong = offer(versions, maylike.train(later(noise()), ranker={"requests": 0}), NOW)
    assert wrong.verdict.reason.startswith("Failed")
    updated = offer(versions, maylike.update(ring_model, today), NOW)
    assert updated.promoted
    assert "a model learned from" in updated.verdict.reason


def test_a_store_of_many_shards_is_judged_as_one_of_a_single_shard(versions, ring_model):
    versions.start_with(ring_model, NOW)
    import_events(pl.concat([ring(), later(ring(600, seed=2))]), versions.store)
    whole, parted = (
        retrain(versions, NOW, {"shard_events": size, "ranker": {"requests": 0}}).verdict
        for size in (10**6, 2000)
    )
    assert whole.requests == parted.requests >= 200
    assert parted.candidate == pytest.approx(whole.candidate, abs=0.02)


def test_old_versions_go_but_not_the_live_one(versions, ring_model):
    versions.start_with(ring_model, 0)
    for number in range(1, KEPT + 3):
        versions.add(ring_model.with_items([{"item": f"new{number}"}]), "given", number)
    versions.prune()
    lineage = versions.lineage()
    assert {path.name for path in versions.folder.iterdir()} == set(lineage.versions)
    assert [each.added for each in lineage.latest_first()] == [*range(KEPT + 2, 2, -1), 0]


def test_arms_differ_as_they_say(versions, travel_model):
    with engine_for(versions, travel_model.with_rules("travel")) as engine:
        other = versions.add(maylike.train(ring(), ranker={"requests": 0}), "given", NOW).name
        arms = (
            Arm("words", static=True, words=("spa", "ski")),
            Arm("hot", static=True),
            Arm("bare", rules=False, ranker="pooled"),
            Arm("other", model=other),
        )
        for wrong in (Arm("x", model="gone"), Arm("x", without_rules=("typo",))):
            with pytest.raises(NotFoundError):
                versions.start_test(Experiment(name="t", arms=(*arms, wrong)), NOW)
        test = versions.start_test(Experiment(name="t", arms=arms), NOW)
        assert engine.mirror.settle(300)
        users = {test.arm_for(str(user)).name: user for user in range(99)}
        asks = [CardAsk(user=users[arm.name], types=("item", "query")) for arm in arms]
        words, hot, bare, ringed = engine.answer(asks)
        bare_model = engine.mirror.snapshot.arms["t", "bare"].model.recommender
    digest(versions.store, None, NOW + 1, thorough=True)
    rates = {each.source: each.trigger_rate for each in read_stats(versions.store).period.sources}
    assert (rates["static"], rates["popularity"]) == (0.5, 1)
    assert items_of(words.items) == ["spa", "ski"]
    assert {each.type for each in hot.items} == {"query"}
    assert (bare.arm, bare_model.rules, bare_model.ranker) == ("bare", (), None)
    assert (ringed.model, ringed.items[0].item[0]) == (other, "i")


def test_intent_reads_the_stored_history(versions):
    site = cars(15_000)
    model = maylike.train(site.events, site.items, labels=site.labels, ranker={"requests": 0})
    history = site.events.filter(user=site.labels["user"][0])
    import_events(history, versions.store)
    with engine_for(versions, model) as engine:
        (answer,) = engine.answer([IntentAsk(user=history["user"][0], k=3)])
    expected = model.intent(history, 3)
    assert [each.label for each in answer.labels] == [each.label for each in expected]
    assert answer.labels[0].probability == pytest.approx(expected[0].probability)
