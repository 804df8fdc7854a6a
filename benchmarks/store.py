"""How fast a store writes and reads, on made-up events whose users are drawn at random.

Usage: python benchmarks/store.py [NEW_STORE ...] [--events N] [--cards N]

With no store, it measures a temporary SQLite file, and then a temporary PostgreSQL server on the
same cores, which has its default settings and syncs each commit.

A batch costs by its distinct users, so one event a user is the worst case. CPU times are the
client's alone, so with PostgreSQL they leave the server out.
"""

import argparse
import multiprocessing
import resource
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from itertools import batched, count, islice
from pathlib import Path

import numpy as np
from contest import print_table

from maylike.reading.live import read_live_events
from maylike.reading.records import LiveEvent, Record
from maylike.reading.settings import DataSettings
from maylike.store import open_store
from maylike.store.contract import Card, Entry

START = 1_750_000_000_000_000
BATCH = 1000
BATCHES = 150
EVENTS_PER_USER = 3
RATES = ("A second", "CPU each, µs")


def user(number: int) -> str:
    return f"visitor-{number:012}"


def batches(users: int, seed: int, with_ids: bool, run: int = 1) -> Iterator[list[LiveEvent]]:
    random = np.random.default_rng(seed)
    while True:
        now = time.time_ns() // 1000
        yield [
            LiveEvent(
                Record(user(number), f"item-{number % 40_000}", "click", now + row),
                f"{now}-{row}" if with_ids else None,
            )
            for row, number in enumerate(
                random.integers(users, size=BATCH // run).repeat(run).tolist()
            )
        ]


def measured(name: str, units: int, work: Callable[[], object]) -> tuple[str, str, float]:
    wall, cpu = time.perf_counter(), time.process_time()
    work()
    rate = units / (time.perf_counter() - wall)
    return name, f"{rate:,.0f}", 1e6 * (time.process_time() - cpu) / units


def write(location: str, users: int, seed: int, with_ids: bool, ready: object) -> list[float]:
    """The moment before the first batch, and after each."""
    made = list(islice(batches(users, seed, with_ids), BATCHES))
    with open_store(location) as store:
        ready.wait()
        moments = [time.time()]
        for batch in made:
            store.append(batch)
            moments.append(time.time())
    return moments


def two_writers(location: str, users: int, with_ids: bool) -> tuple[str, str, float, float]:
    context = multiprocessing.get_context("spawn")
    with context.Manager() as manager, context.Pool(2) as pool:
        ready = manager.Barrier(2)
        moments = np.array(
            pool.starmap(write, [(location, users, 10 + n, with_ids, ready) for n in range(2)])
        )
    waits = 1000 * np.diff(moments)
    rate = 2 * BATCHES * BATCH / np.ptp(moments)
    return "with ids" if with_ids else "no ids", f"{rate:,.0f}", np.median(waits), waits.max()


def validating() -> Iterator[tuple[str, str, float]]:
    settings = DataSettings()
    events = [
        {"user": user(n), "item": "h1", "action": "click", "id": str(n), "time": START // 1000}
        for n in range(BATCH)
    ]
    for size in (1, BATCH):
        calls = [events[:size]] * (100_000 // max(size, 10))
        yield measured(
            f"Check events, {size:,} a call",
            size * len(calls),
            lambda calls=calls: sum(len(read_live_events(each, settings, START)) for each in calls),
        )


def temporary_stores(stack: ExitStack) -> list[str]:
    sys.path.append(str(Path(__file__).parent.parent / "tests"))
    from postgres import Server

    server = Server(fsync="on")
    stack.callback(server.remove)
    server.renew()
    return [f"{stack.enter_context(tempfile.TemporaryDirectory())}/maylike.db", server.url]


def measure(location: str, given: argparse.Namespace) -> None:
    users = given.events // EVENTS_PER_USER
    rows = []
    with open_store(location) as store:
        if next(store.events(), None) is not None:
            raise SystemExit("Name a new store: this fills it with made-up events.")
        peaks = []
        for batch in islice(batches(users, 0, with_ids=True), given.events // BATCH):
            store.append(batch)
            peaks.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)

        for with_ids, run in ((False, 1), (True, 1), (True, 4)):
            made = list(islice(batches(users, run + with_ids, with_ids, run), BATCHES))
            name = f"Append events {'with' if with_ids else 'without'} ids, {run} a user"
            rows.append(measured(name, BATCHES * BATCH, lambda m=made: list(map(store.append, m))))

        asked = [[user(n)] for n in np.random.default_rng(6).integers(users, size=20_000)]
        groups = list(batched((name for (name,) in asked), 16, strict=True))
        entries = [
            Entry(f"item-{n}", 1 / (n + 3), "covisits", history_score=0.7) for n in range(10)
        ]
        signals = np.random.default_rng(4).random(750, np.float32).tobytes()
        numbers = count()

        def log() -> None:
            for _ in range(given.cards // 100):
                cards = [
                    Card(f"{n:032x}", user(n % users), START + n, "card", "m", None, None, entries)
                    for n in islice(numbers, 100)
                ]
                store.log([card._replace(signals=signals) for card in cards], 0)

        total = given.events + 3 * BATCHES * BATCH
        rows += [
            measured("Read a history", len(asked), lambda: [store.histories(u, 50) for u in asked]),
            measured("16 at a time", len(asked), lambda: [store.histories(u, 50) for u in groups]),
            measured("Read the revision", len(asked), lambda: [store.revision() for _ in asked]),
            measured("Log cards, 100 a call", given.cards, log),
            measured("Read all events", total, lambda: sum(map(len, store.events()))),
            measured("Read all cards", given.cards, lambda: sum(map(len, store.cards()))),
            measured("With signals", given.cards, lambda: sum(map(len, store.cards(signals=True)))),
            measured("Erase a user", 50, lambda: [store.erase(u) for (u,) in asked[:50]]),
        ]
    print_table((store.name, *RATES), rows)
    print_table(
        ("Two writers", "Events a second", "Median batch, ms", "Slowest batch, ms"),
        [two_writers(location, users, with_ids) for with_ids in (False, True)],
    )
    print(f"Peak memory: {peaks[len(peaks) // 10]:.0f} MB a tenth full, {peaks[-1]:.0f} MB full")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stores", nargs="*")
    parser.add_argument("--events", type=int, default=3_000_000)
    parser.add_argument("--cards", type=int, default=100_000)
    given = parser.parse_args()
    print_table(("Before any store", *RATES), validating())
    with ExitStack() as stack:
        for location in given.stores or temporary_stores(stack):
            # A process each, or the second would report the first one's peak of memory.
            process = multiprocessing.get_context("spawn").Process(
                target=measure, args=(location, given)
            )
            process.start()
            process.join()
            if process.exitcode:
                raise SystemExit(process.exitcode)


if __name__ == "__main__":
    main()
