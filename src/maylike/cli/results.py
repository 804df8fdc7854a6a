"""Sends a table of results to a file, a pipe or a terminal."""

import sys
from collections.abc import Iterable
from pathlib import Path

import polars as pl

from maylike.cli import display
from maylike.errors import InputError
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
    given = (file for name in inputs if name for file in expand(Path(name)))
    if path.is_file() and any(map(path.samefile, given)):
        raise InputError(f"{path} is one of the inputs. Give {option} another name.")
    if model is not None and path.resolve().is_relative_to(model.resolve()):
        raise InputError(f"{path} is inside the model. Give {option} another place.")
    format_of(path, formats)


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
