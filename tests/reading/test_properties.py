"""Any table reads the same in every form that people save it in, and no file causes a crash."""

import csv
import gzip
import io
import json
from contextlib import suppress
from datetime import UTC, datetime

import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

from maylike.errors import MaylikeError
from maylike.reading.events import read_events
from maylike.reading.items import read_items
from maylike.reading.labels import read_labels
from maylike.reading.requests import read_requests
from maylike.reading.settings import DataSettings

SEEDED = settings(derandomize=True, deadline=None, database=None, max_examples=40)

IDS = st.sampled_from(["007", "7", "NA", "1e5", "三亚", "a/v;x", 'the "Inn", Bonn', "a\nb", "=1+1"])
# A day above 12 settles the order of day and month.
TIMES = st.datetimes(datetime(2020, 1, 1), datetime(2030, 1, 1)).map(
    lambda time: time.replace(day=13 + time.day % 15, microsecond=0, fold=0)
)
VALUES = {
    "user": IDS,
    "item": IDS,
    "label": IDS,
    "time": TIMES,
    "action": st.sampled_from(["view", "book"]),
    "price": st.integers(0, 10**9).map(lambda cents: cents / 100),
}
TABLES = {
    read_events: ("user", "item", "time", "action", "price"),
    read_items: ("item", "price"),
    read_labels: ("user", "label", "time"),
    read_requests: ("user", "time"),
}
CASES = [str, str.upper, str.title, " {} ".format]
CLOCKS = [
    "%Y-%m-%dT%H:%M:%SZ",
    "%d.%m.%Y %H:%M:%S",
    "%m/%d/%Y %I:%M:%S %p",
    "%d %b %Y, %H:%M:%S",
    "%a %b %d %H:%M:%S %Y",
    "%Y年%m月%d日 %H:%M:%S",
]
AMOUNTS = [
    repr,
    "${:,.2f}".format,
    lambda price: f"{price:,.2f} €".translate(str.maketrans(",.", ".,")),
    lambda price: f"{price:,.2f}".translate(str.maketrans(",.", "\xa0,")),
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("forms")


def as_text_file(rows, choose, encoding):
    out = io.StringIO()
    separator = choose(",;\t|")
    quoting = choose([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    end = choose(["\n", "\r\n"])
    out.write(choose(["", f"sep={separator}{end}", f"Export of the shop{end}{end}"]))
    writer = csv.writer(out, delimiter=separator, quoting=quoting, lineterminator=end)
    for row in rows:
        writer.writerows([row, *choose([[], [[]], [[""] * len(row)]])])
    return out.getvalue().encode(encoding)


def as_json_lines(rows, choose, encoding):
    is_escaped = choose([True, False])
    objects = (dict(zip(rows[0], row, strict=True)) for row in rows[1:])
    lines = (json.dumps(each, ensure_ascii=is_escaped) for each in objects)
    return choose(["\n", "\r\n", "\n\n"]).join(lines).encode(encoding)


def as_workbook(rows, choose, encoding):
    out = io.BytesIO()
    options = {"strings_to_formulas": False, "default_date_format": "d/m/yy h:mm"}
    with xlsxwriter.Workbook(out, options | {"in_memory": True}) as book:
        if choose([True, False]):
            book.add_worksheet().write(0, 0, "Export of the shop")
        sheet, top, left = book.add_worksheet(), choose([0, 3]), choose([0, 2])
        for number, row in enumerate(rows):
            sheet.write_row(top + number, left, row)
    return out.getvalue()


WRITERS = {"csv": as_text_file, "jsonl": as_json_lines, "xlsx": as_workbook}


@st.composite
def saved_tables(draw, columns, ending):
    """Clean rows, and the bytes and encoding of the same in some form."""

    def choose(choices):
        return draw(st.sampled_from(list(choices)))

    row = st.fixed_dictionaries({name: VALUES[name] for name in columns})
    clean = draw(st.lists(row, min_size=1, max_size=5, unique_by=lambda row: row[columns[0]]))
    clock = choose(CLOCKS)
    clocks = [lambda time: time.strftime(clock), lambda time: time.replace(tzinfo=UTC).timestamp()]
    spell = {
        "time": choose(clocks + [lambda time: time] * (ending == "xlsx")),
        "price": choose(AMOUNTS + [float] * (ending != "csv")),
        "action": choose(CASES),
    }
    order = draw(st.permutations(columns))
    rows = [[choose(CASES)(name) for name in order]]
    rows += [[spell.get(name, str)(row[name]) for name in order] for row in clean]
    encoding = choose(["utf-8", "utf-8-sig", "utf-16", "gb18030"])
    return clean, WRITERS[ending](rows, choose, encoding), encoding.removesuffix("-sig")


@pytest.mark.parametrize("ending", WRITERS)
@SEEDED
@given(reader=st.sampled_from(list(TABLES)), data=st.data())
def test_every_form_of_a_table_reads_as_the_clean_one(folder, ending, reader, data):
    clean, content, encoding = data.draw(saved_tables(TABLES[reader], ending))
    path = folder / f"table.{ending}"
    if ending != "xlsx" and data.draw(st.booleans()):
        path, content = folder / f"table.{ending}.gz", gzip.compress(content)
    path.write_bytes(content)
    assert reader(path, DataSettings(encoding=encoding)).table.equals(reader(clean).table)


SCRAPS = st.sampled_from([*'",;\t\n\r\0{}[]:|\\-.e9', "\ufeff", "null", "\\ud83d", "user", "1e999"])


@pytest.mark.parametrize("ending", WRITERS)
@SEEDED
@given(reader=st.sampled_from(list(TABLES)), skips=st.booleans(), data=st.data())
def test_a_damaged_file_is_read_or_refused_in_words(folder, ending, reader, skips, data):
    _, content, encoding = data.draw(saved_tables(TABLES[reader], ending))
    damage = st.one_of(SCRAPS.map(str.encode), st.binary(max_size=3))
    for _ in range(data.draw(st.integers(1, 4))):
        start = data.draw(st.integers(0, len(content)))
        stop = start + data.draw(st.sampled_from([0, 1, 10, len(content)]))
        content = content[:start] + data.draw(damage) + content[stop:]
    (path := folder / f"damaged.{ending}").write_bytes(content)
    with suppress(MaylikeError):
        table = reader(path, DataSettings(encoding=encoding, skip_bad_rows=skips)).table
        assert not table.to_series().has_nulls()


@SEEDED
@given(
    reader=st.sampled_from(list(TABLES)),
    ending=st.sampled_from(["csv", "json", "xls", "ods", "parquet", "csv.gz", "zip", "csv.xz"]),
    content=st.binary(max_size=60),
)
def test_arbitrary_bytes_are_refused_in_words(folder, reader, ending, content):
    (path := folder / f"bytes.{ending}").write_bytes(content)
    with pytest.raises(MaylikeError):
        reader(path)
