"""A stale model, an updated one and a retrained one, on the events after theirs.

The log is cut in time, or by users in file order: 90% old, 5% new, and 5% to test on.
"""

import argparse
import tempfile
from pathlib import Path

import polars as pl
from commands import cost
from contest import print_table

import maylike
from maylike.reading.events import read_events

K, REQUESTS = 20, 30_000


def requests_from(log: pl.DataFrame, start: int) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Each later event that has a history as a target, and a copy of that history for each."""
    rows = log.with_row_index("row")
    is_later = pl.col("row") >= start, pl.col("row") > pl.col("row").min().over("user")
    targets = rows.filter(*is_later, pl.col("item").is_not_null()).head(REQUESTS)
    targets = targets.select("user", asked="row", target="item")
    histories = targets.join(rows, "user", maintain_order="left_right").filter(
        pl.col("row") < pl.col("asked")
    )
    histories = histories.with_columns(user=pl.col("asked").cast(pl.String)).select(log.columns)
    return histories, targets.select(user=pl.col("asked").cast(pl.String), item="target")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("events")
    parser.add_argument("--items")
    given = parser.parse_args()
    log, items = read_events(given.events).table, ["--items", given.items] if given.items else []
    old, known = int(0.9 * len(log)), int(0.95 * len(log))
    histories, targets = requests_from(log, known)
    new_items = log[old:known].join(log[:old], "item", "anti")

    with tempfile.TemporaryDirectory() as scratch:
        folder, rows = Path(scratch), []
        for name, part in (("old", log[:old]), ("new", log[old:known]), ("both", log[:known])):
            part.write_parquet(folder / f"{name}.parquet")
        for name, *command in (
            ("Stale", "train", folder / "old.parquet"),
            ("Updated", "update", folder / "Stale", folder / "new.parquet"),
            ("Retrained", "train", folder / "both.parquet"),
        ):
            seconds, _ = cost(*command, *items, "--out", folder / name)
            results = maylike.load(folder / name).recommend_batch(
                histories, targets.select("user"), K
            )
            groups = targets, targets.join(new_items, "item", "semi")
            rates = [
                len(each.join(results, ["user", "item"])) / max(len(each), 1) for each in groups
            ]
            rows.append((name, seconds, *rates))
    print_table(("", "s", f"Hit rate@{K}", f"On new items ({len(groups[1]):,} requests)"), rows)


if __name__ == "__main__":
    main()
