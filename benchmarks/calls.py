"""One job from Python, by maylike or a peer, in a process of its own for everything.py.

A job prepares what it needs and returns its `Timing`. Imports are inside the jobs, so that each
process's peak memory is that job's own.
"""

import json
import os
import sqlite3
import statistics
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

from contest import SINGLE_REQUESTS, lists_by_user, peak_megabytes, timed

K = 20


class Timing(NamedTuple):
    seconds: float
    accuracy: float | None = None


def typical(call: Callable[[Any], object], arguments: Iterable[Any]) -> float:
    some = list(arguments)[:SINGLE_REQUESTS]
    return statistics.median(timed(call, each)[1] for each in some)


def warm(job: Callable[[], Any]) -> tuple[Any, float]:
    """The second run, as in a process that has used the library before."""
    job()
    return timed(job)


def check(task: Path) -> dict[str, Timing]:
    import maylike

    return {"check": Timing(warm(lambda: maylike.check(task / "train.csv.gz"))[1])}


def polars_read(task: Path) -> dict[str, Timing]:
    import polars as pl

    read = warm(lambda: pl.read_csv(task / "train.csv.gz", infer_schema=False))
    return {"check": Timing(read[1])}


def cards(task: Path, folder: str = "model", **settings: Any) -> dict[str, Timing]:
    """From files to files. Training is timed on first use, with the imports that it puts off."""
    from maylike import train

    def answer_all() -> None:
        found = model.recommend_batch(task / "history.csv.gz", task / "requests.csv.gz", K)
        found.write_csv(task / "cards.csv")

    model, training = timed(train, task / "train.csv.gz", **settings)
    model.save(task / folder)
    answering = timed(answer_all)[1]
    histories = lists_by_user(task / "history.csv.gz").values()
    one = typical(lambda history: model.recommend(history, K), histories)
    return {"fit": Timing(training), "all": Timing(answering), "one": Timing(one)}


def counted_cards(task: Path) -> dict[str, Timing]:
    from product import COUNTS_ONLY

    return cards(task, "counted", **COUNTS_ONLY)


def attentive_cards(task: Path) -> dict[str, Timing]:
    return cards(task, "attentive", sequence="attention")


def implicit_cards(task: Path) -> dict[str, Timing]:
    """RecTools' ItemKNN without RecTools, whose frames cost more than a request does."""
    import numpy as np
    import pandas as pd
    from implicit.nearest_neighbours import CosineRecommender
    from scipy.sparse import csr_matrix

    model = CosineRecommender(K=100, num_threads=len(os.sched_getaffinity(0)))

    def fit() -> pd.Index:
        log = pd.read_csv(task / "train.csv.gz", dtype=str).drop_duplicates()
        columns, items = pd.factorize(log["item"])
        cells = np.ones(len(log)), (pd.factorize(log["user"])[0], columns)
        model.fit(csr_matrix(cells), show_progress=False)
        return items

    def answer_all() -> None:
        log = pd.read_csv(task / "history.csv.gz", dtype=str)
        log = log[items.get_indexer(log["item"]) >= 0]
        weights = 1 / (1 + log.groupby("user").cumcount(ascending=False))
        rows, users = pd.factorize(log["user"])
        seen = csr_matrix((weights, (rows, items.get_indexer(log["item"]))), (len(users), len(ids)))
        found, _ = model.recommend(np.arange(len(users)), seen, K, False)
        results = pd.DataFrame({"user": users.repeat(K), "item": ids[found.ravel()]})
        results[found.ravel() >= 0].to_csv(task / "cards.csv", index=False)

    def answer_one(history: list[str]) -> object:
        known = [numbers[item] for item in history if item in numbers]
        weights = 1 / np.arange(len(known), 0, -1)
        seen = csr_matrix((weights, known, [0, len(known)]), (1, len(ids)))
        return ids[model.recommend(0, seen, K, False)[0]]

    items, training = timed(fit)
    ids, numbers = items.to_numpy(), {item: number for number, item in enumerate(items)}
    answering = timed(answer_all)[1]
    one = typical(answer_one, lists_by_user(task / "history.csv.gz").values())
    return {"fit": Timing(training), "all": Timing(answering), "one": Timing(one)}


