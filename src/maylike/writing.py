"""Writes results to files, whole or not at all."""

import os
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

import polars as pl
from polars.io.plugins import register_io_source

from maylike.errors import InputError

# One table or more, with the same columns. They may be walked more than once.
type Pieces = Iterable[pl.DataFrame]
type Formats = Mapping[str, Callable[[Pieces, Any], object]]


def _write_csv(pieces: Pieces, file: BinaryIO, **options: Any) -> None:
    for number, piece in enumerate(pieces):
        piece.write_csv(file, include_header=number == 0, **options)


def _write_lines(pieces: Pieces, file: BinaryIO) -> None:
    for piece in pieces:
        piece.write_ndjson(file)


def _write_parquet(pieces: Pieces, file: BinaryIO) -> None:
    coming = iter(pieces)
    first = next(coming)
    source = register_io_source(lambda *_: chain([first], coming), schema=first.schema)
    source.sink_parquet(file)


def write_cell(pieces: Pieces, file: BinaryIO) -> None:
    """A document, as the one cell of a frame, is written as carefully as any result."""
    file.writelines(piece.item().encode() for piece in pieces)


def _write_word2vec(pieces: Pieces, file: BinaryIO, *, binary: bool) -> None:
    count = width = 0
    for piece in pieces:
        ids = piece.to_series()
        if len(spaced := ids.filter(ids.str.contains(r"\s"))):
            raise InputError(
                f'word2vec cannot hold an id with a space, as "{spaced[0]}" is. Use Parquet.'
            )
        count += len(ids)
        width = piece["vector"].to_numpy().shape[1]
    file.write(f"{count} {width}\n".encode())
    for piece in pieces:
        ids, matrix = piece.to_series(), piece["vector"].to_numpy()
        if binary:
            rows = zip(ids, matrix.astype("<f4"), strict=True)
            file.writelines(f"{name} ".encode() + row.tobytes() + b"\n" for name, row in rows)
        elif len(ids):
            table = pl.DataFrame(matrix, orient="row").insert_column(0, ids)
            table.write_csv(file, include_header=False, separator=" ", quote_style="never")


TABLES: Formats = {
    ".csv": _write_csv,
    ".csv.gz": partial(_write_csv, compression="gzip"),
    ".tsv": partial(_write_csv, separator="\t"),
    ".parquet": _write_parquet,
    ".jsonl": _write_lines,
}
CARDS: Formats = {".parquet": _write_parquet}
VECTORS: Formats = {
    ".parquet": _write_parquet,
    ".txt": partial(_write_word2vec, binary=False),
    ".bin": partial(_write_word2vec, binary=True),
}


def pieces_of(table: pl.DataFrame | Pieces) -> Pieces:
    return [table] if isinstance(table, pl.DataFrame) else table


def format_of(path: Path, formats: Formats) -> str:
    """The ending that the name has. One with none, such as a pipe's, gets the first."""
    if path.is_dir() or not path.parent.is_dir():
        raise InputError(f"Cannot write {path}: name a file in a folder that exists.")
    for ending in formats:
        if path.name.lower().endswith(ending) or not path.suffix:
            return ending
    raise InputError(f"Cannot write {path}: end its name in one of {', '.join(formats)}.")


def write_file(table: pl.DataFrame | Pieces, path: Path, formats: Formats) -> None:
    write = formats[format_of(path, formats)]
    # A device or a pipe cannot be replaced.
    in_place = path.exists() and not path.is_file()
    draft = path if in_place else path.resolve().with_name(f".{path.name}.{os.getpid()}")
    try:
        with draft.open("wb") as file:
            write(pieces_of(table), file)
        if not in_place:
            draft.replace(path.resolve())
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from None
    except pl.exceptions.ComputeError as error:
        # This is how Parquet's writer reports a full disk.
        raise InputError(
            f"Cannot write {path}: {str(error).rpartition('IO error: ')[2]}."
        ) from None
    finally:
        if not in_place:
            draft.unlink(missing_ok=True)
