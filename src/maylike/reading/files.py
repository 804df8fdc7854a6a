"""From paths, globs and frames to sheets."""

import glob
import os
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any, Protocol

import polars as pl

from maylike.errors import InputError
from maylike.reading.delimited import read_delimited
from maylike.reading.frames import is_frame, sheets_of
from maylike.reading.headers import EVENTS, Layout
from maylike.reading.json_lines import read_json_array, read_json_lines
from maylike.reading.limits import LONGEST_LINE
from maylike.reading.parquet import read_parquet
from maylike.reading.settings import DataSettings
from maylike.reading.sheets import Sheet
from maylike.reading.streams import (
    CHUNK,
    UNPACKERS,
    Block,
    check_archive,
    decoded,
    read_chunks,
    whole_lines,
)
from maylike.reading.workbooks import read_workbook, workbook_file

# In place of a piece's count of rows: each file is one sheet.
WHOLE = sys.maxsize
# A piece of text has this many bytes for each row that was asked for.
_LINE_BYTES = 64


class ArrowStream(Protocol):
    """A pandas, Polars or Arrow frame."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


type _Part = str | os.PathLike[str] | pl.DataFrame | pl.LazyFrame | ArrowStream
type Source = _Part | Sequence[_Part] | Sequence[Mapping[str, Any]]


# A path has lost one of a URL's two slashes.
_STORE_URL = re.compile(r"postgres(ql)?:/")
_URL_WITH_SECRET = re.compile(r"[\w+]{2,}:/.*(@|password=)")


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


def read_sheets(
    source: Source, layout: Layout, settings: DataSettings, rows: int = WHOLE
) -> Iterator[Sheet]:
    """Each file or frame in the order given, as one sheet or more of about `rows` rows."""
    for file, (part, name) in enumerate(_parts_of(source, layout.noun)):
        if not isinstance(part, str | Path):
            sheets = sheets_of(part, name, rows)
        elif isinstance(part, str) or is_store(part):
            sheets = _read_store(part, layout)
        else:
            sheets = _read_file(part, layout, settings, rows)
        for sheet in sheets:
            yield replace(sheet, file=file)


def _parts_of(source: Source, noun: str) -> Iterator[tuple[Any, str]]:
    """Each file's path, store's URL or frame, and what to call a frame."""
    parts: Sequence[Any] = [source]
    if isinstance(source, list | tuple) and source and not isinstance(source[0], Mapping):
        parts = source
    found: dict[object, tuple[Any, str]] = {}
    for number, part in enumerate(parts, start=1):
        if not isinstance(part, str | os.PathLike):
            found[number] = part, noun + (f" {number}" if len(parts) > 1 else "")
        elif _STORE_URL.match(os.fspath(part)):
            found[number] = os.fspath(part), ""
        else:
            # Overlapping globs must not double a day's events.
            for path in expand(Path(part)):
                found.setdefault(path.resolve(), (path, ""))
    return iter(found.values())


def can_be_read_again(source: Source) -> bool:
    """A pipe or a stream of Arrow batches cannot."""
    return all(
        (workbook_file(part) or part).is_file()
        if isinstance(part, Path)
        else isinstance(part, str | list | tuple) or is_frame(part)
        for part, _ in _parts_of(source, "")
    )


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
    if files := [Path(match) for match in sorted(matches, key=by_number) if Path(match).is_file()]:
        return files
    raise InputError(
        f"{pattern}: no such file.\nCheck the path; relative ones start in {Path.cwd()}."
    )


def by_number(name: str) -> tuple[str, str]:
    """Puts day-2 before day-10, which matters where row order is the only order."""
    return re.sub(r"[0-9]+", lambda digits: digits[0].zfill(20), name), name


def _read_store(location: str | Path, layout: Layout) -> Iterator[Sheet]:
    # The one import that points upward, by which whatever takes events takes a store.
    from maylike.store.transfer import stored_sheets

    if layout is not EVENTS:
        # A URL may hold a password.
        place = f"{location}: a" if isinstance(location, Path) else "A"
        raise InputError(
            f"{place} store holds events, and no {layout.noun}.\nName a file for those."
        )
    return stored_sheets(location)


def _read_file(path: Path, layout: Layout, settings: DataSettings, rows: int) -> Iterator[Sheet]:
    name = str(path)
    suffix = (Path(path.stem) if path.suffix.lower() in UNPACKERS else path).suffix.lower()
    if workbook := workbook_file(path):
        check_archive(workbook, is_held=True)
        return iter([read_workbook(path, layout, settings)])
    if suffix == ".numbers":
        raise InputError(f"{name}: a Numbers file cannot be read.\nExport it to Excel or CSV.")
    if suffix in (".parquet", ".pq"):
        return read_parquet(path, rows, is_held=rows == WHOLE)

    size = rows * _LINE_BYTES
    chunks = read_chunks(path, min(size, CHUNK), is_held=rows == WHOLE)
    mark, text = _first_mark(decoded(chunks, name, settings.encoding), name)
    if suffix not in (".jsonl", ".ndjson", ".json"):
        return read_delimited(whole_lines(text, name, size), name, layout, settings)
    if mark == b"[":
        return read_json_array(text, name, rows)
    return read_json_lines(whole_lines(text, name, size), name, settings)


def _first_mark(text: Iterator[Block], name: str) -> tuple[bytes, Iterator[Block]]:
    """The first byte that is not a space, and all of the text again."""
    seen = []
    for block in text:
        seen.append(block)
        if found := re.search(rb"\S", block.data):
            return found[0], chain(seen, text)
        if sum(len(each.data) for each in seen) > LONGEST_LINE:
            return b"", chain(seen, text)
    raise InputError(f"{name}: the file is empty.\nCheck the export that wrote it.")
