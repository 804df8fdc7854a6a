"""CPU seconds and peak memory of each job on simulated logs of extreme shapes, at N and 10 N.

The busy users are too few to be left out as bots. It needs Linux, to reset the peak between jobs.
"""

import argparse
import re
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import polars as pl
from contest import print_table

import maylike

START, SHOWN, EVENTS_PER_ITEM = 1_700_000_000, 10, 100
# Fixed work is kept small, so that growth with the log stands out.
SETTINGS = {"threads": 1, "ranker": {"requests": 300, "trees": 10}, "embedding": {"epochs": 1}}
STEP = pl.int_range(pl.len())
FEW = {"user": STEP % 3}
SHAPES: dict[str, dict[str, pl.Expr]] = {
    "one user": {"user": pl.lit(0)},
    "bookings and cancellations": FEW
    | {"action": pl.when(STEP % 5 < 2).then(pl.lit("book")).otherwise(pl.lit("cancel"))},
    "one session and instant, with lists": FEW
    | {
        "time": pl.lit(START),
        "session": pl.lit("only"),
        "shown": pl.concat_list(pl.col("item") + slot - STEP % SHOWN for slot in range(SHOWN)),
    },
    "one item in every session": {
        "user": STEP // 4,
        "item": pl.when(STEP % 4 == 1).then(0).otherwise("item"),
    },
}


def log_of(shape: str, events: int) -> pl.DataFrame:
    """A random walk over the items, so that there is something to learn."""
    items = np.random.default_rng(0).integers(1, 4, events).cumsum() % (events // EVENTS_PER_ITEM)
    plain = pl.DataFrame({"item": items, "time": START + 20 * np.arange(events)})
    return plain.with_columns(**SHAPES[shape])


def jobs(log: pl.DataFrame) -> Iterator[tuple[str, Callable[[], object]]]:
    models = []
    yield "check", lambda: maylike.check(log, None, SETTINGS)
    yield "train", lambda: models.append(maylike.train(log[: len(log) * 9 // 10], None, SETTINGS))
    yield "embed", lambda: maylike.embed(log, None, SETTINGS)
    yield "update", lambda: maylike.update(models[0], log)
    yield "evaluate", lambda: maylike.evaluate(log, None, SETTINGS)
    yield "recommend", lambda: models[0].recommend_batch(log, log.select("user").head(300))


def costs(shape: str, events: int) -> dict[str, tuple[float, int]]:
    # The first round loads the kernels.
    for size in (3000, events):
        found = {}
        for name, job in jobs(log_of(shape, size)):
            Path("/proc/self/clear_refs").write_text("5")
            start = time.process_time()
            job()
            peak = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]
            found[name] = time.process_time() - start, int(peak) // 1024
    return found


def rows(events: int) -> Iterator[tuple[object, ...]]:
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for shape in SHAPES:
            small, large = pool.map(costs, [shape] * 2, [events, 10 * events])
            for job, (seconds, peak) in small.items():
                more_seconds, higher_peak = large[job]
                yield shape, job, seconds, more_seconds, more_seconds / seconds, peak, higher_peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=100_000, help="N")
    header = ("Log", "Job", "s at N", "s at 10 N", "Ratio", "MB at N", "MB at 10 N")
    print_table(header, rows(parser.parse_args().events))


if __name__ == "__main__":
    main()
