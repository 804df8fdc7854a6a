import re
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from maylike.config import read_config
from maylike.data.engines import shards_of
from maylike.data.spark import reading
from maylike.errors import InputError, SparkError

NOON = datetime(2026, 3, 8, 12)


def assert_same_shards(found, expected):
    tables = list(found.tables)
    for table, wanted in zip(tables, expected.tables, strict=True):
        assert_frame_equal(table, wanted)
    assert np.array_equal(found.plan.shards, expected.plan.shards)
    assert found.notes == expected.notes
    return pl.concat(tables)


def test_a_folder_gives_the_shards_that_one_machine_makes_of_its_files(spark, tmp_path):
    random, days = np.random.default_rng(0), []
    # Spark takes the largest file first, and text order would put 10 before 9.
    for day, rows in (("009", 200), ("10", 600), ("11 a%2Fb", 400)):
        columns = {
            "User ID": random.integers(40, size=rows),
            "item": random.integers(30, size=rows),
            "id": np.arange(rows) + 1000 * len(days),
            # Nearly all are ties, and only the last file says that the day comes first.
            "time": random.choice(["03/04/2026", "13/04/2026"][: len(days) // 2 + 1], rows),
            "request": [None] * (rows - 1) + ["lost"],
        }
        table = pl.DataFrame(columns)
        table = pl.concat([table, table.head(5)])
        folder = tmp_path / "run=1" / "plain" / f"day={day}"
        folder.mkdir(parents=True)
        table.write_parquet(folder / "part[0].parquet", row_group_size=100)
        days.append(table.with_columns(day=pl.lit(day.replace("%2F", "/"))))
    (tmp_path / "run=1" / "_SUCCESS").touch()
    config = read_config(shard_events=700, engine="spark")
    overlapping = [tmp_path / "run=1", f"{tmp_path}/run=1/*/*/*.parquet"]
    events = assert_same_shards(shards_of(overlapping, config), shards_of(days, config))
    assert events.height == 1200


def test_a_frame_keeps_its_instants_and_its_row_order(spark):
    # The clocks change in the session's zone on this day.
    times = [NOON - timedelta(hours=row // 2) for row in range(12)]
    table = pl.DataFrame({"user": ["007", "7"] * 6, "item.id": range(12), "starts": times})
    table = table.with_columns(time=pl.col("starts").dt.replace_time_zone("UTC"))
    frame = spark.createDataFrame(
        spark.sparkContext.parallelize(table.rows(), 2),
        "user string, `item.id` long, starts timestamp_ntz, time timestamp",
    )
    config = read_config(data={"timezone": "Asia/Shanghai"})
    events = assert_same_shards(shards_of(frame, config), shards_of(table, config))
    assert events["time"][-1] == NOON.replace(tzinfo=UTC).timestamp() * 1e6
    assert events["starts"][-1] == events["time"][-1] - 8 * 3600 * 10**6


def test_anonymous_events_join_their_account_in_another_shard(spark, tmp_path):
    rows = [
        {
            "anonymousId": f"browser-{number}",
            "userId": f"account-{number % 30}" if step else None,
            "messageId": f"{number}-{step}",
            "timestamp": NOON + timedelta(minutes=step),
            "event": "Product Viewed",
            "properties": {"product_id": f"item-{number + step}"},
        }
        for number in range(90)
        for step in range(2)
    ]
    pl.DataFrame(rows).write_parquet(path := tmp_path / "segment.parquet")
    on_spark, local = (read_config(shard_events=100, engine=each) for each in ("spark", "local"))
    events = assert_same_shards(shards_of(path, on_spark), shards_of(path, local))
    assert events["user"].n_unique() == 30


def test_parquet_as_pandas_writes_it_gives_the_same_times_or_is_refused(spark, tmp_path):
    table = pl.DataFrame({"user": [2**63 + 1, 5], "item": ["x", "y"], "time": [NOON, NOON]})
    table = table.cast({"user": pl.UInt64, "item": pl.Categorical, "time": pl.Datetime("ns")})
    table = table.with_columns(starts=pl.col("time").dt.replace_time_zone("UTC"), query=None)
    table.write_parquet(path := tmp_path / "log.parquet", use_pyarrow=True)
    assert_same_shards(shards_of(path, read_config(engine="spark")), shards_of(path, read_config()))
    assert spark.conf.get("spark.sql.legacy.parquet.nanosAsLong") == "false"
    with pytest.raises(SparkError, match=r"Illegal Parquet type.*\n.*nanoseconds"):
        shards_of(path, read_config(engine="spark", data={"timezone": "Asia/Shanghai"}))


def test_a_bad_row_is_refused_by_its_file_and_row(spark, tmp_path):
    table = pl.DataFrame({"user": ["a", "b", None], "item": ["x", "y", "z"]})
    table.write_parquet(path := tmp_path / "log.parquet")
    with pytest.raises(InputError, match=re.escape(f'{path}, row 3: no value in column "user"')):
        shards_of(path, read_config(engine="spark"))


def test_a_log_with_no_rows_is_refused(spark):
    with pytest.raises(InputError, match="events: there are no rows"):
        shards_of(spark.sql("select 'a' as user, 'x' as item where false"), read_config())


def test_a_folder_that_is_missing_or_holds_text_is_refused(spark, tmp_path):
    config = read_config(engine="spark")
    with pytest.raises(SparkError, match=r"Cannot read .*gone: .*does not exist.*\nCheck the path"):
        shards_of(tmp_path / "gone", config)
    (tmp_path / "log.csv").write_text("user,item\na,x\n")
    with pytest.raises(InputError, match=r"log\.csv: the Spark engine reads only Parquet"):
        shards_of(tmp_path, config)


def test_a_very_long_log_gets_shards_of_the_size_that_was_asked():
    table = pl.select(user=pl.int_range(100_000).cast(pl.String))
    plan = reading._plan_of(reading._sizes(table), 100)
    sizes = np.bincount(plan.shards_of(table["user"]))
    assert len(plan) == len(sizes) == 1000
    assert 80 < sizes.min() <= sizes.max() < 120
