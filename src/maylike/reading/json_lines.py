"""JSON Lines, and a JSON array of the same objects.

Polars' reader guesses one type for each field, which rounds long ids and garbles a field that is
a list on some lines and text on others. The standard library also takes the NaN that it writes.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

import polars as pl

from maylike.errors import InputError
from maylike.reading.frames import frame_of_rows, sheet_of
from maylike.reading.settings import DataSettings
from maylike.reading.sheets import Sheet, quoted, skip_or_raise


def read_json_lines(text: str, name: str, settings: DataSettings) -> Sheet:
    if re.match(r"\s*\[", text):
        return _read_array(text, name)
    lines: list[int] = []
    problems: list[str] = []

    def objects() -> Iterator[dict[str, Any]]:
        for number, line in enumerate(text.split("\n"), start=1):
            if (row := _object(line)) is not None:
                lines.append(number)
                yield row
            elif line.strip():
                problems.append(f"{name}, line {number}: {quoted(line)} is not a JSON object")

    frame = frame_of_rows(objects())
    advice = "JSON Lines has one whole object on each line."
    notes = [skip_or_raise(problems[0], len(problems), settings, advice)] if problems else []
    return Sheet(name, frame.columns, frame, pl.Series(lines, dtype=pl.Int64), notes=notes)


def _object(line: str) -> dict[str, Any] | None:
    try:
        value = json.loads(line)
    except ValueError:
        return None
    return value if isinstance(value, dict) else None


def _read_array(text: str, name: str) -> Sheet:
    try:
        rows = json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(
            f"{name}, line {error.lineno}: this is not JSON ({error.msg.lower()}).\n"
            "Write one array of objects, or one object on each line."
        ) from None
    return sheet_of(rows, name)
