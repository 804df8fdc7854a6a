"""What both kinds of store promise."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest
from stored import NOW, card, event, items_of

from maylike.errors import InputError, StoreError
from maylike.reading.events import read_events
from maylike.reading.marks import mark_of
from maylike.reading.records import LiveEvent, Record
from maylike.store import open_store, sql
from maylike.store.contract import Document, Entry, Reject
from maylike.store.rows import identity

SECOND = 1_000_000
FULL = Record(
    "u", "007", "book", NOW, "s", 2.5, "三亚", "hotel", "Sanya", ("a", "b"), NOW + 1, NOW + 2,
    "Beijing", "Xian", "ios", "+08:00",
)  # fmt: skip


def test_a_history_is_the_latest_events_with_ties_in_order_of_arrival(store):
    store.append([event("u", "late", 9), event("u", "9", 5), event("v", "x"), event("u", "3", 5)])
    store.append([event("u", "5", 5), event("u", "early", 1)])
    assert items_of(store, "u") == ["early", "9", "3", "5", "late"]
    assert items_of(store, "u", 3) == ["3", "5", "late"]
    assert store.histories(["nobody", "v"], 5) == [[], [event("v", "x").record]]
    assert store.histories(["u"], 0) == [[]]


def test_every_column_comes_back_in_another_connection(store, location):
    whole = LiveEvent(FULL, "e1", "r1", {"price": 12.5, "plan": "gold"})
    store.append([whole])
    with open_store(location, create=False) as other:
        assert other.histories(["u"], 5) == [[FULL]]
        assert other.events_of("u", 5) == [whole]
        (table,) = other.events()
    row = FULL._asdict() | {"shown": ["a", "b"], "id": "e1", "request": "r1"} | whole.others
    assert table.to_dicts() == [row]
    assert dict(table.schema) == dict(read_events([row]).table.schema)


def test_users_whose_hashes_collide_stay_apart(store):
    seen = {}
    for user in map(str, np.random.default_rng(0).integers(10**15, size=400_000)):
        if (other := seen.setdefault(identity(user)[0], user)) != user:
            break
    assert other != user
    assert store.append([event(user, "a", id="1"), event(other, "a", id="1")]) == [True, True]
    store.log([card("r1", user), card("r2", other)], 0)
    assert store.erase(user) == 1
    assert items_of(store, other) == ["a"]
    assert pl.concat(store.requests()).to_list() == ["r2"]


def test_resent_events_count_once_by_the_rule_of_files(store):
    random = np.random.default_rng(0)
    choices = [["u", "v"], ["a", "b"], [None, "1", "2", "3"], ["view", "book"]]
    events = []
    for second in range(200):
        user, item, event_id, action = (each[random.integers(len(each))] for each in choices)
        events.append(event(user, item, second, event_id, action))
    are_new = [new for start in range(0, 200, 25) for new in store.append(events[start:][:25])]
    rows = [each.record._asdict() | {"id": each.id} for each in events]
    expected = read_events(rows).table["time"].to_list()
    assert [each.record.time for each, new in zip(events, are_new, strict=True) if new] == expected
    assert pl.concat(store.events())["time"].to_list() == expected


def test_the_log_comes_in_parts_in_time_order_as_it_was_at_the_start(store, monkeypatch):
    monkeypatch.setattr(sql, "EVENTS_PART", 3)
    store.append([event("u", str(number), number % 2) for number in range(10)])
    parts = store.events()
    first = next(parts)
    store.append([event("u", "newer", 5)])
    store.merge("u", "v")
    assert "".join(pl.concat([first, *parts])["item"]) == "0246813579"
    assert "".join(pl.concat(store.events(NOW + SECOND, NOW + 5 * SECOND))["item"]) == "13579"
    assert first.columns == ["user", "item", "action", "time"]


def test_a_merge_moves_events_and_cards_and_keeps_the_order(store):
    store.append([event("guest", "a"), event("ann", "b"), event("guest", "c"), event("bob", "z")])
    store.log([card("r1", "guest"), card("r2", "bob")], 0)
    assert store.merge("guest", "ann") == 2
    assert store.merge("ann", "ann") == 0
    assert items_of(store, "ann") == ["a", "b", "c"]
    assert pl.concat(store.events())["user"].to_list() == ["ann", "ann", "ann", "bob"]
    assert pl.concat(store.cards())["user"].to_list() == ["ann", "ann", "bob", "bob"]


def test_an_event_resent_after_a_merge_counts_once_under_either_user(store):
    store.append([event("guest", "a", id="1"), event("guest", "b", id="2")])
    store.append([event("ann", "b", 1, id="2")])
    assert store.merge("guest", "ann") == 1
    resent = [event(u, item, 9, id) for u in ("guest", "ann") for item, id in ("a1", "b2")]
    assert store.append(resent) == [False] * 4
    assert store.merge("ann", "guest") == 2
    assert store.append(resent) == [False] * 4
    assert items_of(store, "guest") == ["a", "b"]
    # Nothing of the receipts outlasts the user.
    store.erase("guest")
    assert store.append(resent) == [True] * 4


def test_a_merged_id_stands_for_its_account_until_that_is_erased(store):
    store.append([event("phone", "a")])
    store.merge("phone", "guest")
    store.merge("guest", "ann")
    store.merge("laptop", "phone")
    late = [event("phone", "b", 1, "1"), event("laptop", "c", 2), event("ann", "b", 3, "1")]
    assert store.append([*late, event("bob", "z", 4)]) == [True, True, False, True]
    store.log([card("r1", "guest"), card("r2", None)], store.revision())
    store.set_aside([Reject(NOW, "t/0/0", "bad", "phone", "text")])
    assert items_of(store, "ann") == items_of(store, "laptop") == ["a", "b", "c"]
    assert store.events_of("phone", 1) == [event("ann", "c", 2)]
    assert next(store.cards())["user"].to_list() == ["ann", "ann", None, None]

    assert store.erase("ann") == 3
    assert pl.concat(store.events())["user"].to_list() == ["bob"]
    assert (pl.concat(store.requests()).to_list(), store.rejects()) == (["r2"], [])
    assert {*store.topic("erased")} == {
        mark_of(user).hex() for user in ("phone", "laptop", "guest", "ann")
    }
    store.append([event("phone", "new")])
    assert items_of(store, "ann") == []


def test_many_histories_are_read_at_once_each_for_its_own_user(store):
    store.append([event(f"u{n}", f"i{n}") for n in range(40)])
    store.merge("phone", "u7")
    users = ["phone", "nobody", *(f"u{n % 40}" for n in range(45))]
    found = [[record.item for record in each] for each in store.histories(users, 5)]
    assert found == [["i7"], [], *([f"i{n % 40}"] for n in range(45))]


def test_a_shared_device_follows_its_latest_login_and_mixes_no_accounts(store):
    first = event("device", "a", id="1")
    store.merge("device", "ann")
    store.append([first])
    assert store.merge("device", "ann") == store.merge("device", "bob") == 0
    assert store.append([first, event("device", "b", 1)]) == [False, True]
    assert (items_of(store, "ann"), items_of(store, "bob")) == (["a"], ["b"])
    assert store.erase("ann") == 1
    assert mark_of("device").hex() in store.topic("erased")
    assert items_of(store, "device") == ["b"]
    assert store.erase("device") == 1
    assert items_of(store, "bob") == []


def test_the_end_of_the_log_is_read_alone(store):
    assert store.latest_events(NOW, 5) is None
    store.append([event("u", str(number), number // 2) for number in range(10)])
    assert "".join(store.latest_events(NOW + 4 * SECOND, 3)["item"]) == "567"


def test_a_user_with_thousands_of_events_is_merged_and_erased_whole(store):
    store.append([event("bot", "a", second, str(second)) for second in range(2500)])
    assert store.merge("bot", "ann") == 2500
    assert store.erase("ann") == 2500
    assert list(store.events()) == []


def test_erasing_marks_the_user_and_turns_away_cards_made_before(store):
    store.append([event("ann", "a"), event("bob", "b")])
    before = store.revision()
    assert store.log([card("r1", "ann"), card("r2", "bob")], before)
    assert store.erase("ann") == 1
    assert not store.log([card("r3", "ann")], before)
    assert store.topic("erased") == {mark_of("ann").hex(): True}
    assert pl.concat(store.requests()).to_list() == ["r2"]
    assert pl.concat(store.events())["user"].to_list() == ["bob"]


def test_cards_have_a_row_for_each_entry(store):
    entry = Entry("q", 0.5, "rule:x", "query", 0.25, 0.5, "new", 2.0, ["x"], [0.125], [3])
    rich = card("r1", "u", 1, experiment="e", arm="b", open=True, explorable=["new"], schema="s")
    store.log(
        [rich._replace(entries=[entry, Entry("b", np.float32(2))]), card("r0", None, 0, "")], 0
    )
    empty, first, second = (
        pl.concat(store.cards()).with_columns(pl.col("time").dt.epoch()).to_dicts()
    )
    assert first == {
        "request": "r1", "user": "u", "time": NOW + SECOND, "rank": 1, "type": "query",
        "item": "q", "score": 0.5, "propensity": 0.25, "inclusion": 0.5, "open": True,
        "explorer": "new", "explorable": ["new"], "rules": ["x"], "rule_chances": [0.125],
        "rule_targets": [3], "history_score": 2.0, "schema": "s", "surface": "card",
        "model": "m1", "experiment": "e", "arm": "b", "source": "rule:x",
    }  # fmt: skip
    assert second == first | {
        "rank": 2, "type": "item", "item": "b", "score": 2, "propensity": 1, "inclusion": 1,
        "explorer": None, "explorable": [], "rules": [], "rule_chances": [], "rule_targets": [],
        "history_score": None, "source": "",
    }  # fmt: skip
    assert [empty[name] for name in ("request", "user", "rank", "item")] == ["r0", None, None, None]
    assert pl.concat(store.cards(until=NOW + SECOND)).height == 1


def test_parts_never_mix_widths_of_signals(store):
    shapes = [("a", 0), ("ab", 2), ("", 0), ("a", 2), ("a", 3)]
    store.log([card(f"r{n}", "u", n, *shape) for n, shape in enumerate(shapes)], 0)
    narrow, wide = store.cards(signals=True)
    assert narrow["signals"].to_list() == [None, [0, 1], [2, 3], None, [0, 1]]
    assert wide["signals"].dtype == pl.Array(pl.Float32, 3)
    (hollow,) = store.cards(NOW + 2 * SECOND, NOW + 3 * SECOND)
    assert hollow.schema == wide.drop("signals").schema
    (bare,) = store.cards(until=NOW + 1, signals=True)
    assert bare["signals"].to_list() == [None]
    with pytest.raises(InputError, match="a float32 row for each"):
        store.log([card("r", "u")._replace(signals=b"1234")], 0)


def test_expiry_deletes_only_what_is_older(store):
    store.append([event(f"u{n % 7}", "a", n, str(n)) for n in range(3500)])
    store.log([card(f"r{n}", "u", n) for n in range(5)], 0)
    store.expire(NOW + 3490 * SECOND, None)
    assert pl.concat(store.events()).height == 10
    assert len(pl.concat(store.requests())) == 5
    store.expire(None, NOW + 3 * SECOND)
    assert pl.concat(store.requests()).to_list() == ["r3", "r4"]
    assert store.append([event("u0", "a", id="0"), event("u4", "a", id="3490")]) == [True, False]


def test_a_merge_is_turned_round_by_an_id_with_half_a_surrogate_pair(store):
    store.merge("ann", "x\ud800")
    store.merge("x\ud800", "ann")
    store.append([event("x?", "a")])
    assert store.events_of("ann", 1)[0].record.user == "ann"


def test_documents_come_in_order_of_revision(store):
    first = store.put("rules", {"a": {"boost": 2}, "b": [1]})
    store.put("other", {"a": 0})
    last = store.put("rules", {"a": None})
    assert store.revision() == last > first
    assert store.documents(["rules"]) == [("rules", "b", [1], first), ("rules", "a", None, last)]
    assert store.documents(["rules", "other"], last - 1) == [Document("rules", "a", None, last)]
    store.edit("rules", ["a", "b", "c"], lambda found: {"seen": list(found)})
    assert store.topic("rules") == {"b": [1], "seen": ["b"]}


def test_edits_from_many_threads_all_count(store):
    def add_one(_):
        store.edit("t", ["n"], lambda found: {"n": found.get("n", 0) + 1})

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(add_one, range(60)))
    assert store.topic("t") == {"n": 60}


def test_an_edit_that_raises_changes_nothing(store):
    with pytest.raises(KeyError):
        store.edit("t", ["n"], lambda found: {"n": found["n"]})
    assert store.revision() == 0
    assert store.put("t", {"n": 1}) == 1


@pytest.mark.parametrize("text", ["a\0b", "half \ud83d", "'; DROP TABLE events; -- %s ? {0}\n\\"])
def test_any_text_stays_text(store, text):
    kept = text.replace("\ud83d", "?")
    store.append([event(text, text, id=text, others={text: text})])
    store.log([card(text, text, items=[text])], 0)
    store.put(text, {text: text})
    assert store.events_of(text, 1) == [event(kept, kept, id=kept, others={kept: kept})]
    assert items_of(store, text) == [kept]
    assert next(store.events()).select("user", "item").row(0) == (kept, kept)
    assert next(store.cards()).select("request", "user", "item").row(0) == (kept, kept, kept)
    assert store.topic(text) == {kept: kept}
    assert store.erase(text) == 1


def test_only_the_latest_rejects_are_kept_and_text_only_under_a_user(store):
    for start in range(0, 4000, 800):
        store.set_aside([Reject(NOW, f"t/0/{start + n}", "bad", None, "text") for n in range(800)])
    owned = Reject(NOW, "t/1/0", "bad", "guest", '{"user": "guest"}')
    store.set_aside([owned, owned])
    assert len(store.rejects()) == 999
    assert store.rejects()[-2:] == [Reject(NOW, "t/0/3999", "bad"), owned]
    store.merge("guest", "ann")
    store.erase("guest")
    assert store.rejects()[-1].place == "t/0/3999"


def test_a_closed_store_says_so(store):
    store.close()
    with pytest.raises(StoreError, match="closed"):
        store.revision()
