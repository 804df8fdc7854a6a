import pandas as pd
import polars as pl
import pytest

from maylike.errors import InputError
from maylike.reading.events import read_events
from maylike.reading.settings import DataSettings

T = 1_700_000_000


def items_of(source, **settings):
    return read_events(source, DataSettings(**settings)).table["item"].to_list()


def test_ids_are_opaque(write):
    ids = ["0108775015", "108775015", "NA", "null", "1e5", "a/v;x", "三亚", "1.0", "1"]
    assert items_of(write("user,item\n" + "".join(f"u,{id_}\n" for id_ in ids))) == ids


def test_whole_floats_are_the_same_ids_as_integers(tmp_path):
    frame = pd.DataFrame({"user": 7, "item": [1, None, 20], "action": ["view", "search", "view"]})
    frame.to_csv(tmp_path / "a.csv", index=False)
    assert items_of(frame) == items_of(tmp_path / "a.csv") == ["1", None, "20"]
    assert items_of(pd.DataFrame({"user": 7, "item": [1, "1", 1.0]})) == ["1", "1", "1"]


def test_a_float_id_that_has_lost_digits_is_refused():
    with pytest.raises(InputError, match="lost digits"):
        read_events(pl.DataFrame({"user": [1.2345678901234568e18], "item": ["a"]}))


def test_each_column_has_its_type():
    event = {
        **dict.fromkeys(["user", "item", "session", "id", "request", "query", "kind"], 1),
        **{"action": "impression", "time": "2026-03-14T18:00+08:00", "market": 1, "origin": 1},
        **{"starts": "2026-04-01", "ends": T, "dwell": "3", "price": 5, "shown": "a|b"},
        **{"City": "Sanya", "App Version": 3},
    }
    events = read_events([event])
    assert dict(events.table.schema) == {
        **dict.fromkeys(["user", "item", "action", "session", "id", "request"], pl.String),
        **dict.fromkeys(["query", "kind", "market", "origin", "app_version", "city"], pl.String),
        **dict.fromkeys(["time", "starts", "ends"], pl.Int64),
        **{"utc_offset": pl.Int16, "dwell": pl.Float32, "price": pl.Float64},
        "shown": pl.List(pl.String),
    }
    assert events.has_times
    assert events.context_columns == ("app_version", "city")
    assert read_events(events) is events
    assert read_events(events.table).table.equals(events.table)


def test_ties_keep_row_order(write):
    rows = [f"u,{item},{T + (item == 1)}\n" for item in (1, 9, 3, 5)]
    assert items_of(write("user,item,time\n" + "".join(rows))) == ["9", "3", "5", "1"]


def test_the_order_of_day_files_does_not_matter(write):
    first = write(f"user,item,time\nu,a,{T}\nu,b,{T + 9}\n", "z.csv")
    second = write(f"time,item,user,city\n{T + 9}000,c,u,x\n{T + 20}000,d,u,y\n", "a.csv")
    assert read_events([second, first]).table.equals(read_events([first, second]).table)
    assert items_of([second, first]) == ["a", "b", "c", "d"]


def test_files_with_and_without_times_cannot_be_mixed(write):
    files = [write(f"user,item,time\nu,a,{T}\n", "a.csv"), write("user,item\nu,b\n", "b.csv")]
    with pytest.raises(InputError, match=r'b\.csv: there is no "time" column'):
        read_events(files)


def test_a_resent_event_counts_once_and_a_revisit_twice(write):
    events = read_events(write("id,user,item\n1,u,a\n1,u,a\n2,u,a\n,u,b\n,u,b\n1,v,c\n"))
    assert events.table["item"].to_list() == ["a", "a", "b", "b", "c"]
    assert events.notes == (
        "1 resent event with an id already seen: counted once.",
        "1 event with the id of a different event: kept.",
    )


def test_a_click_on_an_unknown_request_is_kept_unattributed(write):
    text = "user,item,action,request\nu,,impression,r1\nu,a,click,r1\nu,b,click,r2\nu,c,view,\n"
    events = read_events(write(text))
    assert events.table["request"].to_list() == ["r1", "r1", None, None]
    assert events.notes == (
        '1 event from a request that no impression carries, such as "r2": kept, unattributed.',
    )


