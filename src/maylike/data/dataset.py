"""A log and its item table, read and made ready to learn from."""

from dataclasses import dataclass

import polars as pl

from maylike.config import Config
from maylike.data.bots import without_bots
from maylike.data.catalogue import Catalogue
from maylike.data.encoding import Encoder, searches_in, with_items_of
from maylike.data.histories import Histories
from maylike.data.overview import Overview
from maylike.errors import InputError
from maylike.reading.events import Events, read_events
from maylike.reading.files import Source
from maylike.reading.items import Items, read_items


@dataclass(frozen=True)
class Dataset:
    encoder: Encoder
    catalogue: Catalogue
    log: Histories
    overview: Overview

    @staticmethod
    def read(
        events: Source | Events,
        items: Source | Items | None,
        config: Config,
        known: tuple[Encoder, Catalogue] | None = None,
        *,
        anonymous: bool = False,
    ) -> "Dataset":
        """`known` is an earlier model's numbering, to go on from.

        `anonymous` saves hashing the users' ids, for a job that does not keep them.
        """
        listed = None if items is None else read_items(items, config.data)
        people = (
            events if isinstance(events, Events) else without_bots(read_events(events, config.data))
        )
        encoder, catalogue = known or (
            Encoder.fit(people, config.data, config.seed),
            Catalogue.empty(),
        )
        demands = with_items_of(people.table, catalogue.demands)
        catalogue = catalogue.extended(
            demands, None if listed is None else listed.table, searches_in(people.table)
        )
        log, _ = encoder.encode(people, catalogue.demands, anonymous=anonymous)
        if not (known or catalogue.is_item[log.demands[log.shows_interest]].any()):
            raise InputError(
                "No event shows interest in an item, so there is nothing to learn. "
                "Views, clicks and bookings do; impressions, cancellations and dislikes do not."
            )
        notes = people.notes
        if listed is not None:
            notes += listed.notes + (() if known else _unlisted(people, listed))
        return Dataset(encoder, catalogue, log, Overview.of(people, log, catalogue, notes))


def _unlisted(events: Events, items: Items) -> tuple[str, ...]:
    named = events.table["item"].drop_nulls().unique(maintain_order=True)
    unlisted = named.to_frame().filter(~pl.col("item").is_in(items.table["item"].implode()))["item"]
    if unlisted.is_empty():
        return ()
    return (
        f"Not in the item table, so without attributes: {len(unlisted):,} of the log's "
        f'{len(named):,} items, such as "{unlisted[0]}".',
    )
