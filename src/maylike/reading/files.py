"""From paths, globs and frames to sheets."""

import bz2
import glob
import gzip
import io
import lzma
import os
import re
import zipfile
import zlib
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol, TypeAlias

import polars as pl

from maylike.errors import InputError
from maylike.reading.delimited import read_delimited
from maylike.reading.frames import sheet_of
from maylike.reading.headers import EVENTS, Layout
from maylike.reading.json_lines import read_json_lines
from maylike.reading.settings import DataSettings
from maylike.reading.sheets import Sheet
from maylike.reading.workbooks import read_workbook, workbook_file


class ArrowStream(Protocol):
    """A pandas, Polars or Arrow frame."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


_Part: TypeAlias = str | os.PathLike[str] | pl.DataFrame | pl.LazyFrame | ArrowStream
Source: TypeAlias = _Part | Sequence[_Part] | Sequence[Mapping[str, Any]]


# A path has lost one of a URL's two slashes.
_STORE_URL = re.compile(r"postgres(ql)?:/")
_URL_WITH_SECRET = re.compile(r"[\w+]{2,}:/.*(@|password=)")


@dataclass(frozen=True)
class StoredSheet(Sheet):
    """A store's events, already under our names, and the ids of its logged cards."""

    cards: pl.Series = field(default_factory=pl.Series)


def is_store(part: object) -> bool:
    """Whether this is a PostgreSQL URL, or the path of an SQLite file."""
    if not isinstance(part, str | os.PathLike):
        return False
    if _STORE_URL.match(os.fspath(part)):
        return True
    with suppress(OSError, ValueError):
        path = Path(part).expanduser().resolve()
        # Closing a handle on a file that this process has in use would drop SQLite's locks on it.
        if Path(f"{path}-shm").exists():
            return True
        if path.is_file():
            with path.open("rb") as file:
                return file.read(16) == b"SQLite format 3\0"
    return False


def read_sheets(source: Source, layout: Layout, settings: DataSettings) -> list[Sheet]:
    """One sheet for each file or frame, in the order given."""
    parts: Sequence[Any] = [source]
    if isinstance(source, list | tuple) and source and not isinstance(source[0], Mapping):
        parts = source
    sheets: list[Sheet] = []
    seen: set[Path] = set()
    for number, part in enumerate(parts, start=1):
        if not isinstance(part, str | os.PathLike):
            sheets.append(sheet_of(part, layout.noun + (f" {number}" if len(parts) > 1 else "")))
            continue
        if _STORE_URL.match(os.fspath(part)):
            sheets.append(_read_store(os.fspath(part), layout))
        for path in expand(Path(part)):
            # Overlapping globs must not double a day's events.
            if path.resolve() not in seen:
                seen.add(path.resolve())
                sheets.append(
                    _read_store(path, layout)
                    if is_store(path)
                    else _read_file(path, layout, settings)
                )
    return sheets


def expand(pattern: Path) -> list[Path]:
    """The file of that name, or else the files that match it. A store's URL names none."""
    if _STORE_URL.match(str(pattern)):
        return []
    if _URL_WITH_SECRET.match(str(pattern)):
        raise InputError("Cannot read that URL.\nName a file, or a store at postgresql://.")
    pattern = pattern.expanduser()
    # Unlike Path's methods, these take a name that is too long for a file as no such file.
    if os.path.isdir(pattern):  # noqa: PTH112
        raise InputError(f'{pattern} is a folder.\nName its files, as in "{pattern / "*.csv"}".')
    if os.path.exists(workbook_file(pattern) or pattern):  # noqa: PTH110
        return [pattern]
    matches = glob.glob(str(pattern), recursive=True)  # noqa: PTH207 - the pattern may be absolute.
    if files := [Path(match) for match in sorted(matches, key=_by_number) if Path(match).is_file()]:
        return files
    raise InputError(
        f"{pattern}: no such file.\nCheck the path; relative ones start in {Path.cwd()}."
    )


def _by_number(name: str) -> tuple[str, str]:
    """Puts day-2 before day-10, which matters where row order is the only order."""
    return re.sub(r"[0-9]+", lambda digits: digits[0].zfill(20), name), name


def _read_store(location: str | Path, layout: Layout) -> Sheet:
    # The one import that points upward, by which whatever takes events takes a store.
    from maylike.store.transfer import stored_sheet

    if layout is not EVENTS:
        raise InputError(f"A store holds events, and no {layout.noun}.\nName a file for those.")
    return stored_sheet(location)


def _unzip(data: bytes) -> bytes:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        names = [name for name in archive.namelist() if not re.search(r"^__MACOSX/|/$", name)]
        if len(names) != 1:
            raise ValueError(f"the archive holds {len(names)} files, not one")
        return archive.read(names[0])


def _unzstd(data: bytes) -> bytes:
    # Python has no Zstandard before 3.14, but Polars does.
    return str(pl.read_lines(data).to_series().str.join("\n").item()).encode()


_DECOMPRESSORS: dict[str, Callable[[bytes], bytes]] = {
    ".gz": gzip.decompress,
    ".bz2": bz2.decompress,
    ".xz": lzma.decompress,
    ".zip": _unzip,
    ".zst": _unzstd,
}
_DAMAGE = (
    OSError,
    EOFError,
    ValueError,
    RuntimeError,
    zlib.error,
    lzma.LZMAError,
    zipfile.BadZipFile,
    pl.exceptions.PolarsError,
)


def _read_file(path: Path, layout: Layout, settings: DataSettings) -> Sheet:
    name = str(path)
    decompress = _DECOMPRESSORS.get(path.suffix.lower())
    suffix = (Path(path.stem) if decompress else path).suffix.lower()
    if workbook_file(path):
        return read_workbook(path, layout, settings)
    if suffix == ".numbers":
        raise InputError(f"{name}: a Numbers file cannot be read.\nExport it to Excel or CSV.")
    try:
        data = decompress(path.read_bytes()) if decompress else path.read_bytes()
        if suffix in (".parquet", ".pq"):
            return sheet_of(pl.read_parquet(data), name)
    except _DAMAGE as error:
        reason = getattr(error, "strerror", None) or str(error).partition("\n")[0]
        raise InputError(
            f"{name}: cannot open the file: {reason}.\n"
            "Check that it is complete and readable, and that its name ends as its format does."
        ) from None

    text = _decode(data, name, settings.encoding)
    del data
    if not text or text.isspace():
        raise InputError(f"{name}: the file is empty.\nCheck the export that wrote it.")
    if suffix in (".jsonl", ".ndjson", ".json"):
        return read_json_lines(text, name, settings)
    return read_delimited(text, name, layout, settings)


def _decode(data: bytes, name: str, encoding: str) -> str:
    """The text, with every kind of line end as a line feed."""
    try:
        return io.TextIOWrapper(io.BytesIO(data), encoding).read().removeprefix("\ufeff")
    except UnicodeError as error:
        line = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise InputError(
            f"{name}, line {line}: the text is not {encoding}.\n"
            "Save the file as UTF-8, or name its encoding, as in --encoding cp1252 "
            '(encoding = "cp1252" under [data] in the config).'
        ) from None
