import zipfile
from datetime import date, datetime, time
from pathlib import Path

import pytest
import xlsxwriter

from maylike.errors import InputError
from maylike.reading.events import read_events
from maylike.reading.items import read_items
from maylike.reading.labels import read_labels
from maylike.reading.requests import read_requests
from maylike.reading.settings import DataSettings

HEADER = ["User ID", "Item ID", "Time"]
MARCH = [HEADER, [17, "007", datetime(2026, 3, 4, 5, 6, 7)], ["NA", 8, datetime(2026, 3, 5)]]
APRIL = [HEADER, [17, 9, datetime(2026, 4, 1, 12)]]
CLEAN = "user,item,time\n17,007,2026-03-04T05:06:07\nNA,8,2026-03-05\n"
ITEMS = [["id", "name", "price"], ["007", "Inn", 80.5], [8, "Hut", 20]]
COVER = [["Export of the shop"], ["Product", "Bookings"], ["Made on", date(2026, 5, 1)]]
FORMATS = {datetime: "dd/mm/yyyy hh:mm", date: "d mmm yy", time: "hh:mm"}


@pytest.fixture
def book(write):
    """Sheets by name. A tuple is a formula's result, and a name in brackets hides its sheet."""

    def book(sheets, **options):
        with xlsxwriter.Workbook("shop.xlsx", options) as workbook:
            formats = {kind: workbook.add_format({"num_format": f}) for kind, f in FORMATS.items()}
            for name, rows in sheets.items():
                sheet = workbook.add_worksheet(name)
                if name.startswith("("):
                    sheet.hide()
                for row, cells in enumerate(rows):
                    for column, cell in enumerate(cells):
                        if isinstance(cell, tuple):
                            sheet.write_formula(row, column, "=A1", None, *cell)
                        else:
                            sheet.write(row, column, cell, formats.get(type(cell)))
        return "shop.xlsx"

    return book


@pytest.mark.parametrize(
    "sheets",
    [
        {"Sheet1": MARCH},
        {"Sheet1": [["Events in March"], [], *MARCH]},
        {"Sheet1": [[], *([None, row[0], None, *row[1:]] for row in MARCH), [], [" "]]},
        {"Sheet1": [*MARCH[:2], [], HEADER, MARCH[2]]},
        {"Cover": COVER, "Empty": [], "Log": MARCH, "Stock": ITEMS},
        {"Log": MARCH, "(Old)": APRIL, "Next": [HEADER]},
        {"Draft": APRIL, "Events": MARCH},
    ],
)
def test_a_workbook_reads_as_the_clean_file(book, write, sheets):
    assert read_events(book(sheets)).table.equals(read_events(write(CLEAN)).table)


@pytest.mark.parametrize("options", [{}, {"date_1904": True}])
def test_a_date_cell_joins_a_time_cell(book, options):
    rows = [["user", "item", "date", "time"], ["u", "a", date(2026, 3, 4), time(18, 30)]]
    settings = DataSettings(timezone="Asia/Shanghai")
    events = read_events(book({"Log": rows}, **options), settings)
    assert events.table["time"].to_list() == [1_772_620_200_000_000]


def test_each_table_finds_its_own_sheet(book):
    name = book(
        {
            "A": MARCH,
            "B": ITEMS,
            "C": [["user", "intent"], [17, True]],
            "D": [["user", "candidates"], [17, 8], [18, "8|007"]],
        }
    )
    assert read_items(name).table.rows() == [("007", "Inn", 80.5), ("8", "Hut", 20.0)]
    assert read_labels(name).table.rows() == [("17", "true")]
    assert read_requests(name).table.rows() == [("17", ["8"]), ("18", ["8", "007"])]


def test_monthly_sheets_are_one_log(book):
    name = book({"Cover": COVER, "2026 March": MARCH, "2026 April": [["April"], *APRIL]})
    events = read_events(name)
    assert events.table["item"].to_list() == ["007", "8", "9"]
    assert events.notes[0] == 'shop.xlsx: read "2026 March", "2026 April" of 3 sheets.'
    assert read_events(f"{name}#2026*").table.equals(events.table)
    assert read_events(f"{name}#2026 april").table["item"].to_list() == ["9"]
    with pytest.raises(InputError, match=r'no sheet "May".\nChoose from: "Cover", "2026 March"'):
        read_events(f"{name}#May")


