"""The published scale, simulated: one epoch of the homestay preset, then searches of the result."""

import statistics
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from commands import cost
from contest import peak_megabytes, print_table, timed
from sessions import LENGTH, MARKET, walks

import maylike
from maylike.config import read_config
from maylike.embeddings.corpora import Corpora
from maylike.embeddings.corpus import Corpus
from maylike.embeddings.runs import Course
from maylike.embeddings.schedule import learn
from maylike.embeddings.vectors import Vectors
from maylike.kernels.ragged import Ragged

ITEMS, EVENTS = 1_000_000, 40_000_000
# One session in five ends in a booking, and one click in three skips six listings.
BOOKING_EVERY, SKIPPING_EVERY, SKIPS = 5, 3, 6


def course(items: int, events: int, **settings: object) -> Course:
    config = read_config(embedding={"preset": "homestay", "epochs": 1, **settings})
    sessions = np.concatenate([walks(items, events // 10, seed) for seed in range(10)])
    sequences = Ragged.of(np.full(len(sessions), LENGTH), sessions.ravel())
    corpus = Corpus.of_sequences(sequences, config.embedding)
    del sessions, sequences

    lengths, booked = np.diff(corpus.offsets), corpus.items.copy()
    is_booking = (np.arange(len(lengths)) % BOOKING_EVERY == 0).repeat(lengths)
    booked[is_booking] = corpus.items[corpus.offsets[1:] - 1].repeat(lengths)[is_booking]
    skips = np.zeros(len(booked), np.int8)
    skips[::SKIPPING_EVERY] = SKIPS
    passed = np.random.default_rng(0).integers(-50, 50, skips.sum(), np.int32)
    passed.reshape(-1, SKIPS)[:] += corpus.items[::SKIPPING_EVERY, None]
    corpus = corpus._replace(
        booked=booked, skipped=Ragged.of(skips, passed.clip(0, items - 1, passed))
    )
    markets = np.arange(items, dtype=np.int32) // MARKET + 1
    corpora = Corpora.kept([corpus], items)
    return Course(corpora, markets, None, Vectors.blank(config.embedding.dim), config)


def one_epoch() -> tuple[object, ...]:
    learn(course(1000, 100_000))
    whole = course(ITEMS, EVENTS)
    _, seconds = timed(learn, whole)
    sizes = f"{whole.counts.sum():,} samples, {np.count_nonzero(whole.counts):,} listings"
    return f"One epoch from arrays: {sizes}", seconds, peak_megabytes()


def embed(folder: Path) -> tuple[object, ...]:
    sessions = walks(ITEMS, EVENTS, seed=0)
    users = np.arange(len(sessions), dtype=np.int32).repeat(LENGTH)
    pl.DataFrame({"user": users, "item": sessions.ravel()}).write_parquet(folder / "events.parquet")
    return "`embed` of as many events, with the defaults", *cost(
        "embed", folder / "events.parquet", "--out", folder / "model"
    )


def searches(model: maylike.Model) -> tuple[object, ...]:
    table = model.vectors()
    ids, vectors = table["item"], table["vector"].to_numpy()
    sources = np.random.default_rng(0).choice(len(ids), 500).tolist()
    answers, seconds = zip(*(timed(model.similar, ids[source]) for source in sources), strict=True)
    found = 0
    for source, answer in zip(sources, answers, strict=True):
        truth = set(ids.gather((vectors @ vectors[source]).argpartition(-11)[-11:]))
        found += sum(each.item in truth for each in answer)
    return (
        f"{len(ids):,}",
        seconds[0],
        1000 * statistics.median(seconds),
        found / (10 * len(sources)),
    )


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        print_table(("", "s", "MB"), (job() for job in (one_epoch, lambda: embed(Path(folder)))))
        row = searches(maylike.load(Path(folder, "model")))
        print_table(("Listings", "First search, s", "Median, ms", "Recall@10"), [row])


if __name__ == "__main__":
    main()
