"""Sends a table of results to a file, a pipe or a terminal."""

import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path

import polars as pl

from maylike.cli import display
from maylike.config import Config
from maylike.data.engines import needing_spark, uses_spark
from maylike.errors import InputError
from maylike.parts import Parts
from maylike.reading.files import expand
from maylike.writing import TABLES, Formats, Pieces, format_of, pieces_of, write_file

# A terminal shows at most this many rows.
SHOWN_ROWS = 200


def check_result_file(
    path: Path | None,
    inputs: Iterable[str | None],
    model: Path | None = None,
    formats: Formats = TABLES,
    option: str = "--out",
) -> None:
    """Before the work starts, so that none is wasted."""
    if path is None:
        return
    given = (file for name in inputs if name for file in _files_here(name))
    if path.is_file() and any(map(path.samefile, given)):
        raise InputError(f"{path} is one of the inputs. Give {option} another name.")
    _check_outside(path, model, option)
    format_of(path, formats)


def _files_here(name: str) -> list[Path]:
    # A folder or a URL may be for Spark. If not, the reader refuses it.
    with suppress(InputError):
        return expand(Path(name))
    return []


def _check_outside(path: Path, model: Path | None, option: str) -> None:
    if model is not None and path.resolve().is_relative_to(model.resolve()):
        raise InputError(f"{path} is inside the model. Give {option} another place.")


def spark_writer(
    out: str | None, model: Path, config: Config
) -> Callable[[Parts[pl.DataFrame]], None] | None:
    """On Spark, a URL or a name that ends in .parquet or / is a folder for executors to write."""
    if not (out and uses_spark(config) and (out.endswith((".parquet", "/")) or "://" in out)):
        return None
    _check_outside(Path(out), model, "--out")
    with needing_spark():
        from maylike.data.spark.results import check_folder, write_folder
    check_folder(out, config.master)
    return partial(write_folder, folder=out)


def is_shown(path: Path | None) -> bool:
    return path is None and display.out.is_terminal


def write_results(table: pl.DataFrame | Pieces, path: Path | None) -> None:
    if is_shown(path):
        _show(pieces_of(table))
    elif path is None:
        for number, piece in enumerate(pieces_of(table)):
            for start in range(0, max(len(piece), 1), 100_000):
                text = piece.slice(start, 100_000).write_csv(include_header=number == start == 0)
                sys.stdout.buffer.write(text.encode())
        sys.stdout.buffer.flush()
    else:
        write_file(table, path, TABLES)


def _show(pieces: Pieces) -> None:
    heads, count = [], 0
    for piece in pieces:
        heads.append(piece.head(SHOWN_ROWS) if count < SHOWN_ROWS else piece.clear())
        count += len(piece)
    display.show_table(heads[0].columns, pl.concat(heads).head(SHOWN_ROWS).iter_rows())
    if count > SHOWN_ROWS:
        display.remark(f"{count - SHOWN_ROWS:,} more rows: pass --out FILE for all.")
