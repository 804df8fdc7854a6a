import stat

import polars as pl
import pytest
from logs import ring
from polars.testing import assert_frame_equal
from stored import NOW, card, event, items_of

import maylike
from maylike.errors import InputError, StoreError
from maylike.reading.events import read_events
from maylike.reading.settings import DataSettings
from maylike.store import export, frames, import_events, open_store, sql


def test_a_store_reads_back_as_the_log_that_was_imported(small_market, location):
    log = read_events(small_market.events.head(3000))
    assert import_events(log, location)[:2] == (3000, 0)
    stored = read_events(location).table.drop("id")
    expected = log.table.drop("id", "utc_offset", strict=False)
    assert_frame_equal(stored.select(expected.columns), expected)


def test_importing_twice_doubles_nothing_but_true_repeats_stay(store):
    rows = [{"user": "u", "item": item, "time": NOW} for item in "aab"]
    rows += [{"user": "u", "action": "search", "query": "x", "time": NOW}]
    assert import_events(rows, store)[:2] == (4, 0)
    assert import_events(rows, store)[:2] == (0, 4)
    # A later export overlaps, with a new column and one more repeat.
    later = [row | {"device": "ios"} for row in [*rows[:3], rows[0], rows[3] | {"query": "y"}]]
    assert import_events(later, store)[:2] == (2, 3)
    assert items_of(store, "u") == ["a", "a", "b", None, "a", None]


def test_a_log_without_times_needs_one_and_keeps_its_order(store):
    rows = [{"user": "u", "item": item} for item in "9353"]
    with pytest.raises(InputError, match="--at"):
        import_events(rows, store)
    import_events(rows, store, at="2025-01-31")
    assert import_events(rows, store, at="2025-01-31").added == 0
    assert items_of(store, "u") == list("9353")
    with pytest.raises(InputError, match="times of their own"):
        import_events([rows[0] | {"time": NOW}], store, at="2025-01-31")


def test_a_request_is_known_if_the_store_has_its_card(store, location):
    rows = [{"user": "u", "item": "a", "time": NOW, "request": each} for each in ("r1", "r2")]
    import_events(rows, store)
    store.log([card("r1", "u")], 0)
    events = read_events(location)
    assert events.table["request"].to_list() == ["r1", None]
    assert '"r2"' in events.notes[0]


def test_the_configs_headers_are_for_files_and_not_for_the_store(store, location):
    settings = DataSettings(columns={"user": "session", "item": "what", "dwell": "stay"})
    store.append([event("u", "a")._replace(record=event("u", "a").record._replace(session="s"))])
    events = read_events(location, settings)
    assert events.table.select("user", "session").row(0) == ("u", "s")
    assert events.notes == ()


def test_a_store_trains_the_model_that_its_events_would(tmp_path):
    path = tmp_path / "live.data"
    log = pl.DataFrame(ring()).with_columns(time=1_700_000_000 + pl.int_range(pl.len()))
    import_events(log[:-50], path)
    settings = {"threads": 1, "ranker": {"trees": 5}}
    direct = maylike.train(log, **settings)
    stored = maylike.train([path, log[-50:]], **settings)
    assert_frame_equal(stored.recommend_batch(path), direct.recommend_batch(log[:-50]))


def test_a_store_is_no_item_table_and_an_empty_one_is_no_log(store, location):
    with pytest.raises(InputError, match="holds events, and no items"):
        maylike.check(ring(), location)
    with pytest.raises(InputError, match="no rows"):
        maylike.check(location)
    assert read_events(location, allow_empty=True).table.is_empty()


def test_an_export_has_every_column_and_a_file_for_each_width(store, tmp_path, monkeypatch):
    monkeypatch.setattr(sql, "EVENTS_PART", 2)
    monkeypatch.setattr(sql, "CARDS_PART", 2)
    others = [None, None, {"plan": 1}, None, {"plan": "gold"}]
    store.append([event("u", str(n), n, others=each) for n, each in enumerate(others)])
    store.log([card(f"r{n}", "u", n, width=w) for n, w in enumerate([0, 0, 2, 3, 2, 0])], 0)
    out = tmp_path / "new" / "[out]"
    counts = {path.name: rows for path, rows in export(store, out).items()}
    assert counts == {"events.parquet": 5, "cards.parquet": 10, "cards-2.parquet": 2}
    assert [path.name for path in out.parent.iterdir()] == ["[out]"]
    assert stat.S_IMODE(out.stat().st_mode) == 0o700
    events = read_events(out / "events.parquet").table
    assert events["plan"].to_list() == [None, None, "1", None, "gold"]
    assert events["time"][0] == NOW
    assert pl.read_parquet(out / "cards.parquet", glob=False)["signals"].count() == 4
    with pytest.raises(InputError, match="not empty"):
        export(store, out)
    assert list(export(store, tmp_path / "late", since=NOW + 10**9).values()) == [0]


def test_endless_field_names_do_not_widen_the_table(tmp_path, monkeypatch):
    monkeypatch.setattr(sql, "EVENTS_PART", 200)
    with open_store(tmp_path / "s.db") as store:
        store.append([event("u", "a", others={f"f{n}": "x", "plan": "x"}) for n in range(600)])
    table = read_events(tmp_path / "s.db").table
    assert table.width == 4 + frames.MOST_OTHERS
    assert table["plan"].count() == 600


def test_exporting_makes_no_store(tmp_path):
    with pytest.raises(StoreError, match="no store at"):
        export(tmp_path / "absent.db", tmp_path / "out")
    assert list(tmp_path.iterdir()) == []
