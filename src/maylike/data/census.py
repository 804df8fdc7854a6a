"""What a log names, which must be known before any of its shards can be numbered."""

import hashlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from maylike.data.demands import GROUP_NAME, DemandType
from maylike.parts import Parts
from maylike.reading.cells import distinct, flattened

# Search text can be personal, so a model learns only what several people have typed.
QUERY_MIN_USERS = 3
_FINGERPRINTED_ROWS = 100_000
_NO_SEARCHES = pl.DataFrame(
    schema={"type": pl.Int32, "item": pl.String, "kind": pl.String, "market": pl.String}
)


class Names(NamedTuple):
    """The items that were acted on, and those that were listed, in order of first appearance.

    `fingerprint` repeats with the input and differs between logs.
    """

    columns: list[str]
    actions: Counter[str]
    items: pl.Series
    listed: pl.Series
    fingerprint: bytes

    @staticmethod
    def of(table: pl.DataFrame) -> Names:
        users = table["user"].head(_FINGERPRINTED_ROWS).unique().sort().str.join("\n").item()
        lists = table.get_column("shown", default=pl.Series(dtype=pl.List(pl.String)))
        return Names(
            table.columns,
            Counter(dict(table["action"].value_counts().iter_rows())),
            distinct(table["item"]),
            distinct(flattened(lists)),
            hashlib.blake2b(users.encode()).digest(),
        )

    def merged(self, other: Names) -> Names:
        return self._replace(
            actions=self.actions + other.actions,
            items=distinct(self.items, other.items),
            listed=distinct(self.listed, other.listed),
        )


@dataclass(frozen=True)
class Census:
    """`searches` is what enough users asked for: `type`, `item`, its usual `kind` and `market`."""

    names: Names
    searches: pl.DataFrame

    @staticmethod
    def of(tables: Parts[pl.DataFrame]) -> Census:
        counted, count = tables.map(lambda t: (Names.of(t), _asked_in(t))).stored(), len(tables)

        # Most search text is typed once, so there can be too much of it for one table.
        def by_text(found: tuple[Names, pl.DataFrame]) -> Iterator[tuple[int, pl.DataFrame]]:
            blocks = found[1].with_columns(block=pl.col("item").hash() % count)
            for (block,), rows in blocks.group_by("block"):
                yield block, rows.drop("block")

        blocks = counted.regrouped(by_text, count).map(_common)
        searches = pl.concat([_NO_SEARCHES, *blocks]).sort("type", maintain_order=True)
        return Census(counted.map(lambda found: found[0]).reduce(Names.merged), searches)


def _asked_in(table: pl.DataFrame) -> pl.DataFrame:
    """Each meaning of each search, with its `events`. A user is in `users` of their first."""
    absent = {
        name: pl.lit(None, pl.String) for name in ("query", "kind", "market") if name not in table
    }
    can_search = "query" in table or not {"kind", "market"} & {*absent}
    asked, found = (table if can_search else table.clear()).with_columns(**absent), []
    queries = pl.when(pl.col("item").is_null()).then(pl.col("query").str.to_lowercase())
    for demand_type, name in ((DemandType.QUERY, queries), (DemandType.GROUP, GROUP_NAME)):
        named = asked.select("user", "kind", "market", item=name).drop_nulls("item")
        named = named.with_columns(is_first=pl.struct("user", "item").hash().is_first_distinct())
        meanings = named.group_by("item", "kind", "market", maintain_order=True).agg(
            events=pl.len(), users=pl.col("is_first").sum()
        )
        found.append(meanings.with_columns(type=pl.lit(demand_type.value, pl.Int32)))
    return pl.concat(found)


def _common(pieces: list[pl.DataFrame]) -> pl.DataFrame:
    if not pieces:
        return _NO_SEARCHES
    meanings = pl.concat(pieces).group_by(_NO_SEARCHES.columns, maintain_order=True).sum()
    search = "type", "item"
    usual = meanings.filter(
        pl.col("users").sum().over(search) >= QUERY_MIN_USERS,
        pl.col("events") == pl.col("events").max().over(search),
    )
    return usual.unique(search, keep="first", maintain_order=True).select(_NO_SEARCHES.columns)
