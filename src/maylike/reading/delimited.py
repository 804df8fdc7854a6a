"""CSV and its relatives, as people and spreadsheets save them. Every cell stays text."""

import csv
import io
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice

import polars as pl

from maylike.errors import InputError
from maylike.reading.frames import BATCH_ROWS
from maylike.reading.header_rows import HEAD_ROWS, HeaderScore, header_score
from maylike.reading.headers import Layout
from maylike.reading.settings import DataSettings
from maylike.reading.sheets import Sheet, counted, quoted, skip_or_raise

_SEPARATORS = ",;\t|"
# How far in to look for the header.
_HEAD_CHARACTERS = 100_000


@dataclass(frozen=True)
class _Header:
    line: int
    separator: str
    cells: list[str]

    @property
    def schema(self) -> dict[str, type[pl.String]]:
        return {str(position): pl.String for position in range(len(self.cells))}


def read_delimited(text: str, name: str, layout: Layout, settings: DataSettings) -> Sheet:
    header = _find_header(text, layout, getattr(settings, layout.setting))
    sheet = _read_regular(text, name, header) or _read_irregular(text, name, header, settings)
    if header.line > 1:
        sheet.notes.append(
            f"{name}: the header is on line {header.line}; what is above is ignored."
        )
    return sheet


def _find_header(text: str, layout: Layout, chosen: dict[str, str]) -> _Header:
    """The line that names our columns best, and the separator with which it does."""
    lines = text[:_HEAD_CHARACTERS].split("\n", HEAD_ROWS)[:HEAD_ROWS]
    best, best_score = _Header(1, ",", [""]), HeaderScore()
    for number, line in enumerate(lines, start=1):
        for separator in [mark for mark in _SEPARATORS if mark in line] or ",":
            cells = _split(line, separator)
            score = header_score(cells, layout, chosen)
            if score > best_score:
                best, best_score = _Header(number, separator, cells), score
        if best_score.is_certain:
            break

    # Some exports end each row with a separator, but not the header.
    rows = [_split(line, best.separator) for line in lines[best.line :] if line]
    if rows and all(row[len(best.cells) :] == [""] for row in rows):
        return replace(best, cells=[*best.cells, ""])
    return best


def _split(line: str, separator: str) -> list[str]:
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def _read_regular(text: str, name: str, header: _Header) -> Sheet | None:
    """Polars' quick read, if the file has one whole row on each line."""
    has_quotes = '"' in text
    if has_quotes and f'{header.separator} "' in text:
        return None
    try:
        frame = pl.read_csv(
            text.encode(),
            separator=header.separator,
            skip_lines=header.line - 1,
            infer_schema=False,
        )
    except pl.exceptions.PolarsError:
        return None
    if frame.width != len(header.cells) or (frame.to_series() == header.cells[0]).any():
        return None
    if has_quotes and text.count("\n") + (text[-1] != "\n") != header.line + frame.height:
        return None
    if _has_short_rows(frame, text, header):
        return None
    frame.columns = list(header.schema)
    lines = pl.int_range(header.line + 1, header.line + 1 + frame.height, eager=True)
    return Sheet(name, header.cells, frame, lines, header.separator)


def _has_short_rows(frame: pl.DataFrame, text: str, header: _Header) -> bool:
    """Polars pads a short row with nulls, so only the count of separators gives one away."""
    if frame.width == 1 or not frame.to_series(-1).has_nulls():
        return False
    separator = header.separator
    start = 0
    for _ in range(header.line):
        start = text.find("\n", start) + 1
    between_cells = text.count(separator, start)
    if '"' in text:
        within = pl.all().str.count_matches(separator, literal=True).sum()
        between_cells -= sum(frame.select(within).row(0))
    end = len(text)
    while text[end - 1] == "\n":
        end -= 1
    blank_lines_at_end = max(len(text) - end - 1, 0)
    return between_cells != (frame.width - 1) * (frame.height - blank_lines_at_end)


def _read_irregular(text: str, name: str, header: _Header, settings: DataSettings) -> Sheet:
    """The slower read, which knows each row's line and what is wrong with it."""
    lines: list[int] = []
    problems: list[str] = []
    repeats = 0

    def whole_rows() -> Iterator[list[str]]:
        nonlocal repeats
        for line, cells in _rows(text, name, header):
            if cells is None:
                problems.append(f"{name}, line {line}: a quoted value does not end at its quote")
            elif cells and cells[0].lstrip("\ufeff") == header.cells[0] and _repeats(cells, header):
                repeats += 1
            elif len(cells) == len(header.cells):
                lines.append(line)
                yield cells
            elif "".join(cells).strip():
                problems.append(
                    f"{name}, line {line}: {quoted(header.separator.join(cells))} has "
                    f"{counted(len(cells), 'field')} where the header has {len(header.cells)}"
                )

    rows = whole_rows()
    frames = [pl.DataFrame(schema=header.schema)]
    while batch := list(islice(rows, BATCH_ROWS)):
        frames.append(pl.DataFrame(batch, schema=header.schema, orient="row"))

    notes = [f"{name}: {counted(repeats, 'repeat')} of the header ignored."] if repeats else []
    if problems:
        advice = (
            f"A value that holds {quoted(header.separator)} belongs in quotes, "
            "and a quote inside it is doubled."
        )
        notes.append(skip_or_raise(problems[0], len(problems), settings, advice))
    starts = pl.Series(lines, dtype=pl.Int64)
    return Sheet(name, header.cells, pl.concat(frames), starts, header.separator, notes)


def _repeats(cells: list[str], header: _Header) -> bool:
    """Files joined end to end repeat their header. In one column it could as well be an id."""
    return len(cells) > 1 and [cell.strip() for cell in cells[1:]] == header.cells[1:]


def _rows(text: str, name: str, header: _Header) -> Iterator[tuple[int, list[str] | None]]:
    """Each row below the header with its first line; None for a row with a misplaced quote."""
    body = islice(io.StringIO(text), header.line, None)
    reader = csv.reader(body, delimiter=header.separator, skipinitialspace=True, strict=True)
    while True:
        line = header.line + reader.line_num + 1
        try:
            yield line, next(reader)
        except StopIteration:
            return
        except csv.Error:
            # Skipping this row would also skip the good ones that its quote swallowed.
            if header.line + reader.line_num > line:
                raise InputError(
                    f"{name}, line {line}: a quote opens here and is not closed.\n"
                    "Close it, or remove it."
                ) from None
            yield line, None
