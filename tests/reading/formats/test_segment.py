import json

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from maylike.reading.events import read_events
from maylike.reading.settings import DataSettings


def call(second, event, anonymous="n1", user=None, kind="track", **properties):
    message = {
        "type": kind,
        "event": event,
        "anonymousId": anonymous,
        "userId": user,
        "messageId": f"m{second}",
        "timestamp": f"2026-03-14T10:00:{second:02}.000Z",
        "receivedAt": "2026-03-15T00:00:00.000Z",
        "context": {"ip": "192.0.2.1", "timezone": "Asia/Shanghai"},
        "properties": properties,
    }
    return {key: value for key, value in message.items() if value}


LIST = [{"product_id": "b", "position": 2}, {"product_id": 7, "position": 1}]
ORDER = [{"product_id": "b", "sku": "B-1", "price": 9.5}, {"product_id": 7, "price": 3}]
CALLS = [
    call(0, None, kind="page", path="/"),
    call(1, "Products Searched", query="beach"),
    call(2, "Product List Viewed", products=LIST),
    call(3, "Product Clicked", product_id="b", sku="B-1", price=9.5),
    call(3, "Product Clicked", product_id="b", sku="B-1", price=9.5),
    call(4, "Product Removed", product_id="b"),
    call(5, None, user="ann", kind="identify"),
    call(6, "Order Completed", anonymous=None, user="ann", products=ORDER),
    call(7, "Order Refunded", user="ann", products=ORDER[:1]),
    call(8, "Signed Up", anonymous="n2"),
    call(9, "Test Drive", anonymous="n2", product_id=7),
]


def test_messages_read_as_they_come(write):
    events = read_events(write("\n".join(map(json.dumps, CALLS)), "events.jsonl"))
    assert events.table.select("user", "action", "item", "id", "price", "shown").rows() == [
        ("ann", "visit", None, "m0", None, None),
        ("ann", "search", None, "m1", None, None),
        ("ann", "impression", None, "m2", None, ["7", "b"]),
        ("ann", "click", "b", "m3", 9.5, None),
        ("ann", "visit", None, "m4", None, None),
        ("ann", "visit", None, "m5", None, None),
        ("ann", "book", "b", "m6/b", 9.5, None),
        ("ann", "book", "7", "m6/7", 3, None),
        ("ann", "cancel", "b", "m7", 9.5, None),
        ("n2", "visit", None, "m8", None, None),
        ("n2", "test_drive", "7", "m9", None, None),
    ]
    assert events.table["query"][1] == "beach"
    assert events.context_columns == ("timezone",)
    assert events.notes[0] == "Read the events in the Segment format."


def warehouse_row(message):
    properties = message.get("properties", {})
    return {
        "id": message["messageId"],
        "anonymous_id": message.get("anonymousId"),
        "user_id": message.get("userId"),
        "received_at": message["receivedAt"],
        "timestamp": message["timestamp"],
        "context_timezone": "Asia/Shanghai",
        **({"event": message["event"].lower().replace(" ", "_")} if "event" in message else {}),
        **{k: json.dumps(v) if isinstance(v, list) else v for k, v in properties.items()},
    }


def test_a_warehouses_tables_and_a_flattened_frame_give_the_same(write):
    pandas = pytest.importorskip("pandas")
    tables = [
        write(pl.DataFrame([warehouse_row(each)]).write_csv(), f"{number}.csv")
        for number, each in enumerate(CALLS)
    ]
    expected = read_events(CALLS).table
    for source in (tables, pandas.json_normalize(CALLS), [[each] for each in CALLS]):
        assert_frame_equal(read_events(source).table, expected, check_column_order=False)


def test_a_shared_device_goes_to_whoever_signs_in_next():
    users = [None, "ann", None, "bob", None]
    calls = [call(at, "Product Viewed", user=who, product_id="a") for at, who in enumerate(users)]
    found = read_events(calls[::-1]).table["user"].to_list()
    assert found == ["ann", "ann", "bob", "bob", "bob"]


def test_an_alias_joins_the_earlier_id_to_the_account():
    alias = call(1, None, anonymous=None, user="ann", kind="alias") | {"previousId": "n1"}
    found = read_events([call(0, "Product Viewed", product_id="a"), alias]).table
    assert found["user"].to_list() == ["ann", "ann"]


def test_the_config_names_properties_of_a_marketplaces_own():
    settings = DataSettings(
        columns={"item": "properties.hotel.id", "starts": "properties.check_in"},
        actions={"Hotel Booked": "book"},
    )
    calls = [call(0, "Hotel Booked", hotel={"id": 17}, check_in="2026-04-01")]
    found = read_events(calls, settings).table
    assert found.select("item", "action", "starts").rows() == [
        ("17", "book", 1_775_001_600_000_000)
    ]
