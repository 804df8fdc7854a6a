import bz2
import gzip
import json
import lzma
import os
import zipfile
from functools import reduce
from pathlib import Path
from random import Random

import polars as pl
import pyarrow.parquet as pq
import pytest

from maylike.errors import ConfigError, InputError
from maylike.reading import limits
from maylike.reading.blanks import may_have_blanks
from maylike.reading.cells import BLANKS
from maylike.reading.documents import read_toml
from maylike.reading.events import read_events
from maylike.reading.footers import read_footer
from maylike.reading.items import read_items
from maylike.reading.records import read_history
from maylike.reading.requests import read_requests
from maylike.reading.settings import DataSettings

EVENT = {"user": "u", "item": "a"}
HEAD, ROWS = b"user,item\n", b"some,item0\n" * 500_000


def nested(depth):
    return reduce(lambda inner, _: {"a": inner}, range(depth), 1)


# An event of a given size, the limit on that size, and the refusal.
SIZES = {
    "id": (lambda n: {"item": "é" * n}, limits.LONGEST_ID, "limit of 2,048 characters"),
    "listed id": (lambda n: {"shown": "b|" + "é" * n}, limits.LONGEST_ID, "limit of 2,048"),
    "list": (lambda n: {"shown": "|".join("a" * n)}, limits.LONGEST_LIST, "100,000 entries"),
    "columns": (lambda n: {f"c{c}": None for c in range(n - 2)}, limits.MOST_COLUMNS, "2,000 col"),
}


def reader(path, event, write):
    if path == "history":
        return lambda: read_history([event], DataSettings())
    if path == "jsonl":
        return lambda: read_events(write(json.dumps(event), "a.jsonl"))
    frame = pl.DataFrame([event])
    if path == "parquet":
        frame.write_parquet("a.parquet")
        return lambda: read_events("a.parquet")
    return lambda: read_events(write(frame.write_csv()) if path == "csv" else frame)


@pytest.mark.parametrize("path", ["csv", "jsonl", "parquet", "frame", "history"])
@pytest.mark.parametrize("size", SIZES)
def test_a_limit_holds_on_every_path(write, size, path):
    fields, limit, message = SIZES[size]
    with pytest.raises(InputError, match=message):
        reader(path, EVENT | fields(limit + 1), write)()
    if size != "columns" or path in ("csv", "history"):
        assert reader(path, EVENT | fields(limit), write)()


@pytest.mark.parametrize("path", ["csv", "jsonl", "parquet", "frame", "history"])
def test_a_cell_has_a_limit(write, path):
    with pytest.raises(InputError, match=r"4 MB|limit of 4,000,000"):
        reader(path, EVENT | {"query": "a" * (limits.LONGEST_CELL + 1)}, write)()


@pytest.mark.parametrize("path", ["jsonl", "parquet", "frame", "history"])
def test_nesting_has_a_limit(write, path):
    assert reader(path, EVENT | {"city": nested(32)}, write)()
    with pytest.raises(InputError, match="nested more than 32 deep"):
        reader(path, EVENT | {"city": nested(33)}, write)()


@pytest.mark.parametrize("start", ["", "["])
def test_json_too_deep_to_parse_is_refused(write, start):
    with pytest.raises(InputError, match="line 1: a value is nested"):
        read_events(write(start + '{"user": ' + "[" * 100_000, "a.json"))


@pytest.mark.parametrize(
    "text", ["a = " + "[" * 9999, "a." * 99_999 + "a = 1", f"[{'a.' * 40}a]"], ids=range(3)
)
def test_toml_nesting_has_a_limit(write, text):
    with pytest.raises(ConfigError, match="nested more than 32 deep"):
        read_toml(Path(write(text, "a.toml")))


def test_other_tables_lists_have_the_limit():
    ids = ["a"] * (limits.LONGEST_LIST + 1)
    for given in (ids, "|".join(ids)):
        with pytest.raises(InputError, match='entries in column "candidates"'):
            read_requests([{"user": "u", "candidates": given}])
        with pytest.raises(InputError, match='entries in column "tags"'):
            read_items([{"item": "a", "tags": given}])


