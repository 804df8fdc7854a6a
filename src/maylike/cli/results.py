"""Writes a table of results to a file, a pipe or a terminal."""

import os
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import polars as pl

from maylike.cli import display
from maylike.errors import InputError
from maylike.reading.files import expand

# A terminal shows at most this many rows.
SHOWN_ROWS = 200

_WRITERS: dict[str, Callable[[pl.DataFrame, Any], object]] = {
    ".csv": lambda frame, file: frame.write_csv(file),
    ".csv.gz": lambda frame, file: frame.write_csv(file, compression="gzip"),
    ".tsv": lambda frame, file: frame.write_csv(file, separator="\t"),
    ".parquet": lambda frame, file: frame.write_parquet(file),
    ".jsonl": lambda frame, file: frame.write_ndjson(file),
}


def check_result_file(path: Path | None, inputs: Iterable[str | None]) -> None:
    """Before the work starts, so that none is wasted."""
    if path is None:
        return
    if path.is_dir() or not path.parent.is_dir():
        raise InputError(f"Cannot write {path}: name a file in a folder that exists.")
    given = (file for name in inputs if name for file in expand(Path(name)))
    if path.is_file() and any(map(path.samefile, given)):
        raise InputError(f"{path} is one of the inputs. Give --out another name.")


def write_results(frame: pl.DataFrame, path: Path | None) -> None:
    if path is None and display.out.is_terminal:
        display.show_table(frame.columns, frame.head(SHOWN_ROWS).iter_rows())
        if len(frame) > SHOWN_ROWS:
            display.remark(f"{len(frame) - SHOWN_ROWS:,} more rows: pass --out FILE for all.")
    elif path is None:
        for start in range(0, max(len(frame), 1), 100_000):
            text = frame.slice(start, 100_000).write_csv(include_header=start == 0)
            sys.stdout.buffer.write(text.encode())
    else:
        _write_file(frame, path)


def _write_file(frame: pl.DataFrame, path: Path) -> None:
    ending = next((each for each in _WRITERS if path.name.lower().endswith(each)), ".csv")
    # A device or a pipe is written in place; a file is replaced whole, or not at all.
    in_place = path.exists() and not path.is_file()
    draft = path if in_place else path.resolve().with_name(f".{path.name}.{os.getpid()}")
    try:
        with draft.open("wb") as file:
            _WRITERS[ending](frame, file)
        if not in_place:
            draft.replace(path.resolve())
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from None
    finally:
        if not in_place:
            draft.unlink(missing_ok=True)
