"""From a workbook's cells, each of which has its own type, to columns of numbers or of text."""

from dataclasses import replace

import polars as pl

from maylike.reading.cells import column_text
from maylike.reading.headers import Layout
from maylike.reading.settings import DataSettings
from maylike.reading.sheets import Sheet, counted, skip_or_raise

# A spreadsheet keeps 15 digits of a number.
_FIRST_ROUNDED = 10**15
_IDS = ("user", "item", "session", "id", "request", "label", "shown", "candidates")
_BLANK_MEANS = {"action": "a view", "available": "true"}
# A time of day or a duration comes dated on the first day of the workbook's calendar.
_FIRST_DAY = r"^(1899-12-3[01]|1904-01-01) "


def with_plain_columns(sheet: Sheet, layout: Layout, settings: DataSettings) -> Sheet:
    """Each cell of `sheet` is a struct of its `text` and, if it is one, its `number`."""
    match = layout.match(sheet.headers, getattr(settings, layout.setting), sheet.name)
    columns = {ours: sheet.frame.to_series(sheet.headers.index(match[ours])) for ours in match}
    notes = list(sheet.notes)

    for ours in columns.keys() & layout.columns.keys() & _BLANK_MEANS.keys():
        # The library does not tell a formula's error from an empty cell.
        blanks = columns[ours].struct["text"].is_null().arg_true()
        if len(blanks):
            notes.append(
                f"{sheet.place(blanks[0])}: no value or a formula's error in column "
                f'"{match[ours]}" ({counted(len(blanks), "row")}): read as {_BLANK_MEANS[ours]}.'
            )

    is_kept = pl.repeat(True, sheet.frame.height, eager=True)
    for ours in (name for name in _IDS if name in columns and name in layout.columns):
        numbers = columns[ours].struct["number"]
        is_rounded = (numbers.abs() >= _FIRST_ROUNDED).fill_null(False) & is_kept
        if len(rows := is_rounded.arg_true()):
            problem = (
                f"{sheet.place(rows[0])}: the number {numbers[rows[0]]:.15g} in column "
                f'"{match[ours]}" has lost its last digits'
            )
            advice = "A spreadsheet keeps 15 digits: bring the ids into it again, as text."
            notes.append(skip_or_raise(problem, len(rows), settings, advice))
            is_kept &= ~is_rounded

    frame = pl.DataFrame([_plain(cells, settings) for cells in sheet.frame.filter(is_kept)])
    assert sheet.lines is not None
    return replace(sheet, frame=frame, lines=sheet.lines.filter(is_kept), notes=notes)


def _plain(cells: pl.Series, settings: DataSettings) -> pl.Series:
    numbers = cells.struct["number"].alias(cells.name)
    text = cells.struct["text"].alias(cells.name).set(numbers.is_not_null(), None)
    if numbers.count() and not text.count():
        return numbers
    text = text.str.replace(_FIRST_DAY, "")
    # A date with no time of day comes as its midnight.
    is_dated = text.str.contains(r"^\d{4}-\d\d-\d\d \d\d:")
    if text.filter(is_dated).str.ends_with(" 00:00:00").all():
        text = text.str.replace(r"^(\d{4}-\d\d-\d\d) 00:00:00$", "$1")
    written = column_text(numbers)
    if settings.decimal_comma or text.str.contains(r"\d,\d").any():
        # Among decimal commas, 1.234 would be read as thousands.
        written = written.str.replace(r"\.\d{3}$", "${0}0")
    return text.fill_null(written)
