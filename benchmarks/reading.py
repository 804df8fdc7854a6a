"""The cost of reading and validating a CSV log, against Polars' bare read of the same file.

The bare read is `polars.read_csv(path)` with its defaults, which guesses types and checks nothing.
"""

import argparse
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from maylike.reading.events import read_events

NARROW = ["user", "item", "time", "action"]


def forms(events: pl.DataFrame) -> dict[str, pl.DataFrame]:
    wide = events.with_columns(pl.col(pl.List).list.join("|")).sort("time")
    spellings = {
        "ISO": pl.col(pl.Datetime).dt.to_string("%Y-%m-%dT%H:%M:%S%.3fZ"),
        "epoch": pl.col(pl.Datetime).dt.epoch("ms"),
    }
    timed = {
        f"{table.width} columns, {name} times": table.with_columns(spelling)
        for table in (wide.select(NARROW), wide)
        for name, spelling in spellings.items()
    }
    # These must also be sorted, which the bare read does not do.
    return timed | {
        f"{name}, in order of user": table.sort("user", maintain_order=True)
        for name, table in timed.items()
        if "epoch" in name
    }


def seconds(read: Callable[[], object], runs: int) -> tuple[float, float]:
    """The least wall time and the least CPU time."""
    walls, cpus = [], []
    for _ in range(runs):
        wall, cpu = time.perf_counter(), time.process_time()
        read()
        walls.append(time.perf_counter() - wall)
        cpus.append(time.process_time() - cpu)
    return min(walls), min(cpus)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the output of maylike simulate travel")
    parser.add_argument("--rows", type=int, default=5_000_000)
    parser.add_argument("--runs", type=int, default=5)
    given = parser.parse_args()
    events = pl.read_parquet(given.folder / "events.parquet", n_rows=given.rows)

    print(
        f"| {events.height:,} simulated events | MB | Bare, s | maylike, s | Ratio | In CPU time |"
    )
    print("|---|---|---|---|---|---|")
    with TemporaryDirectory() as folder:
        path = Path(folder, "events.csv")
        for name, table in forms(events).items():
            table.write_csv(path)
            bare, bare_cpu = seconds(partial(pl.read_csv, path), given.runs)
            ours, our_cpu = seconds(partial(read_events, path), given.runs)
            print(
                f"| {name} | {path.stat().st_size / 1e6:.0f} | {bare:.2f} | {ours:.2f} "
                f"| {ours / bare:.1f} | {our_cpu / bare_cpu:.1f} |"
            )


if __name__ == "__main__":
    main()
