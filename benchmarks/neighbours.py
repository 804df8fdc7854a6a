"""How often the next item is among the last one's neighbours, by content, counts and vectors."""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
from contest import lists_by_user, print_table, timed

import maylike
from maylike.data.filters import Selection
from maylike.embeddings.content import lookalikes
from maylike.experts.covisits import Covisits
from maylike.kernels.ragged import Ragged


def hit_rate(pairs: pl.DataFrame, neighbours: pl.DataFrame) -> float:
    """Both have the columns source and item."""
    return len(pairs.join(neighbours, ["source", "item"], "semi")) / len(pairs)


def as_table(model: maylike.Model, lists: Ragged) -> pl.DataFrame:
    ids = model.recommender.catalogue.demands.ids
    return pl.DataFrame({"source": ids.gather(lists.owners), "item": ids.gather(lists.keys)})


def measure(task: Path, k: int) -> Iterator[tuple[object, ...]]:
    histories, targets = (lists_by_user(task / f"{name}.csv.gz") for name in ("history", "targets"))
    rows = [(histories[user][-1], item) for user in targets for item in targets[user]]
    pairs = pl.DataFrame(rows, ["source", "item"], orient="row")
    tables = task / "train.csv.gz", next(task.glob("items.csv.gz"), None)

    model = maylike.train(*tables)
    catalogue = model.recommender.catalogue
    if len(catalogue.traits):
        everything = np.arange(len(catalogue), dtype=np.int32)
        alike = lookalikes(catalogue, everything, Selection(catalogue.is_item), k, threads=0)
        yield "Content", hit_rate(pairs, as_table(model, alike)), ""
    covisits = model.recommender.expert(Covisits).neighbours.top(k)
    yield "Co-visits", hit_rate(pairs, as_table(model, covisits)), ""
    for name, each in (("`embed`", maylike.embed(*tables)), ("`train`", model)):
        neighbours, seconds = timed(each.similar_batch, k=k)
        yield name, hit_rate(pairs, neighbours), seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", type=Path)
    parser.add_argument("-k", type=int, default=20)
    given = parser.parse_args()
    header = f"{given.task.name} @{given.k}", "Hit rate", "All lists, s"
    print_table(header, measure(given.task, given.k))


if __name__ == "__main__":
    main()
