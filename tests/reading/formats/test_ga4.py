import io
import json

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from maylike.errors import InputError
from maylike.reading.events import read_events
from maylike.reading.records import read_history
from maylike.reading.settings import DataSettings

START = 1_773_482_400_000_000


def hit(second, name, *items, browser="b1", user=None, session=77, order="(not set)", **params):
    """As BigQuery writes JSON: whole numbers are text."""
    values = {"ga_session_id": {"string_value": None, "int_value": str(session)}}
    values |= {key: {"string_value": text, "int_value": None} for key, text in params.items()}
    return {
        "event_date": "20260314",
        "event_timestamp": str(START + second * 1_000_000 + 7),
        "event_name": name,
        "event_params": [{"key": key, "value": value} for key, value in values.items()],
        "user_id": user,
        "user_pseudo_id": browser,
        "device": {"category": "mobile", "time_zone_offset_seconds": "28800"},
        "geo": {"city": "Sanya" if browser == "b1" else "(not set)"},
        "ecommerce": {"transaction_id": order},
        "stream_id": "1",
        "items": [
            {"item_id": item, "item_name": f"N{item}", "price": price, "item_list_index": place}
            for item, price, place in items
        ],
    }


A, B, C = ("007", 10.5, "10"), ("b|x", 20.0, "2"), ("c", None, "9")
HITS = [
    hit(0, "session_start"),
    hit(1, "page_view"),
    hit(2, "view_search_results", search_term="beach"),
    hit(3, "view_item_list", A, C, ("d", 1.0, "2")),
    hit(4, "select_item", A),
    hit(5, "click"),
    hit(6, "remove_from_cart", A, C),
    hit(7, "purchase", A, C, user="ann", order="T1"),
    hit(8, "purchase", A, C, user="ann", order="T1"),
    hit(9, "view_item", ("(not set)", None, "(not set)"), browser="b2"),
    hit(10, "view_item", B, browser=None),
]


def ndjson(hits):
    return "".join(json.dumps(each) + "\n" for each in hits)


def test_an_export_reads_as_it_comes(write):
    events = read_events(write(ndjson(HITS), "events.json"))
    assert events.table.select("user", "action", "item", "price", "shown", "query").rows() == [
        ("ann", "visit", None, None, None, None),
        ("ann", "visit", None, None, None, None),
        ("ann", "search", None, None, None, "beach"),
        ("ann", "impression", None, None, ["d", "c", "007"], None),
        ("ann", "click", "007", 10.5, None, None),
        ("ann", "visit", None, None, None, None),
        ("ann", "visit", None, None, None, None),
        ("ann", "book", "007", 10.5, None, None),
        ("ann", "book", "c", None, None, None),
        ("b2", "visit", None, None, None, None),
    ]
    assert events.table["time"][0] == START + 7
    assert events.table["session"].unique(maintain_order=True).to_list() == ["b1/77", "b2/77"]
    assert events.context_columns == ("city", "device", "timezone")
    assert events.table.select("city", "device", "timezone").gather([0, 9]).rows() == [
        ("Sanya", "mobile", "+08:00"),
        (None, "mobile", "+08:00"),
    ]
    assert events.notes[0] == "Read the events in the GA4 format."
    assert 'A "view_item" event that names no item counts as a visit.' in events.notes
    assert "Events with neither a user id nor an anonymous one are left out." in events.notes


def as_parquet(hits):
    frame = pl.read_ndjson(ndjson(hits).encode(), infer_schema_length=None)
    value = pl.Struct({"string_value": pl.String, "int_value": pl.Int64})
    params = pl.List(pl.Struct({"key": pl.String, "value": value}))
    file = io.BytesIO()
    frame.cast({"event_timestamp": pl.Int64, "event_params": params}).write_parquet(file)
    return file.getvalue()


def test_parquet_and_json_in_cells_and_one_file_for_each_event_give_the_same(write):
    expected = read_events(write(ndjson(HITS), "events.json")).table
    cells = [
        {key: json.dumps(v) if isinstance(v, dict | list) else v for key, v in each.items()}
        for each in HITS
    ]
    for source in (
        write(as_parquet(HITS), "events.parquet"),
        write(pl.DataFrame(cells).write_csv()),
        [write(ndjson([each]), f"{number}.json") for number, each in enumerate(HITS)],
        HITS,
    ):
        assert_frame_equal(read_events(source).table, expected, check_column_order=False)


def test_a_query_that_unnests_the_items_reads_too(write):
    text = (
        "event_date,event_timestamp,event_name,user_pseudo_id,user_id,ga_session_id,item_id,city\n"
        f"20260314,{START},scroll,b1,,5,,(not set)\n"
        ",,,,,,,\n"
        f"20260314,{START + 1},view_item,b1,ann,5,a,Sanya\n"
    )
    assert read_events(write(text)).table.drop("time").rows() == [
        ("ann", None, "visit", "b1/5", None),
        ("ann", "a", "view", "b1/5", "Sanya"),
    ]


def test_events_of_one_batch_share_a_time_and_are_put_in_order():
    batch = [
        hit(0, "view_item", (item, 1.0, "0")) | {"batch_ordering_id": at, "batch_event_index": n}
        for item, at, n in [("c", "2", "1"), ("b", "1", "10"), ("a", "1", "9")]
    ]
    assert read_events(batch).table["item"].to_list() == ["a", "b", "c"]


@pytest.mark.parametrize(
    ("name", "encode", "place"),
    [("events.json", ndjson, "line 3"), ("events.parquet", as_parquet, "row 3")],
)
def test_an_error_names_the_line_though_one_row_became_several(write, name, encode, place):
    hits = [hit(0, "purchase", A, B, C), hit(1, "scroll", browser=None), hit(2, "view_item", A)]
    hits[2]["event_timestamp"] = "12"
    with pytest.raises(InputError, match=f'{place}: cannot read "12" in column "event_timestamp"'):
        read_events(write(encode(hits), name))


def test_the_config_names_parameters_item_fields_and_actions():
    settings = DataSettings(
        columns={"item": "items.item_name", "market": "event_params.destination"},
        actions={"begin_checkout": "book"},
    )
    hits = [hit(0, "begin_checkout", A, C, destination="Bali"), hit(1, "begin_checkout")]
    assert read_events(hits, settings).table.select("item", "action", "market").rows() == [
        ("N007", "book", "Bali"),
        ("Nc", "book", "Bali"),
        (None, "visit", None),
    ]


def test_a_history_may_be_in_the_format():
    records = read_history(HITS[3:8], DataSettings())
    assert [record.item for record in records] == [None, "007", None, None, "007", "c"]
