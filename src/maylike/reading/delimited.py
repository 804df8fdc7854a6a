"""CSV and its relatives, as people and spreadsheets save them. Every cell stays text."""

import csv
import io
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice

import polars as pl

from maylike.errors import InputError
from maylike.reading.blanks import may_have_blanks
from maylike.reading.frames import BATCH_ROWS, with_last
from maylike.reading.header_rows import HEAD_ROWS, HeaderScore, header_score
from maylike.reading.headers import Layout
from maylike.reading.limits import LONGEST_LINE, MOST_COLUMNS, check_columns
from maylike.reading.settings import DataSettings
from maylike.reading.sheets import Sheet, counted, quoted, skip_or_raise, tallied
from maylike.reading.streams import Block, count_of

_SEPARATORS = ",;\t|"
# How far in to look for the header.
_HEAD_BYTES = 100_000


@dataclass(frozen=True)
class _Header:
    line: int
    separator: str
    cells: list[str]

    @property
    def schema(self) -> dict[str, type[pl.String]]:
        return {str(position): pl.String for position in range(len(self.cells))}


def read_delimited(
    blocks: Iterator[Block], name: str, layout: Layout, settings: DataSettings
) -> Iterator[Sheet]:
    """A sheet for each block of whole lines."""
    head = next(blocks)
    seen = [head]
    while head.feeds < HEAD_ROWS and len(head.data) < _HEAD_BYTES and (more := next(blocks, None)):
        seen.append(more)
        head = _joined(head, more)
    text = head.data[:_HEAD_BYTES].decode(errors="ignore")
    header = _find_header(text, layout, getattr(settings, layout.setting))
    check_columns(header.cells, name)

    note = f"{name}: the header is on line {header.line}; what is above is ignored."
    above = [note] if header.line > 1 else []
    unended = None
    for block, is_last in with_last(chain(seen, blocks)):
        if unended:
            block = _joined(unended, block)
        block = _from_line(header.line + 1, block)
        sheet, unended = _read_regular(block, name, header), None
        if sheet is None:
            sheet, unended = _read_irregular(block, name, header, settings, is_last)
        if block.feeds or is_last:
            yield replace(sheet, notes=[*sheet.notes, *above], is_last=is_last)


def _joined(block: Block, later: Block) -> Block:
    return Block(block.line, block.data + later.data, block.feeds + later.feeds)


def _from_line(line: int, block: Block) -> Block:
    above = min(line - block.line, block.feeds)
    if above <= 0:
        return block
    start = 0
    for _ in range(above):
        start = block.data.index(b"\n", start) + 1
    return Block(block.line + above, block.data[start:], block.feeds - above)


def _find_header(text: str, layout: Layout, chosen: dict[str, str]) -> _Header:
    """The line that names our columns best, and the separator with which it does."""
    lines = text.split("\n", HEAD_ROWS)[:HEAD_ROWS]
    best, best_score = _Header(1, ",", [""]), HeaderScore()
    for number, line in enumerate(lines, start=1):
        for separator in [mark for mark in _SEPARATORS if mark in line] or ",":
            cells = _split(line, separator)
            score = header_score(cells[:MOST_COLUMNS], layout, chosen)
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


def _read_regular(block: Block, name: str, header: _Header) -> Sheet | None:
    """Polars' quick read, if the block has one whole row on each line."""
    data, height = block.data, block.feeds
    if data.endswith(b"\n\n"):
        data = data.rstrip(b"\n") + b"\n"
        height -= len(block.data) - len(data)
    is_trimmed = not may_have_blanks(data, header.separator)
    has_quotes = b'"' in data
    if has_quotes:
        is_spaced = not is_trimmed and f'{header.separator} "'.encode() in data
        if is_spaced or count_of(b'"', data) % 2:
            return None
    try:
        frame = pl.read_csv(
            data, has_header=False, separator=header.separator, schema=header.schema
        )
    except pl.exceptions.PolarsError:
        return None
    first = frame.to_series()
    is_header = (first == header.cells[0]) | (first == f"\ufeff{header.cells[0]}")
    if frame.height != height or is_header.any():
        return None
    if _has_short_rows(frame, data, header):
        return None
    lines = pl.int_range(block.line, block.line + height, eager=True)
    sheet = Sheet(name, header.cells, frame, lines, header.separator)
    return replace(
        sheet, is_trimmed=is_trimmed, is_ascii=data.isascii(), may_have_quotes=has_quotes
    )


