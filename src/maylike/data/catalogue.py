"""What is known about each demand, apart from what people did with it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import polars as pl

from maylike.data.demands import Demands, DemandType
from maylike.data.filters import Selection, matching
from maylike.data.places import Places
from maylike.data.traits import Traits
from maylike.errors import InputError
from maylike.kernels.arrays import Bools, Floats, Int32s

FILTERS_KEPT = 64


@dataclass(frozen=True)
class Catalogue:
    """A snapshot: the index, and a row of the item table for each demand, null if unlisted."""

    demands: Demands
    table: pl.DataFrame
    traits: Traits

    @staticmethod
    def empty() -> "Catalogue":
        return Catalogue(Demands.empty(), pl.DataFrame(schema={"item": pl.String}), Traits.empty())

    def extended(self, demands: Demands, items: pl.DataFrame | None) -> "Catalogue":
        """A later snapshot, on a longer index. Items that no event has named join its end.

        `items` overwrites the rows and columns that it has, and leaves the others.
        """
        if items is not None:
            demands = demands.extended(DemandType.ITEM, items["item"])
        added = demands.ids.slice(len(self)).to_frame("item")
        table = pl.concat([self.table, added], how="diagonal")
        if items is not None:
            given = np.full(len(demands), -1)
            given[demands.encode(DemandType.ITEM, items["item"])] = np.arange(len(items))
            rows = pl.Series(given).replace(-1, None)
            table = table.with_columns(
                _overwritten(table.get_column(values.name, default=None), values, rows)
                for values in items.drop("item")
            )
        return Catalogue(demands, table.rechunk(), self.traits.of(table))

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
    def ids(self) -> list[str]:
        return self.table["item"].to_list()

    @cached_property
    def titles(self) -> list[str]:
        """A name to show for each demand: its title, or else its id."""
        if "title" not in self.table.columns:
            return self.ids
        return self.table["title"].fill_null(self.table["item"]).to_list()

    @cached_property
    def log_prices(self) -> Floats:
        """One column, NaN where unknown."""
        return np.log1p(np.maximum(self._numbers("price"), 0), dtype=np.float32)[:, None]

    @cached_property
    def places(self) -> Places:
        return Places.at(self._numbers("lat"), self._numbers("lon"))

    def codes(self, column: str) -> Int32s:
        """A number from 1 for each value of a text column, and 0 for none."""
        if column not in self.table.columns:
            return np.zeros(len(self), np.int32)
        return self.table[column].rank("dense").fill_null(0).to_numpy().astype(np.int32)

    def selection(self, where: str | None, among: Selection) -> Selection:
        """Those of some demands that pass a filter. It is an error if none does."""
        return self._selections(where, among) if where not in (None, "") else among

    @cached_property
    def _selections(self) -> Callable[[str | None, Selection], Selection]:
        def select(where: Any, among: Selection) -> Selection:
            passing = Selection(among.mask & matching(self.table, where))
            if not len(passing.members):
                raise InputError(f"No available item matches the filter «{where[:200]}».")
            return passing

        cached = lru_cache(FILTERS_KEPT)(select)
        return lambda where, among: (cached if isinstance(where, str) else select)(where, among)

    def _numbers(self, column: str) -> Floats:
        if column not in self.table.columns:
            return np.full(len(self), np.nan, np.float32)
        return self.table[column].to_numpy()


def _overwritten(old: pl.Series | None, new: pl.Series, rows: pl.Series) -> pl.Series:
    """`new[rows]`, and `old` where the row is null. A few rows may read as a narrower type."""
    if old is None or old.count() == 0:
        return new.gather(rows)
    if new.count() == 0:
        new = old.clear(len(new))
    if old.dtype != new.dtype:
        if old.dtype.is_numeric():
            raise InputError(
                f'The model has numbers in the items\' column "{new.name}", and these items do '
                "not. Give numbers, or train again."
            )
        if new.dtype.is_numeric():
            new = new.cast(pl.String).str.strip_suffix(".0")
        if pl.List in (old.dtype, new.dtype):
            old, new = (
                each if each.dtype == pl.List else each.str.split("|") for each in (old, new)
            )
    return new.gather(rows).zip_with(rows.is_not_null(), old)
