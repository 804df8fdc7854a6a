"""A log reads the same wherever it is cut."""

import csv
import io
import json
import os
import re
import threading
from random import Random

import polars as pl
import pyarrow as pa
import pytest

from maylike.errors import InputError
from maylike.reading.events import read_events
from maylike.reading.settings import DataSettings

T = 1_700_000_000
SKIP = DataSettings(skip_bad_rows=True)

# How a column is usually written, and the rare values that change how those are read.
TIMES = [
    (lambda n: str(T + n), [f"{T}000", "", "soon"]),
    (lambda n: f"0{n % 9 + 1}/04/2026 10:00", ["25/04/2026 10:00", "04/26/2026 10:00"]),
    (lambda n: f"2026-03-14T10:00:{n:02}+00:00", ["2026-03-14T18:00+08:00", "2026-03-14T10:00Z"]),
    (lambda n: "", [str(T)]),
]
OTHERS = {
    "item": [(lambda n: f"{n}.0", ["7", ""]), (lambda n: f"i{n}", ['5" tv', ""])],
    "price": [
        (lambda n: f"1.2{n:02}", ["2,5", "2.5", "n/a"]),
        (lambda n: f"1,2{n:02}", ["2,5"]),
        (lambda n: f"{'$€'[n % 2]}{n}", ["€3"]),
    ],
    "action": [(lambda n: ["view", "impression"][n % 2], ["wave", "Test Drive", "search"])],
    "city": [(lambda n: "Sanya", ["SANYA", "two\nlines, here", 'a "b"\n\n"c"', "三亚"])],
    "id": [(lambda n: str(n), [""])],
    "request": [(lambda n: f"r{n}", [""])],
    "shown": [(lambda n: "", ["a|b"])],
}


def drawn_files(random):
    styles = {"user": (lambda n: f"u{n % 3}", [""]), "time": random.choice(TIMES)}
    for name in ["item", *random.sample(list(OTHERS)[1:], 3)]:
        styles[name] = random.choice(OTHERS[name])

    def cell(usual, rare):
        return random.choice(rare) if random.random() < 0.08 else usual(random.randrange(12))

    return [
        [{name: cell(*style) for name, style in styles.items()} for _ in range(12)]
        for _ in range(random.choice([1, 2]))
    ]


def as_csv(rows, random):
    text = io.StringIO()
    text.write(random.choice(["", "An export\n\n"]))
    writer = csv.writer(text, lineterminator=random.choice(["\n", "\r\n"]))
    writer.writerow(rows[0])
    for row in rows:
        writer.writerow(row.values())
        if random.random() < 0.1:
            writer.writerow(random.choice([[], ["too", "few"], rows[0]]))
    return text.getvalue()


def sources_of(seed, write):
    random = Random(seed)
    sources = []
    for number, rows in enumerate(drawn_files(random)):
        sparse = [{"user": row["user"]} | {k: v for k, v in row.items() if v} for row in rows]
        sparse = [{"item": None} | row for row in sparse]
        if seed % 4 < 2:
            sources.append(write(as_csv(rows, random), f"{number}.csv"))
        elif seed % 4 == 2:
            text = random.choice([json.dumps(sparse), "\n".join(map(json.dumps, sparse))])
            sources.append(write(text, f"{number}.json"))
        else:
            frame = pl.DataFrame(rows)
            frame.write_parquet(f"{number}.parquet")
            forms = [frame, frame.lazy(), frame.to_pandas(), frame.to_arrow(), f"{number}.parquet"]
            sources.append(random.choice(forms))
    return sources


def outcome(sources, **options):
    try:
        events = read_events(sources, SKIP, **options)
    except InputError as error:
        # A refusal counts the rows of one piece, and takes its example from the first.
        return re.sub(r" \(.*rows?\)", "", str(error).splitlines()[0])
    return events.table.schema, events.table.rows(), sorted(events.notes)


@pytest.mark.parametrize("seed", range(int(os.environ.get("MAYLIKE_SEEDS", 40))))
def test_a_log_reads_the_same_wherever_it_is_cut(write, seed):
    sources = sources_of(seed, write)
    assert outcome(sources, piece_rows=1 + seed % 3) == outcome(sources)


def test_a_late_row_settles_the_earlier_ones(write):
    rows = ["u,1.0,03/04/2026,1.234"] * 9 + ['u,2,25/04/2026,"2,5"']
    table = read_events(write("\n".join(["user,item,time,price", *rows])), piece_rows=1).table
    assert table.row(0) == ("u", "1.0", "view", 1_775_174_400 * 10**6, 1234)


def test_a_key_that_comes_late_wins_as_it_would_at_the_start(write):
    rows = [{"anonymous_id": "a", "item": "x"}] * 5 + [{"user_id": "u", "item": "y"}]
    events = read_events(rows, SKIP, piece_rows=2)
    assert events.table.rows() == [("u", "y", "view", None)]


def test_a_late_key_wins_for_an_optional_column_too():
    row = {"user": "u", "item": "x", "event": "click"}
    events = read_events([row] * 4 + [row | {"action": "book"}], piece_rows=2)
    assert events.table["action"].to_list() == ["view"] * 4 + ["book"]


@pytest.mark.parametrize("early", [{"user": "v", "action": "page_view"}, {"item": "x"}])
def test_a_required_key_may_come_late(write, early):
    rows = [early] * 9 + [{"user": "u", "item": "y"}]
    for source in (rows, write("\n".join(map(json.dumps, rows)), "events.jsonl")):
        assert outcome(source, piece_rows=1) == outcome(source)
        assert read_events(source, SKIP, piece_rows=1).table.row(-1) == ("u", "y", "view")
    with pytest.raises(InputError, match=r'there is no "(user|item)" column'):
        read_events(rows[:9], SKIP, piece_rows=1)


def test_notes_add_up_and_an_error_has_its_true_line(write):
    path = write("user,item,price\n" + 'u,"a\nb",1\n' * 20 + "u,a,?\n,a,1\n" * 30)
    assert sorted(read_events(path, SKIP, piece_rows=1).notes) == [
        'events.csv, line 42: cannot read "?" in column "price" (30 rows): read as missing.',
        'events.csv, line 43: no value in column "user" (30 rows): left out.',
    ]
    with pytest.raises(InputError, match=r'line 43: no value in column "user" \(at least \d'):
        read_events(path, piece_rows=1)


def test_a_pipe_is_read_once(tmp_path):
    os.mkfifo(pipe := tmp_path / "events.csv")
    threading.Thread(target=pipe.write_text, args=["user,item\n" + "u,a\n" * 50]).start()
    assert read_events(pipe, piece_rows=1).table.height == 50


def test_a_stream_that_would_need_a_second_reading_is_refused():
    table = pa.table({"user": ["u"] * 3, "item": ["a"] * 3, "price": ["1.234", "1.234", "2,5"]})
    with pytest.raises(InputError, match="a stream cannot be read twice"):
        read_events(table.to_reader(1), piece_rows=1)
