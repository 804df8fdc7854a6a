"""Tables on the executors as a Spark DataFrame, which never passes through the driver."""

from collections.abc import Iterable, Iterator
from typing import Any

import polars as pl
import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_schema

from maylike.data.spark.failures import explained
from maylike.data.spark.packing import unpack
from maylike.data.spark.parts import SparkParts

_BATCH_ROWS = 50_000


def as_frame(tables: SparkParts[pl.DataFrame]) -> DataFrame:
    """The tables, which have the same columns, end to end. They are worked out now."""
    stored = tables.stored()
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


def write_folder(frame: DataFrame, folder: str) -> None:
    """Parquet files in a new folder, which every executor must reach."""
    with explained(f"Cannot write {folder}", "Name a new folder, which every executor can reach."):
        frame.write.parquet(folder)
