"""Everything that a card can offer, and what each of its names stands for."""

import numpy as np
import polars as pl

from maylike.simulate import cities
from maylike.simulate.catalogue import NO_ITEM, Catalogue
from maylike.simulate.vocabulary import KIND_NAME, Kind

ANYWHERE = -1  # the origin of all but a flight or a search for one route


def list_demands(catalogue: Catalogue) -> pl.DataFrame:
    """One row for each `type` and `item` that leads to something in the catalogue.

    `listing` is an item's row in the catalogue, and `NO_ITEM` for a query or a group.
    """
    kind, market = pl.col("kind"), pl.col("market")
    items = catalogue.table.select(
        "item", "kind", "market", "origin", listing=np.arange(len(catalogue.table))
    )
    text = pl.coalesce(
        pl.format("{} to {} flights", "origin", market), pl.format("{} {}s", market, kind)
    )
    queries = items.select("kind", "market", "origin").unique()
    groups = items.select("kind", "market").unique()
    demands = pl.concat(
        [
            items.with_columns(type=pl.lit("item")),
            queries.with_columns(type=pl.lit("query"), item=text.str.to_lowercase()),
            groups.with_columns(type=pl.lit("group"), item=pl.format("{} {}", market, kind)),
        ],
        how="diagonal",
    )
    return demands.with_columns(
        kind.replace_strict(KIND_NAME, range(len(Kind)), return_dtype=pl.Int64),
        pl.col("market", "origin").replace_strict(
            cities.NAME, range(cities.COUNT), default=ANYWHERE, return_dtype=pl.Int64
        ),
        pl.col("listing").fill_null(NO_ITEM),
    )
