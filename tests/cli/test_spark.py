"""Whole jobs on Spark, against the same jobs on one machine."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from clusters import MASTER
from logs import DAY, ring
from manual import blocks, page
from polars.testing import assert_frame_equal

import maylike
from maylike.data.bots import LEAST_EVENTS
from maylike.data.spark import parts
from maylike.experts import Expert, Proposals
from maylike.experts.covisits import Covisits
from maylike.experts.transitions import Transitions
from maylike.kernels.ragged import Ragged

SETTINGS = {"threads": 1, "shard_events": 8000, "ranker": {"trees": 30, "requests": 1500}}


def witness():
    """An expert's class, as a notebook would define it: no executor can import it."""

    @dataclass(frozen=True)
    class Witness(Expert):
        name = "witness"

        processes: np.ndarray

        @classmethod
        def fit(cls, lessons):
            return cls(np.array(list(lessons.shards.map(lambda _: os.getpid()))))

        def propose(self, queries):
            return Proposals(Ragged.empty(len(queries), 1), np.empty(0, np.int32))

        def explain(self, cause, catalogue):
            return ""

    return Witness


@pytest.fixture
def received(monkeypatch):
    """The bytes of every part that comes to the driver."""
    arrivals, unpack = [], parts.unpack
    monkeypatch.setattr(parts, "unpack", lambda data: arrivals.append(data) or unpack(data))
    return arrivals


@pytest.fixture(scope="module")
def folder(tmp_path_factory, ring_model):
    """A log of two shards, whose user ids can be told from any other bytes, and a model."""
    folder = tmp_path_factory.mktemp("ring")
    (folder / "log").mkdir()
    events = ring().with_columns(user="visitor-" + pl.col("user"))
    events.write_parquet(folder / "log" / "events.parquet")
    (folder / "small.toml").write_text("shard_events = 4000\nthreads = 1")
    ring_model.save(folder / "model")
    return folder


def test_training_gives_the_same_counts_and_accuracy(spark, small_market, received, tmp_path):
    numbers = pl.col("user").rank("dense").cast(pl.String).str.zfill(9)
    events = small_market.events.with_columns(user="visitor-" + numbers)
    events.write_parquet(path := tmp_path / "events.parquet")
    kind = witness()
    local, remote = (
        maylike.evaluate(source, small_market.items, SETTINGS, experts=[kind])
        for source in (path, spark.read.parquet(str(path)))
    )
    assert remote.sitting.overview == local.sitting.overview
    for counted in (Transitions, Covisits):
        expected, found = (vars(each.model.recommender.expert(counted)) for each in (local, remote))
        name, lists = next(each for each in expected.items() if isinstance(each[1], Ragged))
        assert len(lists.keys) > 1000
        assert all(map(np.array_equal, lists, found[name], strict=True))
    assert "ranker" in remote.model.summary.rankers
    assert remote.figures["maylike"] == local.figures["maylike"]

    processes = remote.model.recommender.expert(kind).processes
    assert len(processes) == 2
    assert os.getpid() not in processes
    # Only a user who is busy enough to be a bot is ever named to the driver.
    named = {name.decode() for data in received for name in re.findall(rb"visitor-\d{9}", data)}
    busy = events.drop_nulls("item").filter(pl.len().over("user") >= LEAST_EVENTS)
    assert named == set(busy["user"])
    assert 0 < len(named) < 0.1 * events["user"].n_unique()

    remote.model.save(tmp_path / "model")
    history = events["item"].drop_nulls()[:3].to_list()
    loaded = maylike.load(tmp_path / "model", experts=[kind])
    assert loaded.recommend(history) == local.model.recommend(history)


@pytest.mark.usefixtures("spark")
def test_embed_saves_an_ordinary_model(run, folder, received):
    line = f"--config {folder}/small.toml --epochs 2 --out"
    assert run(f"embed {folder}/log --master {MASTER} {line} remote").code == 0
    assert received
    assert run(f"embed {folder}/log/*.parquet {line} local").code == 0
    assert Path("remote/manifest.json").read_text() == Path("local/manifest.json").read_text()


@pytest.mark.usefixtures("spark")
def test_an_update_gives_the_same_model(run, folder, received):
    later = ring(seed=1).with_columns(pl.col("time") + 10 * DAY)
    later.write_parquet("later.parquet")
    line = f"update {folder}/model later.parquet --config {folder}/small.toml"
    assert run(f"{line} --engine spark --out remote").code == 0
    assert received
    assert run(f"{line} --out local").code == 0
    assert Path("remote/manifest.json").read_text() == Path("local/manifest.json").read_text()


@pytest.mark.usefixtures("spark")
def test_executors_write_the_results(run, folder, received):
    line = f"recommend {folder}/model --all --config {folder}/small.toml --events {folder}/log"
    assert run(f"{line}/*.parquet --out local.parquet").code == 0
    assert run(f"{line} --engine spark --out cards/").code == 0
    assert len(list(Path("cards").glob("*.parquet"))) == 2
    assert_frame_equal(pl.read_parquet("cards/*.parquet"), pl.read_parquet("local.parquet"))
    assert not any(b"visitor-" in data for data in received)

    again = run(f"{line} --engine spark --out cards/")
    assert (again.code, "cards/ exists" in again.err) == (2, True)


def test_a_spark_frame_of_events_gives_one_of_results(spark, folder, ring_model):
    events = spark.read.parquet(str(folder / "log"))
    requests = events.selectExpr("user", "timestamp_seconds(time) as time").limit(50)
    model = maylike.load(folder / "model")
    # Derived, so that only Spark still knows what it needs.
    cards = model.recommend_batch(events, requests, k=3, logged=True).drop("request")
    found = pl.DataFrame(cards.toArrow())
    asked = pl.DataFrame(requests.toArrow())
    expected = ring_model.recommend_batch(
        folder / "log" / "events.parquet", asked, k=3, logged=True
    )
    assert len(found) == 150
    assert_frame_equal(found.cast(dict(expected.drop("request").schema)), expected.drop("request"))


def test_the_manuals_example_goes_from_tables_to_a_table(spark, folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    events = spark.read.parquet(str(folder / "log")).limit(600)
    spark.sql("create database shop")
    events.selectExpr("*", "'2026-01-01' as day").write.saveAsTable("shop.events")
    events.select("item").distinct().write.saveAsTable("shop.items")
    exec(blocks(page("spark.md"), "py")[0], {"spark": spark, "maylike": maylike})
    assert spark.table("shop.cards").count() == 10 * events.select("user").distinct().count()
    assert maylike.load("model").recommend([])


@pytest.mark.parametrize("line", ["check", "train --out new", "evaluate"])
def test_each_command_takes_the_engine(run, line):
    refused = run(f"{line} log.csv --engine spark")
    assert refused.code == 2
    assert "the Spark engine reads only Parquet" in refused.err


def test_all_goes_with_no_other_choice_of_users(run, folder):
    refused = run(f"recommend {folder}/model --events log.csv --all --user u1")
    assert (refused.code, "leave out --user" in refused.err) == (2, True)
