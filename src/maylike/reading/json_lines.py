"""JSON Lines, and a JSON array of the same objects.

Polars' reader guesses one type for each field, which rounds long ids and garbles a field that is
a list on some lines and text on others. The standard library also takes the NaN that it writes.
"""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import Any

import msgspec
import polars as pl

from maylike.errors import InputError
from maylike.reading.frames import frame_of_rows, sheet_of_rows, with_last
from maylike.reading.limits import LONGEST_LINE, nesting_error
from maylike.reading.settings import DataSettings
from maylike.reading.sheets import Sheet, quoted, skip_or_raise
from maylike.reading.streams import Block

_SPACE = re.compile(r"\s*")


def read_json_lines(blocks: Iterable[Block], name: str, settings: DataSettings) -> Iterator[Sheet]:
    for block, is_last in with_last(blocks):
        yield _read_block(block, name, settings, is_last)


def _read_block(block: Block, name: str, settings: DataSettings, is_last: bool) -> Sheet:
    lines: list[int] = []
    problem, problems = "", 0

    def objects() -> Iterator[dict[str, Any]]:
        nonlocal problem, problems
        for number, line in enumerate(block.data.decode().split("\n"), start=block.line):
            try:
                row = _value(line) if line else None
            except RecursionError:
                raise nesting_error(f"{name}, line {number}") from None
            if isinstance(row, dict):
                lines.append(number)
                yield row
            elif line.strip():
                problem = problem or f"{name}, line {number}: {quoted(line)} is not a JSON object"
                problems += 1

    frame = frame_of_rows(objects(), name)
    notes = []
    if problems:
        advice = "JSON Lines has one whole object on each line."
        notes.append(skip_or_raise(problem, problems, settings, advice, key=name, is_last=is_last))
    starts = pl.Series(lines, dtype=pl.Int64)
    return Sheet(name, frame.columns, frame, starts, notes=notes, is_keyed=True)


def _value(line: str) -> Any:
    try:
        return msgspec.json.decode(line)
    except msgspec.DecodeError:
        with suppress(ValueError):
            return json.loads(line)
    return None


def read_json_array(text: Iterable[Block], name: str, rows: int) -> Iterator[Sheet]:
    values = _Array(text, name).values()
    start = 0
    # The first is read even if the array is empty.
    for first in chain([[]], ([value] for value in values)):
        sheet = sheet_of_rows(chain(first, islice(values, rows - len(first))), name, start)
        start += sheet.frame.height
        yield sheet


class _Array:
    """Reads an array's values one by one, as all of them may be on one line."""

    def __init__(self, text: Iterable[Block], name: str) -> None:
        self._coming = iter(text)
        self._name = name
        self._decoder = json.JSONDecoder()
        self._text = ""
        self._at = 0
        self._line = 1

    def values(self) -> Iterator[Any]:
        self._expect("[")
        if self._next_mark() == "]":
            self._expect("]")
        else:
            yield self._value()
            while self._expect(",]") == ",":
                yield self._value()
        if self._next_mark():
            raise self._error("extra data", self._at)

    def _read_more(self) -> bool:
        block = next(self._coming, None)
        if block:
            self._line += self._text.count("\n", 0, self._at)
            self._text = self._text[self._at :] + block.data.decode()
            self._at = 0
        return block is not None

    def _next_mark(self) -> str:
        while True:
            self._at = _SPACE.match(self._text, self._at).end()  # type: ignore[union-attr]
            if self._at < len(self._text) or not self._read_more():
                return self._text[self._at : self._at + 1]

    def _expect(self, marks: str) -> str:
        if not (mark := self._next_mark()) or mark not in marks:
            raise self._error(f"expecting '{marks[0]}' delimiter", self._at)
        self._at += 1
        return mark

    def _value(self) -> Any:
        self._next_mark()
        while True:
            try:
                value, self._at = self._decoder.raw_decode(self._text, self._at)
            except RecursionError:
                raise nesting_error(self._place(self._at)) from None
            except ValueError as error:
                problem, at = getattr(error, "msg", "a number"), getattr(error, "pos", self._at)
                if len(self._text) - self._at > LONGEST_LINE:
                    problem += f", or an object is over the limit of {LONGEST_LINE // 10**6} MB"
                elif self._read_more():
                    continue
                raise self._error(problem[0].lower() + problem[1:], at) from None
            return value

    def _place(self, at: int) -> str:
        line = self._line + self._text.count("\n", 0, at)
        return f"{self._name}, line {line}"

    def _error(self, problem: str, at: int) -> InputError:
        return InputError(
            f"{self._place(at)}: this is not JSON ({problem}).\n"
            "Write one array of objects, or one object on each line."
        )
