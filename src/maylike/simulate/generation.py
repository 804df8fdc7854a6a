"""Sends crowds of people through the site until the log is long enough."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from numbers import Integral
from pathlib import Path

import numpy as np
import polars as pl
from numpy.random import Generator

from maylike.errors import InputError
from maylike.simulate.browsing import browse
from maylike.simulate.catalogue import Catalogue
from maylike.simulate.draws import Ints
from maylike.simulate.hidden import People
from maylike.simulate.log import publish, schedule
from maylike.simulate.marketplace import Marketplace, Rows, write_tables
from maylike.simulate.plans import draw_plans, locate, plan_searches
from maylike.simulate.runs import begins_run

# Enough for a hotel, a homestay and an attraction in every city, and a few routes.
_FEWEST_ITEMS = 100
# A crowd's working tables are many times its share of the log, so crowds are kept small.
_SMALLEST_CROWD, _LARGEST_CROWD = 200, 40_000
# A slight underestimate, so that one crowd usually fills a small log.
_EVENTS_PER_PERSON = 6
# Sorting a whole log by time takes memory for all of it.
_LONGEST_SORTED = 2_000_000


@dataclass(frozen=True)
class Crowd:
    """Some people and all that they did. Only `log` numbers people and searches across crowds."""

    people: People
    plans: pl.DataFrame
    searches: pl.DataFrame
    pages: Ints  # the result page of each search
    events: pl.DataFrame  # including those before and after the log
    log: pl.DataFrame


def travel(events: int = 100_000, seed: int = 0, *, items: int | None = None) -> Marketplace:
    """Simulate 120 days of a site that sells flights, hotels, homestays and attractions.

    The log has exactly `events` rows, in time order. The catalogue grows with the log unless
    `items` sets its size. The same arguments give the same tables.
    """
    marketplace, _ = simulate(events, seed, items, observe=lambda _: None)
    return marketplace


def write_travel(
    folder: Path, events: int = 100_000, seed: int = 0, *, items: int | None = None
) -> Rows:
    """Write what `travel` gives, in memory that does not grow with the log.

    A log of over 2 million events is written crowd by crowd, each in time order.
    """
    random, catalogue, recipe = _open_site(events, seed, items)
    length = events if events <= _LONGEST_SORTED else 1
    log = _stretches(random, catalogue, events, length, observe=lambda _: None)
    return write_tables(folder, recipe, {"events": log, "items": [catalogue.table]})


def simulate(
    events: int, seed: int, items: int | None, observe: Callable[[Crowd], None]
) -> tuple[Marketplace, Catalogue]:
    """Run the site, showing each crowd to `observe` before its hidden state is dropped."""
    random, catalogue, recipe = _open_site(events, seed, items)
    (log,) = _stretches(random, catalogue, events, events, observe)
    return Marketplace(log, catalogue.table, recipe), catalogue


def _open_site(events: int, seed: int, items: int | None) -> tuple[Generator, Catalogue, str]:
    events = whole_number("events", events, least=1)
    seed = whole_number("seed", seed, least=0)
    if items is None:
        # A bigger site has more items, and also more events for each.
        items = max(round(2000 * (events / 100_000) ** 0.75), _FEWEST_ITEMS)
    items = whole_number("items", items, least=_FEWEST_ITEMS)
    random = np.random.default_rng(seed)
    return random, Catalogue.draw(random, items), f"travel({events=}, {seed=}, {items=})"


def _stretches(
    random: Generator,
    catalogue: Catalogue,
    count: int,
    length: int,
    observe: Callable[[Crowd], None],
) -> Iterator[pl.DataFrame]:
    """The public log, cut between crowds each time that it has `length` more rows."""
    logs: list[pl.DataFrame] = []
    pages: list[Ints] = []
    missing, people_so_far = int(count), 0
    users = sessions = 0
    while missing:
        size = min(max(missing // _EVENTS_PER_PERSON, _SMALLEST_CROWD), _LARGEST_CROWD)
        crowd = _draw_crowd(random, catalogue, People.draw(random, size))
        # The log is still by person here, so the cut drops people and not the last days.
        log = crowd.log.head(missing).with_columns(
            pl.col("person") + people_so_far, pl.col("search") + sum(map(len, pages))
        )
        observe(replace(crowd, log=log))
        logs.append(log)
        pages.append(crowd.pages)
        del crowd  # or two crowds' working tables would be in memory at once
        missing -= len(log)
        people_so_far += size
        if not missing or sum(map(len, logs)) >= length:
            log = pl.concat(logs).with_columns(
                user=users + begins_run("person").cum_sum().cast(pl.Int64),
                session=sessions + begins_run("person", "day").cum_sum().cast(pl.Int64),
            )
            users, sessions = log["user"][-1], log["session"][-1]
            yield publish(log, np.concatenate(pages), catalogue.table["item"])
            logs, pages = [], []


def _draw_crowd(random: Generator, catalogue: Catalogue, people: People) -> Crowd:
    plans = draw_plans(random, people, catalogue.routes)
    searches = plan_searches(random, people, plans, catalogue.routes)
    pages = catalogue.search(random, *searches.select("kind", "market", "home", "day").to_numpy().T)
    events = browse(random, people, catalogue, searches, pages)
    log = schedule(random, people, locate(events, plans))
    return Crowd(people, plans, searches, pages, events, log)


def whole_number(name: str, value: object, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    return int(value)
