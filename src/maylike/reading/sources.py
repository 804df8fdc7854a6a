"""From a source to one table under our column names, ready to be checked."""

from dataclasses import replace

import polars as pl

from maylike.reading.cells import column_text, first_text, trimmed
from maylike.reading.files import Source, StoredSheet, read_sheets
from maylike.reading.formats.importing import imported
from maylike.reading.frames import stack
from maylike.reading.headers import Layout, plain_name, spelling_key
from maylike.reading.settings import DataSettings
from maylike.reading.sheets import Sheet, quoted
from maylike.reading.tables import Table

_ID_COLUMNS = ("user", "item", "session", "id", "request")
_TOTALS = ("total", "totals", "grand total", "sum")


def read_table(source: Source, layout: Layout, settings: DataSettings) -> Table:
    chosen = getattr(settings, layout.setting)
    sheets: list[Sheet] = []
    matches = []
    notes = []
    for sheet in read_sheets(source, layout, settings):
        if isinstance(sheet, StoredSheet):
            sheets.append(sheet)
            matches.append({name: name for name in sheet.headers})
            continue
        sheet = imported(sheet, layout, settings)
        match = layout.match(sheet.headers, chosen, sheet.name)
        notes += sheet.notes + _header_notes(sheet, match, chosen)
        sheet = _renamed(sheet, match)
        if sheet.separator and sheet.frame.width:
            sheet = _with_whole_ids(_without_empty_rows(sheet), notes)
            notes += _totals_notes(sheet)
        sheets.append(sheet)
        matches.append(match)
    frame = stack([sheet.frame for sheet in sheets])
    return Table(layout, settings, sheets, matches, frame, list(dict.fromkeys(notes)))


def _header_notes(sheet: Sheet, match: dict[str, str], chosen: dict[str, str]) -> list[str]:
    renamed = [f'"{match[ours]}" as {ours}' for ours in match if plain_name(match[ours]) != ours]
    notes = [f"Read {', '.join(renamed)}."] if renamed else []
    if "session" in match and match.get("user") == match["session"]:
        notes.append("There is no user column, so each session counts as a user.")
    notes += [
        f'There is no column "{header}", which the config names, so "{match[ours]}" is read.'
        for ours, header in chosen.items()
        if ours in match and spelling_key(header) != spelling_key(match[ours])
    ]
    for header, column in zip(sheet.headers, sheet.frame, strict=True):
        if header not in match.values() and (column_text(column.head(1000)) != "").any():
            notes.append(f"The column {quoted(header) if header else 'with no name'} is not used.")
    return notes


def _renamed(sheet: Sheet, match: dict[str, str]) -> Sheet:
    """The matched columns under our names, with their text trimmed."""
    given = {ours: sheet.frame.to_series(sheet.headers.index(match[ours])) for ours in match}
    frame = pl.DataFrame(given or None, height=sheet.frame.height)
    return replace(sheet, frame=frame.with_columns(trimmed(pl.col(pl.String))))


def _without_empty_rows(sheet: Sheet) -> Sheet:
    if sheet.lines is None or not all(column.has_nulls() for column in sheet.frame):
        return sheet
    filled = sheet.frame.select(pl.any_horizontal(pl.all().is_not_null())).to_series()
    return replace(sheet, frame=sheet.frame.filter(filled), lines=sheet.lines.filter(filled))


def _with_whole_ids(sheet: Sheet, notes: list[str]) -> Sheet:
    """pandas makes whole ids floats if one is missing, and then writes every one as `17.0`."""
    for ids in sheet.frame:
        suspect = ids.name in _ID_COLUMNS and first_text(ids).endswith(".0")
        if suspect and ids.str.contains(r"^-?(0|[1-9][0-9]*)\.0$").all():
            notes.append(f'Every {ids.name} ends in ".0", so they are read as whole numbers.')
            sheet = replace(sheet, frame=sheet.frame.with_columns(ids.str.strip_suffix(".0")))
    return sheet


def _totals_notes(sheet: Sheet) -> list[str]:
    """Only a warning, as "Total" is as good an id as any."""
    last = sheet.frame.height - 1
    labels = [ids[last] for ids in sheet.frame if ids.name in _ID_COLUMNS and len(ids)]
    if any(str(label).lower() in _TOTALS for label in labels):
        return [f"{sheet.place(last)} looks like a row of totals, but is read as data."]
    return []
