"""Chooses where a log's shards live."""

import os
from contextlib import AbstractContextManager
from typing import Any, Protocol

import polars as pl

from maylike.config import Config
from maylike.data.shards import Shards, read_shards
from maylike.errors import needing
from maylike.parts import Parts
from maylike.reading.events import Events
from maylike.reading.files import Source
from maylike.reading.frames import is_spark_frame


class SparkFrame(Protocol):
    """A Spark DataFrame, to a type checker that may have no PySpark."""

    def writeTo(self, table: str) -> Any: ...


def shards_of(
    source: Source | Events | Shards,
    config: Config,
    *,
    allow_empty: bool = False,
    users: pl.Series | None = None,
) -> Shards:
    """With `users`, the events of others may be left out."""
    if isinstance(source, Shards):
        return source
    if not is_for_spark(source, config):
        return read_shards(source, config, allow_empty=allow_empty, users=users)
    with needing_spark():
        from maylike.data.spark.reading import read_spark_shards
    return read_spark_shards(source, config, allow_empty=allow_empty)


def as_one(tables: Parts[pl.DataFrame], source: object) -> Any:
    """The tables end to end: a Spark DataFrame if the log was one, and else a Polars frame."""
    if not is_spark_frame(source):
        return pl.concat(tables)
    from maylike.data.spark.results import as_frame

    return as_frame(tables)


def is_for_spark(source: object, config: Config) -> bool:
    """A frame is read where it is, whatever the engine. The engine decides for paths."""
    given = source if isinstance(source, list | tuple) else [source]
    if any(map(is_spark_frame, given)):
        return True
    return uses_spark(config) and any(isinstance(each, str | os.PathLike) for each in given)


def uses_spark(config: Config) -> bool:
    return config.engine == "spark" or bool(config.master)


def needing_spark() -> AbstractContextManager[None]:
    return needing("spark", "The Spark engine")
