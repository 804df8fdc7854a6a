"""Some sheets of one source as a single table, which knows where each row came from."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import accumulate

import polars as pl

from maylike.errors import InputError, NoRowsError
from maylike.reading.cells import (
    EXACT_FLOAT_LIMIT,
    column_lists,
    column_names,
    column_text,
    distinct,
    flattened,
    has_blanks,
    is_abridged,
)
from maylike.reading.headers import EVENTS, Layout, plain_name
from maylike.reading.limits import LONGEST_CELL, LONGEST_ID, LONGEST_LIST
from maylike.reading.notes import Note, Tally, worded
from maylike.reading.polls import DoubtError, Polls
from maylike.reading.settings import DataSettings
from maylike.reading.sheets import Sheet, counted, quoted, skip_or_raise, tallied
from maylike.reading.traces import doubtful_ids, doubtful_lists

_JOINED_BY_NAME = ("kind", "market", "origin", "city", "home")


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
    notes: list[Note]
    # For whatever the other pieces of the source have a say in.
    polls: Polls = field(default_factory=Polls)
    is_last: bool = True
    _bad: pl.Series | None = field(default=None, init=False)

    def __contains__(self, column: str) -> bool:
        return column in self.frame.columns

    def others(self, known: Iterable[str]) -> list[str]:
        """The remaining columns, in an order that does not depend on the source's."""
        return sorted(set(self.frame.columns) - set(known))

    def require(self, column: str) -> None:
        """Refuse a sheet that lacks the column. An empty list of dicts lacks none."""
        for sheet, match in zip(self.sheets, self.matches, strict=True):
            if column not in match and sheet.headers:
                chosen = getattr(self.settings, self.layout.setting).get(column)
                wanted = f'{column} column "{chosen}"' if chosen else f'"{column}" column'
                found = ", ".join(map(quoted, sheet.headers[:20]))
                found += " and more" if len(sheet.headers) > 20 else ""
                # A key may first come in a later piece of its file.
                raise (DoubtError if sheet.is_keyed else InputError)(
                    f"{sheet.name}: there is no {wanted} among {found}.\n"
                    f"Name it in the header, or {self.layout.how_to_set(column, 'its header')}."
                    + ("\n`maylike check` guesses which it is." if self.layout is EVENTS else "")
                )
        if column not in self:
            self.frame = self.frame.with_columns(pl.Series(column, [], dtype=pl.String))

    def file_numbers(self) -> pl.Series:
        """For each row, which of the source's files it came from."""
        return pl.concat(
            pl.repeat(sheet.file, sheet.frame.height, dtype=pl.UInt32, eager=True)
            for sheet in self.sheets
        )

    def text(self, column: str) -> pl.Series:
        text = column_text(self.frame[column])
        if not all(sheet.is_ascii for sheet in self.sheets):
            text = column_names(text)
        if column in _JOINED_BY_NAME:
            self.note_lookalikes(text)
        return text

    def note_lookalikes(self, text: pl.Series) -> None:
        names = frozenset(distinct(text).to_list())
        self.notes.append(Tally(("lookalikes", text.name), names, partial(_lookalikes, text.name)))

    def ids(self, column: str, *, required: bool = False) -> pl.Series:
        given = self.frame[column]
        if given.dtype.is_float():
            limit = 2**24 if given.dtype == pl.Float32 else EXACT_FLOAT_LIMIT
            advice = "A float this large has lost digits: load the ids as text."
            self.reject(given.fill_nan(None).abs() >= limit, column, advice=advice)
        elif given.dtype == pl.Boolean or given.dtype.is_nested():
            self.reject(given.is_not_null(), column, advice="An id is text or a whole number.")
        elif given.dtype == pl.String and self._is_from_file:
            advice = "A spreadsheet has dropped its last digits: export the ids again, as text."
            self.reject(is_abridged(given), column, advice=advice)
            self.notes += doubtful_ids(given)
        ids = column_text(given)
        self._reject_longer(ids, column, LONGEST_ID)
        if required and ids.has_nulls():
            self.reject(ids.is_null(), column, "no value")
        return ids

    def id_lists(self, column: str) -> pl.Series:
        given = self.frame[column]
        is_trimmed = given.dtype == pl.String and all(sheet.is_trimmed for sheet in self.sheets)
        if given.dtype == pl.String and given.str.starts_with("[").any():
            # A list that pandas or a database wrote into a CSV cell: ['a', 'b'] or [1, 2].
            inside = given.str.extract(r"^\[([^|]*)\]$")
            joined = inside.str.replace_all(r"""^['"]|['"]$|['"]?, ?['"]?|['"]\s+['"]""", "|")
            given, is_trimmed = joined.fill_null(given).str.strip_chars("|"), False
        self.reject_long_lists(given, column)
        if is_trimmed and _are_plainly_joined(given):
            return given.str.split("|")
        if given.dtype == pl.String:
            self.notes += doubtful_lists(given) if self._is_from_file else []
            given = given.str.split("|")
        lists = given if given.dtype == pl.List(pl.String) else column_lists(given)

        ids = flattened(lists)
        if ids.has_nulls() or has_blanks(ids):
            lists = column_lists(lists)
        if (ids.str.len_bytes() > LONGEST_ID).any():
            longest = lists.list.eval(pl.element().str.len_chars()).list.max()
            problem = f"an id of {{}} is over the limit of {LONGEST_ID:,} characters"
            self.reject(longest > LONGEST_ID, column, problem)
        return lists

    def reject_long_cells(self) -> None:
        # The limit on a line has seen to these.
        if all(sheet.separator for sheet in self.sheets):
            return
        for cells in self.frame:
            if cells.dtype == pl.String:
                self._reject_longer(cells, cells.name, LONGEST_CELL)
            elif cells.dtype == pl.List:
                self.reject_long_lists(cells, cells.name)

    def reject_long_lists(self, given: pl.Series, column: str) -> None:
        """Lists, or text joined by `|`."""
        if given.dtype == pl.List:
            lengths = given.list.len()
        elif given.dtype == pl.String and (given.str.len_bytes() > LONGEST_LIST).any():
            lengths = given.str.count_matches("|", literal=True) + 1
        else:
            return
        problem = f"a list is over the limit of {LONGEST_LIST:,} entries"
        self.reject(lengths > LONGEST_LIST, column, problem)

    def _reject_longer(self, text: pl.Series, column: str, longest: int) -> None:
        # Bytes are known, whereas characters have to be counted.
        if (text.str.len_bytes() > longest).any():
            problem = f"{{}} is over the limit of {longest:,} characters"
            self.reject(text.str.len_chars() > longest, column, problem)

    def place(self, row: int) -> str:
        number, row_in_sheet = self._locate(row)
        return self.sheets[number].place(row_in_sheet)

    def describe(self, rows: pl.Series, column: str, problem: str = "cannot read {}") -> str:
        """Where the first of the marked rows is, and its problem with its value for the `{}`."""
        row = rows.arg_true()[0]
        header = self.matches[self._locate(row)[0]].get(column, column)
        value = quoted(column_text(self.frame[column].slice(row, 1))[0]) if "{}" in problem else ""
        return f'{self.place(row)}: {problem.replace("{}", value)} in column "{header}"'

    def reject(
        self,
        rows: pl.Series,
        column: str,
        problem: str = "cannot read {}",
        advice: str = "",
        kind: str = "",
    ) -> None:
        """Refuse the marked rows, or set them aside if the user chose to skip bad rows.

        `kind` names a problem whose wording varies from piece to piece.
        """
        if not rows.any():
            return
        rows = rows.fill_null(False) if self._bad is None else rows.fill_null(False) & ~self._bad
        if count := int(rows.sum()):
            described = self.describe(rows, column, problem)
            key = (column, kind or (problem, advice))
            note = skip_or_raise(
                described, count, self.settings, advice, key=key, is_last=self.is_last
            )
            self.notes.append(note)
            self._bad = rows if self._bad is None else rows | self._bad

    def note(self, rows: pl.Series, column: str, problem: str, outcome: str) -> None:
        if rows.any():
            before = f"{self.describe(rows, column, problem)} ("
            count = int(rows.sum())
            self.notes.append(tallied(before, count, "row", f"): {outcome}.", (column, problem)))

    def note_missing(self, rows: pl.Series, column: str) -> None:
        """Report the marked values, which are read as missing."""
        self.note(rows, column, "cannot read {}", "read as missing")

    def without_bad_rows(self, checked: pl.DataFrame, *, allow_empty: bool = False) -> pl.DataFrame:
        kept = checked if self._bad is None else checked.filter(~self._bad)
        if kept.is_empty() and not allow_empty:
            raise no_rows_error([sheet.name for sheet in self.sheets], self.notes)
        return kept

    @property
    def _is_from_file(self) -> bool:
        """Ids in a frame, a request or a store have not been through a spreadsheet's hands."""
        return any(sheet.lines is not None and not sheet.is_keyed for sheet in self.sheets)

    def _locate(self, row: int) -> tuple[int, int]:
        starts = [0, *accumulate(sheet.frame.height for sheet in self.sheets)]
        number = bisect_right(starts, row) - 1
        return number, row - starts[number]


def _are_plainly_joined(text: pl.Series) -> bool:
    """Whether no part is empty, and none can be too long."""
    if text.str.starts_with("|").any() or text.str.ends_with("|").any():
        return False
    is_long = text.str.len_bytes() > LONGEST_ID
    # A shorter run than the limit, since the pattern's size grows with it.
    has_long_part = is_long.any() and text.filter(is_long).str.contains(r"[^|]{256}").any()
    return not has_long_part and not text.str.contains("||", literal=True).any()


def no_rows_error(names: Sequence[str], notes: Iterable[Note]) -> InputError:
    name = names[0] + (f" and {counted(len(names) - 1, 'other')}" if len(names) > 1 else "")
    if skipped := [note for note in worded(notes) if note.endswith(": left out.")]:
        return InputError(f"{name}: no row can be read.\n{skipped[0]}")
    return NoRowsError(f"{name}: there are no rows.\nCheck the export that wrote it.")


def _lookalikes(column: str, names: frozenset[str]) -> str:
    spellings: dict[str, str] = {}
    for name in sorted(names):
        if (other := spellings.setdefault(plain_name(name), name)) != name:
            return (
                f'{quoted(other)} and {quoted(name)} in column "{column}" look alike, '
                "but count as different."
            )
    return ""
