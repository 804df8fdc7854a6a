"""Skip-gram beside gensim's corpus_file mode, with the same settings, on simulated sessions."""

import json
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from commands import cost
from contest import PEERS, print_table, reported_by, timed
from sessions import hit_rate, walks

from maylike.embeddings import SkipGram

SIZES = ((20_000, 2_000_000), (500_000, 10_000_000))
OURS = {"dim": 64, "window": 2, "negatives": 5, "epochs": 5, "threads": 2}
GENSIM = dict(
    zip(("vector_size", "window", "negative", "epochs", "workers"), OURS.values(), strict=True)
)


def write_log(sessions: np.ndarray, folder: Path) -> None:
    users = np.arange(len(sessions)).repeat(sessions.shape[1])
    pl.DataFrame({"user": users, "item": sessions.ravel()}).write_csv(folder / "events.csv")


def embed(folder: Path) -> float:
    flags = [f"--{name}={value}" for name, value in OURS.items()]
    return cost("embed", folder / "events.csv", *flags, "--out", folder / "model")[0]


def warm_up(folder: Path) -> None:
    """Compile both ways in, as a first use after installing would."""
    sessions = walks(100, 1000, seed=0)
    SkipGram(**OURS).fit(sessions)
    write_log(sessions, folder)
    embed(folder)


def measure(items: int, events: int, folder: Path) -> list[object]:
    sessions, later = walks(items, events, seed=0), walks(items, 50_000, seed=1)
    write_log(sessions, folder)

    arguments = PEERS, "gensim_vectors.py", folder, items, json.dumps(GENSIM)
    theirs, their_process = timed(reported_by, *arguments)
    fitted, ours = timed(SkipGram(**OURS).fit, sessions)
    our_process = embed(folder)
    rates = [hit_rate(each, later) for each in (np.load(folder / "gensim.npy"), fitted.vectors)]
    training, process = (
        (theirs, ours, theirs / ours),
        (their_process, our_process, their_process / our_process),
    )
    return [f"{items:,}, {events:,}", *training, *process, *rates]


def main() -> None:
    header = [
        "Items, events",
        "gensim training, s",
        "maylike",
        "×",
        "gensim process, s",
        "maylike",
        "×",
    ]
    with tempfile.TemporaryDirectory() as folder:
        warm_up(Path(folder))
        rows = (measure(*size, Path(folder)) for size in SIZES)
        print_table([*header, "gensim hit rate", "maylike"], rows)


if __name__ == "__main__":
    main()
