"""From a source to tables under our column names, ready to be checked."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import polars as pl

from maylike.reading.cells import column_text, first_text, has_blanks, trimmed
from maylike.reading.files import Source, read_sheets
from maylike.reading.formats.importing import imported
from maylike.reading.frames import stack
from maylike.reading.headers import Layout, plain_name, spelling_key
from maylike.reading.limits import check_columns
from maylike.reading.notes import Note, Tally
from maylike.reading.polls import Polls
from maylike.reading.settings import DataSettings
from maylike.reading.sheets import Sheet, StoredSheet, quoted
from maylike.reading.tables import Table
from maylike.reading.traces import without_traces

_ID_COLUMNS = ("user", "item", "session", "id", "request")
_TOTALS = ("total", "totals", "grand total", "sum")
# In bytes: small files share a table until it is this large.
_FULL_BATCH = 64 * 2**20


def read_table(source: Source, layout: Layout, settings: DataSettings) -> Table:
    """All of a source at once."""
    return table_of(list(read_sheets(source, layout, settings)), layout, settings, Polls())


def batches(sheets: Iterable[Sheet], rows: int) -> Iterator[tuple[list[Sheet], bool]]:
    """The sheets for each table, and whether it is the last. No two are of one file."""
    batch: list[Sheet] = []
    height = size = 0.0
    for sheet in sheets:
        if batch and (sheet.file == batch[-1].file or height >= rows or size >= _FULL_BATCH):
            yield batch, False
            batch = []
            height = size = 0
        batch.append(sheet)
        height += sheet.frame.height
        size += sheet.frame.estimated_size() if sheet.is_last else 0
    yield batch, True


def table_of(
    given: Sequence[Sheet],
    layout: Layout,
    settings: DataSettings,
    polls: Polls,
    *,
    is_last: bool = True,
) -> Table:
    chosen = getattr(settings, layout.setting)
    sheets: list[Sheet] = []
    matches = []
    notes: list[Note] = []
    for sheet in given:
        if isinstance(sheet, StoredSheet):
            sheets.append(sheet)
            matches.append({name: name for name in sheet.headers})
            continue
        check_columns(sheet.headers, sheet.name)
        if (mapped := imported(sheet, layout, settings, polls)) is not sheet:
            sheet = replace(mapped, is_trimmed=False, is_ascii=False)
        if sheet.is_keyed:
            sheet = _with_rival_keys(sheet, layout, chosen, polls)
        match = layout.match(sheet.headers, chosen, sheet.name)
        notes += [*sheet.notes, *_header_notes(sheet, match, chosen)]
        sheet = _renamed(sheet, match)
        if sheet.separator and sheet.frame.width:
            sheet = _with_whole_ids(_without_empty_rows(without_traces(sheet)), notes, polls)
            notes += _totals_notes(sheet)
        sheets.append(sheet)
        matches.append(match)
    check_columns(set().union(*matches), sheets[-1].name)
    frame = stack([sheet.frame for sheet in sheets])
    table = Table(layout, settings, sheets, matches, frame, notes, polls, is_last)
    table.reject_long_cells()
    return table


def _with_rival_keys(sheet: Sheet, layout: Layout, chosen: dict[str, str], polls: Polls) -> Sheet:
    """A field that only the file's other pieces have may be the one that a column is read from."""
    claims = layout.claims(sheet.headers, chosen)
    rivals = [
        polls.everything((sheet.file, "keys", ours), (key for _, key in claims.get(ours, ())))
        for ours in {"user", "item", "time", "session", *claims}
    ]
    missing = sorted(frozenset().union(*rivals).difference(sheet.headers))
    blanks = [pl.Series(name, dtype=pl.String).clear(sheet.frame.height) for name in missing]
    return replace(sheet, headers=[*sheet.headers, *missing], frame=sheet.frame.hstack(blanks))


def _header_notes(sheet: Sheet, match: dict[str, str], chosen: dict[str, str]) -> list[Note]:
    renamed = [f'"{match[ours]}" as {ours}' for ours in match if plain_name(match[ours]) != ours]
    notes: list[Note] = []
    if sheet.is_keyed:
        notes.append(Tally("renamed", frozenset(renamed), _renamed_keys))
    elif renamed:
        notes.append(f"Read {', '.join(renamed)}.")
    if "session" in match and match.get("user") == match["session"]:
        notes.append("There is no user column, so each session counts as a user.")
    notes += [
        f'There is no column "{header}", which the config names, so "{match[ours]}" is read.'
        for ours, header in chosen.items()
        if ours in match and spelling_key(header) != spelling_key(match[ours])
    ]
    used = set(match.values())
    for header, column in zip(sheet.headers, sheet.frame, strict=True):
        if header not in used and (column_text(column.head(1000)) != "").any():
            notes.append(f"The column {quoted(header) if header else 'with no name'} is not used.")
    return notes


def _renamed_keys(renamed: frozenset[str]) -> str:
    return f"Read {', '.join(sorted(renamed))}."


def _renamed(sheet: Sheet, match: dict[str, str]) -> Sheet:
    """The matched columns under our names, with their text trimmed."""
    given = {ours: sheet.frame.to_series(sheet.headers.index(match[ours])) for ours in match}
    frame = pl.DataFrame(given or None, height=sheet.frame.height)
    if not sheet.is_trimmed:
        padded = [text.name for text in frame if text.dtype == pl.String and has_blanks(text)]
        frame = frame.with_columns(trimmed(pl.col(padded)))
    return replace(sheet, frame=frame)


def _without_empty_rows(sheet: Sheet) -> Sheet:
    if sheet.lines is None or not all(column.has_nulls() for column in sheet.frame):
        return sheet
    filled = sheet.frame.select(pl.any_horizontal(pl.all().is_not_null())).to_series()
    return replace(sheet, frame=sheet.frame.filter(filled), lines=sheet.lines.filter(filled))


def _with_whole_ids(sheet: Sheet, notes: list[Note], polls: Polls) -> Sheet:
    """pandas makes whole ids floats if one is missing, and then writes every one as `17.0`."""
    for ids in sheet.frame:
        if ids.name not in _ID_COLUMNS or not ids.count():
            continue
        suspect = first_text(ids).endswith(".0")
        are_floats = suspect and ids.str.contains(r"^-?(0|[1-9][0-9]*)\.0$").all()
        if not polls.anywhere((sheet.file, "other ids", ids.name), not are_floats):
            notes.append(f'Every {ids.name} ends in ".0", so they are read as whole numbers.')
            sheet = replace(sheet, frame=sheet.frame.with_columns(ids.str.strip_suffix(".0")))
    return sheet


def _totals_notes(sheet: Sheet) -> list[str]:
    """Only a warning, as "Total" is as good an id as any."""
    last = sheet.frame.height - 1
    labels = [ids[last] for ids in sheet.frame if ids.name in _ID_COLUMNS and len(ids)]
    if sheet.is_last and any(str(label).lower() in _TOTALS for label in labels):
        return [f"{sheet.place(last)} looks like a row of totals, but is read as data."]
    return []
