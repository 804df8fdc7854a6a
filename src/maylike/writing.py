"""Writes results to files, whole or not at all."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, BinaryIO, TypeAlias

import polars as pl

from maylike.errors import InputError

Formats: TypeAlias = Mapping[str, Callable[[pl.DataFrame, Any], object]]


def _word2vec(vectors: pl.DataFrame, file: BinaryIO, *, binary: bool) -> None:
    ids, matrix = vectors.to_series(), vectors["vector"].to_numpy()
    if len(spaced := ids.filter(ids.str.contains(r"\s"))):
        raise InputError(
            f'word2vec cannot hold an id with a space, as "{spaced[0]}" is. Use Parquet.'
        )
    file.write("{} {}\n".format(*matrix.shape).encode())
    if binary:
        rows = zip(ids, matrix.astype("<f4"), strict=True)
        file.writelines(f"{name} ".encode() + row.tobytes() + b"\n" for name, row in rows)
    else:
        table = pl.DataFrame(matrix, orient="row").insert_column(0, ids)
        table.write_csv(file, include_header=False, separator=" ", quote_style="never")


TABLES: Formats = {
    ".csv": lambda frame, file: frame.write_csv(file),
    ".csv.gz": lambda frame, file: frame.write_csv(file, compression="gzip"),
    ".tsv": lambda frame, file: frame.write_csv(file, separator="\t"),
    ".parquet": lambda frame, file: frame.write_parquet(file),
    ".jsonl": lambda frame, file: frame.write_ndjson(file),
}
CARDS: Formats = {".parquet": TABLES[".parquet"]}
VECTORS: Formats = {
    ".parquet": TABLES[".parquet"],
    ".txt": lambda frame, file: _word2vec(frame, file, binary=False),
    ".bin": lambda frame, file: _word2vec(frame, file, binary=True),
}


def format_of(path: Path, formats: Formats) -> str:
    """The ending that the name has. One with none, such as a pipe's, gets the first."""
    if path.is_dir() or not path.parent.is_dir():
        raise InputError(f"Cannot write {path}: name a file in a folder that exists.")
    for ending in formats:
        if path.name.lower().endswith(ending) or not path.suffix:
            return ending
    raise InputError(f"Cannot write {path}: end its name in one of {', '.join(formats)}.")


def write_file(frame: pl.DataFrame, path: Path, formats: Formats) -> None:
    write = formats[format_of(path, formats)]
    # A device or a pipe cannot be replaced.
    in_place = path.exists() and not path.is_file()
    draft = path if in_place else path.resolve().with_name(f".{path.name}.{os.getpid()}")
    try:
        with draft.open("wb") as file:
            write(frame, file)
        if not in_place:
            draft.replace(path.resolve())
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from None
    finally:
        if not in_place:
            draft.unlink(missing_ok=True)
