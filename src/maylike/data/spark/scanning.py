"""Parquet files or a Spark DataFrame as streams of sheets, one stream for each partition."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple
from urllib.parse import unquote

import polars as pl
import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.types import to_arrow_schema

from maylike.config import Config
from maylike.data.spark.failures import explained
from maylike.data.spark.parts import SparkParts
from maylike.data.spark.session import located, session_for
from maylike.errors import InputError
from maylike.reading.files import by_number
from maylike.reading.frames import sheet_of
from maylike.reading.sheets import Sheet

# A file's or a partition's number, and a row of it. Sorted, they give the log's order.
type Place = tuple[int, int]
type Stream = Iterator[tuple[Place, Sheet]]

_OTHER_FORMATS = re.compile(
    r"\.(csv|tsv|txt|jsonl?|ndjson|inter|xls\w?|ods|db|sqlite3?)(\.(gz|bz2|xz|zst|zip))?$"
)
_HAS_SECRET = re.compile(r"\w+://[^/]*:[^/]*@|postgres(ql)?:/")
_NANOSECONDS_AS_NUMBERS = "spark.sql.legacy.parquet.nanosAsLong"
_PARQUET_ADVICE = (
    "Spark needs whole Parquet files whose columns agree in type, and with a timezone in the "
    "config, no times in nanoseconds."
)
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


class _File(NamedTuple):
    """`fields` are the columns that its folders name, as in day=2026-03-04."""

    number: int
    fields: dict[str, str | None]


@dataclass(frozen=True)
class Scan:
    """`blank` has the columns and no rows."""

    streams: SparkParts[Stream]
    blank: Sheet


def scan_frame(frame: DataFrame, noun: str, rows: int) -> Scan:
    """Its rows are in the order of its partitions. A sheet has about `rows` rows at most."""
    if frame.isStreaming:
        raise InputError(f"{noun}: a streaming DataFrame has no end.\nRead it with spark.read.")
    return _scan(frame, frame.columns, noun, partial(_frame_sheets, noun, rows))


def scan_parquet(patterns: Sequence[str], config: Config, rows: int) -> Scan:
    """Files, folders and globs, wherever Spark can reach."""
    # Before the wait for a session.
    for pattern in patterns:
        _check_name(pattern)
    session = session_for(config.master)
    files = _listed(session, patterns)
    literal = [re.sub(r"([\\*?\[\]{}])", r"\\\1", name) for name in files]
    # Spark has no nanoseconds, which pandas writes. As numbers they are right only in UTC.
    with _setting(session, _NANOSECONDS_AS_NUMBERS, config.data.timezone == "UTC"):
        with explained(f"Cannot read {patterns[0]}", _PARQUET_ADVICE):
            frame = session.read.option("mergeSchema", "true").parquet(*literal)
        # Spark deals out files by size, so each row must say where it is from.
        origin = frame.metadataColumn("_metadata")
        placed = frame.select("*", origin["file_path"], origin["row_index"])
        return _scan(placed, frame.columns, patterns[0], partial(_file_sheets, files, rows))


@contextmanager
def _setting(session: SparkSession, name: str, value: bool) -> Iterator[None]:
    """The session may be the user's own."""
    before = session.conf.get(name)
    session.conf.set(name, value)
    try:
        yield
    finally:
        session.conf.set(name, str(before))


def _check_name(name: str) -> None:
    if _HAS_SECRET.match(name):
        raise InputError(
            "Spark reads neither a store nor a URL with a password.\n"
            "Name Parquet files, and keep keys in Spark's own settings."
        )
    if "**" in name:
        raise InputError(f"{name}: Spark's globs have no **.\nName a folder to read all below it.")
    if _OTHER_FORMATS.search(name.lower()):
        raise InputError(
            f"{name}: the Spark engine reads only Parquet and Spark DataFrames.\n"
            "Save the log as Parquet, or leave out --engine and --master."
        )


def _listed(session: SparkSession, patterns: Sequence[str]) -> dict[str, _File]:
    """In the order given, and each once. Spark alone would pass over plain subfolders."""
    files: dict[str, _File] = {}
    lister = session.read.format("binaryFile").option("recursiveFileLookup", "true")
    for pattern in patterns:
        place = located(session, pattern)
        with explained(f"Cannot read {pattern}", "Check the path. Every executor must reach it."):
            names = sorted(map(_plain, lister.load(place).inputFiles()), key=by_number)
        if not names:
            raise InputError(f"{pattern} holds no files.\nCheck the export that wrote it.")
        given = set(place.split("/"))
        for name in names:
            _check_name(name)
            files.setdefault(name, _File(len(files), _fields_of(name, given)))
    return files


