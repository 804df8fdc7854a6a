"""Excel and OpenDocument workbooks. `shop.xlsx#March` names one sheet, and `shop.xlsx#*` all."""

import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import reduce
from itertools import combinations
from pathlib import Path

import fastexcel
import polars as pl

from maylike.errors import InputError
from maylike.reading.cells import trimmed
from maylike.reading.header_rows import HEAD_ROWS, HeaderScore, header_score
from maylike.reading.headers import EVENTS, LABELS, Layout, spelling_key
from maylike.reading.limits import MOST_SHEET_CELLS
from maylike.reading.settings import DataSettings
from maylike.reading.sheets import Sheet, quoted
from maylike.reading.streams import DAMAGE
from maylike.reading.workbook_cells import with_plain_columns

_NAME = re.compile(r"(.*\.(?:xlsx|xlsm|xlsb|xls|ods))(?:#(.+))?", re.IGNORECASE)
_SPAN = re.compile(r'dimension ref="(?:\w+:)?([A-Z]{1,3})([0-9]{1,9})"')
# Above any sheet's last row.
_TAB_ROWS = 2**32
_LINE = "line"


@dataclass(frozen=True)
class WorkbookSheet(Sheet):
    """Each of `lines` is a row's number, plus `_TAB_ROWS` for each of `tabs` before its own."""

    tabs: tuple[str, ...] = ()

    def place(self, row: int) -> str:
        assert self.lines is not None
        tab, number = divmod(self.lines[row], _TAB_ROWS)
        return f"{self.tabs[tab]}, row {number}"


@dataclass(frozen=True)
class _Tab:
    """One of a workbook's sheets. `text` starts at row 1, and `row` is the header's number."""

    name: str
    is_visible: bool
    text: pl.DataFrame
    row: int
    score: HeaderScore

    @property
    def headers(self) -> dict[str, str]:
        """For each column of `text` that is in use, its header."""
        used = (cells for cells in self.text.slice(self.row - 1) if cells.count())
        return {cells.name: cells[0] or "" for cells in used}


def workbook_file(path: Path) -> Path | None:
    """The path without the sheet that it names, or None if it is not a workbook's."""
    found = _NAME.fullmatch(path.name)
    return path.with_name(found[1]) if found else None


def read_workbook(path: Path, layout: Layout, settings: DataSettings) -> Sheet:
    """The sheets that `path` names, or else those that hold this kind of table."""
    file = workbook_file(path) or path
    wanted = path.name[len(file.name) + 1 :]
    with _opening(file):
        _check_span(file)
        # Given a path, the library would trust its ending, which exports often get wrong.
        book = fastexcel.read_excel(file.read_bytes())
        names = _named(book.sheet_names, wanted, file) if wanted else book.sheet_names
        tabs = [tab for name in names if (tab := _load(book, name, layout, settings))]
    if not tabs:
        raise InputError(f"{path}: the workbook is empty.\nCheck the export that wrote it.")
    if not wanted:
        tabs = _holding(tabs, layout, settings)
    if len({tuple(map(spelling_key, tab.headers.values())) for tab in tabs}) > 1:
        raise _ambiguous(file, tabs, layout, "have different columns")
    with _opening(file):
        bodies = [_body(book, tab, file) for tab in tabs]
    if not wanted:
        _refuse_copies(file, tabs, bodies, layout)

    labels = tuple(f"{file}, sheet {quoted(tab.name)}" for tab in tabs)
    notes = [
        f"{label}: the header is on row {tab.row}; what is above is ignored."
        for label, tab in zip(labels, tabs, strict=True)
        if any(cells.count() for cells in tab.text.head(tab.row - 1))
    ]
    if len(book.sheet_names) > 1:
        notes.insert(0, f"{file}: read {_listed(tabs)} of {len(book.sheet_names):,} sheets.")
    body = pl.concat(
        body.with_columns(pl.col(_LINE) + number * _TAB_ROWS) for number, body in enumerate(bodies)
    )
    headers = list(tabs[0].headers.values())
    name = labels[0] if len(tabs) == 1 else str(path)
    sheet = WorkbookSheet(name, headers, body.drop(_LINE), body[_LINE], notes=notes, tabs=labels)
    return with_plain_columns(sheet, layout, settings)


@contextmanager
def _opening(file: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, fastexcel.FastExcelError, pl.exceptions.PanicException) as error:
        reason = getattr(error, "strerror", None) or str(error).partition("\n")[0]
        raise InputError(
            f"{file}: cannot open the workbook: {reason.removeprefix('calamine error: ')}.\n"
            "Check that it is complete and has no password. If it is text, end its name in .csv."
        ) from None


def _check_span(file: Path) -> None:
    """The library holds every cell up to the farthest, and aborts if memory cannot."""
    heads = []
    # Damage is for the library to word.
    with suppress(*DAMAGE), zipfile.ZipFile(file) as archive:
        heads = [
            archive.open(name).read(4096) for name in archive.namelist() if "/worksheets/" in name
        ]
    for letters, rows in _SPAN.findall(b"".join(heads).decode(errors="replace")):
        columns = reduce(lambda count, letter: 26 * count + ord(letter) - ord("@"), letters, 0)
        if columns * int(rows) > MOST_SHEET_CELLS:
            raise InputError(
                f"{file}: a sheet reaches cell {letters}{rows}, and the limit is "
                f"{MOST_SHEET_CELLS:,} cells.\n"
                "Delete the rows and columns beyond the table, or save it as CSV."
            )


