"""A log and its item table, read and made ready to learn from."""

from dataclasses import dataclass

import polars as pl

from maylike.data.bots import without_bots
from maylike.data.catalogue import Catalogue
from maylike.data.demands import Demands
from maylike.data.encoding import Encoder, with_demands_of
from maylike.data.histories import Histories
from maylike.data.overview import Overview
from maylike.errors import InputError
from maylike.reading.events import Events, read_events
from maylike.reading.files import Source
from maylike.reading.items import Items, read_items
from maylike.reading.settings import DataSettings


@dataclass(frozen=True)
class Dataset:
    encoder: Encoder
    catalogue: Catalogue
    log: Histories
    overview: Overview

    @staticmethod
    def read(
        events: Source | Events, items: Source | Items | None, settings: DataSettings, seed: int
    ) -> "Dataset":
        listed = None if items is None else read_items(items, settings)
        return Dataset.of(without_bots(read_events(events, settings)), listed, settings, seed)

    @staticmethod
    def of(events: Events, items: Items | None, settings: DataSettings, seed: int) -> "Dataset":
        demands = with_demands_of(events, Demands.empty())
        catalogue = Catalogue.empty().extended(demands, None if items is None else items.table)
        encoder = Encoder.fit(events, settings, seed)
        log, _ = encoder.encode(events, catalogue.demands)
        if not catalogue.is_item[log.demands[log.shows_interest]].any():
            raise InputError(
                "No event shows interest in an item, so there is nothing to learn. "
                "Views, clicks and bookings do; impressions, cancellations and dislikes do not."
            )
        notes = events.notes + (() if items is None else items.notes + _unlisted(events, items))
        return Dataset(encoder, catalogue, log, Overview.of(events, log, catalogue, notes))


def _unlisted(events: Events, items: Items) -> tuple[str, ...]:
    named = events.table["item"].drop_nulls().unique(maintain_order=True)
    unlisted = named.to_frame().filter(~pl.col("item").is_in(items.table["item"].implode()))["item"]
    if unlisted.is_empty():
        return ()
    return (
        f"Not in the item table, so without attributes: {len(unlisted):,} of the log's "
        f'{len(named):,} items, such as "{unlisted[0]}".',
    )
