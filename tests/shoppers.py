"""Small labelled logs with known structure."""

from typing import NamedTuple

import numpy as np
import polars as pl
from logs import START

SERIES, PAGES_EACH = 4, 10
# A card with no ranker trains at once.
QUICK = {"threads": 1, "ranker": {"requests": 0}, "leave_out": ["embedding"]}


class Site(NamedTuple):
    events: pl.DataFrame
    items: pl.DataFrame
    labels: pl.DataFrame


def site(users=600, length=8, telling="pages", seed=0):
    """Page "s2-7" is about series "s2". `telling` says what shows the series that a user wants.

    "pages": most of theirs are about it. "dwell": they stay on those. "recency": the last two are.
    """
    random = np.random.default_rng(seed)
    wanted = random.integers(SERIES, size=(users, 1))
    owners, steps = np.indices((users, length))
    is_true = {
        "pages": random.random((users, length)) < 0.5,
        "dwell": random.permuted(steps, axis=1) < 2,
        "recency": steps >= length - 2,
        "nothing": steps < 0,
    }[telling]
    series = np.where(is_true, wanted, random.integers(SERIES, size=(users, length)))
    columns = {
        "user": owners,
        "series": series,
        "page": random.integers(PAGES_EACH, size=(users, length)),
        "time": START + 3600 * owners + 100 * steps,
        "dwell": np.where(is_true & (telling == "dwell"), 90, 10),
    }
    events = pl.DataFrame({name: values.ravel() for name, values in columns.items()}).select(
        pl.format("u{}", "user").alias("user"),
        pl.format("s{}-{}", "series", "page").alias("item"),
        "time",
        "dwell",
        action=pl.lit("view"),
    )
    rows = [(f"s{each}-{page}", f"s{each}") for each in range(SERIES) for page in range(PAGES_EACH)]
    labels = {
        "user": [f"u{user}" for user in range(users)],
        "label": [f"s{each}" for each in wanted[:, 0]],
        "time": START + 3600 * np.arange(users) + 100 * length,
    }
    return Site(events, pl.DataFrame(rows, ["item", "series"], orient="row"), pl.DataFrame(labels))


def with_giveaways(site, pages, action="book"):
    """At each label's instant, a goal on one of `pages`, a view of it then, and another later."""
    goal = site.labels.select("user", item=pages, time="time", dwell=pl.lit(10, pl.Int64))
    view = goal.with_columns(action=pl.lit("view"))
    later = view.with_columns(pl.col("time") + 60)
    added = [view, goal.with_columns(action=pl.lit(action)), later]
    return site._replace(events=pl.concat([site.events, *added]))
