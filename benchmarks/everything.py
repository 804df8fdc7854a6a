"""Every feature through Python, the CLI and HTTP, beside a peer or a floor, at two sizes.

The inputs are simulated sessions, on which no default was tuned. A ratio above 1 is in maylike's
favour. A floor does less than the job, so it cannot be beaten; it shows what the job costs.
"""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

from calls import K
from commands import cost
from contest import PEERS, lists_by_user, print_table, reported_by, timed
from load import drive, serving
from recommending import measure

# Items, and events.
SIZES = {"small": (2_000, 50_000), "large": (50_000, 1_000_000)}
LABELS, MOST_LABELLED = 20, 30_000
HTTP_CALLS = 1000


class Cost(NamedTuple):
    seconds: float
    accuracy: float | None = None
    megabytes: int | None = None

    def cells(self) -> tuple[object, ...]:
        time = f"{self.seconds:.3g} s" if self.seconds > 0.1 else f"{1000 * self.seconds:.3g} ms"
        return time, self.megabytes or "", "" if self.accuracy is None else f"{self.accuracy:.3f}"


# The job, the interface, its cost, and what it is set beside with that one's cost.
Row = tuple[str, str, Cost, str, Cost]


def write_task(task: Path, items: int, events: int) -> None:
    """A session's last listing is its target, and that listing's region is its label."""
    import numpy as np
    import polars as pl
    from sessions import walks

    def write(name: str, **columns: object) -> None:
        pl.DataFrame(columns).write_csv(task / f"{name}.csv.gz", compression="gzip")

    past, later = walks(items, events, seed=7), walks(items, events // 10, seed=8)
    users, askers = np.arange(len(past)), len(past) + np.arange(len(later))
    write("train", user=users.repeat(past.shape[1]), item=past.ravel())
    write("labels", user=users[:MOST_LABELLED], label=past[:MOST_LABELLED, -1] * LABELS // items)
    write("history", user=askers.repeat(later.shape[1] - 1), item=later[:, :-1].ravel())
    write("requests", user=askers)
    write("targets", user=askers, item=later[:, -1])
    write("intents", user=askers, label=later[:, -1] * LABELS // items)


def command(*arguments: object, **environment: str) -> Cost:
    seconds, megabytes = cost(*arguments, **environment)
    return Cost(seconds, None, megabytes)


def called(job: str, task: Path) -> dict[str, Cost]:
    found = reported_by(sys.executable, "calls.py", job, task)
    return {name: Cost(*figures) for name, figures in found.items()}


def started(python: Path | str, code: str) -> Cost:
    return Cost(timed(subprocess.run, [python, "-c", code], check=True)[1])


def contested(name: str, task: Path) -> tuple[Cost, Cost, Cost]:
    """Training, all the requests, and one."""
    _, hit_rate, _, _, training, megabytes, answering, one = measure(name, task, K)
    return Cost(training, float(hit_rate), megabytes), Cost(answering), Cost(one / 1000)


def starting(task: Path) -> Iterator[Row]:
    yield "Start", "CLI", command("--help"), "Floor: Python", started(sys.executable, "pass")
    ours = started(sys.executable, "from maylike import train")
    yield "Start", "Python", ours, "RecTools", started(PEERS, "import rectools.models")
    training = "train", task / "train.csv.gz", "--out", task / "model"
    cold, cached = (command(*training, NUMBA_CACHE_DIR=str(task / "cache")) for _ in range(2))
    yield "First train, compiling", "CLI", cold, "Floor: the second", cached


def cards(task: Path, peer: tuple[Cost, Cost, Cost]) -> Iterator[Row]:
    log, model, knn = task / "train.csv.gz", task / "model", "RecTools ItemKNN"
    floor = "Floor: Polars' read", called("polars_read", task)["check"]
    yield "Check", "Python", called("check", task)["check"], *floor
    yield "Check", "CLI", command("check", log), *floor
    for name in ("maylike", "maylike, counts only"):
        jobs = zip(("Train", "All cards", "One card"), contested(name, task), peer, strict=True)
        for job, ours, theirs in jobs:
            yield job + name.removeprefix("maylike"), "Python", ours, knn, theirs
    training = command("train", log, "--out", model)
    yield "Train", "CLI", training, knn, peer[0]
    history = task / "history.csv.gz"
    asking, user = ("recommend", model, "--events", history, "-k", K), min(lists_by_user(history))
    yield "All cards", "CLI", command(*asking), knn, peer[1]
    floor = "Floor: importing Numba and Polars", started(sys.executable, "import numba, polars")
    yield "One card", "CLI", command(*asking, "--user", user), *floor
    updating = command("update", model, history, "--out", task / "updated")
    yield "Update", "Python", called("update", task)["update"], "Training again", training
    yield "Update", "CLI", updating, "Training again", training
    yield "Evaluate", "CLI", command("evaluate", log), "Floor: training", training


def others(task: Path) -> Iterator[Row]:
    log, history = task / "train.csv.gz", task / "history.csv.gz"
    embedding = command("embed", log, "--epochs", 20, "--out", task / "vectors")
    gensim = contested("gensim", task)[0]._replace(accuracy=None)
    yield "Embed, 20 epochs", "CLI", embedding, "gensim", gensim
    ours, theirs = called("similar", task), called("faiss_similar", task)
    every = ours["all"]._replace(accuracy=theirs["recall"].accuracy)
    yield "All similar", "Python", every, "FAISS, exact", theirs["all"]._replace(accuracy=1)
    listing = command("similar", task / "vectors", "--all", "-k", K)
    yield "All similar", "CLI", listing, "FAISS, exact", theirs["all"]
    yield "One similar", "Python", ours["one"], "FAISS, exact", theirs["one"]
    similar = theirs["one"]

    (task / "quick.toml").write_text("[ranker]\nrequests = 0")
    labelled = "--labels", task / "labels.csv.gz", "--config", task / "quick.toml"
    cost("train", log, *labelled, "--out", task / "intent")
    ours, theirs = called("intent", task), called("sklearn_intent", task)
    for job, name in (("Train intent", "fit"), ("All intents", "all"), ("One intent", "one")):
        yield job, "Python", ours[name], "scikit-learn", theirs[name]
    answering = command("intent", task / "intent", "--events", history)
    yield "All intents", "CLI", answering, "scikit-learn", theirs["all"]

    floor = "Floor: bare SQLite", called("sqlite_store", task)["store"]
    yield "Store the log", "Python", called("store", task)["store"], *floor
    importing = command("import", log, "--store", task / "live.db", "--at", "2026-01-01")
    yield "Store the log", "CLI", importing, *floor
    yield from served(task, "intent", {"One similar": similar, "One intent": theirs["one"]})


def served(task: Path, model: str, peers: dict[str, Cost]) -> Iterator[Row]:
    """One caller at a time. The peers have no service, so theirs is the call alone."""
    histories = list(lists_by_user(task / "history.csv.gz").values())
    known = lists_by_user(task / "train.csv.gz")["0"]
    bodies = {
        "One card": ("recommend", lambda n: {"history": histories[n % len(histories)], "k": K}),
        "One similar": ("similar", lambda n: {"item": known[n % len(known)], "k": K}),
        "One intent": ("intent", lambda n: {"history": histories[n % len(histories)]}),
    }
    with serving(task / model, task / f"{model}.db") as (port, _):
        for job, peer in peers.items():
            route, body = bodies[job]
            results = drive(port, f"/v1/{route}", body, HTTP_CALLS, connections=1)
            if results.failed:
                raise SystemExit(f"{route}: {results.statuses}")
            yield job, "HTTP", Cost(results.milliseconds(50) / 1000), "The peer's own call", peer


def scoring(task: Path) -> Iterator[Row]:
    costs = called("trees", task)
    for size in (160, 20_000):
        ours, theirs = (Cost(costs[f"{name} {size}"].seconds) for name in ("maylike", "LightGBM"))
        yield f"Score {size:,} rows", "Python", ours, "LightGBM", theirs


def rows(size: str, task: Path) -> Iterator[Row]:
    # Apart, since a child's peak memory starts from its parent's.
    with ProcessPoolExecutor(1) as apart:
        apart.submit(write_task, task, *SIZES[size]).result()
    if size == "small":
        yield from starting(task)
        yield from scoring(task)
    peer = contested("RecTools ItemKNN", task)
    yield from cards(task, peer)
    yield from served(task, "model", {"One card": peer[2]})
    yield from others(task)


def cells(row: Row) -> tuple[object, ...]:
    job, interface, ours, name, theirs = row
    return job, interface, *ours.cells(), name, *theirs.cells(), theirs.seconds / ours.seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=SIZES)
    figures = "Time", "MB", "Accuracy"
    for size in parser.parse_args().sizes:
        with tempfile.TemporaryDirectory() as folder:
            title = "{:,} items, {:,} events".format(*SIZES[size])
            measured = map(cells, rows(size, Path(folder)))
            print_table((title, "Through", *figures, "Beside", *figures, "×"), measured)


if __name__ == "__main__":
    main()
