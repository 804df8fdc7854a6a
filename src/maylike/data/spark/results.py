"""Tables on the executors as a Spark DataFrame, which never passes through the driver."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import polars as pl
import pyarrow as pa
from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_schema

from maylike.data.spark.failures import explained
from maylike.data.spark.packing import unpack
from maylike.data.spark.parts import SparkParts
from maylike.data.spark.session import located, session_for
from maylike.errors import InputError
from maylike.parts import Parts

_BATCH_ROWS = 50_000
_ADVICE = "Name a new folder, which every executor can reach."


def as_frame(tables: Parts[pl.DataFrame]) -> DataFrame:
    """The tables, which have the same columns, end to end. They are worked out now."""
    stored = tables.stored()
    assert isinstance(stored, SparkParts)
    kinds = from_arrow_schema(stored.map(pl.DataFrame.clear).first().to_arrow().schema)
    schema = to_arrow_schema(kinds, timezone="UTC")

    def as_rows(packed: bytes) -> Iterator[tuple[bytes]]:
        table = unpack(packed).to_arrow().cast(schema)
        return ((batch.serialize().to_pybytes(),) for batch in table.to_batches(_BATCH_ROWS))

    def as_batches(rows: Iterable[Any]) -> Iterator[Any]:
        for batch in rows:
            yield from (pa.ipc.read_record_batch(data.as_buffer(), schema) for data in batch[0])

    # Frames that are derived from this one may outlive every Python object here.
    for lease in filter(None, (*stored.shipped, stored.persisted)):
        lease.hand_over()
    rows = SparkSession.active().createDataFrame(stored.rdd.flatMap(as_rows), "data binary")
    return rows.mapInArrow(as_batches, kinds)


def check_folder(folder: str, master: str) -> None:
    """Before the work starts, so that none is wasted."""
    session = session_for(master)
    with explained(f"Cannot write {folder}", _ADVICE), suppress(AnalysisException):
        session.read.format("binaryFile").load(located(session, folder))
        raise InputError(f"{folder} exists.\n{_ADVICE}")


def write_folder(tables: Parts[pl.DataFrame], folder: str) -> None:
    """A Parquet file for each table, numbered in their order."""
    frame = as_frame(tables)
    with explained(f"Cannot write {folder}", _ADVICE):
        frame.write.parquet(located(frame.sparkSession, folder))
