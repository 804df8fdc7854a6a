"""From pandas, Arrow and Python values to Polars, without importing the first two."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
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
from maylike.reading.sheets import Sheet, quoted

# Rows held as Python objects at one time, which take ten times the memory of a frame.
BATCH_ROWS = 50_000


def is_frame(value: object) -> bool:
    return isinstance(value, pl.LazyFrame) or hasattr(value, "columns")


def sheet_of(source: Any, name: str) -> Sheet:
    if isinstance(source, list | tuple):
        for number, row in enumerate(source, start=1):
            if not isinstance(row, Mapping):
                raise InputError(
                    f"{name}, row {number}: {quoted(row)} is not a dict.\n"
                    "Give each row as a dict of its columns."
                )
        frame = frame_of_rows(source)
    elif isinstance(source, pl.LazyFrame):
        frame = source.collect()
    elif isinstance(source, pl.DataFrame):
        frame = source
    elif hasattr(source, "iloc") and is_frame(source):
        return _pandas_sheet(source, name)
    elif hasattr(source, "__arrow_c_stream__"):
        frame = pl.DataFrame(source)
    else:
        raise InputError(
            f"{name}: cannot read a table from a {type(source).__name__}.\n"
            "Give a path, a pandas, Polars or Arrow frame, or a list of dicts."
        )
    return Sheet(name, frame.columns, pl.DataFrame([_plain(column) for column in frame]))


def frame_of_rows(rows: Iterable[Mapping[Any, Any]]) -> pl.DataFrame:
    remaining = iter(rows)
    frames = []
    while batch := list(islice(remaining, BATCH_ROWS)):
        # Rows with no keys still count, so they get a column with no name.
        keys = list(dict.fromkeys(chain.from_iterable(batch))) or [""]
        columns = {str(key): column_of([row.get(key) for row in batch]) for key in keys}
        frames.append(pl.DataFrame(columns))
    return stack(frames) if frames else pl.DataFrame()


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
    columns = {str(at): _pandas_column(frame.iloc[:, at]) for at in range(frame.shape[1])}
    return Sheet(name, [str(header) for header in frame.columns], pl.DataFrame(columns))


def _pandas_column(column: Any) -> pl.Series:
    """Polars' own conversion needs pyarrow, and refuses a column of mixed types."""
    if str(getattr(column.dtype, "tz", None)) == "UTC":
        return _pandas_column(column.dt.tz_localize(None)).dt.replace_time_zone("UTC")
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "Mm":
        return _plain(pl.Series(column.to_numpy().astype(f"{column.dtype.kind}8[us]")))
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "iufb":
        return pl.Series(column.to_numpy())
    return column_of(column.astype(object).where(column.notna(), None).tolist())
