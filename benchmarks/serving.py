"""The service under load, with the generator on the same cores.

    python benchmarks/serving.py TASK MODEL [speed] [swap] [ingestion] [memory] [crashes]

TASK has the users' histories in history.csv.gz, and MODEL was trained on its log.
"""

import os
import random
import signal
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from itertools import count
from pathlib import Path

import httpx
import polars as pl
from contest import print_table
from load import Results, drive, serving

import maylike
from maylike.live.clock import wall_clock
from maylike.live.versions import Versions
from maylike.store import open_store
from maylike.store.transfer import import_events

SECONDS, BATCH, KILLS, STRANGERS = 12, 500, 20, 1_000_000
HEADER = ("Requests/s", "Median, ms", "p99, ms", "Failed")


def figures(results: Results) -> tuple[float, float, float, int]:
    return round(results.rate), results.milliseconds(50), results.milliseconds(99), results.failed


class Bench:
    def __init__(self, task: Path, model: Path, folder: Path) -> None:
        self.model, self.folder, self.store = model, folder, folder / "live.db"
        history = pl.read_csv(task / "history.csv.gz", infer_schema=False)
        import_events(history, self.store, at=None if "time" in history else "2026-01-01")
        self.users = history["user"].unique().shuffle(0).to_list()
        self.items = history["item"].drop_nulls().unique().shuffle(0).to_list()

    def ask(self, number: int) -> dict:
        return {"user": self.users[number % len(self.users)]}

    def events(self, number: int, size: int = BATCH) -> dict:
        rows = range(number * size, (number + 1) * size)
        items = self.items
        return {
            "events": [
                {"user": f"v{row * 7919 % 10**6}", "item": items[row % len(items)], "id": f"e{row}"}
                for row in rows
            ]
        }

    def speed(self) -> None:
        """Callers who each send a request as soon as they have an answer; then random arrivals."""
        rows = []
        for workers, callers, rates in ((1, (1, 6, 64), (1000,)), (2, (8, 64), (1000, 2000))):
            with serving(self.model, self.store, "--workers", workers) as (port, _):
                # The second worker may be ready later than the first.
                time.sleep(3)
                ask = partial(drive, port, "/v1/recommend", self.ask)
                for each in callers:
                    results = ask(SECONDS * min(700 * each, 1500), connections=each)
                    rows.append((workers, f"{each} at a time", *figures(results)))
                for rate in rates:
                    rows.append((workers, f"{rate}/s", *figures(ask(SECONDS * rate, rate))))
        print_table(("Workers", "Load", *HEADER), rows)

    def swap(self) -> None:
        other = maylike.load(self.model).with_items([{"item": "one more"}])
        with (
            serving(self.model, self.store) as (port, _),
            open_store(self.store) as store,
            ThreadPoolExecutor() as threads,
        ):
            versions, began = Versions.beside(store, None), wall_clock()
            name = versions.add(other, "given", began).name
            load = threads.submit(drive, port, "/v1/recommend", self.ask, 1000 * SECONDS, 1000)
            for change in [lambda: versions.promote(name), versions.roll_back] * 2:
                time.sleep(SECONDS / 5)
                change()
            results = load.result()
            served = pl.concat(part["model"] for part in store.cards(began)).rle().len()
        print_table(("Swaps", *HEADER), [(served - 1, *figures(results))])

    def ingestion(self) -> None:
        """No two events of a batch share a user, which is the store's worst case."""
        rows = []
        for size, callers, requests in ((BATCH, 4, 1000), (BATCH, 16, 1000), (1, 64, 20_000)):
            with serving(self.model, self.folder / f"{callers}.db") as (port, _):
                events = partial(self.events, size=size)
                results = drive(port, "/v1/events", events, requests, connections=callers)
            rows.append((size, callers, round(size * results.rate), results.failed))
        print_table(("Events in a request", "Callers", "Durable events/s", "Failed"), rows)

    def memory(self) -> None:
        """Each new user sends an event, and one in ten gets a card."""
        rows, step = [], STRANGERS // 5
        with serving(self.model, self.folder / "strangers.db") as (port, process):
            for done in range(0, STRANGERS, step):
                events = lambda n, first=done // BATCH: self.events(first + n)  # noqa: E731
                asks = lambda n, first=done: {"user": f"v{(first + n) * 7919 % 10**6}"}  # noqa: E731
                drive(port, "/v1/events", events, step // BATCH, connections=4)
                drive(port, "/v1/recommend", asks, step // 10)
                status = Path(f"/proc/{process}/status").read_text()
                rows.append((done + step, int(status.split("VmRSS:")[1].split()[0]) // 1024))
        print_table(("Distinct users", "Resident, MB"), rows)

    def crashes(self) -> None:
        """A batch that was not acknowledged is sent again, as an app would."""
        store, numbers, acknowledged, unsure = self.folder / "killed.db", count(), [], []

        def send(port: int) -> None:
            with httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False) as client:
                while True:
                    number = next(numbers)
                    with suppress(IndexError):
                        number = unsure.pop()
                    try:
                        client.post("/v1/events", json=self.events(number, 50)).raise_for_status()
                    except httpx.TransportError:
                        return unsure.append(number)
                    acknowledged.append(number)

        for _ in range(KILLS):
            with serving(self.model, store) as (port, process):
                senders = [threading.Thread(target=send, args=[port]) for _ in range(4)]
                for sender in senders:
                    sender.start()
                time.sleep(random.uniform(0.3, 1))
                os.kill(process, signal.SIGKILL)
                for sender in senders:
                    sender.join()
        with open_store(store) as opened:
            ids = pl.concat(part["id"] for part in opened.events())
        sent = {f"e{50 * number + row}" for number in acknowledged for row in range(50)}
        row = KILLS, len(sent), len(sent - set(ids)), len(ids) - ids.n_unique()
        print_table(("Kills", "Events acknowledged", "Lost", "Doubled"), [row])


def main(task: str, model: str, *parts: str) -> None:
    with tempfile.TemporaryDirectory(dir=Path(model).parent) as folder:
        bench = Bench(Path(task), Path(model), Path(folder))
        for part in parts or ("speed", "swap", "ingestion", "memory", "crashes"):
            getattr(bench, part)()


if __name__ == "__main__":
    main(*sys.argv[1:])
