"""Names the demands in an answer: as a list of results, or in a table."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import polars as pl

from maylike.data.catalogue import Catalogue
from maylike.kernels.arrays import Array
from maylike.kernels.ragged import Ragged
from maylike.web.tables import Results


class Recommendation(NamedTuple):
    """`item` is an item's id, or for another `type` a query's text or a group's name."""

    item: str
    score: float
    reason: str
    title: str
    type: str = "item"


def recommendations(
    catalogue: Catalogue, found: Ragged, reasons: Iterable[str], strangers: Mapping[str, int]
) -> list[Recommendation]:
    """`strangers` numbers the items that a request named and the catalogue lacks, by their keys."""
    new_ids = {index: key[1:] for key, index in strangers.items()}
    ids, titles, types = catalogue.ids, catalogue.titles, catalogue.type_names
    rows = zip(found.keys.tolist(), found.values[:, 0].tolist(), reasons, strict=True)
    return Results(
        Recommendation(new_ids[demand], score, reason, new_ids[demand])
        if demand in new_ids
        else Recommendation(ids[demand], score, reason, titles[demand], types[demand])
        for demand, score, reason in rows
    )


def likeness_reasons(catalogue: Catalogue, like: Ragged, is_covisited: Array) -> list[str]:
    first, others = catalogue.titles[like.keys[0]], len(like.keys) - 1
    named = f"{first} and {others} more" if others else first
    reasons = f"Similar to {named}", f"Often viewed together with {named}"
    return [reasons[each] for each in is_covisited.tolist()]


def likeness_table(catalogue: Catalogue, sources: Array, found: Ragged) -> pl.DataFrame:
    """`found` has a list for each of `sources`."""
    ids = catalogue.demands.ids
    return pl.DataFrame(
        {
            "source": ids.gather(sources[found.owners]),
            "rank": found.ranks + 1,
            "item": ids.gather(found.keys),
            "score": found.values[:, 0],
        }
    )


def titled(catalogue: Catalogue, results: pl.DataFrame) -> pl.DataFrame:
    if "title" not in catalogue.table.columns:
        return results
    titles = pl.DataFrame(
        {"item": catalogue.ids, "type": catalogue.type_names, "title": catalogue.titles}
    )
    asked = results.select("item", type=pl.col("type") if "type" in results else pl.lit("item"))
    found = asked.join(titles, ["item", "type"], "left", maintain_order="left")
    place = results.get_column_index("item") + 1
    return results.clone().insert_column(place, found["title"].fill_null(""))
