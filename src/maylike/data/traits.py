"""An item table as sets of traits, such as "area: Old Town" or "price: 80 to 120"."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
import polars as pl

from maylike.kernels.arrays import Int32s
from maylike.kernels.ragged import Ragged

BANDS = 8
# Degrees: a cell is about 2 km across.
CELL = 0.02
PLACE = "#place"

_NOT_TRAITS = {"item", "title", "available", "available_dates", "lat", "lon"}


@dataclass(frozen=True)
class Traits:
    """`held` lists each item's traits. Trait t is `values[t]` of `columns[column_of[t]]`.

    Traits are only ever appended, so what was learned about one stays valid.
    `bands` holds the edges at which each column of many numbers is cut.
    """

    held: Ragged
    columns: tuple[str, ...]
    column_of: Int32s
    values: pl.Series
    bands: dict[str, tuple[float, ...]]

    @staticmethod
    def empty() -> Traits:
        no_values = pl.Series("value", [], pl.String)
        return Traits(Ragged.empty(0), (), np.empty(0, np.int32), no_values, {})

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def vectors(self) -> Ragged:
        """Each item as a unit vector over its traits, in which rare traits weigh more."""
        rarity = np.log1p(self.held.size / np.bincount(self.held.keys)[self.held.keys])
        return self.held.with_values(np.sqrt(self.held.with_values(rarity**2).normalised().values))

    def of(self, table: pl.DataFrame) -> Traits:
        """The traits of a table's rows, keeping the numbers that these traits have.

        A value that one item has, or that all have, tells no items apart and is left out.
        """
        bands = _new_bands(table) | self.bands
        columns, found = list(self.columns), []
        known = pl.DataFrame({"column": self.column_of, "value": self.values}).with_row_index(
            "trait"
        )
        for name, text in _texts(table, bands).items():
            column = columns.index(name) if name in columns else len(columns)
            earlier = known.filter(column=column).drop("column")
            holders = _holders(text).join(earlier, "value", "left", maintain_order="left")
            holders = holders.filter(pl.col("telling") | pl.col("trait").is_not_null())
            if len(holders):
                columns[column : column + 1] = [name]
                found.append(holders.with_columns(column=pl.lit(column, pl.Int32)))
        if not found:
            return Traits(
                Ragged.empty(len(table)), self.columns, self.column_of, self.values, bands
            )
        is_new = pl.col("trait").is_null()
        traits = pl.concat(found)
        known = pl.concat([known.drop("trait"), traits.filter(is_new).select("column", "value")])
        numbers = traits.select(pl.col("trait").fill_null(len(self) + is_new.cum_sum() - 1))
        rows = traits["index"]
        held = Ragged.of(rows.list.len().to_numpy(), rows.explode().to_numpy()).transposed(
            len(table)
        )
        held = held._replace(keys=numbers.to_series().to_numpy().astype(np.int32)[held.keys])
        column_of = known["column"].to_numpy(writable=True)
        return Traits(held, tuple(columns), column_of, known["value"], bands)


def _new_bands(table: pl.DataFrame) -> dict[str, tuple[float, ...]]:
    """Numbers with many values are cut into bands that hold about as many items each."""
    bands = {}
    for values in table:
        if values.name in _NOT_TRAITS or not values.dtype.is_numeric():
            continue
        if values.n_unique() > 2 * BANDS:
            shares = np.linspace(0, 1, BANDS + 1)
            edges = np.quantile(values.drop_nulls().to_numpy(), shares, method="nearest")
            bands[values.name] = tuple(np.unique(edges).tolist())
    return bands


def _texts(table: pl.DataFrame, bands: dict[str, tuple[float, ...]]) -> dict[str, pl.Series]:
    texts = {
        values.name: _as_text(values, bands.get(values.name))
        for values in table
        if values.name not in _NOT_TRAITS
    }
    if {"lat", "lon"} <= set(table.columns):
        cell = pl.format("{} {}", pl.col("lat") // CELL, pl.col("lon") // CELL)
        texts[PLACE] = table.select(cell).to_series()
    return texts


def _as_text(values: pl.Series, edges: tuple[float, ...] | None) -> pl.Series:
    if not values.dtype.is_numeric():
        return values
    if edges is None:
        return values.cast(pl.String).str.strip_suffix(".0")
    names = pl.Series([f"{low:g} to {high:g}" for low, high in pairwise(edges)])
    bands = np.searchsorted(edges[1:-1], values.fill_null(0).to_numpy(), "right")
    return pl.select(pl.when(values.is_not_null()).then(names.gather(bands))).to_series()


def _holders(values: pl.Series) -> pl.DataFrame:
    """Each value, the rows that hold it, and whether it tells items apart."""
    pairs = values.to_frame("value").with_row_index()
    described = pairs["value"].count()
    if values.dtype == pl.List:
        pairs = pairs.with_columns(pl.col("value").list.unique(maintain_order=True)).explode(
            "value"
        )
    holders = pairs.drop_nulls().group_by("value", maintain_order=True).all()
    count = pl.col("index").list.len()
    everywhere = (count == described) & (count > 0.9 * len(values))
    return holders.with_columns(pl.col("value").cast(pl.String), telling=(count > 1) & ~everywhere)
