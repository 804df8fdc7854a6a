"""A simulated marketplace's tables, and how they are saved."""

from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from maylike.errors import InputError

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

    def write(self, folder: Path) -> None:
        """Write each table as Parquet, and README.txt, all marked as simulated.

        Replaces an earlier simulation, but writes nothing if any other file has one of the names.
        """
        folder = Path(folder)
        names = (*self._tables(), _README)
        try:
            for name in names:
                _refuse_foreign(folder / name)
            folder.mkdir(parents=True, exist_ok=True)
            # A half-written file has no mark, and would block the next attempt.
            with TemporaryDirectory(dir=folder, prefix=".simulating-") as staging:
                self._write_files(Path(staging))
                for name in names:
                    Path(staging, name).replace(folder / name)
            # An earlier simulation's labels would seem to describe this one's users.
            if self.labels is None and _is_simulated(folder / _LABELS):
                (folder / _LABELS).unlink()
        except OSError as error:
            raise InputError(
                f"Cannot write to {folder}: {error.strerror or error}. Choose another folder."
            ) from error

    def _tables(self) -> dict[str, pl.DataFrame]:
        tables = {"events.parquet": self.events, "items.parquet": self.items}
        return tables if self.labels is None else tables | {_LABELS: self.labels}

    def _write_files(self, folder: Path) -> None:
        notice = f"{_HEADLINE}\nMade by maylike.simulate.{self.recipe}\n"
        for name, table in self._tables().items():
            table.write_parquet(folder / name, metadata={_METADATA_KEY: notice})
        contents = "".join(f"{name}: {len(rows):,} rows\n" for name, rows in self._tables().items())
        (folder / _README).write_text(f"{notice}\n{contents}", encoding="utf-8")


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
