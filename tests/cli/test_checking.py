"""`check` suggests settings, and they work as printed."""

import json
import random
import tomllib
from pathlib import Path

import polars as pl
import pytest

import maylike
from maylike.config import read_config
from maylike.reading.events import read_events

DAY = 1_772_323_200  # 2026-03-01


def clicks(count=300):
    draw = random.Random(0)
    return [(row // 6, row % 6 + 1, f"K{draw.randrange(40)}", draw) for row in range(count)]


def suggested(outcome):
    """Pastes all that is printed from the first comment on."""
    Path("data.toml").write_text(outcome.out[outcome.out.index("# ") :], encoding="utf-8")
    return tomllib.loads(Path("data.toml").read_text(encoding="utf-8"))["data"]


def read(name):
    return read_events(name, read_config("data.toml").data).table


def test_a_shops_log_trains_with_what_check_prints(run):
    rows = [
        {"Year": 2026, "Month": 3, "Day": visit // 5 + 1, "step": step, "Session ID": visit}
        | {"shelf (category)": draw.randrange(4), 'seen ("design")': item, "price": "9,50"}
        for visit, step, item, draw in clicks()
    ]
    pl.DataFrame(rows).write_csv("shop.csv", separator=";")
    outcome = run("check shop.csv")
    assert outcome.code == 2
    assert 'there is no "item" column' in outcome.err
    assert outcome.out.startswith("# With this guess, the log can be read.")
    assert suggested(outcome) == {
        "columns": {"item": 'seen ("design")', "time": "{Year}-{Month}-{Day}"}
    }
    assert read("shop.csv")["time"][0] == DAY * 10**6
    assert "[data]" not in run("check shop.csv --config data.toml").out
    assert run("embed shop.csv --config data.toml --epochs 1 --threads 1 --out model").code == 0
    assert maylike.load("model").similar("K1")


def test_columns_with_foreign_names_are_told_by_their_values(run):
    rows = [
        {"序号": row, "商品": item, "访客": f"v{visit}", "时刻": DAY + row, "行为": "pv"}
        for row, (visit, _, item, _) in enumerate(clicks())
    ]
    Path("log.csv").write_bytes(pl.DataFrame(rows).write_csv().encode("gbk"))
    assert suggested(run("check log.csv --encoding gbk")) == {
        "columns": {"user": "访客", "item": "商品", "time": "时刻", "action": "行为"},
        "encoding": "gbk",
    }
    assert run("check log.csv --config data.toml").code == 0


@pytest.mark.parametrize(
    ("parts", "seconds"),
    [
        ({"date": "2026-03-01", "clock": "9:05"}, 32_700),
        ({"logged": "1 Mar 2026", "clock": "09:05:07"}, 32_707),
        ({"year": 2026, "month": 3, "day": 1, "hour": 9}, 32_400),
        ({"year": 2026, "month": 3, "day": 1, "hour": 9, "minute": 5, "second": 7}, 32_707),
        ({"eventYear": 2026, "eventMonth": "Mar", "eventDay": 1, "at": "09:05"}, 32_700),
    ],
)
def test_a_readable_log_gets_its_time_from_several_columns(run, parts, seconds):
    pl.DataFrame([{"user": "u", "item": item} | parts for item in "ab"]).write_csv("log.csv")
    outcome = run("check log.csv")
    assert outcome.code == 0
    assert outcome.out.startswith("Events:")
    suggested(outcome)
    assert read("log.csv")["time"][0] == (DAY + seconds) * 10**6


def test_the_users_own_settings_stay_and_unknown_actions_get_meanings(run):
    names = ["Hotel Booked", "booking_cancelled", "booking_started", "Photo Viewed", "tour.saved"]
    pl.DataFrame({"user": "u", "item": list("abcde"), "action": names}).write_csv("log.csv")
    Path("own.toml").write_text('[data]\nweights = { "photo viewed" = 0.5 }\nday_first = true')
    assert suggested(run("check log.csv --config own.toml")) == {
        "actions": {
            "Hotel Booked": "book",
            "booking_cancelled": "cancel",
            "tour.saved": "favorite",
        },
        "weights": {"photo viewed": 0.5},
        "day_first": True,
    }


def test_an_item_among_a_messages_own_properties_is_found(run):
    messages = [
        {"anonymousId": visit, "messageId": row, "event": "Product Viewed", "timestamp": DAY + row}
        | {"properties": {"url": f"/{row % 90}", "stay": {"hotel_id": item}}}
        for row, (visit, _, item, _) in enumerate(clicks())
    ]
    Path("log.jsonl").write_text("\n".join(map(json.dumps, messages)))
    assert suggested(run("check log.jsonl")) == {"columns": {"item": "properties.stay.hotel_id"}}
    assert read("log.jsonl")["item"].n_unique() == 40


def test_a_tie_between_headers_and_the_item_tables_key_are_settled(run):
    Path("log.csv").write_text("user,hotel_id,listing_id\nu,h,a\nu,h,b\nv,h,a\n")
    Path("items.csv").write_text("row,ref,stars\n1,b,3\n2,a,3\n")
    outcome = run("check log.csv --items items.csv")
    assert suggested(outcome) == {
        "columns": {"item": "listing_id"},
        "item_columns": {"item": "ref"},
    }
    assert 'try "hotel_id"' in outcome.out
    assert run("check log.csv --items items.csv --config data.toml").code == 0


def test_a_guess_that_fails_on_the_log_is_not_offered(run):
    Path("log.csv").write_text("user,item,logged\nu,a,03/04/2026\nu,b,04/04/2026\n")
    assert "[data]" not in run("check log.csv").out
    Path("log.csv").write_text("user,thing,logged\nu,a,03/04/2026\nu,b,04/04/2026\n")
    assert suggested(run("check log.csv")) == {"columns": {"item": "thing"}}


def test_a_problem_that_no_guess_solves_is_still_told(run):
    Path("log.csv").write_text("user,thing,time\nu,a,soon\nu,b,1700000000\n")
    outcome = run("check log.csv")
    assert suggested(outcome) == {"columns": {"item": "thing"}}
    assert 'this remains: log.csv, line 2: cannot read "soon"' in outcome.err
    outcome = run("check log.csv --config data.toml")
    assert (outcome.code, outcome.out) == (2, "")


@pytest.mark.parametrize("text", ["a,b\n", "user\nu\n", ",\n,\n", "a,a\n1,2\n3,4\n"])
def test_a_table_with_nothing_to_guess_from_only_gets_its_error(run, text):
    Path("log.csv").write_text(text)
    outcome = run("check log.csv")
    assert outcome.code == 2
    assert outcome.err.startswith("error: log.csv")


def test_a_format_is_named_by_a_flag_and_the_model_does_not_keep_it(run):
    rows = [f"{visit},clickout item,{item}" for visit, _, item, _ in clicks()]
    Path("log.csv").write_text("\n".join(["user_id,action_type,reference", *rows]))
    outcome = run("embed log.csv --format trivago --epochs 1 --threads 1 --out model")
    assert "Read the events in the Trivago format" in outcome.out
    assert maylike.load("model").config.data.format is None
    assert len(run("recommend model --events log.csv --format trivago --user 1").table())
    assert 'Did you mean "ga4"' in run("check log.csv --format ga").err
