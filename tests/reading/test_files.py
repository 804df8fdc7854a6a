import bz2
import gzip
import lzma
import subprocess
import sys

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from maylike.errors import InputError
from maylike.reading.events import read_events
from maylike.reading.settings import DataSettings

CLEAN = "user,item,price,city\nu1,007,1234.5,São Paulo\nu2,b,80,\n"
ROWS = [("u1", "007", "view", 1234.5, "São Paulo"), ("u2", "b", "view", 80.0, None)]
DICTS = [
    {"user": "u1", "item": "007", "price": 1234.5, "city": "São Paulo"},
    {"user": "u2", "item": "b", "price": 80},
]
SKIP = DataSettings(skip_bad_rows=True)

SAVED = {
    "byte-order mark": "\ufeff" + CLEAN,
    "windows line ends": CLEAN.replace("\n", "\r\n"),
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces after commas": CLEAN.replace(",", ", ").replace("São Paulo", '"São Paulo"'),
    "decimal commas": CLEAN.replace(",", ";").replace("1234.5", "1.234,5"),
    "separator hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "title": 'Export of "events\n\n' + CLEAN,
    "export details": "User,ana,,\nDate,2026-03-01,,\n" + CLEAN,
    "empty rows": CLEAN.replace("\nu2", "\n\n,,,\n  \nu2") + "\n\n",
    "header case and spaces": CLEAN.replace("user,item,price,city", " USER ,Item,Price ,CITY"),
    "empty last column": CLEAN.replace("\n", ",\n"),
    "rows that end in a comma": CLEAN.replace("\n", ",\n").replace("city,", "city"),
    "files joined end to end": CLEAN.replace("u2", "user,item,price,city\nu2"),
    "pandas index": ",user,item,price,city\n0,u1,007,1234.5,São Paulo\n1,u2,b,80,\n",
    "separate accents": CLEAN.replace("ã", "a\u0303"),
    "all quoted": '"user","item","price","city"\n'
    '"u1","007","1,234.5","São Paulo"\n"u2","b","80",""\n',
}


@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_a_file_as_people_save_it_reads_as_the_clean_one(write, text):
    assert read_events(write(text)).table.rows() == ROWS


@pytest.mark.parametrize(
    ("name", "compress"),
    [
        ("a.csv.gz", gzip.compress),
        ("a.CSV.bz2", bz2.compress),
        ("a.txt.xz", lzma.compress),
        ("a.csv.zst", lambda data: pa.compress(data, "zstd", asbytes=True)),
    ],
)
def test_compressed_files(write, name, compress):
    assert read_events(write(compress(CLEAN.encode()), name)).table.rows() == ROWS


def test_every_format_and_frame_gives_the_same_table(tmp_path):
    frame = pl.DataFrame(DICTS)
    frame.write_parquet(tmp_path / "a.parquet")
    frame.write_ndjson(tmp_path / "a.jsonl")
    frame.write_json(tmp_path / "a.json")
    pd.DataFrame(DICTS).to_csv(tmp_path / "a.csv.zip", index=False)
    categories = frame.cast({"user": pl.Categorical})
    frames = [frame, frame.lazy(), frame.to_arrow(), categories, categories.to_pandas(), DICTS]
    for source in [*tmp_path.iterdir(), *frames, pd.DataFrame(DICTS).set_index("user")]:
        assert read_events(source).table.rows() == ROWS


def test_pandas_frames_need_no_pyarrow():
    script = (
        "import sys; sys.modules['pyarrow'] = None\n"
        "from maylike.reading.events import read_events\n"
        "assert 'pandas' not in sys.modules\n"
        "import pandas as pd\n"
        "time = pd.to_datetime(['2023-11-14 22:13:20'], utc=True)\n"
        "print(read_events(pd.DataFrame({'user': ['u'], 'item': [1], 'time': time})).table.row(0))"
    )
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.stdout == "('u', '1', 'view', 1700000000000000)\n", result.stderr


def test_a_glob_counts_as_people_do_and_reads_each_file_once(write):
    write("user,item\nu,b\n", "day-10.csv")
    write("ItemId,UserId\na,u\n", "day-2.csv")
    assert read_events(["day-*.csv", "day-2.csv"]).table["item"].to_list() == ["a", "b"]


