"""How soon each page of the console is ready on a large simulated store, and what it costs serving.

For the latency, the browser is closed and the calls that its pages made are replayed, a page a
second. A real browser is on another machine, and would not take the service's cores.
"""

import argparse
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import httpx
import numpy as np
from playwright.sync_api import Browser, sync_playwright

import maylike
from maylike.live.attribution import DAY
from maylike.live.clock import wall_clock
from maylike.live.experiments import Arm, Experiment, start_experiment
from maylike.live.stats import digest
from maylike.model import Model
from maylike.reading.records import LiveEvent, Record
from maylike.simulate import travel
from maylike.store import Store, open_store
from maylike.store.contract import Card, Entry

DAYS, SLOTS, SLATES, BATCH, VISITS = 30, 10, 2000, 5000, 4
PAGES = (
    "overview", "playground", "similar?item=hotel-1", "rules", "rules?tab=experts",
    "rules?tab=transitions", "rules?tab=cities", "experiments", "models",
)  # fmt: skip
# Milliseconds from the start of navigation to the first frame with nothing still loading.
READY = """() => new Promise((done) => {
    const look = () => document.querySelector("h1") && !document.querySelector("[aria-busy=true]")
        ? done(performance.now()) : requestAnimationFrame(look);
    requestAnimationFrame(look);
})"""


class Call(NamedTuple):
    method: str
    url: str
    body: str | None


def prepare(folder: Path, cards: int, items: int) -> None:
    market = travel(2 * items, items=items)
    settings: dict[str, Any] = {"ranker": {"requests": 10_000}, "intent": {"attribute": "market"}}
    model = maylike.train(market.events, market.items, **settings).with_rules("travel")
    folder.mkdir(parents=True, exist_ok=True)
    now = wall_clock()
    with open_store(folder / "live.db") as store:
        fill(store, model, market.items["item"].to_list(), cards, now - DAYS * DAY)
        digest(store, model, now, thorough=True)
    model.save(folder / "model")


def fill(store: Store, model: Model, items: list[str], count: int, start: int) -> None:
    """Every expert and rule has entries, a test is running, and one card in six is clicked."""
    random = np.random.default_rng(0)
    sources = model.recommender.source_names

    def entry() -> Entry:
        item, source = items[random.integers(len(items))], sources[random.integers(len(sources))]
        if not source.startswith("rule:"):
            return Entry(item, 1.0, source)
        rules = [source.removeprefix("rule:")]
        return Entry(item, 1.0, source, rules=rules, rule_chances=[0.1], rule_targets=[3])

    slates = [[entry() for _ in range(SLOTS)] for _ in range(SLATES)]
    test = start_experiment(store, Experiment(name="same", arms=(Arm("a"), Arm("b"))), start)
    for first in range(0, count, BATCH):
        cards, events = [], []
        for number in range(first, min(first + BATCH, count)):
            user, request = f"u{random.integers(count // 4)}", f"r{number}"
            when, shown = start + number * DAYS * DAY // count, slates[number % SLATES]
            arm = test.arm_for(user).name
            cards.append(Card(request, user, when, "card", "v1", test.name, arm, shown, True))
            if random.random() < 1 / 6:
                click = Record(user, shown[0].item, "click", when + 1)
                events.append(LiveEvent(click, request=request))
        store.log(cards, store.revision())
        store.append(events)


@contextmanager
def serving(folder: Path) -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [sys.executable, "-m", "maylike", "serve", "model", "--store", "live.db"]
    url = f"http://127.0.0.1:{port}"
    with subprocess.Popen([*command, "--port", str(port)], cwd=folder) as process:
        try:
            while process.poll() is None:
                with suppress(httpx.TransportError):
                    httpx.get(f"{url}/health", trust_env=False).raise_for_status()
                    break
                time.sleep(0.2)
            yield url
        finally:
            process.terminate()


def visit(browser: Browser, address: str) -> tuple[float, list[Call]]:
    """In a new tab with an empty cache."""
    page, calls = browser.new_page(viewport={"width": 1400, "height": 900}), []
    page.on("request", lambda sent: calls.append(Call(sent.method, sent.url, sent.post_data)))
    page.goto(address, wait_until="commit")
    seconds = page.evaluate(READY) / 1000
    assert not page.get_by_role("alert").count(), page.inner_text("body")
    page.context.close()
    return seconds, [call for call in calls if "/v1/" in call.url]


def time_pages(url: str) -> list[list[Call]]:
    pages = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for name in PAGES:
            times, calls = zip(
                *(visit(browser, f"{url}/#/{name}") for _ in range(VISITS)), strict=True
            )
            print(f"{name:<24}first {times[0]:.2f} s, then {np.median(times[1:]):.2f} s")
            pages.append(calls[0])
    return pages


def latencies(url: str, seconds: float) -> list[float]:
    times, end = [], time.monotonic() + seconds
    with httpx.Client(base_url=url, trust_env=False) as client:
        while time.monotonic() < end:
            ask = {"user": f"u{len(times)}", "history": [f"hotel-{len(times) % 20 + 1}"]}
            began = time.perf_counter()
            client.post("/v1/recommend", json=ask).raise_for_status()
            times.append(time.perf_counter() - began)
            time.sleep(0.002)
    return times


def browse(pages: list[list[Call]]) -> None:
    with httpx.Client(trust_env=False) as client:
        for calls in pages:
            began = time.monotonic()
            for call in calls:
                client.request(call.method, call.url, content=call.body).raise_for_status()
            time.sleep(max(began + 1 - time.monotonic(), 0))


def time_serving(url: str, pages: list[list[Call]]) -> None:
    alone, beside = [], []
    with ThreadPoolExecutor(1) as pool:
        for _ in range(2):
            alone += latencies(url, len(pages))
            browsing = pool.submit(browse, pages)
            beside += latencies(url, len(pages))
            browsing.result()
    for name, times in (("Serving alone", alone), ("With the console", beside)):
        median, slow = 1000 * np.quantile(times, [0.5, 0.99])
        print(f"{name:<24}median {median:.1f} ms, 99% {slow:.1f} ms, of {len(times):,} requests")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="Filled if it holds no model.")
    parser.add_argument("--cards", type=int, default=1_000_000)
    parser.add_argument("--items", type=int, default=100_000)
    given = parser.parse_args()
    if not (given.folder / "model").exists():
        prepare(given.folder, given.cards, given.items)
    with serving(given.folder) as url:
        time_serving(url, time_pages(url))


if __name__ == "__main__":
    main()
