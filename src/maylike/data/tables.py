"""The sheets of one source as a single table, which knows where each row came from."""

from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import accumulate

import polars as pl

from maylike.data.cells import EXACT_FLOAT_LIMIT, column_lists, column_names, column_text, trimmed
from maylike.data.files import Source, read_sheets
from maylike.data.frames import stack
from maylike.data.headers import Layout, plain_name
from maylike.data.settings import DataSettings
from maylike.data.sheets import Sheet, counted, quoted, skip_or_raise
from maylike.errors import InputError

_ID_COLUMNS = ("user", "item", "session", "id", "request")


@dataclass
class Table:
    """A source while it is checked: our column names, trimmed text, and the types as given.

    Bad rows stay in `frame` until `without_bad_rows`, so a row's position always finds its line.
    """

    layout: Layout
    settings: DataSettings
    sheets: list[Sheet]
    # For each sheet, our column -> its header.
    matches: list[dict[str, str]]
    frame: pl.DataFrame
    notes: list[str]
    _bad: pl.Series | None = field(default=None, init=False)

    def __contains__(self, column: str) -> bool:
        return column in self.frame.columns

    @property
    def name(self) -> str:
        others = len(self.sheets) - 1
        return self.sheets[0].name + (f" and {counted(others, 'other')}" if others else "")

    def others(self, known: Iterable[str]) -> list[str]:
        """The remaining columns, in an order that does not depend on the source's."""
        return sorted(set(self.frame.columns) - set(known))

    def require(self, column: str) -> None:
        """Refuse a sheet that lacks the column."""
        for sheet, match in zip(self.sheets, self.matches, strict=True):
            if column not in match and sheet.headers:
                chosen = getattr(self.settings, self.layout.setting).get(column)
                wanted = f'{column} column "{chosen}"' if chosen else f'"{column}" column'
                found = ", ".join(map(quoted, sheet.headers[:20]))
                raise InputError(
                    f"{sheet.name}: there is no {wanted} among {found}.\n"
                    f"Name it in the header, or {self.layout.how_to_set(column, 'its header')}."
                )
        if column not in self:
            self.frame = self.frame.with_columns(pl.Series(column, [], dtype=pl.String))

    def require_users(self) -> None:
        """Refuse a sheet with no users, unless its sessions can stand in for them."""
        for sheet, match in zip(self.sheets, self.matches, strict=True):
            if "user" not in match and "session" in match and not self.settings.columns.get("user"):
                match["user"] = match["session"]
                self.notes.append(f"{sheet.name} has no user column, so each session is a user.")
                borrowed = pl.Series(["user" not in m or m is match for m in self.matches])
                users = column_text(self.frame["session"])
                if "user" in self:
                    own = column_text(self.frame["user"])
                    users = users.zip_with(borrowed.gather(self.sheet_numbers()), own)
                self.frame = self.frame.with_columns(user=users)
        self.require("user")

    def sheet_numbers(self) -> pl.Series:
        """For each row, the position of its sheet."""
        return pl.concat(
            pl.repeat(number, sheet.frame.height, dtype=pl.UInt32, eager=True)
            for number, sheet in enumerate(self.sheets)
        )

    def text(self, column: str) -> pl.Series:
        return column_names(column_text(self.frame[column]))

    def ids(self, column: str, *, required: bool = False) -> pl.Series:
        given = self.frame[column]
        if given.dtype.is_float():
            limit = 2**24 if given.dtype == pl.Float32 else EXACT_FLOAT_LIMIT
            advice = "A float this large has lost digits: load the ids as text."
            self.reject(given.fill_nan(None).abs() >= limit, column, advice=advice)
        elif given.dtype == pl.Boolean or given.dtype.is_nested():
            self.reject(given.is_not_null(), column, advice="An id is text or a whole number.")
        ids = column_text(given)
        if required and ids.has_nulls():
            self.reject(ids.is_null(), column, "no value")
        return ids

    def id_lists(self, column: str) -> pl.Series:
        given = self.frame[column]
        if given.dtype == pl.String and given.str.starts_with("[").any():
            # A list that pandas or a database wrote into a CSV cell: ["a", "b"] or [1, 2].
            inside = given.str.extract(r"^\[([^|]*)\]$")
            given = inside.str.replace_all(
                r"""^['"]|['"]$|['"]?, ?['"]?|['"] ['"]""", "|"
            ).fill_null(given)
        return column_lists(given)

    def place(self, row: int) -> str:
        number, row_in_sheet = self._locate(row)
        return self.sheets[number].place(row_in_sheet)

    def describe(self, rows: pl.Series, column: str, problem: str = "cannot read {}") -> str:
        """Where the first of the marked rows is, and its problem with its value for the `{}`."""
        row = rows.arg_true()[0]
        header = self.matches[self._locate(row)[0]].get(column, column)
        value = quoted(column_text(self.frame[column].slice(row, 1))[0])
        return f'{self.place(row)}: {problem.replace("{}", value)} in column "{header}"'

    def reject(
        self, rows: pl.Series, column: str, problem: str = "cannot read {}", advice: str = ""
    ) -> None:
        """Refuse the marked rows, or set them aside if the user chose to skip bad rows."""
        if not rows.any():
            return
        rows = rows.fill_null(False) if self._bad is None else rows.fill_null(False) & ~self._bad
        if count := int(rows.sum()):
            described = self.describe(rows, column, problem)
            self.notes.append(skip_or_raise(described, count, self.settings, advice))
            self._bad = rows if self._bad is None else rows | self._bad

    def note_missing(self, rows: pl.Series, column: str) -> None:
        """Report the marked values, which are read as missing."""
        if rows.any():
            count = counted(int(rows.sum()), "row")
            self.notes.append(f"{self.describe(rows, column)} ({count}): read as missing.")

    def without_bad_rows(self, checked: pl.DataFrame, *, allow_empty: bool = False) -> pl.DataFrame:
        kept = checked if self._bad is None else checked.filter(~self._bad)
        if kept.is_empty() and not allow_empty:
            skipped = [note for note in self.notes if note.endswith(": left out.")]
            if skipped:
                raise InputError(f"{self.name}: no row can be read.\n{skipped[0]}")
            raise InputError(f"{self.name}: there are no rows.\nCheck the export that wrote it.")
        return kept

    def _locate(self, row: int) -> tuple[int, int]:
        starts = [0, *accumulate(sheet.frame.height for sheet in self.sheets)]
        number = bisect_right(starts, row) - 1
        return number, row - starts[number]


