"""Whole commands on simulated logs of growing size: time, peak memory, and their growth.

Write each folder with `maylike simulate travel --events N --items M --out FOLDER`. The same M
keeps the model's size fixed. `update` gets the whole log and a tenth more, and `recommend` answers
for one user in ten. Ratios are to the first folder.
"""

import argparse
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from datetime import timedelta
from pathlib import Path

from commands import cost
from contest import print_table

COMMANDS = ("check", "train", "embed", "update", "evaluate", "recommend")
NEEDING_A_MODEL = {"update", "recommend"}
WARM_UP_EVENTS = 50_000


def prepare(folder: Path, scratch: Path, commands: Sequence[str]) -> int:
    """Write the inputs that the commands need besides the log, and count its events."""
    import polars as pl

    log = pl.scan_parquet(folder / "events.parquet")
    if "update" in commands:
        # The log's last tenth happens again.
        tenth = timedelta(days=12)
        end = log.select(pl.col("time").max()).collect().item()
        later = log.filter(pl.col("time") > end - tenth).with_columns(
            pl.col("time", "starts", "ends") + tenth, pl.col("session") + "-again"
        )
        later.sink_parquet(scratch / "later.parquet")
    if "recommend" in commands:
        users = log.select("user").filter(pl.col("user").str.ends_with("0")).unique()
        users.sort("user").sink_parquet(scratch / "requests.parquet")
    return log.select(pl.len()).collect().item()


def arguments(command: str, folder: Path, scratch: Path) -> list[object]:
    events, model = folder / "events.parquet", scratch / "train"
    items, out = ["--items", folder / "items.parquet"], ["--out", scratch / command]
    asking = ["--requests", scratch / "requests.parquet", "--out", scratch / "cards.parquet"]
    return {
        "check": [events, *items],
        "train": [events, *items, *out],
        "embed": [events, *items, *out],
        "update": [model, events, scratch / "later.parquet", *out],
        "evaluate": [events, *items],
        "recommend": [model, "--events", events, *asking],
    }[command]


def megabytes(model: Path) -> int | str:
    return sum(each.stat().st_size for each in model.rglob("*")) // 2**20 if model.exists() else ""


def measure(folders: Sequence[Path], commands: Sequence[str]) -> Iterator[tuple[object, ...]]:
    firsts: dict[str, tuple[int, float, int]] = {}
    for folder in folders:
        with tempfile.TemporaryDirectory() as name:
            scratch = Path(name)
            # Apart, since a child's peak memory starts from its parent's.
            with ProcessPoolExecutor(1) as apart:
                events = apart.submit(prepare, folder, scratch, commands).result()
            for command in commands:
                seconds, memory = cost(command, *arguments(command, folder, scratch))
                figures = events, seconds, memory
                first = firsts.setdefault(command, figures)
                ratios = [now / then for now, then in zip(figures, first, strict=True)]
                sizes = memory, megabytes(scratch / command)
                yield f"`{command}`", f"{events:,}", f"{seconds:.1f}", *sizes, *ratios


def warm_up(commands: Sequence[str]) -> None:
    """Fill Numba's cache, so that the first folder does not pay for compiling."""
    with tempfile.TemporaryDirectory() as folder:
        cost("simulate", "travel", "--events", WARM_UP_EVENTS, "--out", folder)
        list(measure([Path(folder)], commands))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--commands", nargs="+", choices=COMMANDS, default=COMMANDS)
    parser.add_argument("--no-warm-up", action="store_true")
    given = parser.parse_args()
    wanted = {*given.commands, *(["train"] if NEEDING_A_MODEL & {*given.commands} else [])}
    commands = [each for each in COMMANDS if each in wanted]
    if not given.no_warm_up:
        warm_up(commands)
    header = "Command", "Events", "s", "Peak MB", "Model MB", "Events ×", "Time ×", "Memory ×"
    print_table(header, measure(given.folders, commands))


if __name__ == "__main__":
    main()
