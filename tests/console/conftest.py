import shutil
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import polars as pl
import pytest
from browsers import AWKWARD, KEY, SERVING_KEY, Console
from playwright.sync_api import expect, sync_playwright
from servers import Service, eventually
from traffic import START, Traffic

import maylike
from maylike.live.attribution import DAY
from maylike.live.clock import wall_clock
from maylike.live.experiments import Arm, Experiment, stop_experiment
from maylike.live.stats import digest
from maylike.live.versions import Verdict, Versions
from maylike.reading.events import read_events
from maylike.reading.live import live_events_of
from maylike.store import open_store
from maylike.store.contract import Entry

# A first call may compile a kernel.
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        path = shutil.which("chromium")
        assert path, "These tests need Chromium: `apt install chromium`."
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture(scope="package")
def model(small_market):
    """Three hotels have awkward names, and their own vectors as lookalikes of the first hotel."""
    settings = {"ranker": {"trees": 30}, "intent": {"attribute": "market"}}
    trained = maylike.train(small_market.events, small_market.items, **settings)
    twin = small_market.items.filter(kind="hotel").row(0, named=True)
    added = [twin | {"item": text, "title": text, "area": text, "price": 7} for text in AWKWARD]
    return trained.with_items(added).with_rules("travel")


@pytest.fixture(scope="package")
def service(model, ring_model, small_market, tmp_path_factory):
    """With keys, a finished experiment that was won, and a version that failed validation."""
    folder, now = tmp_path_factory.mktemp("console"), wall_clock()
    model.save(folder / "model")
    with open_store(folder / "live.db") as store:
        versions = Versions.beside(store, None)
        versions.start_with(maylike.load(folder / "model"), now - 5 * DAY)
        versions.add(ring_model, "given", now, Verdict(False, "Failed.", 500, 0.1, 0.3, 0.01))
        lag = datetime.now(UTC) - timedelta(hours=1) - small_market.events["time"].max()
        events = small_market.events.tail(2000).with_columns(pl.col("time") + lag)
        store.append(live_events_of(read_events(events).table))
        _run_experiment(versions, now)
        digest(store, model, now)
    keys = {"MAYLIKE_API_KEY": KEY, "MAYLIKE_SERVING_KEY": SERVING_KEY}
    with Service("model", folder, "--explore", 0, env=keys) as service:
        yield service


def _run_experiment(versions, now):
    """1,000 cards, of which the control's get a click in ten and the other arm's three."""
    arms = Arm("words", static=True), Arm("ranked")
    versions.start_test(Experiment(name="won", arms=arms, planned_users=1000), now - 4 * DAY)
    traffic, day = Traffic(versions.store), (now - START) // DAY - 2
    backed = Entry(
        "b", 1, "top_rated", rules=["flight-then-hotels"], rule_chances=[1], rule_targets=[1]
    )
    for number in range(500):
        for arm, entry, clicks in (("words", Entry("a", 1, "static"), 1), ("ranked", backed, 3)):
            user = f"{arm}-{number}"
            request = traffic.card(user, day, entry, test="won", arm=arm)
            if number % 10 < clicks:
                traffic.event(user, day + 0.001, "click", entry.item, request)
    traffic.write()
    stop_experiment(versions.store, "won", now - DAY)


@pytest.fixture(scope="package")
def bare_service(ring_model, tmp_path_factory):
    """With no key, item table, traffic or rules, and labelled as simulated."""
    folder = tmp_path_factory.mktemp("bare")
    ring_model.save(folder / "model")
    service = Service("model", folder)
    program = f"""
import maylike
from maylike.live.upkeep import Plan
from maylike.service.server import serve
from maylike.service.settings import Settings
serve(maylike.load("model"), Settings(Plan("live.db"), port={service.port}, simulated=True))
"""
    with service.log.open("wb") as log:
        service.process = subprocess.Popen([sys.executable, "-c", program], cwd=folder, stderr=log)
    try:
        eventually(service._is_ready, 600)
        yield service
    finally:
        service.http.close()
        service.stop()


@pytest.fixture
def console(browser, service):
    """Signed in."""
    with Console(browser, service.url, KEY) as console:
        yield console
