"""Score against training time: the attention network alone, beside RecTools' SASRec.

Each clock starts once the libraries are imported, and counts reading the log but not answering.
Each of our points is a whole training in a new process, with its export to ONNX.
"""

import argparse
import json
import tempfile
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from contest import PEERS, print_table, reported_by, timed
from product import Maylike
from recommending import accuracy

from maylike.experts import BUILT_IN
from maylike.sequence.extra import require_training

ALONE = {
    "leave_out": [kind.name for kind in BUILT_IN if kind.name != "sequence"],
    "ranker": {"requests": 0},
}
# RecTools pads every history and draws negatives for each step, so few of both make it quicker.
SASREC = {
    "n_factors": 64, "n_blocks": 1, "n_heads": 2, "session_max_len": 20, "dropout_rate": 0.3,
    "lr": 0.005, "loss": "sampled_softmax", "n_negatives": 32,
}  # fmt: skip

# Seconds of training, then hit rate, MRR and NDCG.
Point = tuple[float, str, str, str]


def our_point(task: Path, k: int, budget: float) -> Point:
    require_training()
    # PyTorch imports this at its first optimiser, and Lightning has already done so for the peer.
    import torch._dynamo  # noqa: F401

    sequence = {"kind": "attention", "minutes": budget / 60}
    contender, seconds = timed(Maylike, task, sequence=sequence, **ALONE)
    with tempfile.TemporaryDirectory() as folder:
        results = Path(folder, "results.csv")
        contender.answer_all(task, k, results)
        return seconds, *accuracy(results, task, k)


def our_curve(task: Path, k: int, budgets: list[float]) -> Iterator[Point]:
    for budget in budgets:
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            yield process.submit(our_point, task, k, budget).result()


def their_curve(python: Path, task: Path, k: int, limit: float, settings: str) -> list[Point]:
    with tempfile.TemporaryDirectory() as folder:
        chosen = json.dumps(SASREC | json.loads(settings))
        times = reported_by(python, "sequence_peer.py", task, folder, k, limit, chosen)
        return [
            (seconds, *accuracy(Path(folder, f"{epoch}.csv"), task, k))
            for epoch, seconds in enumerate(times)
        ]


def share_of_time(ours: list[Point], theirs: Point) -> float | str:
    """Our shortest training with at least their hit rate, as a share of their time."""
    matching = [point[0] for point in ours if float(point[1]) >= float(theirs[1])]
    return min(matching) / theirs[0] if matching else "not reached"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", type=Path, help="a folder as docs/benchmarks.md describes")
    parser.add_argument("-k", type=int, default=10)
    parser.add_argument("--budgets", type=float, nargs="+", default=[0.5, 2, 6, 300], metavar="S")
    parser.add_argument("--peer-seconds", type=float, default=200, metavar="S")
    parser.add_argument("--peer-settings", default="{}", metavar="JSON")
    parser.add_argument("--peer-python", type=Path, default=PEERS)
    given = parser.parse_args()
    task, figures = (given.task, given.k), (f"Hit rate@{given.k}", "MRR", "NDCG")

    ours = list(our_curve(*task, given.budgets))
    rows = ((budget, *point) for budget, point in zip(given.budgets, ours, strict=True))
    print_table(("maylike's budget, s", "Train, s", *figures), rows)
    theirs = their_curve(given.peer_python, *task, given.peer_seconds, given.peer_settings)
    print_table(
        ("SASRec's epoch", "Train, s", *figures, "maylike's share of that time"),
        ((epoch, *point, share_of_time(ours, point)) for epoch, point in enumerate(theirs, 1)),
    )


if __name__ == "__main__":
    main()
