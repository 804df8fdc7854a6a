import os
import re
import signal
import subprocess
import sys
from contextlib import suppress
from datetime import UTC, datetime

import httpx
import polars as pl
import pytest
from servers import eventually, free_port

from maylike.data.histories import DAY
from maylike.demo import staging
from maylike.demo.calling import CALLERS
from maylike.demo.traffic import Visitors
from maylike.simulate import World
from maylike.store import open_store

NOW = int(datetime(2026, 5, 20, 15, tzinfo=UTC).timestamp() * 1e6)
EVENTS = 5000


@pytest.fixture(scope="module")
def staged(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(staging, "EVENTS", EVENTS)
        return staging.stage(tmp_path_factory.mktemp("demo"), NOW)


@pytest.mark.parametrize("now", [NOW, NOW + 3 * DAY, NOW - 900 * DAY])
def test_the_calendar_moves_by_whole_weeks_to_end_now(now):
    world = World.draw(EVENTS)
    visitors = Visitors.until(world, now)
    assert now - DAY < visitors.visits["time"].dt.epoch("us").max() <= now
    assert visitors.events["time"].dt.epoch("us").max() <= now
    shape = pl.col("time").dt.weekday(), (pl.col("starts") - pl.col("time").dt.date())
    before = world.marketplace.events.head(len(visitors.events))
    assert visitors.events.select(shape).equals(before.select(shape))


def test_the_figures_count_the_cards_and_clicks_in_the_store(staged):
    with open_store(str(staged.store), create=False) as store:
        cards = pl.concat(store.cards(), how="diagonal_relaxed").filter(surface="card")
        clicks = pl.concat(store.events(), how="diagonal_relaxed").drop_nulls("request")
    visits = Visitors.until(World.draw(EVENTS), NOW).visits
    period = staged.stats.period
    assert cards["request"].n_unique() == period.total.cards
    assert period.total.cards == (visits["time"].dt.date() >= datetime(2026, 5, 6).date()).sum()
    assert period.total.clicked_cards == clicks["request"].n_unique() > 0
    assert period.total.clicked_entries >= len(clicks)
    assert period.unattributed_clicks == 0
    assert [staged.stats.days[end].day for end in (0, -1)] == ["2026-05-06", "2026-05-20"]
    assert staged.stats.days[-2].intent.predictions > 0
    assert any(each.source.startswith("rule:") for each in period.sources)

    hot_words = cards.filter(arm="hot-words")
    assert hot_words["type"].unique().to_list() == ["query"]
    assert hot_words["item"].n_unique() < 10 < cards.filter(arm="model")["item"].n_unique()


def test_the_model_saw_nothing_after_the_launch(staged):
    assert staged.evaluation.sitting.overview.period[1] < staged.stats.days[0].day
    assert "Simulated data." in staged.report.read_text(encoding="utf-8")


def test_it_ends_by_serving_its_own_store_and_no_other(tmp_path):
    own, port = tmp_path / "maylike.db", free_port()
    own.write_text("mine")
    small = f"from maylike.demo import staging; staging.EVENTS = {EVENTS}"
    command = [sys.executable, "-c", f"{small}; from maylike.cli.app import main; main()"]
    process = subprocess.Popen(
        [*command, "demo", "--serve", "--port", str(port)],
        cwd=tmp_path,
        env=os.environ | {"TMPDIR": str(tmp_path), "MAYLIKE_STORE": str(own)},
        stdout=subprocess.PIPE,
        text=True,
    )

    def figures():
        assert process.poll() is None
        with suppress(httpx.TransportError):
            return http.get("/v1/stats").json()

    def calls():
        routes = http.get("/v1/traffic").json()["routes"]
        return [(each["requests"], each["failed"]) for each in routes]

    with process, httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False) as http:
        try:
            (test,) = eventually(figures, 600)["experiments"]
            eventually(lambda: calls() == [(CALLERS, 0)] * 3)
            statuses = re.findall(r'route="POST .*status="(\d+)"', http.get("/metrics").text)
            models = http.get("/v1/models").json()
            intent = http.post("/v1/intent", json={"user": "user-1", "k": 1}).json()
        finally:
            process.send_signal(signal.SIGINT)
        printed = process.communicate(timeout=60)[0]
    assert process.returncode == 0
    assert set(statuses) == {"200"}
    assert test["experiment"]["stopped"] is None
    assert min(arm["users"] for arm in test["arms"]) > 0
    assert len(models["versions"]) == len(intent["labels"]) == 1
    assert own.read_text() == "mine"
    assert printed.count("(simulated)") == 2
    assert f"http://127.0.0.1:{port}/" in printed
    (report,) = tmp_path.glob("maylike-demo-*/report.html")
    assert str(report) in printed
