"""An item table as sets of traits, such as "area: Old Town" or "price: 80 to 120"."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from maylike.kernels.arrays import Int32s
from maylike.kernels.ragged import Ragged

BANDS = 8
# Degrees: a cell is about 2 km across.
CELL = 0.02
PLACE = "neighbourhood"

_NOT_TRAITS = {"item", "title", "available", "lat", "lon"}


@dataclass(frozen=True)
class Traits:
    """`held` lists each item's traits. Trait t is `values[t]` of `columns[column_of[t]]`."""

    held: Ragged
    columns: tuple[str, ...]
    column_of: Int32s
    values: pl.Series

    @staticmethod
    def of(table: pl.DataFrame) -> "Traits":
        """A value that one item has, or that all have, tells no items apart and is left out."""
        texts = {name: _as_text(table[name]) for name in table.columns if name not in _NOT_TRAITS}
        if {"lat", "lon"} <= set(table.columns):
            cell = pl.format("{} {}", pl.col("lat") // CELL, pl.col("lon") // CELL)
            texts[PLACE] = table.select(cell).to_series()
        found = {name: _shared(text) for name, text in texts.items()}
        found = {name: pairs for name, pairs in found.items() if len(pairs)}
        if not found:
            no_values = pl.Series("value", [], pl.String)
            return Traits(Ragged.empty(len(table)), (), np.empty(0, np.int32), no_values)
        traits = pl.concat(
            pairs.with_columns(column=pl.lit(column, pl.Int32))
            for column, pairs in enumerate(found.values())
        )
        holders = Ragged.of(
            traits["index"].list.len().to_numpy(), traits["index"].explode().to_numpy(writable=True)
        )
        columns = traits["column"].to_numpy(writable=True)
        return Traits(holders.transposed(len(table)), tuple(found), columns, traits["value"])

    def __len__(self) -> int:
        return len(self.values)


def _as_text(values: pl.Series) -> pl.Series:
    """Numbers with many values become bands that hold about as many items each."""
    if not values.dtype.is_numeric():
        return values
    numbers = values.drop_nulls().to_numpy()
    if values.n_unique() <= 2 * BANDS:
        return values.replace_strict(
            {each: f"{each:g}" for each in set(numbers)}, default=None, return_dtype=pl.String
        )
    edges = np.unique(np.quantile(numbers, np.linspace(0, 1, BANDS + 1), method="nearest"))
    names = pl.Series([f"{low:g} to {high:g}" for low, high in zip(edges, edges[1:], strict=False)])
    bands = edges[1:-1].searchsorted(values.fill_null(0).to_numpy(), "right")
    return pl.select(pl.when(values.is_not_null()).then(names.gather(bands))).to_series()


def _shared(values: pl.Series) -> pl.DataFrame:
    """Each telling value, and the rows that hold it."""
    pairs = values.to_frame("value").with_row_index()
    described = pairs["value"].count()
    if values.dtype == pl.List:
        pairs = pairs.explode("value").unique(maintain_order=True)
    holders = pairs.drop_nulls().group_by("value", maintain_order=True).all()
    count = pl.col("index").list.len()
    everywhere = (count == described) & (count > 0.9 * len(values))
    return holders.filter((count > 1) & ~everywhere).cast({"value": pl.String})
