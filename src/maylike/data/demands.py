"""The one index of everything that can be recommended."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np
import polars as pl

from maylike.kernels.arrays import Bools, Int32s
from maylike.reading.cells import distinct

NO_DEMAND = -1
GROUP_NAME = pl.col("market") + " " + pl.col("kind")


class DemandType(IntEnum):
    ITEM = 0
    QUERY = 1
    GROUP = 2


# A demand's key is its type's digit and then its id, so an item and a query never collide.
def demand_key(demand_type: DemandType, name: str) -> str:
    return f"{demand_type.value}{name}"


@dataclass(frozen=True)
class Demands:
    """Items, search queries and groups (kind × market), numbered in order of first appearance.

    It only grows, so arrays that were fitted on an earlier index stay valid.
    """

    keys: pl.Series

    @staticmethod
    def empty() -> Demands:
        return Demands(pl.Series("key", [], pl.String))

    def __len__(self) -> int:
        return len(self.keys)

    def __contains__(self, key: str) -> bool:
        return key in self._indexes

    def extended(self, demand_type: DemandType, names: pl.Series) -> Demands:
        keys = demand_key(demand_type, "") + distinct(names)
        return Demands(distinct(self.keys, keys).rechunk())

    def encode(self, demand_type: DemandType, names: pl.Series) -> Int32s:
        """The index of each name; `NO_DEMAND` for a null or a stranger."""
        numbered = self._numbered[demand_type]
        found = names.hash().to_frame("id").join(numbered, "id", "left", maintain_order="left")
        return found["index"].cast(pl.Int32).fill_null(NO_DEMAND).to_numpy(writable=True)

    def encode_few(self, keys: Iterable[str | None], strangers: dict[str, int]) -> Int32s:
        """As `encode` after `extended`, at no cost per demand: new keys join `strangers`."""
        known, indexes = self._indexes, []
        for key in keys:
            if key is None:
                indexes.append(NO_DEMAND)
            elif key in known:
                indexes.append(known[key])
            else:
                indexes.append(strangers.setdefault(key, len(known) + len(strangers)))
        return np.array(indexes, np.int32)

    def number_of_item(self, name: str) -> int | None:
        return self._indexes.get(demand_key(DemandType.ITEM, name))

    def named(self, name: str) -> list[int]:
        """The item, the group and the query of a name, as far as they exist."""
        keys = (
            demand_key(DemandType.ITEM, name),
            demand_key(DemandType.GROUP, name),
            demand_key(DemandType.QUERY, name.lower()),
        )
        return [self._indexes[key] for key in keys if key in self._indexes]

    @cached_property
    def ids(self) -> pl.Series:
        return self.keys.str.slice(1)

    def are(self, demand_type: DemandType) -> Bools:
        return self.keys.str.starts_with(demand_key(demand_type, "")).to_numpy(writable=True)

    @cached_property
    def _numbered(self) -> list[pl.DataFrame]:
        numbered = self.ids.hash().to_frame("id").with_row_index()
        return [numbered.filter(self.are(each)) for each in DemandType]

    @cached_property
    def _indexes(self) -> dict[str, int]:
        return {key: index for index, key in enumerate(self.keys.to_list())}
