"""From pandas, Arrow and Python values to Polars, without importing the first two."""

import io
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice
from typing import Any

import numpy as np
import polars as pl

from maylike.errors import InputError
from maylike.reading.cells import (
    EXACT_FLOAT_LIMIT,
    LIST_TYPES,
    cell_text,
    column_lists,
    column_text,
    lists_of,
)
from maylike.reading.limits import DEEPEST_NESTING, check_columns, is_too_deep, nesting_error
from maylike.reading.sheets import Sheet, quoted

# Rows held as Python objects at one time, which take ten times the memory of a frame.
BATCH_ROWS = 50_000


def is_frame(value: object) -> bool:
    return isinstance(value, pl.LazyFrame) or hasattr(value, "columns")


def is_spark_frame(value: object) -> bool:
    return type(value).__module__.startswith("pyspark.")


def with_last[Value](values: Iterable[Value]) -> Iterator[tuple[Value, bool]]:
    """Each value, and whether it is the last."""
    waiting: list[Value] = []
    for value in values:
        if waiting:
            yield waiting.pop(), False
        waiting.append(value)
    if waiting:
        yield waiting.pop(), True


def sheets_of(source: Any, name: str, rows: int) -> Iterator[Sheet]:
    """A frame or a list of dicts in pieces. Even an empty one gives a sheet."""
    if is_spark_frame(source) and not _is_pandas(source):
        # Items, requests or labels. Spark's own stream of batches fails on a timestamp.
        source = source.toArrow()
    if isinstance(source, list | tuple | pl.DataFrame) or _is_pandas(source):
        sliced = source.iloc if _is_pandas(source) else source
        for start in range(0, max(len(source), 1), rows):
            yield sheet_of(sliced[start : min(start + rows, len(source))], name, start)
        return
    if not isinstance(source, pl.LazyFrame) and hasattr(source, "__arrow_c_stream__"):
        source = pl.scan_arrow_c_stream(source)
    if not isinstance(source, pl.LazyFrame) or rows >= 2**32:
        yield sheet_of(source, name)
        return
    start = 0
    for frame in source.collect_batches(chunk_size=rows):
        yield sheet_of(frame, name, start)
        start += frame.height
    if not start:
        yield sheet_of(source.clear(), name)


def _is_pandas(source: object) -> bool:
    return hasattr(source, "iloc") and is_frame(source)


def sheet_of(source: Any, name: str, start: int = 0) -> Sheet:
    """`start` rows of the same frame came before these."""
    if isinstance(source, list | tuple):
        return sheet_of_rows(source, name, start)
    if _is_pandas(source):
        return replace(_pandas_sheet(source, name), start=start)
    if isinstance(source, pl.LazyFrame):
        frame = source.collect()
    elif isinstance(source, pl.DataFrame):
        frame = source
    elif hasattr(source, "__arrow_c_stream__"):
        frame = pl.DataFrame(source)
    else:
        raise InputError(
            f"{name}: cannot read a table from a {type(source).__name__}.\n"
            "Give a path, a pandas, Polars or Arrow frame, or a list of dicts."
        )
    check_columns(frame.columns, name)
    for header, dtype in frame.schema.items():
        if dtype.is_nested() and _depth(dtype) > DEEPEST_NESTING:
            raise nesting_error(f"{name}, column {quoted(header)}")
    return Sheet(name, frame.columns, pl.DataFrame(list(map(_plain, frame))), start=start)


def _depth(dtype: Any) -> int:
    depth, level = 0, [dtype]
    while level := [each for each in level if each.is_nested()]:
        depth += 1
        structs = [field.dtype for each in level for field in getattr(each, "fields", ())]
        level = structs + [each.inner for each in level if hasattr(each, "inner")]
    return depth


def sheet_of_rows(rows: Iterable[Any], name: str, start: int = 0) -> Sheet:
    def dicts() -> Iterator[Mapping[Any, Any]]:
        for number, row in enumerate(rows, start=start + 1):
            if not isinstance(row, Mapping):
                raise InputError(
                    f"{name}, row {number}: {quoted(row)} is not a dict.\n"
                    "Give each row as a dict of its columns."
                )
            yield row

    frame = frame_of_rows(dicts(), name)
    return Sheet(name, frame.columns, frame, start=start, is_keyed=True)


