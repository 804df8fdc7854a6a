"""What spreadsheets and databases leave in the text that they export, and is not data."""

import re
from dataclasses import replace

import polars as pl

from maylike.reading.sheets import Sheet

# Among these, NULL is as good a name as any.
_NAMES = ("user", "item", "label")
_SAMPLE = 1000
_RULE = re.compile(r":?-+:?")


def without_traces(sheet: Sheet) -> Sheet:
    """For a sheet of trimmed text, under our column names."""
    frame = sheet.frame.with_columns(
        _plain(text, sheet.may_have_quotes) for text in sheet.frame if text.dtype == pl.String
    )
    if sheet.lines is not None and frame.height and _is_rule(frame.row(0)):
        return replace(sheet, frame=frame.slice(1), lines=sheet.lines.slice(1))
    return replace(sheet, frame=frame)


def doubtful_ids(ids: pl.Series) -> list[str]:
    """Only warnings, as any text may be an id."""
    notes = [
        f'"{blank}" in column "{ids.name}" is read as an id. Leave a missing one blank.'
        for blank in ("NULL", "#N/A", "-")
        if (ids == blank).any()
    ]
    if ids.head(_SAMPLE).str.contains(r"^[1-9]\d{0,2}([,\s]\d{3})+$").any():
        notes.append(f'Column "{ids.name}" has ids written like 1,001, which is not the id 1001.')
    return notes


def doubtful_lists(lists: pl.Series) -> list[str]:
    if lists.head(_SAMPLE).str.contains(r"^[^|]*[,;][^|]*$").any():
        return [f'Only | divides a list, so "a, b" in column "{lists.name}" is one id.']
    return []


def _plain(text: pl.Series, may_have_quotes: bool) -> pl.Series:
    # `is_in` would hash every value, which takes ten times as long.
    blanks = text == "\\N"
    if text.name not in _NAMES:
        blanks |= text == "NULL"
    if blanks.any():
        text = text.set(blanks.fill_null(False), None)
    if may_have_quotes and text.str.starts_with('="').any():
        # A formula that keeps a spreadsheet from dropping leading zeros: ="007".
        text = text.str.replace(r'^="([^"]*)"$', "$1").replace("", None)
    return text


def _is_rule(cells: tuple[object, ...]) -> bool:
    """SQL clients and Markdown underline the header."""
    return all(_RULE.fullmatch(str(cell)) for cell in cells) and "---" in str(cells)
