import sys
from importlib.metadata import version

import polars as pl
import pytest
from pyspark.sql import SparkSession

import maylike
from maylike.config import read_config
from maylike.data.engines import shards_of
from maylike.data.spark.session import check_executors, session_for
from maylike.errors import ConfigError, InputError, MissingExtraError, SparkError
from maylike.parts import LocalParts


@pytest.fixture
def no_session(monkeypatch):
    monkeypatch.setattr(SparkSession, "active", lambda: None)
    monkeypatch.setattr(SparkSession.Builder, "getOrCreate", lambda _: pytest.fail("It started."))


def test_a_missing_extra_names_its_remedy(monkeypatch):
    for name in [name for name in sys.modules if name.startswith("maylike.data.spark.")]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "pyspark.sql", None)
    with pytest.raises(MissingExtraError, match=r"pip install 'maylike\[spark\]'"):
        maylike.check("log.parquet", engine="spark")


@pytest.mark.usefixtures("no_session")
@pytest.mark.parametrize("master", ["cluster", "spark://host", "local[0]", "sc://host:15002"])
def test_a_bad_master_is_refused_before_java_starts(master):
    with pytest.raises(ConfigError, match=r"is not a Spark master\.\nUse spark://HOST:PORT"):
        maylike.check("log.parquet", master=master)


@pytest.mark.usefixtures("no_session")
def test_missing_java_is_named(monkeypatch, tmp_path):
    monkeypatch.setenv("JAVA_HOME", str(tmp_path))
    with pytest.raises(SparkError, match="needs Java 17 or later, and there is none in JAVA_HOME"):
        maylike.check("log.parquet", engine="spark")
    monkeypatch.delenv("JAVA_HOME")
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(SparkError, match="none on the PATH"):
        maylike.check("log.parquet", engine="spark")


@pytest.mark.usefixtures("no_session")
@pytest.mark.parametrize(
    ("events", "problem"),
    [
        ("log.csv", "reads only Parquet"),
        ("logs/*.JSONL.gz", "reads only Parquet"),
        ("logs/**/*.parquet", "Name a folder"),
        ("s3a://key:secret@bucket/log", "URL with a password"),
        (["log.parquet", pl.DataFrame()], "Parquet paths, or one Spark DataFrame"),
    ],
)
def test_what_spark_cannot_read_is_refused_before_java_starts(events, problem):
    with pytest.raises(InputError, match=problem) as raised:
        maylike.check(events, engine="spark")
    assert "secret" not in str(raised.value)


@pytest.mark.usefixtures("no_session")
def test_a_frame_in_memory_is_read_where_it_is():
    log = shards_of(pl.DataFrame({"user": ["a"], "item": ["x"]}), read_config(engine="spark"))
    assert isinstance(log.tables, LocalParts)


def test_the_running_session_is_used_unless_another_master_is_named(spark):
    assert session_for("") is spark
    with pytest.raises(ConfigError, match='already has a Spark session on "local-cluster'):
        session_for("local[1]")


@pytest.mark.parametrize(
    ("wanted", "problem"),
    [
        ({"maylike": "99"}, f"has maylike {version('maylike')}, and the driver has maylike 99"),
        ({"absent": "1"}, "has no absent, and the driver has absent 1"),
    ],
)
def test_executors_with_other_packages_are_refused(spark, wanted, problem):
    with pytest.raises(SparkError, match=problem):
        check_executors(spark.sparkContext, wanted)