def test_json_lines_keep_long_ids_and_take_either_form_of_list(write):
    text = (
        '{"user": 9007199254740993, "item": 1.0, "shown": [1, 2], "price": NaN}\n\n'
        '{"user": 1.5, "item": "01", "shown": "a|b", "query": "sea \\ud83d"}\n'
    )
    assert read_events(write(text, "a.jsonl")).table.rows() == [
        ("9007199254740993", "1", "view", None, None, ["1", "2"]),
        ("1.5", "01", "view", "sea ?", None, ["a", "b"]),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("user,item\nu,a\nu,b,c\nu,d,e\n", r'line 3: "u,b,c" has 3 fields .* has 2 \(2 rows\)'),
        ("user,item,city\nu,a,\nu,b\n", r'line 3: "u,b" has 2 fields .* has 3 \(1 row\)'),
        ('user,item,city\nu,a,"x,y"\nu,b\n', r'line 3: "u,b" has 2 fields'),
        ('user,item\nu,"a\nu,b\nu,c\n', "line 2: a quote opens here"),
        ('Title\nuser,item,city\n\nu,a,"two\nlines"\n,b,x\n', 'line 6: no value in column "user"'),
        ("user,item\n\nu,a\n\n,b\n", 'line 5: no value in column "user"'),
        ("user,thing\nu,a\n", 'there is no "item" column among "user", "thing"'),
        ("user,item\n", "there are no rows"),
        (" \n", "the file is empty"),
        (b"user,item\nu,caf\xe9\n", r"line 2: the text is not utf-8.\n.*--encoding"),
    ],
)
def test_a_faulty_file_is_refused_with_the_true_line(write, text, message):
    with pytest.raises(InputError, match=f"^events.csv[,:] {message}"):
        read_events(write(text))


def test_a_quote_inside_a_value_is_text(write):
    assert read_events(write('user,item\nu,5" tv\nu,b\n')).table["item"].to_list() == ['5" tv', "b"]


def test_skipped_rows_are_reported(write):
    events = read_events(write("user,item\nu,a\nu,b,c\n,d\n"), SKIP)
    assert events.table["item"].to_list() == ["a"]
    assert events.notes == (
        'events.csv, line 3: "u,b,c" has 3 fields where the header has 2 (1 row): left out.',
        'events.csv, line 4: no value in column "user" (1 row): left out.',
    )


def test_skipping_every_row_is_an_error(write):
    with pytest.raises(InputError, match=r"no row can be read.\nevents.csv, line 2"):
        read_events(write("user,item\n,a\n"), SKIP)


def test_an_error_names_the_right_one_of_several_files(write):
    files = [write("user,item\nu,a\n", "a.csv"), write('\n{"User_ID": null, "item": 1}', "b.jsonl")]
    with pytest.raises(InputError, match=r'b\.jsonl, line 2: no value in column "User_ID"'):
        read_events(files)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_can_be_named(write, encoding):
    events = read_events(write(CLEAN.encode(encoding)), DataSettings(encoding=encoding))
    assert events.table.rows() == ROWS


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("a.xlsx", "cannot open the workbook"),
        ("a.parquet", "cannot open"),
        ("a.csv.gz", "cannot open"),
        ("a.jsonl", "line 1: .* is not a JSON object"),
    ],
)
def test_a_file_of_another_format_is_refused(write, name, message):
    with pytest.raises(InputError, match=message):
        read_events(write(CLEAN, name))


def test_what_is_not_a_table_is_refused(tmp_path):
    for source, message in [
        (tmp_path / "*.csv", "no such file"),
        (tmp_path, "is a folder"),
        ([("u", "a")], "not a dict"),
        (None, "cannot read a table"),
    ]:
        with pytest.raises(InputError, match=message):
            read_events(source)


def test_a_row_of_totals_is_pointed_out(write):
    assert read_events(write("user,item\n1,2\nTotal,2\n")).notes == (
        "events.csv, line 3 looks like a row of totals, but is read as data.",
    )