def test_a_row_past_a_limit_can_be_skipped(write):
    path = write(f"user,item\nu,{'a' * 3000}\nu,b\n")
    assert read_events(path, DataSettings(skip_bad_rows=True)).table["item"].to_list() == ["b"]


def test_a_history_has_a_limit():
    ids = ["a"] * (limits.LONGEST_HISTORY + 1)
    for history in (ids, iter(int, 1), pl.DataFrame({"item": ids})):
        with pytest.raises(InputError, match="may have 100,000 events"):
            read_history(history, DataSettings())
    with pytest.raises(InputError, match="limit of 2,048"):
        read_history(["a" * 3000], DataSettings())


@pytest.mark.parametrize(
    ("name", "module"), [("a.csv.gz", gzip), ("a.tsv.bz2", bz2), ("a.parquet.xz", lzma)]
)
def test_a_bomb_is_refused(write, name, module):
    with pytest.raises(InputError, match="unpacks to more than 250 times"):
        read_events(write(module.compress(HEAD) + module.compress(ROWS[:440_000]) * 1000, name))


@pytest.mark.parametrize("name", ["a.csv.zip", "a.xlsx"])
def test_a_bomb_in_an_archive_is_refused(tmp_path, name):
    with zipfile.ZipFile(tmp_path / name, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a", HEAD + ROWS * 8)
    with pytest.raises(InputError, match="unpacks to more than 250 times"):
        read_events(tmp_path / name)


def test_a_bomb_in_parquet_is_refused(tmp_path):
    frame = pl.select(user=pl.repeat(1, 10**7, dtype=pl.Int8), item=pl.lit(1, pl.Int8))
    frame.write_parquet(tmp_path / "a.parquet", row_group_size=10**7)
    with pytest.raises(InputError, match="unpacks to more than 250 times"):
        read_events(tmp_path / "a.parquet")


def test_a_real_log_may_unpack_to_any_size(write, monkeypatch):
    monkeypatch.setattr(limits, "FREE_EXPANSION", 0)
    monkeypatch.setattr(limits, "LARGEST_WHOLE", 100_000)
    rows = "".join(f"user-{n // 9},item-{n % 700}\n" for n in range(30_000))
    path = write(gzip.compress(f"user,item\n{rows}".encode()), "a.csv.gz")
    assert read_events(path).table.height == 30_000
    with pytest.raises(InputError, match="held whole"):
        read_items(path)


def test_a_table_that_is_held_whole_is_refused_unread(write):
    os.truncate(path := write("item\na\n"), limits.LARGEST_WHOLE + 1)
    with pytest.raises(InputError, match="limit of 2 GB"):
        read_items(path)


def test_a_footer_is_read_as_arrow_reads_it(tmp_path):
    frame = pl.DataFrame({"a": range(50), "b": [[{"c": "x"}] * 3] * 50})
    pq.write_table(frame.to_arrow(), path := tmp_path / "a.parquet", row_group_size=3)
    groups = pq.read_metadata(path).to_dict()["row_groups"]
    size = sum(chunk["total_uncompressed_size"] for group in groups for chunk in group["columns"])
    with path.open("rb") as file:
        assert read_footer(file) == (50, 2, 3, size, 150)


def test_no_value_that_needs_trimming_is_passed_over():
    random, spared = Random(0), 0
    for _ in range(2000):
        letters = [*"abé三|" * 12, *random.sample(BLANKS.replace("\n", "").replace("\t", ""), 2)]
        cells = ["".join(random.choices(letters, k=random.randrange(6))) for _ in range(4)]
        separator = random.choice(",\t")
        data = f"{separator.join(cells[:2])}\n{separator.join(cells[2:])}\n".encode()
        if not may_have_blanks(data, separator):
            assert all(part == part.strip(BLANKS) for cell in cells for part in cell.split("|"))
            spared += 1
    assert spared > 1000
