"""The site: what it sells, when, and the order in which its search lists it."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
from numpy.random import Generator

from maylike.simulate import cities
from maylike.simulate.clock import DAYS, WARM_UP_DAYS
from maylike.simulate.draws import Bools, Floats, Ints
from maylike.simulate.hidden import Qualities
from maylike.simulate.listings import draw_listings
from maylike.simulate.vocabulary import AREAS, KIND_NAME, TAGS_PER_KIND, TYPES, Kind, tag_lists

PAGE_LENGTH = 10
NO_ITEM = -1
_NEVER = 10 * DAYS
# A search looks on one shelf, named by kind, market and origin. Only flights have an origin.
_SHELVES = (len(Kind), cities.COUNT, cities.COUNT)


@dataclass(frozen=True)
class Catalogue:
    """An item is a row number of `table`, and of each array here but `shelf_sizes`."""

    table: pl.DataFrame
    qualities: Qualities
    opens: Ints  # the first day on sale
    closes: Ints  # the first day off sale
    popularity: Floats  # the site's own score
    shelved: Ints  # items by shelf, the most popular first
    shelf_sizes: Ints

    @classmethod
    def draw(cls, random: Generator, count: int) -> Self:
        listings = draw_listings(random, count)
        tags = (
            random.random((count, TAGS_PER_KIND)) < 0.4 + 0.25 * listings[["dearness"]].to_numpy()
        )
        qualities = Qualities.draw(random, listings, tags)
        # The site sees appeal dimly, through past sales, advertising and luck.
        popularity = qualities.appeal - 0.3 * qualities.local + random.normal(0, 0.8, count)
        shelf = _shelf(*listings.select("kind", "market", "origin").fill_null(0).to_numpy().T)
        shelved = np.lexsort((-popularity, shelf))
        opens, closes = _lifetimes(random, shelf)
        rating = 4.35 + 0.25 * qualities.appeal + random.normal(0, 0.22, count)
        table = _public_table(
            listings.with_columns(
                available=closes >= DAYS,
                rating=rating.clip(1, 5).round(1),
                tags=tag_lists(listings["kind"].to_numpy(), tags @ 2 ** np.arange(TAGS_PER_KIND)),
            )
        )
        sizes = np.bincount(shelf, minlength=int(np.prod(_SHELVES)))
        return cls(table, qualities, opens, closes, popularity, shelved, sizes)

    @property
    def routes(self) -> Bools:
        """Whether there is a flight, indexed [origin, market]."""
        flights: Ints = self.shelf_sizes.reshape(_SHELVES)[Kind.FLIGHT]
        return flights.T > 0

    def on_sale(self, item: Ints, day: Ints) -> Bools:
        selling: Bools = (self.opens[item] <= day) & (day < self.closes[item])
        return selling

    def search(self, random: Generator, kind: Ints, market: Ints, origin: Ints, day: Ints) -> Ints:
        """A page for each search, indexed [search, position] and padded with `NO_ITEM`."""
        shelf = _shelf(kind, market, origin)
        size = self.shelf_sizes[shelf][:, None]
        first = (self.shelf_sizes.cumsum() - self.shelf_sizes)[shelf][:, None]
        rank = _distinct_ranks(random, size)
        item = self.shelved[first + np.minimum(rank, size - 1)]
        listed = (rank < size) & self.on_sale(item, day[:, None])
        score = np.where(listed, self.popularity[item] + random.normal(0, 0.6, item.shape), -np.inf)
        order = np.argsort(-score, axis=1, kind="stable")
        return np.take_along_axis(np.where(listed, item, NO_ITEM), order, axis=1).astype(np.int32)


def _shelf(kind: Ints, market: Ints, origin: Ints) -> Ints:
    return np.ravel_multi_index((kind, market, np.where(kind == Kind.FLIGHT, origin, 0)), _SHELVES)


def _distinct_ranks(random: Generator, size: Ints) -> Ints:
    """Which of a shelf's items have room on the dates asked for, favouring the popular.

    Ranks follow a power law, and cost the same to draw however long the shelf is.
    """
    position = np.arange(PAGE_LENGTH)
    slack = np.maximum(size - PAGE_LENGTH, 0)
    share = np.sort(random.random((len(size), PAGE_LENGTH)), axis=1)
    # Sorted skips plus rising positions can never collide.
    skipped = 3 * ((1 + (slack + 1) / 3) ** share - 1)
    ranks: Ints = position + np.minimum(skipped.astype(np.int64), slack)
    return ranks


def _lifetimes(random: Generator, shelf: Ints) -> tuple[Ints, Ints]:
    count = len(shelf)
    fate = random.random(count)
    # Every shelf keeps one item throughout, so that a small one is never bare.
    may_change = ~pl.Series(shelf).is_first_distinct().to_numpy()
    day = random.integers(5, DAYS - 5, count)
    opens = np.where(may_change & (fate < 0.12), day, -WARM_UP_DAYS)
    closes = np.where(may_change & (fate > 0.97), day, _NEVER)
    return opens, closes


def _public_table(listings: pl.DataFrame) -> pl.DataFrame:
    named = listings.with_columns(
        kind=KIND_NAME.gather(listings["kind"]),
        market=cities.NAME.gather(listings["market"]),
        origin=cities.NAME.gather(listings["origin"]),
        area=pl.Series([each.name for each in AREAS]).gather(listings["area"]),
        type=pl.Series([each.name.lower() for each in TYPES]).gather(listings["type"]),
        capacity=pl.when(pl.col("capacity") > 0).then("capacity"),
    )
    return named.select(
        pl.format("{}-{}", "kind", pl.col("kind").cum_count().over("kind")).alias("item"),
        *("title", "kind", "market", "lat", "lon", "price", "available", "area", "type"),
        *("capacity", "rating", "tags", "origin", "departure_hour"),
    )