def frame_of_rows(rows: Iterable[Mapping[Any, Any]], name: str) -> pl.DataFrame:
    remaining = iter(rows)
    frames = []
    seen: set[Any] = set()
    while batch := list(islice(remaining, BATCH_ROWS)):
        # Rows with no keys still count, so they get a column with no name.
        keys = list(dict.fromkeys(chain.from_iterable(batch))) or [""]
        seen.update(keys)
        check_columns(seen, name)
        columns = {
            str(key): _checked_column([r.get(key) for r in batch], name, key) for key in keys
        }
        frames.append(pl.DataFrame(columns))
    return stack(frames) if frames else pl.DataFrame()


def _checked_column(values: list[Any], name: str, header: object) -> pl.Series:
    if is_too_deep(values):
        raise nesting_error(f"{name}, column {quoted(header)}")
    return column_of(values)


def column_of(values: Sequence[Any]) -> pl.Series:
    """Python values as a column. A mixture becomes text, which loses nothing."""
    types = set(map(type, values)) - {type(None)}
    if types <= {str}:
        # Half a surrogate pair is left to `cell_text`.
        with suppress(UnicodeEncodeError):
            return pl.Series(values, dtype=pl.String)
    elif types == {bool}:
        return pl.Series(values, dtype=pl.Boolean)
    elif types <= {int, float}:
        if int not in types or max(map(abs, filter(None, values)), default=0) < EXACT_FLOAT_LIMIT:
            return pl.Series(values, dtype=pl.Float64 if float in types else pl.Int64)
    elif any(issubclass(found, LIST_TYPES) for found in types):
        return lists_of(values)
    return pl.Series([cell_text(value) for value in values], dtype=pl.String)


def stack(frames: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """The frames end to end. A column whose type varies becomes text, or lists of it."""
    if len(frames) == 1:
        return frames[0]
    dtypes: dict[str, set[pl.DataType]] = {}
    for frame in frames:
        for name, dtype in frame.schema.items():
            dtypes.setdefault(name, set()).add(dtype)

    def agreed(column: pl.Series) -> pl.Series:
        found = dtypes[column.name]
        if len(found) == 1:
            return column
        return column_lists(column) if any(d == pl.List for d in found) else column_text(column)

    return pl.concat([pl.DataFrame(list(map(agreed, frame))) for frame in frames], how="diagonal")


def packed(frame: pl.DataFrame) -> bytes:
    """As Parquet. Arrow's own format is thrice the size, and keeps the text of rows sliced away."""
    file = io.BytesIO()
    frame.write_parquet(file, compression="lz4", statistics=False)
    return file.getvalue()


def unpacked(data: bytes) -> pl.DataFrame:
    return pl.read_parquet(data)


def all_unpacked(packs: Iterable[bytes]) -> list[pl.DataFrame]:
    return pl.collect_all(map(pl.scan_parquet, packs))


def _plain(column: pl.Series) -> pl.Series:
    """A column in one of the few types that the readers handle."""
    if column.dtype in (pl.Categorical, pl.Enum, pl.Null):
        return column.cast(pl.String)
    if column.dtype == pl.Array:
        return column.arr.to_list()
    if column.dtype == pl.Duration:
        return column.dt.total_microseconds() / 1e6
    if column.dtype == pl.Object:
        return column_of(column.to_list()).alias(column.name)
    return column


def _pandas_sheet(frame: Any, name: str) -> Sheet:
    # An items frame is often indexed by its ids.
    if levels := [level for level in frame.index.names if level and level not in frame.columns]:
        frame = frame.reset_index(levels)
    check_columns(frame.columns, name)
    columns = {str(at): _pandas_column(frame.iloc[:, at], name) for at in range(frame.shape[1])}
    return Sheet(name, [str(header) for header in frame.columns], pl.DataFrame(columns))


def _pandas_column(column: Any, name: str) -> pl.Series:
    """Polars' own conversion needs pyarrow, and refuses a column of mixed types."""
    if str(getattr(column.dtype, "tz", None)) == "UTC":
        return _pandas_column(column.dt.tz_localize(None), name).dt.replace_time_zone("UTC")
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "Mm":
        return _plain(pl.Series(column.to_numpy().astype(f"{column.dtype.kind}8[us]")))
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "iufb":
        return pl.Series(column.to_numpy())
    values = column.astype(object).where(column.notna(), None).tolist()
    return _checked_column(values, name, column.name)
