"""Makes the sample of today's file formats, from simulated data, and asks a sample questions.

A sample is a zip of a store and its live model's folder, beside the answers that they first gave.
Run this file to make the one for today's format versions. It replaces no other.
"""

import json
import shutil
import tempfile
from contextlib import closing
from pathlib import Path

import polars as pl

import maylike
from maylike import bundle
from maylike.live import changes
from maylike.live.asks import CardAsk
from maylike.live.engine import Engine
from maylike.live.experiments import Arm, Experiment
from maylike.live.stats import digest, read_stats
from maylike.live.versions import Versions
from maylike.simulate import travel
from maylike.store import import_events, open_store, schema
from maylike.store.contract import Reject

TODAYS = Path(__file__).parent / f"model-{bundle.VERSION}-store-{schema.VERSION}.zip"
STORE = "maylike.db"
# 2 July 2025, just after the simulated log.
NOW, MINUTE = 1_751_414_400_000_000, 60_000_000
USERS = 12


def make(folder):
    market = travel(2_500, seed=7, items=100)
    busiest = market.events["user"].value_counts().sort("count", "user")["user"].tail(USERS)
    theirs = market.events.filter(pl.col("user").is_in(busiest.to_list()))
    with open_store(folder / STORE) as store:
        import_events(theirs.group_by("user", maintain_order=True).tail(15), store)
        versions = Versions.beside(store, None)
        versions.start_with(_model_of(market), NOW)
        _use(versions, busiest.to_list())
    (folder / f"{STORE}-lock").unlink()


def _model_of(market):
    """With every expert, four rankers of two kinds, rules, intent, and memory for updates."""
    model = maylike.train(
        market.events,
        market.items,
        threads=1,
        embedding={"dim": 8},
        ranker={"trees": 8},
        sequence={"kind": "lstm", "dim": 16},
        intent={"attribute": "kind", "dim": 8},
    ).with_rules("travel")
    cards = model.recommend_batch(market.events, k=5, explore=0.2, seed=1, logged=True)
    cards = cards.with_columns(clicked=pl.col("rank") == 2)
    return maylike.learn(model, cards, ranker="rankboost")


def _use(versions, users):
    """Leaves something of each kind that a service keeps."""
    store, model = versions.store, versions.load(versions.lineage().live)
    rule = {"confidence": 0.3, "reason": "New here", "target": {"item": "title = 'New Villa'"}}
    villa = {"item": "new-1", "title": "New Villa", "kind": "homestay", "market": "Sanya"}
    changes.change_items(store, model, [villa])
    changes.set_rule(store, changes.stocked_from(store, model), "new-villa", rule)
    arms = Arm("plain", rules=False), Arm("ruled")
    versions.start_test(Experiment(name="rules", arms=arms), NOW)
    with closing(Engine(versions, 0, lambda: NOW + MINUTE)) as engine:
        cards = engine.answer([CardAsk(user=user, k=3) for user in users])
        clicks = [
            {"user": user, "item": card.items[0].item, "action": "click", "request": card.request}
            for user, card in zip(users[::2], cards[::2], strict=True)
        ]
        engine.record([clicks])
    store.merge(users[0], users[1])
    store.erase(users[2])
    store.set_aside([Reject(NOW, "events/0/7", "It is not JSON.")])
    digest(store, model, NOW + 2 * MINUTE, thorough=True)


def answers_of(sample):
    """What is read, which must stay exact, and what is computed, by kind of question."""
    with tempfile.TemporaryDirectory() as folder:
        shutil.unpack_archive(sample, folder)
        with open_store(Path(folder, STORE), create=False) as store:
            versions = Versions.beside(store, None)
            model = versions.load(versions.lineage().live)
            events = pl.concat(store.events(), how="diagonal_relaxed")
            read = _contents(store, model, events)
            return {"read": read, "computed": _scores(versions, model, events)}


def _contents(store, model, events):
    cards = pl.concat(store.cards(signals=True), how="diagonal_relaxed")
    stats = read_stats(store)
    return {
        "experts": list(model.summary.experts),
        "rankers": model.summary.rankers,
        "rules": len(model.recommender.rules),
        "remembered": len(model.memory.demands),
        "events": _lines(events, "user", "time", "action", "item", "shown", "starts", "city"),
        "cards": _lines(cards, "user", "arm", "rank", "item", "rules"),
        "signals": [str(signal) for signal in cards["signals"][0]],
        "rejects": [reject.place for reject in store.rejects()],
        "clicked": [stats.period.total.clicked_cards, stats.period.total.cards],
        "tests": [[each.experiment.name, each.users] for each in stats.experiments],
    }


def _lines(table, *columns):
    return [" ".join(map(str, row)) for row in table.select(columns).iter_rows()]


def _scores(versions, model, events):
    users = events["user"].unique().sort()
    hotels = sorted(item for item in events["item"].drop_nulls().unique() if "hotel" in item)[:5]
    lists = [{"user": user, "candidates": hotels} for user in users]
    frames = {
        "cards": model.recommend_batch(events, k=5),
        "cards with groups": model.recommend_batch(events, k=5, types=["item", "group", "query"]),
        "lists": model.recommend_batch(events, lists),
        "similar": model.similar_batch(hotels, k=10),
        "intent": model.intent_batch(events),
    }
    scores = {
        name: {f"{row[0]} {row[2]}": round(row[3], 4) for row in frame.iter_rows()}
        for name, frame in frames.items()
    }
    with closing(Engine(versions, 0, lambda: NOW + 3 * MINUTE)) as engine:
        cards = engine.answer([CardAsk(user=user, k=5) for user in users])
    scores["live cards"] = {
        f"{user} {card.arm} {entry.item}": round(entry.score, 4)
        for user, card in zip(users, cards, strict=True)
        for entry in card.items
    }
    return scores


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        make(Path(scratch))
        shutil.make_archive(TODAYS.with_suffix(""), "zip", scratch)
    TODAYS.with_suffix(".json").write_text(json.dumps(answers_of(TODAYS), indent=1) + "\n")
