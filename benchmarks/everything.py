"""Every feature through Python, the CLI and HTTP, beside a peer or a floor, at two sizes.

The inputs are simulated sessions, on which no default was tuned. A ratio above 1 is in maylike's
favour. A floor does less than the job, so it cannot be beaten; it shows what the job costs.
A peer with no command or service is timed in its own call, with nothing to start or to send.
"""

import argparse
import csv
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import wraps
from itertools import batched, islice
from pathlib import Path
from typing import Any, NamedTuple

from calls import K
from commands import cost
from contest import PEERS, lists_by_user, print_table, reported_by, timed
from load import drive, serving
from recommending import accuracy

# Items, and events.
SIZES = {"small": (2_000, 30_000), "large": (40_000, 600_000)}
LABELS, MOST_LABELLED = 20, 20_000
HTTP_CALLS, POSTED, TRIALS = 500, 500, 3
# The same settings, as each names them.
EMBEDDING = {"dim": 64, "window": 3, "negatives": 5, "epochs": 10}
GENSIM = dict(zip(("vector_size", "window", "negative", "epochs"), EMBEDDING.values(), strict=True))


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
    pl.read_csv(task / "train.csv.gz").write_csv(task / "events.csv")
    write("labels", user=users[:MOST_LABELLED], label=past[:MOST_LABELLED, -1] * LABELS // items)
    write("history", user=askers.repeat(later.shape[1] - 1), item=later[:, :-1].ravel())
    write("requests", user=askers)
    write("targets", user=askers, item=later[:, -1])
    write("intents", user=askers, label=later[:, -1] * LABELS // items)


def write_market(task: Path, items: int, events: int) -> None:
    """A travel log, which has the context that rules read and the lists that re-ordering needs."""
    from maylike.simulate import travel

    market = travel(events // 3, items=items, seed=7)
    market.events.write_parquet(task / "travel.parquet")
    market.items.write_parquet(task / "listings.parquet")
    last = market.events.drop_nulls("shown").group_by("user").last().head(HTTP_CALLS)
    last.select("user", "time", candidates="shown").write_parquet(task / "lists.parquet")
    (task / "lists.json").write_text(last.select("user", candidates="shown").write_json())


def compiled(measure: Callable[..., Any]) -> Callable[..., Any]:
    """Measure again if the first time had kernels to compile."""

    def kernels() -> set[Path]:
        return {*Path(os.environ["NUMBA_CACHE_DIR"]).rglob("*.nbc")}

    @wraps(measure)
    def settled(*arguments: object) -> Any:
        before = kernels()
        result = measure(*arguments)
        return result if kernels() == before else measure(*arguments)

    return settled


def first_command(*arguments: object) -> Cost:
    seconds, megabytes = cost(*arguments)
    return Cost(seconds, None, megabytes)


command = compiled(first_command)


@compiled
def called(job: str, task: Path, python: Path | str = sys.executable) -> dict[str, Cost]:
    found = reported_by(python, "calls.py", job, task)
    return {name: Cost(*figures) for name, figures in found.items()}


def started(python: Path | str, code: str) -> Cost:
    """The better of two, since the first may have bytecode to write."""
    return Cost(min(timed(subprocess.run, [python, "-c", code], check=True)[1] for _ in range(2)))


def contested(job: str, task: Path, python: Path | str = sys.executable) -> dict[str, Cost]:
    costs = called(job, task, python)
    hit_rate = float(accuracy(task / "cards.csv", task, K)[0])
    return {name: each._replace(accuracy=hit_rate) for name, each in costs.items()}


def once(task: Path) -> Iterator[Row]:
    """What does not depend on the size, or follows from the training in Python."""
    ours = started(sys.executable, "from maylike import train")
    yield "Start", "Python", ours, "RecTools", started(PEERS, "import rectools.models")
    yield "Start", "CLI", command("--help"), "Floor: Python", started(sys.executable, "pass")
    training = "train", task / "train.csv.gz", "--out", task / "model"
    cold, cached = first_command(*training), command(*training)
    yield "First train, compiling", "CLI", cold, "Floor: the second", cached
    yield "Evaluate", "CLI", command("evaluate", task / "train.csv.gz"), "Floor: training", cached
    tuning = "tune", task / "train.csv.gz", "--minutes", 10, "--trials", TRIALS
    each = f"Floor: {TRIALS} trainings", Cost(TRIALS * cached.seconds)
    yield f"Tune, {TRIALS} trials", "CLI", command(*tuning, "--out", task / "tuned.toml"), *each
    costs = called("trees", task)
    for size in (160, 20_000):
        ours, theirs = (Cost(costs[f"{name} {size}"].seconds) for name in ("maylike", "LightGBM"))
        yield f"Score {size:,} rows", "Python", ours, "LightGBM", theirs


def cards(task: Path) -> Iterator[Row]:
    log, history, model = task / "train.csv.gz", task / "history.csv.gz", task / "model"
    floor = "Floor: Polars' read", called("polars_read", task)["check"]
    yield "Check", "Python", called("check", task)["check"], *floor
    yield "Check", "CLI", command("check", log), *floor

    knn, peer = "implicit ItemKNN", contested("implicit_cards", task, PEERS)
    counted, ours = contested("counted_cards", task), contested("cards", task)
    for job, name in (("Train", "fit"), ("All cards", "all"), ("One card", "one")):
        yield job, "Python", ours[name], knn, peer[name]
        yield f"{job}, counts only", "Python", counted[name], knn, peer[name]
    asking, user = ("recommend", model, "--events", history, "-k", K), min(lists_by_user(history))
    everyone = "--requests", task / "requests.csv.gz", "--out", task / "cards.csv"
    yield "All cards", "CLI", command(*asking, *everyone), knn, peer["all"]
    floor = "Floor: importing Numba and Polars", started(sys.executable, "import numba, polars")
    yield "One card", "CLI", command(*asking, "--user", user), *floor
    yield served(task, "model", "One card", "/v1/recommend", histories(task, K), peer["one"])

    if task.name == "small":
        attentive = contested("attentive_cards", task)
        for job, name in (("Train", "fit"), ("All cards", "all"), ("One card", "one")):
            yield f"{job}, with attention", "Python", attentive[name], "Floor: without", ours[name]

    again = "Training again, in Python", ours["fit"]._replace(accuracy=None)
    yield "Update", "Python", called("update", task)["update"], *again
    yield "Update", "CLI", command("update", model, history, "--out", task / "updated"), *again


def vectors(items: int, task: Path) -> Iterator[Row]:
    flags = [f"--{name}={value}" for name, value in EMBEDDING.items()]
    ours = command("embed", task / "events.csv", *flags, "--out", task / "vectors")
    settings = json.dumps(GENSIM | {"workers": len(os.sched_getaffinity(0))})
    theirs = Cost(timed(reported_by, PEERS, "gensim_vectors.py", task, items, settings)[1])
    costs, exact = called("similar", task), called("faiss_similar", task)
    ours = ours._replace(accuracy=exact["maylike's hits"].accuracy)
    theirs = theirs._replace(accuracy=exact["gensim's hits"].accuracy)
    yield "Embed", "CLI", ours, "gensim, a whole process", theirs

    every = costs["all"]._replace(accuracy=exact["recall"].accuracy)
    faiss = "FAISS, exact", exact["all"]._replace(accuracy=1)
    yield "All similar", "Python", every, *faiss
    listing = "similar", task / "vectors", "--all", "-k", K, "--out", task / "similar.csv"
    yield "All similar", "CLI", command(*listing), *faiss
    yield "One similar", "Python", costs["one"], "FAISS, exact", exact["one"]
    with (task / "similar.csv").open() as file:
        firsts = islice(csv.DictReader(file), 0, K * HTTP_CALLS, K)
        bodies = [{"item": row["source"], "k": K} for row in firsts]
    yield served(task, "vectors", "One similar", "/v1/similar", bodies, exact["one"])


def intents(task: Path) -> Iterator[Row]:
    (task / "quick.toml").write_text(
        'leave_out = ["second_hop", "sessions", "embedding"]\n[ranker]\nrequests = 0'
    )
    labelled = "--labels", task / "labels.csv.gz", "--config", task / "quick.toml"
    cost("train", task / "train.csv.gz", *labelled, "--out", task / "intent")
    ours, theirs = called("intent", task), called("sklearn_intent", task)
    for job, name in (("Train intent", "fit"), ("All intents", "all"), ("One intent", "one")):
        yield job, "Python", ours[name], "scikit-learn", theirs[name]
    asking = "--events", task / "history.csv.gz", "--requests", task / "requests.csv.gz"
    answering = command("intent", task / "intent", *asking, "--out", task / "intents.csv")
    yield "All intents", "CLI", answering, "scikit-learn", theirs["all"]
    yield served(task, "intent", "One intent", "/v1/intent", histories(task, 5), theirs["one"])


def storing(task: Path) -> Iterator[Row]:
    floor = "Floor: bare SQLite", called("sqlite_store", task)["store"]
    yield "Store the log", "Python", called("store", task)["store"], *floor
    importing = "import", task / "train.csv.gz", "--store", task / "live.db", "--at", "2026-01-01"
    yield "Store the log", "CLI", first_command(*importing), *floor
    with (task / "events.csv").open() as file:
        events = list(islice(csv.DictReader(file), 40 * POSTED))
    bodies = [{"events": each} for each in batched(events, POSTED, strict=True)]
    job, floor = f"Store {POSTED} events", called("sqlite_batches", task)["store"]
    yield served(task, "model", job, "/v1/events", bodies, floor, "Floor: bare SQLite")

    floor = "Floor: bare SQLite", called("sqlite_export", task)["export"]
    yield "Export", "Python", called("export", task)["export"], *floor
    exporting = "export", "--store", task / "live.db", "--out", task / "exported"
    yield "Export", "CLI", first_command(*exporting), *floor


def lists(task: Path) -> Iterator[Row]:
    log, model = task / "travel.parquet", task / "travel"
    cost("train", log, "--items", task / "listings.parquet", "--out", model)
    costs = called("lists", task)
    yield "One card, with rules", "Python", costs["rules"], "Floor: without", costs["plain"]
    floor = "Floor: a cosine in NumPy"
    yield "Re-order a list", "Python", costs["one"], floor, costs["cosine"]
    asking = "recommend", model, "--events", log, "--requests", task / "lists.parquet"
    reading = "Floor: checking the log", command("check", log)
    yield "Re-order lists", "CLI", command(*asking, "--out", task / "ordered.csv"), *reading
    cost("import", log, "--store", task / "travel.db")
    bodies = json.loads((task / "lists.json").read_text())
    yield served(task, "travel", "Re-order a list", "/v1/recommend", bodies, costs["cosine"], floor)


def served(
    task: Path,
    model: str,
    job: str,
    route: str,
    bodies: list[Any],
    peer: Cost,
    name: str = "The peer's own call",
) -> Row:
    """The median, for one caller at a time."""
    with serving(task / model, task / f"{model}.db") as (port, _):
        results = drive(port, route, bodies.__getitem__, len(bodies[:HTTP_CALLS]), connections=1)
    if results.failed:
        raise SystemExit(f"{route}: {results.statuses}")
    return job, "HTTP", Cost(results.milliseconds(50) / 1000), name, peer


def histories(task: Path, k: int) -> list[Any]:
    return [{"history": each, "k": k} for each in lists_by_user(task / "history.csv.gz").values()]


def rows(size: str, task: Path) -> Iterator[Row]:
    # Apart, since a child's peak memory starts from its parent's.
    with ProcessPoolExecutor(1) as apart:
        for write in (write_task, write_market):
            apart.submit(write, task, *SIZES[size]).result()
    if size == "small":
        yield from once(task)
    yield from cards(task)
    yield from vectors(SIZES[size][0], task)
    yield from lists(task)
    yield from intents(task)
    yield from storing(task)


def cells(row: Row) -> tuple[object, ...]:
    job, interface, ours, name, theirs = row
    return job, interface, *ours.cells(), name, *theirs.cells(), theirs.seconds / ours.seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=SIZES)
    figures = "Time", "MB", "Accuracy"
    sizes = parser.parse_args().sizes
    with tempfile.TemporaryDirectory() as folder:
        # No kernels yet, as after installing; and bytecode, as any installed package has.
        os.environ["NUMBA_CACHE_DIR"] = str(Path(folder, "kernels"))
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        for size in sizes:
            task, title = Path(folder, size), "{:,} items, {:,} events".format(*SIZES[size])
            task.mkdir()
            measured = map(cells, rows(size, task))
            print_table((title, "Through", *figures, "Beside", *figures, "×"), measured)


if __name__ == "__main__":
    main()
