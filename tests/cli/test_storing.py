from pathlib import Path

import polars as pl
import pytest
from logs import ring
from postgres import postgres  # noqa: F401
from stored import NOW

from maylike.store import open_store
from maylike.store.contract import Reject


@pytest.fixture
def log(run):
    table = pl.DataFrame(ring()).with_columns(time=1_700_000_000 + pl.int_range(pl.len()))
    table.write_csv("events.csv")
    return table


def test_a_log_goes_into_the_default_store_and_comes_out(run, log):
    assert f"{len(log):,}" in run("import events.csv").out.splitlines()[0]
    assert f"{len(log):,}" in run("import events.csv").out.splitlines()[1]
    assert run("check maylike.db").code == 0
    assert run("export --out dump").code == 0
    assert pl.read_parquet("dump/events.parquet")["item"].equals(log["item"].cast(pl.String))


def test_a_url_serves_wherever_events_do(run, log, ring_model, postgres):  # noqa: F811
    ring_model.save("model")
    assert run("import events.csv --store", postgres.url).code == 0
    line = f"recommend model --user {log['user'][0]} --events"
    assert run(line, postgres.url, "--out", "cards.csv").code == 0
    assert Path("cards.csv").read_text() == run(line, "events.csv").out


@pytest.mark.parametrize("line", ["import events.csv --store", "check", "check events.csv --items"])
@pytest.mark.parametrize(
    "url",
    [
        "postgresql://ann:hunter2@/shop?host=/nowhere",
        "postgresql:///shop?host=/nowhere&password=hunter2",
        "postgresql://ann:x@hunter2@/shop?host=/nowhere",
        "postgresql://ann:x/hunter2@/shop?host=/nowhere",
        "postgresql://ann:hunter2%zz@/shop?host=/nowhere",
        "postgresql://ann:hunter2/shop?host=/nowhere",
        "postgresql+psycopg://ann:hunter2@/shop?host=/nowhere",
    ],
)
def test_no_message_shows_a_password(run, line, url):
    Path("events.csv").write_text("user,item,time\nu,a,2025-01-01\n")
    outcome = run(line, url)
    assert outcome.code == 2
    assert "hunter2" not in outcome.out + outcome.err


def test_rejects_are_listed(run):
    assert "no store at maylike.db" in run("rejects").err
    with open_store() as store:
        assert run("rejects").table().is_empty()
        store.set_aside([Reject(NOW, "t/0/7", "no item", "ann", "{}")])
    (row,) = run("rejects").table().rows()
    assert row[0].startswith("2025-06-15T15:06:40")
    assert row[1:] == ("t/0/7", "no item", "ann", "{}")
