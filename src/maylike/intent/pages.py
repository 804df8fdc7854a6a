"""What each page is made of, so that one which training never saw still counts."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from maylike.data.catalogue import Catalogue
from maylike.kernels.arrays import Bools
from maylike.kernels.ragged import Ragged
from maylike.reading.cells import column_text

# A column names the labels if it holds at least this share of them.
NAMING_SHARE = 0.5


@dataclass(frozen=True)
class Pages:
    """A page is any demand. Its parts are itself and its traits, each with a weight.

    Parts are numbered as they were in training: the `trained` pages, then the traits.
    `is_learned` marks those that training met. `named` lists the labels that each page has as
    its value in the items' `column`, as a car's page names its series.
    """

    trained: int
    is_learned: Bools
    column: str | None
    parts: Ragged
    named: Ragged

    @staticmethod
    def of(
        catalogue: Catalogue, is_seen: Bools, labels: tuple[str, ...], column: str | None
    ) -> Pages:
        held = catalogue.traits.held.take(is_seen.nonzero()[0])
        is_held = np.bincount(held.keys, minlength=len(catalogue.traits)) > 0
        nothing = Ragged.empty(0, 1)
        pages = Pages(len(catalogue), np.append(is_seen, is_held), column, nothing, nothing)
        return pages.adapted(catalogue, labels)

    def adapted(self, catalogue: Catalogue, labels: tuple[str, ...]) -> Pages:
        """For a later catalogue, whose pages may be new or newly described."""
        size = len(catalogue)
        own = Ragged.of(np.ones(size, np.int64), np.arange(size), np.ones(size))
        own = own.where(own.keys < self.trained)
        held = catalogue.traits.held
        traits = held._replace(keys=held.keys + np.int32(self.trained))
        traits = traits.where(traits.keys < len(self.is_learned))
        traits = traits.with_values(1 / np.sqrt(traits.lengths[traits.owners]))
        parts = own.joined(traits)
        named = _named(catalogue, self.column, labels) if self.column else Ragged.empty(size, 1)
        return replace(self, parts=parts.where(self.is_learned[parts.keys]), named=named)

    @cached_property
    def is_known(self) -> Bools:
        return (self.parts.lengths > 0) | (self.named.lengths > 0)


def naming_column(catalogue: Catalogue, labels: tuple[str, ...]) -> str | None:
    """The column of the items whose values are the labels, if there is one."""
    held = {
        column: len(np.unique(_named(catalogue, column, labels).keys))
        for column in catalogue.table.columns
    }
    best = max(held, key=held.__getitem__)
    return best if held[best] >= NAMING_SHARE * len(labels) else None


def _named(catalogue: Catalogue, column: str, labels: tuple[str, ...]) -> Ragged:
    cells = catalogue.table[column].to_frame("label").with_row_index("page")
    if cells["label"].dtype == pl.List:
        cells = cells.explode("label")
    numbered = pl.DataFrame({"label": labels}).with_row_index("number")
    found = cells.with_columns(label=column_text(cells["label"])).join(
        numbered, "label", maintain_order="left"
    )
    lengths = np.bincount(found["page"].to_numpy(), minlength=len(catalogue))
    return Ragged.of(lengths, found["number"].to_numpy(writable=True), np.ones(len(found)))
