import os
from pathlib import Path

import polars as pl
import pytest
from clusters import eventually, spark_parts

from maylike.data.catalogue import Catalogue
from maylike.data.spark import parts
from maylike.data.spark.failures import explained
from maylike.errors import SparkError
from maylike.kernels.threads import thread_count


@pytest.fixture
def numbers(spark):
    return spark_parts(spark, range(4))


def test_executors_are_other_processes_that_keep_to_their_cores(numbers):
    seen = list(numbers.map(lambda _: (os.getpid(), thread_count(8), pl.thread_pool_size())))
    assert os.getpid() not in {process for process, *_ in seen}
    assert {each[1:] for each in seen} == {(1, 1)}


def test_a_worker_unpacks_its_work_once(numbers):
    calls = []

    def counting(_):
        calls.append(None)
        return os.getpid(), len(calls)

    seen = list(numbers.map(counting))
    assert len(set(seen)) == 4
    assert max(count for _, count in seen) > 1


def test_what_executors_hold_is_freed_when_it_is_dropped(spark, numbers):
    context = spark.sparkContext

    def sent():
        return set(Path(context._temp_dir).iterdir())

    def persisted():
        return set(context._jsc.getPersistentRDDs().keySet().toArray())

    before = sent()
    catalogues = [Catalogue.empty()]
    first = numbers.map(lambda number: number + len(catalogues[0])).stored()
    second = first.map(lambda number: number + len(catalogues[0]) + 1).stored()
    # Two functions, and their catalogue once.
    assert len(sent() - before) == 3
    first_id, second_id = first.rdd.id(), second.rdd.id()
    del first
    assert eventually(lambda: first_id not in persisted())
    # As when an executor is lost.
    second.rdd.unpersist(blocking=True)
    assert list(second) == [1, 2, 3, 4]
    second.rdd.persist()
    del second
    catalogues.clear()
    assert eventually(lambda: second_id not in persisted() and sent() <= before)


def test_stored_parts_come_a_few_at_a_time():
    half = parts.FETCH_BYTES // 2
    groups = parts._groups([1, half, half, 3 * half, 1, 1])
    assert list(groups) == [range(3), range(3, 4), range(4, 6)]


def test_a_failed_job_gives_its_cause_in_a_line(spark):
    with pytest.raises(SparkError) as raised, explained():
        spark.range(1).selectExpr("raise_error('no room')").rdd.count()
    cause, advice = str(raised.value).splitlines()
    assert "no room" in cause
    assert "logs" in advice
