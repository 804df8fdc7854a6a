"""What a sequence expert adds to the default model: accuracy, training time and request time."""

import argparse
import statistics
import tempfile
from pathlib import Path

from contest import SINGLE_REQUESTS, lists_by_user, print_table, timed
from product import Maylike
from recommending import accuracy

KINDS = ("none", "attention", "lstm")


def measure(kind: str, task: Path, k: int) -> list[object]:
    contender, training = timed(Maylike, task, sequence=kind)
    with tempfile.TemporaryDirectory() as folder:
        results = Path(folder, "results.csv")
        _, answering = timed(contender.answer_all, task, k, results)
        figures = accuracy(results, task, k)
    histories = list(lists_by_user(task / "history.csv.gz").values())[:SINGLE_REQUESTS]
    single = statistics.median(timed(contender.answer_one, each, k)[1] for each in histories)
    return [kind, *figures, training, answering, 1000 * single]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", type=Path, help="a folder as docs/benchmarks.md describes")
    parser.add_argument("-k", type=int, default=20)
    parser.add_argument("--only", nargs="+", choices=KINDS, default=KINDS)
    given = parser.parse_args()
    figures = "Hit rate", "MRR", "NDCG", "Train, s", "All requests, s", "One, ms"
    rows = (measure(kind, given.task, given.k) for kind in given.only)
    print_table((f"{given.task.name} @{given.k}", *figures), rows)


if __name__ == "__main__":
    main()
