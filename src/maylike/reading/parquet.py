"""Parquet, a slice of rows at a time."""

import io
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from maylike.reading.footers import Footer, read_footer
from maylike.reading.frames import sheet_of
from maylike.reading.limits import (
    DEEPEST_NESTING,
    check_columns,
    check_expansion,
    check_list,
    check_whole,
    nesting_error,
)
from maylike.reading.sheets import Sheet
from maylike.reading.streams import UNPACKERS, opening, read_chunks


def read_parquet(path: Path, rows: int, *, is_held: bool) -> Iterator[Sheet]:
    name = str(path)
    with opening(name):
        # Its index is at the end, so a file that cannot be sought in is held whole.
        is_plain = path.is_file() and path.suffix.lower() not in UNPACKERS
        source = path if is_plain else b"".join(read_chunks(path, is_held=True))
        with io.BytesIO(source) if isinstance(source, bytes) else source.open("rb") as file:
            footer = read_footer(file)
            _check(footer, file.seek(0, 2), name, is_held)
        if not is_held:
            # Long lists and long text make for fewer rows in a piece.
            weight = max(footer.values // 20, footer.unpacked // 500, footer.rows, 1)
            rows = max(rows * footer.rows // weight, 1)
        scan = pl.scan_parquet(source, glob=False, hive_partitioning=False)
        for start in range(0, max(footer.rows, 1), rows):
            yield sheet_of(scan.slice(start, min(rows, footer.rows)).collect(), name, start)


def _check(footer: Footer, size: int, name: str, is_held: bool) -> None:
    check_columns(range(footer.columns), name)
    if footer.depth > 2 * DEEPEST_NESTING:
        raise nesting_error(name)
    check_list(footer.values // max(footer.rows, 1), name)
    # A run of equal values takes no room, even unpacked, but as text each takes a few bytes.
    unpacked = max(footer.unpacked, 4 * footer.values)
    check_expansion(unpacked, size, name)
    if is_held:
        check_whole(unpacked, name)