def _has_short_rows(frame: pl.DataFrame, data: bytes, header: _Header) -> bool:
    """Polars pads a short row with nulls, so only the count of separators gives one away."""
    if frame.width == 1 or not frame.to_series(-1).has_nulls():
        return False
    between_cells = count_of(header.separator.encode(), data)
    if b'"' in data:
        within = pl.all().str.count_matches(header.separator, literal=True).sum()
        between_cells -= sum(frame.select(within).row(0))
    return between_cells != (frame.width - 1) * frame.height


def _read_irregular(
    block: Block, name: str, header: _Header, settings: DataSettings, is_last: bool
) -> tuple[Sheet, Block | None]:
    """The slower read, which knows each row's line and what is wrong with it.

    With the sheet comes the start of a row whose quoted value runs on into the next block.
    """
    lines: list[int] = []
    problem, problems, repeats = "", 0, 0
    unended = None

    def whole_rows() -> Iterator[list[str]]:
        nonlocal problem, problems, repeats, unended
        for line, cells in _rows(block, name, header, is_last):
            if isinstance(cells, Block):
                unended = cells
            elif cells and cells[0].lstrip("\ufeff") == header.cells[0] and _repeats(cells, header):
                repeats += 1
            elif cells is not None and len(cells) == len(header.cells):
                lines.append(line)
                yield cells
            elif cells is None or "".join(cells).strip():
                problem = problem or f"{name}, line {line}: {_fault(cells, header)}"
                problems += 1

    rows = whole_rows()
    frames = [pl.DataFrame(schema=header.schema)]
    while batch := list(islice(rows, BATCH_ROWS)):
        frames.append(pl.DataFrame(batch, schema=header.schema, orient="row"))

    notes = [tallied(f"{name}: ", repeats, "repeat", " of the header ignored.")]
    if problems:
        advice = (
            f"A value that holds {quoted(header.separator)} belongs in quotes, "
            "and a quote inside it is doubled."
        )
        notes.append(skip_or_raise(problem, problems, settings, advice, key=name, is_last=is_last))
    starts = pl.Series(lines, dtype=pl.Int64)
    return Sheet(name, header.cells, pl.concat(frames), starts, header.separator, notes), unended


def _fault(cells: list[str] | None, header: _Header) -> str:
    if cells is None:
        return "a quoted value does not end at its quote"
    return (
        f"{quoted(header.separator.join(cells))} has {counted(len(cells), 'field')} "
        f"where the header has {len(header.cells)}"
    )


def _repeats(cells: list[str], header: _Header) -> bool:
    """Files joined end to end repeat their header. In one column it could as well be an id."""
    return len(cells) > 1 and [cell.strip() for cell in cells[1:]] == header.cells[1:]


def _rows(
    block: Block, name: str, header: _Header, is_last: bool
) -> Iterator[tuple[int, list[str] | Block | None]]:
    """Each row with its first line: None if a quote is misplaced, and a block if it is open."""
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_LINE))
    body = io.StringIO(block.data.decode())
    reader = csv.reader(body, delimiter=header.separator, skipinitialspace=True, strict=True)
    while True:
        line = block.line + reader.line_num
        try:
            yield line, next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            if "end of data" in str(error) and not is_last:
                unended = _from_line(line, block)
                if len(unended.data) <= LONGEST_LINE:
                    yield line, unended
                    return
            # Skipping this row would also skip the good ones that its quote swallowed.
            if block.line + reader.line_num > line + 1:
                raise InputError(
                    f"{name}, line {line}: a quote opens here and is not closed.\n"
                    "Close it, or remove it."
                ) from None
            yield line, None