@pytest.mark.parametrize(
    ("other", "problem"),
    [(MARCH[:2], "repeat each other's rows"), ([["user", "item"], [1, 2]], "different columns")],
)
def test_rival_sheets_are_refused_with_the_way_to_choose(book, other, problem):
    name = book({"Log": MARCH, "Other": other})
    with pytest.raises(InputError, match=f'"Log", "Other" .* {problem}.\n.*"shop.xlsx#Log"'):
        read_events(name)
    assert read_events(f"{name}#Log").table.height == 2


def test_errors_name_the_sheet_and_the_row(book):
    name = book({"March": MARCH, "April": [[], ["Title"], *APRIL, [], [1, ("#N/A",), 1775e6]]})
    with pytest.raises(InputError, match=r'^shop.xlsx, sheet "April", row 6: .* no value'):
        read_events(name)
    with pytest.raises(InputError, match=r'sheet "Stock": there is no "user" column among "id"'):
        read_events(book({"Stock": ITEMS}))
    with pytest.raises(InputError, match="the workbook is empty"):
        read_events(book({"Sheet1": []}))


def test_an_id_that_lost_digits_is_a_bad_row(book):
    rows = [["user", "item"], [999_999_999_999_999, "1234567890123456"], [1234567890123450, "b"]]
    name = book({"Log": rows})
    with pytest.raises(InputError, match=r'row 3: .* column "user" has lost its last digits'):
        read_events(name)
    events = read_events(name, DataSettings(skip_bad_rows=True))
    assert events.table.rows() == [("999999999999999", "1234567890123456", "view")]


def test_cells_of_mixed_types_keep_their_values(book):
    rows = [
        ["item", "price", "lat", "available", "zip", "opened"],
        ["a", 1.234, 48.12345678901234, True, "01067", date(2020, 1, 2)],
        ["b", "2,50 €", 1e-12, 0, 10115, None],
        ["c", ("#DIV/0!",), (3,), ("#N/A",), None, "soon"],
    ]
    items = read_items(book({"Stock": rows}))
    assert items.table.rows() == [
        ("a", 48.12345678901234, 1.234, True, "2020-01-02", "01067"),
        ("b", 1e-12, 2.5, False, None, "10115"),
        ("c", 3.0, None, None, "soon", None),
    ]
    assert 'row 4: no value or a formula\'s error in column "available"' in items.notes[0]


def test_an_open_document_sheet_is_read(write):
    def row(*cells):
        cells = "".join(f"<table:table-cell office:value-type={cell}/>" for cell in cells)
        return f"<table:table-row>{cells}</table:table-row>"

    header = row(*(f'"string" office:string-value="{n}"' for n in ("user", "item", "date", "time")))
    event = row(
        '"float" office:value="17"',
        '"string" office:string-value="007"',
        '"date" office:date-value="2026-03-04"',
        '"time" office:time-value="PT05H06M07S"',
    )
    with zipfile.ZipFile("shop.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr(
            "content.xml", f'<table:table table:name="Log">{header}{event}</table:table>'
        )
    assert read_events("shop.ods").table.equals(read_events(write(CLEAN)).table.head(1))


def test_a_stray_cell_far_away_is_refused_before_it_fills_memory(write):
    with xlsxwriter.Workbook("far.xlsx") as workbook:
        workbook.add_worksheet().write("XFD1048576", "x")
    with pytest.raises(InputError, match="a sheet reaches cell XFD1048576"):
        read_events("far.xlsx")


def test_a_damaged_workbook_is_refused(book, write):
    whole = Path(book({"Log": MARCH})).read_bytes()
    with pytest.raises(InputError, match=r"^cut.xlsx: cannot open the workbook"):
        read_events(write(whole[:-200], "cut.xlsx"))
    assert read_events(write(whole, "misnamed.XLS")).table.height == 2
