"""What is known about each demand, apart from what people did with it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from typing import NamedTuple

import numpy as np
import polars as pl

from maylike.data.demands import GROUP_NAME, NO_DEMAND, Demands, DemandType
from maylike.data.filters import Selection, matching
from maylike.data.histories import Histories, Texts
from maylike.data.places import Places
from maylike.data.traits import Traits
from maylike.errors import InputError
from maylike.kernels.arrays import Array, Bools, Floats, Int32s
from maylike.kernels.ragged import Ragged
from maylike.reading.items import date_bounds

FILTERS_KEPT = 64


class Markets(NamedTuple):
    """A market's number and written name, by its name in lower case; each demand's number."""

    numbers: dict[str | None, int]
    names: dict[str, str]
    codes: Floats


@dataclass(frozen=True)
class Catalogue:
    """A snapshot: the index, and a row of the item table for each demand, null if unlisted."""

    demands: Demands
    table: pl.DataFrame
    traits: Traits

    @staticmethod
    def empty() -> Catalogue:
        return Catalogue(Demands.empty(), pl.DataFrame(schema={"item": pl.String}), Traits.empty())

    def extended(
        self, demands: Demands, items: pl.DataFrame | None, searches: pl.DataFrame | None = None
    ) -> Catalogue:
        """A later snapshot, on a longer index, which new items, searches and groups join.

        `items` overwrites the cells for which it has a value, and leaves the others.
        """
        table = self.table
        given = [] if items is None else [(DemandType.ITEM, items)]
        for (number,), rows in (
            () if searches is None else searches.group_by("type", maintain_order=True)
        ):
            described = rows.select(each for each in rows.drop("type") if each.count())
            given.append((DemandType(number), described))
        for demand_type, rows in given:
            demands, table = _upserted(demands, table, demand_type, rows)
        demands, table = _upserted(demands, table, DemandType.GROUP, _groups_of(table))
        if "available" in table.columns:
            table = table.with_columns(pl.col("available").fill_null(True))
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
        return self.is_item & self.table["available"].to_numpy()

    @cached_property
    def types(self) -> Array:
        return self.demands.keys.str.head(1).cast(pl.Int8).to_numpy(writable=True)

    @cached_property
    def type_names(self) -> list[str]:
        names = [each.name.lower() for each in DemandType]
        return [names[number] for number in self.types.tolist()]

    @cached_property
    def types_held(self) -> set[str]:
        return {
            DemandType(number).name.lower()
            for number in np.bincount(self.types).nonzero()[0].tolist()
        }

    @cached_property
    def group_of(self) -> Int32s:
        """Each demand's kind × market, or NO_DEMAND. A group's is itself."""
        if not {"kind", "market"} <= set(self.table.columns):
            return np.full(len(self), NO_DEMAND, np.int32)
        return self.demands.encode(DemandType.GROUP, self.table.select(GROUP_NAME).to_series())

    def groups(self, demands: Int32s) -> Int32s:
        """`group_of`, for demands that may be newer or none."""
        return self._padded_groups.take(demands.view(np.uint32), mode="clip")

    def groups_in(self, log: Histories) -> Int32s:
        """An event's own kind and market override its item's."""
        return np.where(log.groups >= 0, log.groups, self.groups(log.demands))

    def grouped(self, interests: Histories) -> Histories:
        """The interests, with each one on a member also counted for its group."""
        groups = self.groups_in(interests)
        return interests.followed_by(groups) if (groups >= 0).any() else interests

    @cached_property
    def _padded_groups(self) -> Int32s:
        return np.append(self.group_of, np.int32(NO_DEMAND))

    def with_groups(self, items: Bools) -> Bools:
        """Some items, and the groups and searches that lead to any of them."""
        has_member = np.zeros(len(self) + 1, np.bool_)
        has_member[self.group_of[items]], has_member[NO_DEMAND] = True, False
        return np.where(self.is_item, items, has_member[self.group_of])

    @cached_property
    def offered(self) -> Bools:
        """The available items, and every group and search but those whose members are all gone."""
        return self.with_groups(self.recommendable) | ~self.with_groups(self.is_item)

    @cached_property
    def markets(self) -> Markets:
        if "market" not in self.table.columns:
            return Markets({}, {}, np.full((len(self), 1), np.nan, np.float32))
        texts, written = (
            Texts.of(self.table["market"].str.to_lowercase()),
            self.table["market"].drop_nulls().unique(),
        )
        codes = np.where(texts.codes < 0, np.nan, texts.codes).astype(np.float32)[:, None]
        return Markets(
            {name: n for n, name in enumerate(texts.values)},
            {name.lower(): name for name in written.sort()},
            codes,
        )

    @cached_property
    def open_days(self) -> Ragged | None:
        """The first and last day of each range in which an item is available, NaN if open."""
        if "available_dates" not in self.table.columns:
            return None
        lengths = self.table["available_dates"].list.len().fill_null(0)
        ranges = self.table["available_dates"].filter(lengths > 0).explode().to_frame("range")
        first, last = (
            each.cast(pl.Int32).cast(pl.Float32) for each in date_bounds(pl.col("range"))
        )
        return Ragged.of(
            lengths.to_numpy(),
            np.zeros(len(ranges)),
            ranges.select(first=first, last=last).to_numpy(),
        )

    @cached_property
    def ids(self) -> list[str]:
        return self.table["item"].to_list()

    @cached_property
    def titles(self) -> list[str]:
        """A name to show for each demand: its title, or else its id."""
        plural = pl.when(pl.col("item").str.contains("[a-rt-z]$")).then(pl.col("item") + "s")
        own = [pl.col("title")] if "title" in self.table.columns else []
        group = pl.when(pl.Series(self.types == DemandType.GROUP)).then(plural)
        return self.table.select(pl.coalesce(*own, group, "item")).to_series().to_list()

    @cached_property
    def log_prices(self) -> Floats:
        """One column, NaN where unknown."""
        return np.log1p(np.maximum(self._numbers("price"), 0), dtype=np.float32)[:, None]

    @cached_property
    def places(self) -> Places:
        return Places.at(self._numbers("lat"), self._numbers("lon"))

    def codes(self, column: str) -> Int32s:
        """A number from 1 for each value of a column, and 0 for none."""
        if column not in self._codes:
            values = self.table.get_column(column, default=self.table["item"].clear(len(self)))
            self._codes[column] = values.rank("dense").fill_null(0).to_numpy().astype(np.int32)
        return self._codes[column]

    @cached_property
    def _codes(self) -> dict[str, Int32s]:
        return {}

    @cached_property
    def passing(self) -> Callable[[str], Bools]:
        """The demands that pass a filter."""
        return lru_cache(FILTERS_KEPT)(partial(matching, self.table))

    def selection(self, where: str | None, among: Selection) -> Selection:
        """Those of some demands that pass a filter. It is an error if none does."""
        if not isinstance(where, str | None):
            raise InputError('A filter is text, like "price < 200".')
        return self._selections(where, among) if where else among

    @cached_property
    def _selections(self) -> Callable[[str, Selection], Selection]:
        def select(where: str, among: Selection) -> Selection:
            passing = Selection(among.mask & self.passing(where))
            if not len(passing.members):
                raise InputError(f"No available item matches the filter «{where[:200]}».")
            return passing

        return lru_cache(FILTERS_KEPT)(select)

    def _numbers(self, column: str) -> Floats:
        if column not in self.table.columns:
            return np.full(len(self), np.nan, np.float32)
        return self.table[column].to_numpy()


def _groups_of(table: pl.DataFrame) -> pl.DataFrame:
    if not {"kind", "market"} <= set(table.columns):
        return table.select("item").clear()
    groups = table.select("kind", "market", item=GROUP_NAME).drop_nulls()
    return groups.unique("item", keep="first", maintain_order=True)


def _upserted(
    demands: Demands, table: pl.DataFrame, demand_type: DemandType, rows: pl.DataFrame
) -> tuple[Demands, pl.DataFrame]:
    places = np.empty(0, np.int32)
    if len(rows):
        demands = demands.extended(demand_type, rows["item"])
        places = demands.encode(demand_type, rows["item"])
    table = pl.concat([table, demands.ids.slice(len(table)).to_frame("item")], how="diagonal")
    given = np.full(len(demands), -1)
    given[places] = np.arange(len(rows))
    sources = pl.Series(given).replace(-1, None)
    return demands, table.with_columns(
        _overwritten(table.get_column(values.name, default=None), values, sources)
        for values in rows.drop("item")
    )


def _overwritten(old: pl.Series | None, new: pl.Series, rows: pl.Series) -> pl.Series:
    """`new[rows]`, and `old` where that is null. A few rows may read as a narrower type."""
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
    return new.gather(rows).zip_with(new.gather(rows).is_not_null(), old)
