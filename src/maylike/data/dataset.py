"""A log and its item table, read and made ready to learn from."""

from dataclasses import dataclass
from functools import cached_property

import polars as pl

from maylike.config import Config
from maylike.data.bots import people_in
from maylike.data.catalogue import Catalogue
from maylike.data.census import Census
from maylike.data.demands import DemandType
from maylike.data.encoding import Encoder
from maylike.data.engines import shards_of
from maylike.data.histories import Histories
from maylike.data.joining import joined, sampled
from maylike.data.overview import Overview
from maylike.data.shards import Shards
from maylike.errors import InputError
from maylike.parts import Parts
from maylike.reading.events import Events
from maylike.reading.files import Source
from maylike.reading.items import Items, read_items


@dataclass(frozen=True)
class Dataset:
    config: Config
    encoder: Encoder
    catalogue: Catalogue
    shards: Parts[Histories]
    overview: Overview

    @staticmethod
    def read(
        events: Source | Events | Shards,
        items: Source | Items | None,
        config: Config,
        known: tuple[Encoder, Catalogue] | None = None,
        *,
        anonymous: bool = False,
    ) -> Dataset:
        """`known` is an earlier model's numbering, to go on from.

        Events that were already read are taken to have no bots.
        `anonymous` saves hashing the users' ids, for a job that does not keep them.
        """
        listed = None if items is None else read_items(items, config.data)
        people = shards_of(events, config)
        if not isinstance(events, Events | Shards):
            people = people_in(people)
        census = Census.of(people.tables)
        names = census.names
        encoder, catalogue = known or (Encoder.fit(names, config), Catalogue.empty())
        catalogue = catalogue.extended(
            catalogue.demands.extended(DemandType.ITEM, pl.concat([names.items, names.listed])),
            None if listed is None else listed.table,
            census.searches,
        )
        demands, is_item = catalogue.demands, catalogue.is_item
        shards = people.tables.map(
            lambda table: encoder.encode(Events(table), demands, anonymous=anonymous)[0]
        ).stored()
        if not (known or shards.total(lambda log: is_item[log.demands[log.shows_interest]].sum())):
            raise InputError(
                "No event shows interest in an item, so there is nothing to learn. "
                "Views, clicks and bookings do; impressions, cancellations and dislikes do not."
            )
        notes = people.notes
        if listed is not None:
            notes += listed.notes + (() if known else _unlisted(names.items, listed))
        overview = Overview.of(names, shards, catalogue, notes)
        return Dataset(config, encoder, catalogue, shards, overview)

    @cached_property
    def log(self) -> Histories:
        """A sample of the users, which is all of them unless the log is large."""
        return joined(sampled(self.shards, self.config))


def _unlisted(named: pl.Series, items: Items) -> tuple[str, ...]:
    unlisted = named.filter(~named.is_in(items.table["item"].implode()))
    if unlisted.is_empty():
        return ()
    return (
        f"Not in the item table, so without attributes: {len(unlisted):,} of the log's "
        f'{len(named):,} items, such as "{unlisted[0]}".',
    )
