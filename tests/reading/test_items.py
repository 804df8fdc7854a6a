import pandas as pd
import pytest

from maylike.errors import InputError
from maylike.reading.items import read_items
from maylike.reading.settings import DataSettings


def test_each_attribute_gets_the_type_of_its_values(write):
    items = read_items(
        write(
            "ID,Name,Latitude,lng,price,available,Stars,tags,zip,owner,country,size\n"
            "007,Inn | Spa,-23.5,46,—,No,4.5,pool|spa,01310,12345678901234567,NA,1\n"
            "7,12,,,80,,n/a,pool,57200,12345678901234568,BR,1-2\n"
        )
    )
    assert items.table.to_dict(as_series=False) == {
        "item": ["007", "7"],
        "title": ["Inn | Spa", "12"],
        "lat": [-23.5, None],
        "lon": [46, None],
        "price": [None, 80],
        "available": [False, None],
        "country": ["NA", "BR"],
        "owner": ["12345678901234567", "12345678901234568"],
        "size": ["1", "1-2"],
        "stars": [4.5, None],
        "tags": [["pool", "spa"], ["pool"]],
        "zip": ["01310", "57200"],
    }
    assert [note.split(" in column ")[1] for note in items.notes[1:]] == [
        '"price" (1 row): read as missing.',
        '"Stars" (1 row): read as missing.',
    ]


def test_a_pandas_frame_indexed_by_item():
    columns = {
        "tags": [["a", 1], None],
        "rooms": [2, 3],
        "pool": [True, False],
        "available": [1, 0],
    }
    frame = pd.DataFrame(columns, index=pd.Index([1, 2], name="item_id"))
    assert read_items(frame).table.rows() == [
        ("1", True, "true", 2.0, ["a", "1"]),
        ("2", False, "false", 3.0, None),
    ]


def test_decimal_commas_and_named_columns(write):
    path = write("Nummer;Ort;lat;Note\na;Köln;50,94;4,5\n")
    settings = DataSettings(item_columns={"item": "Nummer", "market": "Ort"})
    assert read_items(path, settings).table.rows() == [("a", "Köln", 50.94, 4.5)]


def test_a_title_that_is_also_a_column_name_is_not_the_header(write):
    assert read_items(write("Product\nitem,tags\nName,x\n")).table.rows() == [("Name", "x")]


def test_exact_repeats_count_once(write):
    items = read_items(write("item,tags\na,x|y\nb,\na,x|y\n"))
    assert items.table["item"].to_list() == ["a", "b"]
    assert items.notes == ("1 exact repeat of an item: counted once.",)


def test_conflicting_repeats_are_refused(write):
    path = write("item,price\na,1\nb,2\na,3\n", "items.csv")
    message = r'items.csv, line 4: .*"a".*\n.*items.csv, line 2, with another "price"'
    with pytest.raises(InputError, match=message):
        read_items(path)
    assert read_items(path, DataSettings(skip_bad_rows=True)).table.rows() == [("a", 1), ("b", 2)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("item,lat\na,109.5\n", '"109.5" is out of range in column "lat"'),
        ("item,available\na,maybe\n", 'cannot read "maybe"'),
        ("code,title\na,b\n", "item_columns"),
    ],
)
def test_faulty_items_are_refused(write, text, message):
    with pytest.raises(InputError, match=message):
        read_items(write(text))
