"""Times a contender in a process of its own. The peers' environment runs this file too."""

import csv
import gzip
import json
import resource
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

PEERS = Path(__file__).parent.parent / ".venv-peers" / "bin" / "python"
SINGLE_REQUESTS = 1000


class Contender(Protocol):
    """Constructing one reads the task's training log and learns from it."""

    def answer_all(self, task: Path, k: int, out: Path) -> None:
        """Read the task's histories and requests, and write user, rank and item as CSV."""

    def answer_one(self, history: list[str], k: int) -> object: ...


def lists_by_user(path: Path, column: str = "item") -> dict[str, list[str]]:
    lists = defaultdict(list)
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as file:
        for row in csv.DictReader(file):
            lists[row["user"]].append(row[column])
    return lists


def timed(work: Callable[..., Any], *arguments: Any, **options: Any) -> tuple[Any, float]:
    started = time.perf_counter()
    result = work(*arguments, **options)
    return result, time.perf_counter() - started


def peak_megabytes() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024


def compete(contenders: Mapping[str, Callable[[Path], Contender]]) -> None:
    """Run the contender that the command line names, and print its times as JSON."""
    name, task, k, out = sys.argv[1], Path(sys.argv[2]), int(sys.argv[3]), Path(sys.argv[4])
    contender, training = timed(contenders[name], task)
    memory = peak_megabytes()
    _, answering = timed(contender.answer_all, task, k, out)
    histories = list(lists_by_user(task / "history.csv.gz").values())[:SINGLE_REQUESTS]
    single = statistics.median(timed(contender.answer_one, each, k)[1] for each in histories)
    print(json.dumps([training, memory, answering, 1000 * single]))


def reported_by(python: Path | str, script: str, *arguments: object) -> Any:
    """The JSON that a script in this folder prints last."""
    command = [python, Path(__file__).with_name(script), *map(str, arguments)]
    printed = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    return json.loads(printed.splitlines()[-1])


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """As Markdown, each row as soon as it is measured."""
    print(f"\n| {' | '.join(header)} |\n|{'---|' * len(header)}", flush=True)
    for row in rows:
        cells = (f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in row)
        print(f"| {' | '.join(cells)} |", flush=True)
