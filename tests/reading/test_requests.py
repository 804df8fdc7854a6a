import pytest

from maylike.errors import InputError
from maylike.reading.requests import read_requests
from maylike.reading.settings import DataSettings


def test_requests_keep_their_order_and_may_leave_cells_empty(write):
    requests = read_requests(
        write(
            "User_ID,Timestamp,candidates,Device Type\n"
            "v,1700000009,b|007,phone\nu,,,\nv,1700000000,a,\n"
        )
    )
    assert requests.table.rows() == [
        ("v", 1700000009_000000, ["b", "007"], "phone"),
        ("u", None, None, None),
        ("v", 1700000000_000000, ["a"], None),
    ]
    assert requests.context_columns == ("device",)


def test_no_candidates_differ_from_an_empty_list_of_them():
    rows = [{"user": 1, "candidates": [1, 2.0]}, {"user": 2, "candidates": []}, {"user": 3}]
    assert read_requests(rows).table["candidates"].to_list() == [["1", "2"], [], None]


def test_one_column_of_users_is_enough(write):
    settings = DataSettings(columns={"item": "sku", "time": "when"})
    path = write("user\nu1\n\nuser\na;b\n")
    assert read_requests(path, settings).table.rows() == [("u1",), ("user",), ("a;b",)]
    assert read_requests(write("user\n")).table.shape == (0, 1)


def test_an_unreadable_time_is_refused(write):
    with pytest.raises(InputError, match='line 2: cannot read "soon" in column "time"'):
        read_requests(write("user,time\nu,soon\n"))
