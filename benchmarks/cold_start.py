"""Hides a tenth of the items from training, adds them afterwards, and judges their neighbours."""

import argparse

import polars as pl
from contest import print_table, timed
from neighbours import hit_rate

import maylike
from maylike.reading.events import read_events
from maylike.reading.items import read_items

K = 10


def successors(log: pl.DataFrame) -> pl.DataFrame:
    pairs = log.drop_nulls("item").select("item", source=pl.col("item").shift().over("user"))
    return pairs.filter(pl.col("source") != pl.col("item"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("events")
    parser.add_argument("items")
    given = parser.parse_args()
    log, items = read_events(given.events).table, read_items(given.items).table
    hidden, cut = items.sample(fraction=0.1, seed=0), int(0.8 * len(log))
    seen = log[:cut].join(hidden, "item", "anti", maintain_order="left").drop("shown", strict=False)
    pairs = successors(log[cut:]).join(hidden, left_on="source", right_on="item", how="semi")

    model, seconds = timed(
        maylike.embed(seen, items.join(hidden, "item", "anti")).with_items, hidden
    )
    neighbours = model.similar_batch(hidden.join(model.vectors(), "item")["item"], K)
    # What a model that had seen the hidden items takes for their neighbours.
    informed = maylike.embed(log[:cut], items)
    truth = informed.similar_batch(hidden.join(log[:cut], "item", "semi")["item"], K)
    methods, columns = (
        {"Borrowed vector": neighbours},
        [n for n in ("market", "kind") if n in items],
    )
    for segment in (columns[:1], columns):
        segments = items.select("item", segment=pl.concat_str(pl.lit(""), *segment))
        counts = (
            seen.group_by("item").len().join(segments, "item").sort("len", "item", descending=True)
        )
        popular = segments.rename({"item": "source"}).join(
            counts.group_by("segment").head(K), "segment"
        )
        methods[f"Popular in {' and '.join(segment) or 'all'}"] = popular
    header = (
        f"Items added in {seconds:.2f} s",
        "Informed neighbours found",
        f"Next item, hit rate@{K}",
    )
    rows = ((name, hit_rate(truth, each), hit_rate(pairs, each)) for name, each in methods.items())
    print_table(header, rows)


if __name__ == "__main__":
    main()