def read_table(source: Source, layout: Layout, settings: DataSettings) -> Table:
    chosen = getattr(settings, layout.setting)
    sheets, matches, notes = [], [], []
    for sheet in read_sheets(source, layout, settings):
        match = layout.match(sheet.headers, chosen, sheet.name)
        notes += sheet.notes + _header_notes(sheet, match)
        sheet = _tidy(sheet, match)
        if sheet.separator:
            sheet = _restore_whole_ids(sheet, notes)
        sheets.append(sheet)
        matches.append(match)
    frame = stack([sheet.frame for sheet in sheets])
    return Table(layout, settings, sheets, matches, frame, list(dict.fromkeys(notes)))


def _header_notes(sheet: Sheet, match: dict[str, str]) -> list[str]:
    renamed = [
        f'"{header}" as {ours}' for ours, header in match.items() if plain_name(header) != ours
    ]
    notes = [f"Read {', '.join(renamed)}."] if renamed else []
    for header, column in zip(sheet.headers, sheet.frame, strict=True):
        if header not in match.values() and (column_text(column.head(1000)) != "").any():
            notes.append(f"The column {quoted(header) if header else 'with no name'} is not used.")
    return notes


def _tidy(sheet: Sheet, match: dict[str, str]) -> Sheet:
    """The matched columns under our names, with text trimmed and a file's empty rows gone."""
    given = {ours: sheet.frame.to_series(sheet.headers.index(match[ours])) for ours in match}
    frame = pl.DataFrame(given, height=sheet.frame.height).with_columns(trimmed(pl.col(pl.String)))
    lines = sheet.lines
    if sheet.separator and lines is not None and given and all(c.has_nulls() for c in frame):
        filled = frame.select(pl.any_horizontal(pl.all().is_not_null())).to_series()
        frame, lines = frame.filter(filled), lines.filter(filled)
    return replace(sheet, frame=frame, lines=lines)


def _restore_whole_ids(sheet: Sheet, notes: list[str]) -> Sheet:
    """pandas makes whole ids floats if one is missing, and then writes every one as `17.0`."""
    for ids in sheet.frame:
        if ids.name not in _ID_COLUMNS or not (ids.first(ignore_nulls=True) or "").endswith(".0"):
            continue
        if ids.str.contains(r"^-?(0|[1-9][0-9]*)\.0$").all():
            notes.append(f'Every {ids.name} ends in ".0", so they are read as whole numbers.')
            sheet = replace(sheet, frame=sheet.frame.with_columns(ids.str.strip_suffix(".0")))
    return sheet
