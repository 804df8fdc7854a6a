"""Parquet, a slice of rows at a time."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl

from maylike.reading.frames import sheet_of
from maylike.reading.sheets import Sheet
from maylike.reading.streams import UNPACKERS, opening, read_chunks


def read_parquet(path: Path, rows: int, *, is_held: bool) -> Iterator[Sheet]:
    name = str(path)
    with opening(name):
        # Its index is at the end, so a file that cannot be sought in is held whole.
        is_plain = path.is_file() and path.suffix.lower() not in UNPACKERS
        source = path if is_plain else b"".join(read_chunks(path, is_held=True))
        scan = pl.scan_parquet(source, glob=False, hive_partitioning=False)
        height = scan.select(pl.len()).collect().item()
        for start in range(0, max(height, 1), rows):
            yield sheet_of(scan.slice(start, min(rows, height)).collect(), name, start)
