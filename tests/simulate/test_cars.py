from datetime import timedelta

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from maylike.errors import InputError
from maylike.simulate import cars, travel
from maylike.simulate.showroom import generation

KINDS = {"configuration", "review", "price", "video", "article", "forum"}


@pytest.fixture(scope="module")
def site():
    return cars(80_000, seed=1)


@pytest.fixture(scope="module")
def read(site):
    """Events with their page's columns and their day."""
    day = (pl.col("time") - pl.col("time").min()).dt.total_days()
    return site.events.join(site.items, on="item", maintain_order="left").with_columns(day=day)


@pytest.fixture(scope="module")
def before(site, read):
    """What labelled visitors read before their label's time."""
    return (
        read.join(site.labels, on="user", suffix="_asked", maintain_order="left")
        .filter(pl.col("time") < pl.col("time_asked"))
        .with_columns(wanted=pl.col("series").eq_missing(pl.col("label")))
    )


@pytest.mark.parametrize("count", [1, 3000])
def test_log_has_exactly_the_rows_asked_for_in_time_order(count, site):
    small = cars(count)
    assert len(small.events) == count
    assert small.events["time"].is_sorted()
    assert small.events.schema == site.events.schema
    assert small.labels.schema == site.labels.schema


def test_seed_decides_the_tables():
    first, again, other = (cars(2000, seed) for seed in (5, 5, 6))
    for name in ("events", "items", "labels"):
        assert_frame_equal(getattr(first, name), getattr(again, name), check_exact=True)
        assert not getattr(first, name).equals(getattr(other, name))


def test_crowds_keep_their_own_people(monkeypatch):
    monkeypatch.setattr(generation, "_LARGEST_CROWD", 200)
    log = cars(5000).events
    assert log.select("user", "device").n_unique() == log["user"].n_unique()


@pytest.mark.parametrize("arguments", [{"events": 0}, {"seed": -1}, {"items": 100}])
def test_bad_arguments_are_named(arguments):
    with pytest.raises(InputError, match=f"{next(iter(arguments))} must be a whole number"):
        cars(**arguments)


def test_every_series_has_every_kind_of_page_and_one_description(site):
    assert site.items["item"].is_unique().all()
    pages = site.items.drop_nulls("series")
    assert all(set(kinds) == KINDS for kinds in pages.group_by("series").agg("kind")["kind"])
    assert pages.select("series", "brand", "segment", "price").n_unique() == 60
    assert pages["series"].n_unique() == 60


def test_only_articles_compare_series_or_are_about_none(site):
    for odd in (pl.col("series").is_null(), pl.col("rival").is_not_null()):
        assert set(site.items.filter(odd)["kind"]) == {"article"}
    assert site.items.filter(pl.col("series") == pl.col("rival")).is_empty()


def test_a_label_is_the_first_lead_and_is_timed_before_its_session(site, read, before):
    leads = read.filter(action="book").unique("user", keep="first")
    assert set(leads["kind"]) == {"price"}
    labelled = site.labels.join(leads, on="user", suffix="_sent")
    assert len(labelled) == len(site.labels) == before["user"].n_unique() > 500
    assert (labelled["label"] == labelled["series"]).all()
    assert (labelled["time_sent"] - labelled["time"]).max() < timedelta(hours=4)
    assert before.join(labelled, on="session").is_empty()


def test_pages_and_series_appear_over_time(read):
    first_day = pl.col("day").min()
    assert (read.group_by("series").agg(first_day)["day"] > 4).sum() >= 4
    late = read.with_columns(first_day=first_day.over("item")).filter(pl.col("day") >= 90)
    assert (late["first_day"] >= 60).mean() > 0.15


def test_promotions_make_bursts_of_readers(read):
    weekly = read.drop_nulls("series").group_by("series", pl.col("day") // 7).len()
    bursts = weekly.group_by("series").agg(pl.col("len").max() / pl.col("len").median())
    assert (bursts["len"] > 2.5).sum() >= 10


def test_interest_narrows_to_the_wanted_series_over_weeks(before):
    ahead = pl.col("time_asked") - pl.col("time")
    early = before.filter(ahead > timedelta(days=21))["wanted"].mean()
    late = before.filter(ahead < timedelta(days=4))["wanted"].mean()
    assert 0.05 < early < late - 0.05 < 0.5


def test_people_look_at_cars_far_beyond_what_they_buy(site, before):
    prices = site.items.select(label="series", paid="price").unique()
    dreams = before.join(prices, on="label").filter(pl.col("price") > 2 * pl.col("paid"))
    assert len(dreams) > 0.04 * len(before)
    assert dreams["kind"].mode().item() == "video"


def test_dwell_depends_on_kind_interest_and_person(read, before):
    by_kind = dict(read.group_by("kind").agg(pl.col("dwell").median()).iter_rows())
    assert by_kind["video"] > by_kind["review"] > by_kind["price"]
    reviews = before.filter(kind="review")
    wanted, others = (reviews.filter(wanted=each)["dwell"].median() for each in (True, False))
    assert wanted > 1.15 * others
    stay = pl.col("dwell").log()
    odd = pl.int_range(pl.len()) % 2 == 1
    halves = (
        read.filter(pl.len().over("user") >= 30)
        .group_by("user")
        .agg(odd=stay.filter(odd).mean(), even=stay.filter(~odd).mean())
    )
    assert halves.select(pl.corr("odd", "even")).item() > 0.4


def test_labels_are_written_and_leave_with_their_simulation(tmp_path):
    small = cars(2000)
    small.write(tmp_path)
    assert_frame_equal(pl.read_parquet(tmp_path / "labels.parquet"), small.labels)
    travel(50).write(tmp_path)
    assert not (tmp_path / "labels.parquet").exists()


def test_labels_of_ones_own_are_left_alone(tmp_path):
    (tmp_path / "labels.parquet").write_text("my own")
    travel(50).write(tmp_path)
    with pytest.raises(InputError, match="did not write it"):
        cars(50).write(tmp_path)
    assert (tmp_path / "labels.parquet").read_text() == "my own"
