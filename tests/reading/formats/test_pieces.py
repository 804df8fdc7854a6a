"""A format reads the same whatever the size of the pieces."""

import json
import random

import polars as pl
import pytest

from maylike.reading.events import read_events

NAMES = ["page_view", "scroll", "view_item", "view_item_list", "purchase", "remove_from_cart"]
CALLS = ["Signed Up", "Product Viewed", "Product List Viewed", "Order Completed", None]


def ga4(row, draw):
    return {
        "event_timestamp": (1_773_482_400 + draw.randrange(999)) * 10**6 + row,
        "event_name": draw.choice(NAMES),
        "event_params": [{"key": "ga_session_id", "value": {"int_value": 1}}][: row // 20 % 2],
        "user_id": draw.choice([None, None, "ann", "bob"]),
        "user_pseudo_id": draw.choice([None, "b1", "b2", "b3"]) if row > 15 else None,
        "items": [{"item_id": f"i{draw.randrange(9)}"} for _ in range(draw.randrange(4))],
    }


def segment(row, draw):
    event = draw.choice(CALLS)
    products = [{"product_id": f"i{draw.randrange(9)}"} for _ in range(draw.randrange(4))]
    ids = [{"anonymousId": "n1"}, {"userId": "ann"}, {"anonymousId": "n1", "userId": "bob"}]
    return (
        {"messageId": f"m{row}", "timestamp": 1_773_482_400 + row, "type": "identify"}
        | ids[row // 25 % 3]
        | ({"type": "track", "event": event, "properties": {"products": products}} if event else {})
    )


@pytest.mark.parametrize("name", ["log.jsonl", "log.parquet"])
@pytest.mark.parametrize("make", [ga4, segment])
def test_pieces_change_nothing(write, make, name):
    draw = random.Random(1)
    text = "\n".join(json.dumps(make(row, draw)) for row in range(80))
    whole = read_events(write(text, "log.jsonl"))
    pl.read_ndjson("log.jsonl", infer_schema_length=None).write_parquet("log.parquet")
    pieced = read_events(name, piece_rows=7)
    assert {"view", "book", "impression", "visit"} <= {*whole.table["action"]}
    assert pieced.table.equals(whole.table)
    assert sorted(pieced.notes) == sorted(read_events(name).notes)


@pytest.mark.parametrize("turn", [list, reversed], ids=["last", "first"])
def test_a_format_is_known_from_any_piece_of_a_file(turn):
    def message(row):
        sent = {"anonymousId": "n1", "timestamp": 1_773_482_400 + row}
        viewed = {"event": "Product Viewed", "properties": {"product_id": "a"}}
        return sent | (viewed if row > 7 else {"event": "Cart Viewed"})

    log = list(map(message, turn(range(10))))
    actions = read_events(log, piece_rows=2).table["action"]
    assert actions.to_list() == ["visit"] * 8 + ["view"] * 2


def test_a_days_export_may_be_empty(write):
    rows = pl.DataFrame([ga4(row, random.Random(row)) for row in range(20, 30)])
    rows.write_parquet("1.parquet")
    rows.clear().write_parquet("2.parquet")
    assert read_events(["1.parquet", "2.parquet"]).table.equals(read_events("1.parquet").table)