def _named(names: list[str], wanted: str, file: Path) -> list[str]:
    if found := [
        name for name in names if fnmatchcase(name.lower().strip(), wanted.lower().strip())
    ]:
        return found
    listed = ", ".join(map(quoted, names))
    raise InputError(f"{file}: there is no sheet {quoted(wanted)}.\nChoose from: {listed}.")


def _cells(book: fastexcel.ExcelReader, name: str, kind: fastexcel.DType) -> fastexcel.ExcelSheet:
    return book.load_sheet(name, header_row=None, skip_rows=0, dtypes=kind)


def _load(
    book: fastexcel.ExcelReader, name: str, layout: Layout, settings: DataSettings
) -> _Tab | None:
    cells = _cells(book, name, "string")
    text = cells.to_polars().select(trimmed(pl.all()))
    if not any(column.count() for column in text):
        return None
    is_filled = text.select(pl.any_horizontal(pl.all().is_not_null())).to_series()
    chosen = getattr(settings, layout.setting)
    best_row, best = 0, HeaderScore()
    for row in is_filled.arg_true().head(HEAD_ROWS):
        score = header_score([cell for cell in text.row(row) if cell], layout, chosen)
        if score > best:
            best_row, best = row, score
        if best.is_certain:
            break
    return _Tab(name, cells.visible == "visible", text, best_row + 1, best)


def _holding(tabs: list[_Tab], layout: Layout, settings: DataSettings) -> list[_Tab]:
    """The sheets likeliest to hold the table. With none, the nearest, to say what it lacks."""

    def is_another_table(tab: _Tab) -> bool:
        # Events have all that items or requests need, and so have labels for requests.
        headers = list(tab.headers.values())
        return len(layout.required) < 2 and any(
            header_score(headers, other, settings.columns).is_complete for other in (EVENTS, LABELS)
        )

    def likelihood(tab: _Tab) -> tuple[bool, ...]:
        has_rows = tab.text.height > tab.row
        is_named = spelling_key(tab.name) in (layout.noun, layout.noun.removesuffix("s"))
        return tab.is_visible, has_rows, is_named, not is_another_table(tab)

    complete = [tab for tab in tabs if tab.score.is_complete]
    if not complete:
        return [max(tabs, key=lambda tab: (tab.is_visible, tab.score))]
    best = max(map(likelihood, complete))
    return [tab for tab in complete if likelihood(tab) == best]


def _listed(tabs: list[_Tab]) -> str:
    return ", ".join(quoted(tab.name) for tab in tabs)


def _ambiguous(file: Path, tabs: list[_Tab], layout: Layout, problem: str) -> InputError:
    return InputError(
        f"{file}: the sheets {_listed(tabs)} could each hold the {layout.noun}, but {problem}.\n"
        f'Name the one to read, as in "{file}#{tabs[0].name}".'
    )


def _refuse_copies(
    file: Path, tabs: list[_Tab], bodies: list[pl.DataFrame], layout: Layout
) -> None:
    """Sheets with the same columns are parts of one table, unless one was copied from another."""
    rows = [body.drop(_LINE).hash_rows() for body in bodies]
    for (first, ours), (second, theirs) in combinations(zip(tabs, rows, strict=True), 2):
        fewer, more = sorted((ours, theirs), key=len)
        if fewer.is_in(more.implode()).sum() > len(fewer) / 2:
            raise _ambiguous(file, [first, second], layout, "repeat each other's rows")


def _body(book: fastexcel.ExcelReader, tab: _Tab, file: Path) -> pl.DataFrame:
    """The filled rows below the header, with each cell as its `text` and its `number`.

    The library reads a column as one type. As text it rounds numbers, as numbers it also takes
    text such as 007, and as flags it takes only numbers and flags. Together they tell a cell.
    """
    text, headers = tab.text, tab.headers
    if file.suffix.lower() == ".ods":
        # There a time of day has no text, and is read only as a duration.
        clocks = (
            _cells(book, tab.name, "duration")
            .to_polars()
            .select(pl.all() + pl.datetime(1899, 12, 31))
        )
        text = text.select(
            pl.col(each.name).fill_null(each.dt.to_string("%F %T%.f")) for each in clocks
        )
    numbers = _cells(book, tab.name, "float").to_polars()
    flags = _cells(book, tab.name, "boolean").to_polars()
    cells = []
    for position, name in enumerate(headers):
        is_number = flags[name].is_not_null() & ~text[name].is_in(["true", "false"])
        number = pl.when(is_number).then(numbers[name])
        cells.append(pl.struct(text=text[name], number=number).alias(str(position)))
    body = pl.select(cells).with_columns(pl.int_range(1, pl.len() + 1).alias(_LINE))

    is_data = pl.any_horizontal(pl.col(list(headers)).is_not_null())
    if len(headers) > 1:
        # Tables pasted end to end repeat their header.
        is_data &= pl.any_horizontal(
            pl.col(name).fill_null("") != header for name, header in headers.items()
        )
    return body.slice(tab.row).filter(text.slice(tab.row).select(is_data).to_series())