def update(task: Path) -> dict[str, Timing]:
    import maylike

    model = maylike.load(task / "model")
    return {"update": Timing(timed(maylike.update, model, task / "history.csv.gz")[1])}


def similar(task: Path) -> dict[str, Timing]:
    import maylike

    model = maylike.load(task / "vectors")
    vectors = model.vectors()
    vectors.write_parquet(task / "vectors.parquet")
    found, seconds = warm(lambda: model.similar_batch(k=K))
    found.write_parquet(task / "similar.parquet")
    one = typical(lambda item: model.similar(item, K), vectors["item"])
    return {"all": Timing(seconds), "one": Timing(one)}


def faiss_similar(task: Path) -> dict[str, Timing]:
    """An exact search of the same vectors. `recall` is how much of it maylike found.

    Each embedding's hits are how often a later session's next item is among the neighbours.
    """
    import faiss
    import numpy as np
    import polars as pl
    from sessions import hit_rate

    ids, vectors = pl.read_parquet(task / "vectors.parquet")
    units = vectors.to_numpy()
    index = faiss.IndexFlatIP(units.shape[1])
    index.add(units)
    (_, rows), seconds = timed(index.search, units, K + 1)
    sources = ids.gather(pl.int_range(rows[:, 1:].size, eager=True) // K)
    truth = pl.DataFrame({"source": sources, "item": ids.gather(rows[:, 1:].ravel())})
    found = truth.join(pl.read_parquet(task / "similar.parquet"), ["source", "item"])
    one = typical(lambda unit: index.search(unit[None], K + 1), units)
    costs = {"all": Timing(seconds), "one": Timing(one)}

    theirs = np.load(task / "gensim.npy")
    ours = np.zeros_like(theirs)
    ours[ids.cast(int)] = units
    later = np.array([*lists_by_user(task / "history.csv.gz").values()], int)[:3000]
    later = later[theirs[later[:, :2]].any(axis=2).all(axis=1)]
    return costs | {
        "recall": Timing(0, len(found) / len(truth)),
        "maylike's hits": Timing(0, hit_rate(ours, later)),
        "gensim's hits": Timing(0, hit_rate(theirs, later)),
    }


def lists(task: Path) -> dict[str, Timing]:
    """Requests of whole events. The floor orders a list by cosine to the last five items."""
    import numpy as np
    import polars as pl

    import maylike

    plain = maylike.load(task / "travel")
    ruled = plain.with_rules("travel")
    events = pl.read_parquet(task / "travel.parquet")
    asked = [
        (events.filter(user=user).to_dicts(), shown)
        for user, _, shown in pl.read_parquet(task / "lists.parquet").iter_rows()
    ]
    ids, vectors = plain.vectors()
    units, rows = vectors.to_numpy(), {item: row for row, item in enumerate(ids)}

    def by_cosine(history: list[dict[str, Any]], shown: list[str]) -> list[str]:
        taste = units[[rows.get(event["item"], 0) for event in history[-5:]]].sum(axis=0)
        cosines = units[[rows.get(item, 0) for item in shown]] @ taste
        return [shown[place] for place in np.argsort(-cosines)]

    ways = {
        "plain": lambda each: plain.recommend(each[0]),
        "rules": lambda each: ruled.recommend(each[0]),
        "one": lambda each: plain.recommend(each[0], len(each[1]), candidates=each[1]),
        "cosine": lambda each: by_cosine(*each),
    }
    # Or the first way alone would pay for reading the model's pages.
    typical(ways["plain"], asked)
    return {name: Timing(typical(way, asked)) for name, way in ways.items()}


def _labelled(task: Path, log: str, labels: str) -> tuple[list[list[str]], list[str]]:
    pages, names = lists_by_user(task / log), lists_by_user(task / labels, "label")
    return [pages[user] for user in names], [each[0] for each in names.values()]


def _classified(task: Path, fit: Callable[..., Any]) -> dict[str, Timing]:
    pages, labels = _labelled(task, "train.csv.gz", "labels.csv.gz")
    # The last page gives the label away, and later histories stop before it.
    pages = [each[:-1] for each in pages]
    fit(pages[:300], labels[:300])
    fitted, training = timed(fit, pages, labels)
    histories, truths = _labelled(task, "history.csv.gz", "intents.csv.gz")
    guesses, answering = warm(lambda: fitted.predict(histories))
    accuracy = float((guesses == truths).mean())
    one = typical(lambda history: fitted.predict([history]), histories[:200])
    return {"fit": Timing(training, accuracy), "all": Timing(answering), "one": Timing(one)}


def intent(task: Path) -> dict[str, Timing]:
    import maylike
    from maylike.intent import IntentClassifier

    model, histories = maylike.load(task / "intent"), lists_by_user(task / "history.csv.gz")
    one = typical(model.intent, histories.values())
    return _classified(task, IntentClassifier().fit) | {"one": Timing(one)}


def sklearn_intent(task: Path) -> dict[str, Timing]:
    """Logistic regression on a bag of pages."""
    from sklearn.feature_extraction.text import CountVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline

    def fit(pages: list[list[str]], labels: list[str]) -> Any:
        bag = CountVectorizer(analyzer=list)
        return make_pipeline(bag, LogisticRegression()).fit(pages, labels)

    return _classified(task, fit)


def trees(task: Path) -> dict[str, Timing]:
    """The same trees by both scorers, on one thread, for one card's candidates and for many."""
    import lightgbm
    from rankers import made_up

    from maylike.rankers.forest import Forest

    rows = made_up(20_000, 70)
    parameters = {"objective": "lambdarank", "num_leaves": 32, "verbose": -1}
    examples = lightgbm.Dataset(rows.features, rows.labels, group=rows.group_sizes)
    booster = lightgbm.train(parameters, examples, 200)
    scorers = {
        "maylike": Forest.from_lightgbm(booster.dump_model()).predict,
        "LightGBM": lambda features: booster.predict(features, num_threads=1),
    }
    return {
        f"{name} {size}": Timing(typical(score, [rows.features[:size]] * calls))
        for name, score in scorers.items()
        for size, calls in ((160, 300), (20_000, 5))
    }


def store(task: Path) -> dict[str, Timing]:
    from maylike.store import import_events

    log = task / "train.csv.gz"
    import_events(task / "history.csv.gz", task / "warm.db", at="2026-01-01")
    return {"store": Timing(timed(import_events, log, task / "python.db", at="2026-01-01")[1])}


def _insert(database: sqlite3.Connection, rows: Any) -> None:
    """Bare rows into a table that is keyed by user, in one transaction."""
    columns = "number, user, item, PRIMARY KEY (user, number)"
    with database:
        database.execute(f"CREATE TABLE IF NOT EXISTS events ({columns}) WITHOUT ROWID")
        database.executemany("INSERT INTO events VALUES (?, ?, ?)", rows.iter_rows())


def _bare_rows(task: Path) -> Any:
    import polars as pl

    return pl.read_csv(task / "train.csv.gz", infer_schema=False).with_row_index()


def sqlite_store(task: Path) -> dict[str, Timing]:
    _bare_rows(task)
    database = sqlite3.connect(task / "bare.db")
    return {"store": Timing(timed(lambda: _insert(database, _bare_rows(task)))[1])}


def sqlite_batches(task: Path) -> dict[str, Timing]:
    database = sqlite3.connect(task / "batches.db")
    database.execute("PRAGMA journal_mode = WAL")
    batches = _bare_rows(task).head(20_000).iter_slices(500)
    return {"store": Timing(typical(lambda rows: _insert(database, rows), batches))}


def export(task: Path) -> dict[str, Timing]:
    import maylike

    maylike.export(task / "warm.db", task / "warm")
    return {"export": Timing(timed(maylike.export, task / "python.db", task / "python")[1])}


def sqlite_export(task: Path) -> dict[str, Timing]:
    import polars as pl

    def write() -> None:
        rows = sqlite3.connect(task / "bare.db").execute("SELECT * FROM events").fetchall()
        pl.DataFrame(rows, ["number", "user", "item"], orient="row").write_parquet(task / "bare")

    return {"export": Timing(timed(write)[1])}


if __name__ == "__main__":
    timings = globals()[sys.argv[1]](Path(sys.argv[2]))
    print(json.dumps({name: [*timing, peak_megabytes()] for name, timing in timings.items()}))
