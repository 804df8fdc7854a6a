import numpy as np
import polars as pl
import pytest

from maylike.config import Config
from maylike.data import shards as module
from maylike.data.shards import BUCKETS, Plan, read_shards
from maylike.reading.events import read_events

CONFIG = Config(threads=1, shard_events=300)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """Two files with tied times, resent events, shared ids, and requests that cross users."""
    random, folder = np.random.default_rng(0), tmp_path_factory.mktemp("log")
    for name, first in (("a.csv", 5), ("b.csv", 0)):
        drawn = {"user": 40, "item": 2, "time": 9, "id": 300, "request": 500}
        frame = pl.DataFrame(
            {column: random.integers(top, size=500) for column, top in drawn.items()}
        )
        frame.with_columns(
            pl.col("time") + 1_700_000_000 + first,
            action=pl.Series(random.choice(["click", "impression"], 500)),
            **({"shown": pl.format("{}|x", "id")} if first else {}),
        ).write_csv(folder / name)
    return folder / "*.csv"


@pytest.fixture
def spooling(monkeypatch):
    """A log goes to disk by its count of events alone, however narrow it is."""
    monkeypatch.setattr(module, "_EVENT_BYTES", 1)


@pytest.mark.parametrize("piece_rows", [100, 10_000], ids=["spooled", "held"])
def test_the_shards_are_the_log_by_user(files, piece_rows, spooling):
    whole = read_events(files)
    shards = read_shards(files, CONFIG, piece_rows=piece_rows)
    tables = list(shards.tables)
    assert len(tables) == len(shards.plan) == 4
    numbers = shards.plan.shards_of(whole.table["user"])
    for number, table in enumerate(tables):
        assert table.height
        assert table.equals(whole.table.filter(numbers == number))
    assert len(whole.notes) == 3
    assert [n.split(", such")[0] for n in shards.notes] == [
        n.split(", such")[0] for n in whole.notes
    ]


def test_anonymous_events_reach_their_account_s_shard(spooling):
    random = np.random.default_rng(0)
    log = [
        {
            "user_pseudo_id": f"b{random.integers(60)}",
            "user_id": f"u{random.integers(20)}" if random.random() < 0.1 else None,
            "event_timestamp": 1_700_000_000 + int(random.integers(5)),
            "event_name": "view_item",
            "items": [{"item_id": number}],
        }
        for number in range(700)
    ]
    whole, shards = read_events(log), read_shards(log, CONFIG, piece_rows=250)
    numbers = shards.plan.shards_of(whole.table["user"])
    assert whole.table["user"].str.starts_with("u").mean() > 0.5
    assert len(shards.tables) == 3
    for number, table in enumerate(shards.tables):
        assert table.equals(whole.table.filter(numbers == number))
    assert shards.notes == whole.notes


def test_a_log_that_fits_one_shard_is_never_spooled(files, monkeypatch):
    monkeypatch.delattr(module.Spool, "add")
    shards = read_shards(files, Config(), piece_rows=100)
    assert [table.equals(read_events(files).table) for table in shards.tables] == [True]
    assert shards.plan.shards_of(pl.Series(["a stranger"])).tolist() == [0]


def test_a_narrow_log_is_spooled_only_past_a_few_shards(monkeypatch):
    log = pl.DataFrame({"user": np.arange(3000) % 97, "item": np.arange(3000)})
    monkeypatch.delattr(module.Spool, "add")
    assert len(read_shards(log.head(900), CONFIG, piece_rows=100).tables) == 3
    with pytest.raises(AttributeError, match="add"):
        read_shards(log, CONFIG, piece_rows=100)


def test_one_user_is_one_shard_however_long(spooling):
    log = pl.DataFrame({"user": "u", "item": np.arange(1000)})
    [table] = read_shards(log, CONFIG, piece_rows=100).tables
    assert table["item"].to_list() == list(map(str, range(1000)))


@pytest.mark.parametrize("seed", range(20))
def test_a_plan_leaves_no_shard_empty(seed):
    random = np.random.default_rng(seed)
    sizes = (random.pareto(1, BUCKETS) * (random.random(BUCKETS) < seed / 20)).astype(int)
    sizes[random.integers(BUCKETS)] += 50
    plan = Plan.of(sizes, 100)
    totals = np.bincount(plan.shards, sizes)
    assert len(totals) == len(plan)
    assert totals.min() > 0
    assert totals.max() <= 100 + sizes.max()
