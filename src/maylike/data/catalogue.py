"""What is known about each demand, apart from what people did with it."""

from dataclasses import dataclass
from functools import cached_property

import polars as pl

from maylike.data.demands import Demands, DemandType, demand_keys
from maylike.kernels.arrays import Bools

ITEM_KEY = demand_keys(DemandType.ITEM, pl.col("item"))


@dataclass(frozen=True)
class Catalogue:
    """A snapshot: the index, and a row of the item table for each demand, null if unlisted."""

    demands: Demands
    table: pl.DataFrame

    @staticmethod
    def of(demands: Demands, items: pl.DataFrame | None) -> "Catalogue":
        """Items that no event has named yet join the end of the index."""
        if items is None:
            items = pl.DataFrame(schema={"item": pl.String})
        items = items.with_columns(ITEM_KEY)
        demands = demands.extended(items["item"])
        rows = demands.keys.to_frame("item").join(items, "item", "left", maintain_order="left")
        return Catalogue(demands, rows.with_columns(item=demands.ids))

    def __len__(self) -> int:
        return len(self.demands)

    @cached_property
    def is_item(self) -> Bools:
        return self.demands.are(DemandType.ITEM)

    @cached_property
    def recommendable(self) -> Bools:
        """The items that are not marked unavailable."""
        if "available" not in self.table.columns:
            return self.is_item
        return self.is_item & self.table["available"].fill_null(True).to_numpy()

    @cached_property
    def titles(self) -> pl.Series:
        """A name to show for each demand: its title, or else its id."""
        if "title" not in self.table.columns:
            return self.table["item"]
        return self.table["title"].fill_null(self.table["item"])

    def mention(self, demand: int) -> str:
        """The demand as a reason names it."""
        title: str = self.titles[demand]
        return title if self.is_item[demand] else f"searching for “{title}”"
