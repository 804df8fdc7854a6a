"""Times whole commands on a task folder, and training on a simulated log at two sizes."""

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from contest import lists_by_user, print_table, timed


def cost(*arguments: object, **environment: str) -> tuple[float, int]:
    """The seconds and peak megabytes of one maylike command."""
    command = [sys.executable, "-m", "maylike", *map(str, arguments)]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, env=os.environ | environment)
    (_, status, usage), seconds = timed(os.wait4, process.pid, 0)
    if status:
        raise SystemExit(f"{command} failed")
    return seconds, usage.ru_maxrss // 1024


def measure(task: Path, scratch: Path) -> Iterator[tuple[object, ...]]:
    model, history = scratch / "model", task / "history.csv.gz"
    user = next(iter(lists_by_user(history)))
    asking = "recommend", model, "--events", history, "-k", 20
    yield "`--help`", *cost("--help")
    yield "`demo`, compilation included", *cost("demo", NUMBA_CACHE_DIR=str(scratch / "cache"))
    yield f"`train` on {task.name}", *cost("train", task / "train.csv.gz", "--out", model)
    yield "`recommend --requests`", *cost(*asking, "--requests", task / "requests.csv.gz")
    yield "`recommend --user`", *cost(*asking, "--user", user)
    for events in (500_000, 5_000_000):
        cost("simulate", "travel", "--events", events, "--out", scratch)
        tables = scratch / "events.parquet", "--items", scratch / "items.parquet"
        yield f"`train` on {events:,} simulated events", *cost("train", *tables, "--out", model)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", type=Path)
    with tempfile.TemporaryDirectory() as scratch:
        print_table(("Command", "s", "MB"), measure(parser.parse_args().task, Path(scratch)))


if __name__ == "__main__":
    main()
