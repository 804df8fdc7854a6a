"""Runs maylike beside its peers on task folders, and prints accuracy and times."""

import argparse
import math
import sys
import tempfile
from pathlib import Path

from contest import PEERS, lists_by_user, print_table, reported_by

CONTENDERS = {
    "maylike": (sys.executable, "product.py"),
    "maylike, counts only": (sys.executable, "product.py"),
    "RecTools ItemKNN": (PEERS, "peers.py"),
    "implicit ALS": (PEERS, "peers.py"),
    "gensim": (PEERS, "peers.py"),
}
FIGURES = ("Hit rate", "MRR", "NDCG", "Train, s", "Train, MB", "All requests, s", "One, ms")


def accuracy(results: Path, task: Path, k: int) -> list[str]:
    """Hit rate, MRR and NDCG, with no help from the product. No answer scores zero."""
    answers, targets = lists_by_user(results), lists_by_user(task / "targets.csv.gz")
    hits = reciprocals = gains = 0.0
    for user, wanted in targets.items():
        if ranks := [rank for rank, item in enumerate(answers[user][:k], 1) if item in wanted]:
            ideal = range(1, min(k, len(set(wanted))) + 1)
            found, best = (sum(1 / math.log2(1 + rank) for rank in each) for each in (ranks, ideal))
            hits, reciprocals, gains = hits + 1, reciprocals + 1 / ranks[0], gains + found / best
    return [f"{total / len(targets):.4f}" for total in (hits, reciprocals, gains)]


def measure(name: str, task: Path, k: int) -> list[object]:
    with tempfile.TemporaryDirectory() as folder:
        results = Path(folder, "results.csv")
        times = reported_by(*CONTENDERS[name], name, task, k, results)
        return [name, *accuracy(results, task, k), *times]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", type=Path, help="a folder as docs/benchmarks.md describes")
    parser.add_argument("-k", type=int, default=20)
    parser.add_argument("--only", nargs="+", choices=CONTENDERS, default=CONTENDERS)
    given = parser.parse_args()
    rows = (measure(name, given.task, given.k) for name in given.only)
    print_table((f"{given.task.name} @{given.k}", *FIGURES), rows)


if __name__ == "__main__":
    main()
