import numpy as np
import polars as pl
import pytest
from logs import DAY, START, groups_of, items_of, ring, towns, walks

import maylike

EVENTS, ITEMS = towns()
QUICK = {"threads": 1, "ranker": {"trees": 10, "requests": 2000}}


def with_newcomer(day, name="t0-villa-new"):
    """Later visits to the villas of town 0, where a new one has taken the place of the first."""
    later = towns(seed=day)[0].filter(pl.col("item").str.starts_with("t0-villa"))
    return later.with_columns(
        pl.col("user") + name,
        pl.col("time") + day * DAY,
        pl.col("item").replace("t0-villa-0", name),
    )


def vector(model, item):
    return model.vectors().filter(item=item)["vector"].to_numpy()[0]


@pytest.fixture(scope="module", params=["embed", "train"])
def old(request):
    return getattr(maylike, request.param)(EVENTS, ITEMS, **QUICK)


def test_updates_chain_through_saves_and_untouched_items_keep_their_neighbours(old, tmp_path):
    model, before = old, old.vectors()
    for day, name in ((100, "t0-villa-new"), (200, "t0-villa-newer")):
        model.save(tmp_path / name)
        model = maylike.update(maylike.load(tmp_path / name), with_newcomer(day, name))
        assert groups_of(model.similar(name)) == {"t0-villa"}
        assert name in items_of(model.recommend(["t0-villa-5"], k=21))
    assert old.vectors().equals(before)
    np.testing.assert_array_equal(vector(model, "t4-hostel-2"), vector(old, "t4-hostel-2"))
    assert items_of(model.similar("t4-hostel-2")) == items_of(old.similar("t4-hostel-2"))


def test_tuned_vectors_stay_in_the_old_space_and_the_drift_is_reported(old):
    model = maylike.update(old, with_newcomer(100))
    drift = model.summary.drift
    assert (drift.new_events, drift.new_items, drift.tuned_items) == (
        len(with_newcomer(100)),
        1,
        19,
    )
    moved = [vector(model, f"t0-villa-{n}") @ vector(old, f"t0-villa-{n}") for n in range(1, 20)]
    assert 0.9 < drift.cosine == pytest.approx(np.mean(moved), abs=1e-5)
    assert drift.cosine < 1
    assert "19 vectors were tuned" in str(model.summary)


def test_the_window_decides_which_items_are_tuned(old):
    whole = pl.concat([EVENTS, with_newcomer(100)])
    assert maylike.update(old, whole).summary.drift.tuned_items == 19
    assert maylike.update(old, whole, update={"days": 200}).summary.drift.tuned_items == 240


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_a_day_with_no_events_takes_in_the_items_and_the_next_goes_on(old, kind, tmp_path):
    quiet = tmp_path / f"quiet.{kind}"
    getattr(EVENTS.clear(), f"write_{kind}")(quiet)
    model = maylike.update(old, quiet, [{"item": "a", "market": "t2", "type": "villa"}])
    assert "0 new events and 1 new items" in str(model.summary)
    assert groups_of(model.similar("a", k=5)) == {"t2-villa"}
    np.testing.assert_array_equal(vector(model, "t0-villa-2"), vector(old, "t0-villa-2"))

    model.save(tmp_path / "model")
    after, direct = (
        maylike.update(each, with_newcomer(100)).summary.drift
        for each in (maylike.load(tmp_path / "model"), old)
    )
    assert (after.new_events, after.counted, after.lost) == (direct.new_events, direct.counted, 0)


def test_a_broken_export_is_not_taken_for_a_quiet_day(old, tmp_path):
    path = tmp_path / "day.csv"
    for text, problem in (("", "file is empty"), ("user,item\n,a\n", "no row can be read")):
        path.write_text(text)
        with pytest.raises(maylike.InputError, match=problem):
            maylike.update(old, path, data={"skip_bad_rows": True})
    with pytest.raises(maylike.InputError, match="no rows"):
        maylike.update(old, with_newcomer(100), EVENTS.select("item").clear())


def test_new_items_and_columns_join_in_an_update(old):
    items = [{"item": name, "market": "t2", "type": "villa", "view": "sea"} for name in ("a", "b")]
    model = maylike.update(old, with_newcomer(100), items)
    assert groups_of(model.similar("a", k=5, where="view is null")) == {"t2-villa"}
    assert model.recommend(["a"])


