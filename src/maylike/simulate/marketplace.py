"""A simulated marketplace's tables, and how they are saved."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl
from polars.io.plugins import register_io_source

from maylike.errors import InputError

# How many rows each table has.
type Rows = dict[str, int]

_README = "README.txt"
_LABELS = "labels.parquet"
_METADATA_KEY = "maylike.simulated"
_HEADLINE = "This data is simulated by maylike. No person, listing or price in it is real."


@dataclass(frozen=True)
class Marketplace:
    """An event log and its catalogue. `recipe` is the call that makes them again."""

    events: pl.DataFrame
    items: pl.DataFrame
    recipe: str
    labels: pl.DataFrame | None = None

    def write(self, folder: Path) -> Rows:
        """Write each table as Parquet, and README.txt, all marked as simulated.

        Replaces an earlier simulation, but writes nothing if any other file has one of the names.
        """
        tables = {"events": self.events, "items": self.items, "labels": self.labels}
        pieces = {name: [table] for name, table in tables.items() if table is not None}
        return write_tables(folder, self.recipe, pieces)


def write_tables(folder: Path, recipe: str, tables: Mapping[str, Iterable[pl.DataFrame]]) -> Rows:
    """As `Marketplace.write`, for tables that come in pieces."""
    folder = Path(folder)
    names = (*(f"{name}.parquet" for name in tables), _README)
    try:
        for name in names:
            _refuse_foreign(folder / name)
        folder.mkdir(parents=True, exist_ok=True)
        # A half-written file has no mark, and would block the next attempt.
        with TemporaryDirectory(dir=folder, prefix=".simulating-") as staging:
            rows = _write_files(Path(staging), recipe, tables)
            for name in names:
                Path(staging, name).replace(folder / name)
        # An earlier simulation's labels would seem to describe this one's users.
        if _LABELS not in names and _is_simulated(folder / _LABELS):
            (folder / _LABELS).unlink()
    except OSError as error:
        raise InputError(
            f"Cannot write to {folder}: {error.strerror or error}. Choose another folder."
        ) from error
    return rows


def _write_files(folder: Path, recipe: str, tables: Mapping[str, Iterable[pl.DataFrame]]) -> Rows:
    notice = f"{_HEADLINE}\nMade by maylike.simulate.{recipe}\n"
    rows = {}
    for name, pieces in tables.items():
        path = folder / f"{name}.parquet"
        _streamed(iter(pieces)).sink_parquet(path, metadata={_METADATA_KEY: notice})
        rows[name] = pl.scan_parquet(path, glob=False).select(pl.len()).collect().item()
    contents = "".join(f"{name}.parquet: {count:,} rows\n" for name, count in rows.items())
    (folder / _README).write_text(f"{notice}\n{contents}", encoding="utf-8")
    return rows


def _streamed(pieces: Iterator[pl.DataFrame]) -> pl.LazyFrame:
    """A frame that can be read once, and makes its pieces only as they are taken."""
    first = next(pieces)
    return register_io_source(lambda *_: chain([first], pieces), schema=first.schema)


def _refuse_foreign(path: Path) -> None:
    if path.is_symlink() or (path.exists() and not _is_simulated(path)):
        raise InputError(
            f"{path} exists and the simulator did not write it. Move it, or choose another folder."
        )


def _is_simulated(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        if path.name == _README:
            return file.read(len(_HEADLINE)) == _HEADLINE.encode()
        try:
            return _METADATA_KEY in pl.read_parquet_metadata(file)
        except pl.exceptions.PolarsError:
            return False