def _plain(uri: str) -> str:
    """Spark spells one file as file:/a and as file:///a."""
    return re.sub(r"^(\w+):/(?://)?(?!/)", r"\1:///", unquote(uri))


def _fields_of(name: str, given: set[str]) -> dict[str, str | None]:
    """As text, so that 007 stays 007. A folder that the user named is only a place."""
    folders = (each.partition("=") for each in name.split("/")[:-1] if each not in given)
    return {
        unquote(column): None if value == _NO_VALUE else unquote(value)
        for column, equals, value in folders
        if equals
    }


def _scan(
    frame: DataFrame,
    headers: list[str],
    name: str,
    sheets_of: Callable[[list[str], int, Iterator[pl.DataFrame]], Stream],
) -> Scan:
    # Headers may repeat, or hold dots.
    frame = frame.toDF(*(f"c{number}" for number in range(len(frame.columns))))
    with explained(f"Cannot read {name}", "Select only the columns of the log."):
        # A timestamp is an instant. The session's zone says nothing of the visitor's clock.
        schema = to_arrow_schema(frame.schema, timezone="UTC")

        # Nested, so that the process which runs it need not import maylike.
        def as_bytes(batches: Iterable[Any]) -> Iterator[Any]:
            for batch in batches:
                data = batch.cast(schema).serialize().to_pybytes()
                yield pa.record_batch([pa.array([data])], ["data"])

        rdd = frame.mapInArrow(as_bytes, "data binary").rdd
        if not (count := rdd.getNumPartitions()):
            rdd, count = rdd.context.parallelize([], 1), 1

    def load(number: int, rows: Iterable[Any]) -> Stream:
        batches = (pa.ipc.read_record_batch(pa.py_buffer(row[0]), schema) for row in rows)
        return sheets_of(headers, number, (pl.DataFrame(each) for each in batches if len(each)))

    blank = pl.DataFrame(schema.empty_table())[:, : len(headers)]
    return Scan(SparkParts(rdd, count, load), _sheet([blank], headers, name))


def _sheet(
    frames: Sequence[pl.DataFrame], headers: list[str], name: str, file: int = 0, start: int = 0
) -> Sheet:
    sheet = sheet_of(pl.concat(frames, rechunk=True), name, start)
    return replace(sheet, headers=headers, file=file, is_last=False)


def _frame_sheets(
    noun: str, rows: int, headers: list[str], number: int, frames: Iterator[pl.DataFrame]
) -> Stream:
    def placed() -> Iterator[tuple[str, int, pl.DataFrame]]:
        start = 0
        for frame in frames:
            yield f"{noun}, partition {number}", start, frame
            start += frame.height

    for name, start, run in _runs(placed(), rows):
        yield (number, start), _sheet(run, headers, name, start=start)


def _file_sheets(
    files: Mapping[str, _File],
    rows: int,
    headers: list[str],
    _: int,
    frames: Iterator[pl.DataFrame],
) -> Stream:
    def placed() -> Iterator[tuple[str, int, pl.DataFrame]]:
        for frame in frames:
            paths, numbers = frame[:, -2], frame[:, -1]
            opens = ((numbers.diff() != 1) | (paths != paths.shift())).fill_null(True)
            starts = opens.arg_true().to_list()
            for start, end in zip(starts, [*starts[1:], frame.height], strict=True):
                yield _plain(paths[start]), numbers[start], frame[start:end, :-2]

    for name, start, run in _runs(placed(), rows):
        number, fields = files[name]
        named = {column: value for column, value in fields.items() if column not in headers}
        constants = [pl.lit(value, pl.String).alias(f"={key}") for key, value in named.items()]
        run = [frame.with_columns(constants) for frame in run]
        shown = name.removeprefix("file://")
        yield (number, start), _sheet(run, [*headers, *named], shown, number, start)


def _runs(
    frames: Iterable[tuple[str, int, pl.DataFrame]], rows: int
) -> Iterator[tuple[str, int, list[pl.DataFrame]]]:
    """Joins frames that follow one another in a file. Each comes after its name and first row."""
    run: list[pl.DataFrame] = []
    current, first, end = "", 0, 0
    for name, start, frame in frames:
        if run and (name != current or start != end or end - first >= rows):
            yield current, first, run
            run = []
        if not run:
            current, first = name, start
        run.append(frame)
        end = start + frame.height
    if run:
        yield current, first, run