@pytest.mark.parametrize("columns", [["user", "item", "time"], ["user", "item"]])
@pytest.mark.parametrize("start", [0, 4000, 5000], ids=["whole", "overlapping", "only new"])
def test_the_counts_equal_a_full_training_however_the_logs_overlap(columns, start):
    log = ring(users=1200).select(columns)
    updated = maylike.update(maylike.train(log[:5000], **QUICK), log[start:])
    assert updated.summary.drift.new_events == 1000
    experts = (each.recommender.panel.experts[1] for each in (updated, maylike.train(log, **QUICK)))
    for found, wanted in zip(*(each.successors for each in experts), strict=True):
        np.testing.assert_array_equal(found, wanted)


def test_an_overlap_with_fewer_columns_loses_nothing(travel_model, small_market):
    memory = maylike.update(travel_model, small_market.events.drop("shown", "city")).memory
    assert len(memory.shown.keys) == len(travel_model.memory.shown.keys) > 0
    assert (memory.context["city"].codes >= 0).all()


def test_without_times_later_revisits_are_not_taken_for_an_overlap():
    assert (
        maylike.update(maylike.train(walks("a b")), walks("c b d a")).summary.drift.new_events == 4
    )


def test_a_mistyped_year_does_not_move_the_window(old):
    stray = EVENTS.tail(1).with_columns(pl.col("time") + 365 * DAY)
    assert maylike.update(old, pl.concat([EVENTS, stray])).summary.drift.tuned_items == 240


def test_a_session_that_spans_the_two_logs_goes_on():
    events = [{"user": "u", "item": item, "time": START + n} for n, item in enumerate("abcd")]
    model = maylike.update(maylike.train(events[:2]), events[2:])
    assert model.memory.opens_session.tolist() == [True, False, False, False]


def test_what_an_update_cannot_do_is_refused():
    model = maylike.train(ring(users=20))
    with pytest.raises(maylike.InputError, match="no common order"):
        maylike.update(model, ring(users=20).drop("time"))
    with pytest.raises(maylike.ConfigError, match=r'cannot change "embedding\.dim"'):
        maylike.update(model, ring(users=20), embedding={"dim": 8})


def successors(model):
    lists, ids = model.recommender.panel.experts[1].successors, model.recommender.catalogue.ids
    rows = zip(lists.owners, lists.keys, lists.values[:, 0], strict=True)
    return {(ids[source], ids[target]): value for source, target, value in rows}


@pytest.mark.parametrize("columns", [["user", "item", "time"], ["user", "item"]])
@pytest.mark.parametrize("start", [0, 4002], ids=["whole", "only new"])
def test_a_sharded_update_counts_every_user_once(columns, start):
    log = ring(users=1200).select(columns)
    old = maylike.train(log[:4002], **QUICK)
    updated = maylike.update(old, log[start:], shard_events=500, sample_events=500)
    assert (updated.summary.drift.new_events, len(updated.memory)) == (1998, 1200)
    assert successors(updated) == pytest.approx(successors(maylike.update(old, log)), rel=1e-4)


@pytest.mark.parametrize("columns", [["user", "item", "time"], ["user", "item"]])
def test_a_model_that_has_forgotten_says_so_unless_it_is_given_the_whole_log(columns, monkeypatch):
    monkeypatch.setattr("maylike.data.memory.REMEMBERED", 2002)
    log = ring(users=1200).select(columns)
    old = maylike.train(log[:5000], **QUICK)
    lost = 5000 - len(old.memory.demands)
    assert 2998 <= lost <= 3000
    with pytest.raises(maylike.InputError, match=f"forget {lost:,} of the model's 5,000 events"):
        maylike.update(old, log[5000:])
    # However many the new events are, they do not stand for the old.
    others = log.with_columns(pl.col("user").cast(pl.String) + "-new")
    if "time" in columns:
        others = others.with_columns(pl.col("time") + 400 * DAY)
    forgetful = maylike.update(old, others, update={"forget": True})
    assert f"{lost:,} older events are left out" in str(forgetful.summary)
    drift = maylike.update(old, log, shard_events=1000).summary.drift
    assert (drift.counted, drift.lost) == (6000, 0)
    assert drift.new_events == (1000 if "time" in columns else 1000 + lost)


def test_a_whole_log_of_one_date_loses_nothing(monkeypatch):
    monkeypatch.setattr("maylike.data.memory.REMEMBERED", 2002)
    log = ring(users=1200).with_columns(time=pl.lit("2026-03-14"))
    old = maylike.train(log[:5000], leave_out=["embedding"], ranker={"requests": 0})
    drift = maylike.update(old, log).summary.drift
    assert (drift.counted, drift.lost) == (6000, 0)