def test_an_unreadable_price_is_missing_and_reported(write):
    events = read_events(write("user,item,Price\nu,a,12\nu,b,—\nu,c,\nu,d,inf\n"))
    assert events.table["price"].to_list() == [12, None, None, None]
    assert events.notes == (
        'events.csv, line 3: cannot read "—" in column "Price" (2 rows): read as missing.',
    )


@pytest.mark.parametrize(
    "header",
    [
        "User_ID,ITEM_ID,Timestamp,session_id,event_type",
        "userId,listing_id,created_at,SessionId,Event Name",
        "user_id:token,item_id:token,timestamp:float,session,action",
    ],
)
def test_common_headers_need_no_settings(write, header):
    table = read_events(write(f"{header}\nu,a,{T},s,Purchase\n")).table
    assert table.to_dicts() == [
        {"user": "u", "item": "a", "action": "book", "time": T * 10**6, "session": "s"}
    ]


def test_a_session_stands_in_for_a_missing_user(write):
    events = read_events(write("SessionId,ItemId\n3,a\n"))
    assert events.table.rows() == [("3", "a", "view", "3")]
    assert "There is no user column, so each session counts as a user." in events.notes


def test_the_plainer_of_two_headers_wins_and_the_other_is_context(write):
    events = read_events(write("visitor_id,user_id,item\nv,u,a\n"))
    assert events.table.rows() == [("u", "a", "view", "v")]
    assert events.notes == ('Read "user_id" as user.',)


def test_two_equal_claims_need_a_setting(write):
    path = write("user,hotel_id,product_id\nu,h,p\n")
    with pytest.raises(InputError, match='both "hotel_id" and "product_id" could be the item'):
        read_events(path)
    assert items_of(path, columns={"item": "product_id"}) == ["p"]


@pytest.mark.parametrize("header", ["user,item,item", "user,item,Colour,colour"])
def test_a_repeated_header_is_refused(write, header):
    with pytest.raises(InputError, match="two columns are named"):
        read_events(write(f"{header}\n{header.upper()}\n"))


def test_a_setting_can_name_a_header_or_switch_a_column_off(write):
    settings = DataSettings(columns={"item": "Reference", "time": ""})
    events = read_events(write("user,item,reference,time\nu,x,a,1\n"), settings)
    assert events.table.rows() == [("u", "a", "view")]
    assert 'The column "time" is not used.' in events.notes


def test_a_log_must_have_the_headers_that_the_settings_name(write):
    path, settings = write("user,item\nu,a\n"), DataSettings(columns={"time": "when"})
    with pytest.raises(InputError, match='there is no time column "when"'):
        read_events(path, settings)
    assert not read_events(path, settings, allow_empty=True).has_times


def test_unknown_actions_are_kept_and_reported(write):
    events = read_events(write("user,item,action\nu,a,Test Drive\nu,a,\n"))
    assert events.table["action"].to_list() == ["test_drive", "view"]
    assert events.notes[0].startswith('Kept 1 unknown action: "test_drive" (weight 1).')


def test_only_some_actions_may_lack_an_item(write):
    path = write("user,item,action\nu,,search\nu,,visit\nu,,impression\nu,,login\n")
    with pytest.raises(InputError, match='line 5: a "login" event has no value in column "item"'):
        read_events(path)
    assert items_of(path, weights={"login": 0}) == [None] * 4


@pytest.mark.parametrize("cell", ["a|b", " a | b |", "\"['a', 'b']\"", '"[""a"",""b""]"'])
def test_spellings_of_a_shown_list(write, cell):
    events = read_events(write(f"user,item,shown\nu,a,{cell}\nu,a,\n"))
    assert events.table["shown"].to_list() == [["a", "b"], None]


def test_an_empty_history_is_allowed_on_request(write):
    header = "user,item,time,action,id,request,dwell,price,shown,starts,city\n"
    for source in (write(header), [write(header, "a.csv"), write(header, "b.csv")], []):
        table = read_events(source, allow_empty=True).table
        assert table.select("user", "item", "action").dtypes == [pl.String] * 3
        assert table.is_empty()


def test_names_that_differ_only_in_case_are_pointed_out(write):
    assert read_events(write("user,item,city\nu,a,Sanya\nu,a,SANYA\n")).notes == (
        '"SANYA" and "Sanya" in column "city" look alike, but count as different.',
    )
