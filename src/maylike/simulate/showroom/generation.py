"""Sends crowds of people through the car site until the log is long enough."""

import numpy as np
import polars as pl
from numpy.random import Generator

from maylike.simulate.clock import DAYS, hour_online
from maylike.simulate.generation import whole_number
from maylike.simulate.hidden import DEVICES
from maylike.simulate.log import SECONDS_PER_DAY, SECONDS_PER_HOUR, TIME, USER
from maylike.simulate.marketplace import Marketplace
from maylike.simulate.runs import begins_run, running_total
from maylike.simulate.showroom.lineup import Lineup
from maylike.simulate.showroom.pages import FEWEST_PAGES, Pages
from maylike.simulate.showroom.reading import Minds, Site
from maylike.simulate.showroom.shoppers import WHIM, Shoppers, draw_visits

_SMALLEST_CROWD, _LARGEST_CROWD = 200, 20_000
# A slight underestimate, so that one crowd usually fills a small log.
_EVENTS_PER_PERSON = 9


def cars(events: int = 100_000, seed: int = 0, *, items: int | None = None) -> Marketplace:
    """Simulate 120 days of a site where people read about cars and ask dealers for quotes.

    The log has exactly `events` rows, in time order. The pages grow with the log unless `items`
    sets their number. The same arguments give the same tables.
    """
    events = whole_number("events", events, least=1)
    seed = whole_number("seed", seed, least=0)
    if items is None:
        items = FEWEST_PAGES + round(2500 * (events / 100_000) ** 0.75)
    items = whole_number("items", items, least=FEWEST_PAGES)

    random = np.random.default_rng(seed)
    lineup = Lineup.draw(random)
    site = Site(lineup, Pages.draw(random, lineup, items))
    log = _fill_log(random, site, events).with_columns(
        user=begins_run("person").cum_sum(), session=begins_run("person", "day").cum_sum()
    )
    pages = site.pages.table
    recipe = f"cars({events=}, {seed=}, {items=})"
    return Marketplace(_publish(log, pages), pages, recipe, _labels(log, pages))


def _fill_log(random: Generator, site: Site, count: int) -> pl.DataFrame:
    logs: list[pl.DataFrame] = []
    missing = count
    people_so_far = 0
    while missing:
        size = min(max(missing // _EVENTS_PER_PERSON, _SMALLEST_CROWD), _LARGEST_CROWD)
        # The log is still by person here, so the cut drops people and not the last days.
        log = _crowd_log(random, site, Shoppers.draw(random, site.lineup, size)).head(missing)
        logs.append(log.with_columns(pl.col("person") + people_so_far))
        missing -= len(log)
        people_so_far += size
    return pl.concat(logs)


def _crowd_log(random: Generator, site: Site, shoppers: Shoppers) -> pl.DataFrame:
    """What the log holds of these people, by person and then time."""
    minds = Minds(shoppers.budget.copy(), random.normal(0, WHIM, shoppers.taste.shape))
    # Everybody's first visit, then everybody's second: each depends on those before.
    turns = draw_visits(random, shoppers).partition_by("turn")
    events = pl.concat([site.read(random, shoppers, minds, visits) for visits in turns])
    events = events.sort("person", maintain_order=True)

    person, day = events["person"].to_numpy(), events["day"].to_numpy()
    opened = day * SECONDS_PER_DAY + hour_online(shoppers.token[person], day) * SECONDS_PER_HOUR
    # A page takes a moment to load, and a form takes a while to fill in.
    pause = pl.col("pause") * pl.when("lead").then(20).otherwise(1)
    dwell = pl.col("dwell").fill_null(0)
    return (
        events.with_columns(
            opened=opened,
            pause=random.lognormal(0.5, 0.5, len(events)),
            device=shoppers.device[person],
        )
        .with_columns(
            second=pl.col("opened") + running_total(pause + dwell, "person", "day") - dwell
        )
        .filter(pl.col("opened") >= 0, pl.col("second") < DAYS * SECONDS_PER_DAY)
        .drop("pause")
    )


def _publish(log: pl.DataFrame, pages: pl.DataFrame) -> pl.DataFrame:
    return log.sort("second", maintain_order=True).select(
        user=USER,
        item=pl.lit(pages["item"]).gather(pl.col("page")),
        time=TIME,
        action=pl.when("lead").then(pl.lit("book")).otherwise(pl.lit("view")),
        session=pl.format("session-{}", "session"),
        dwell=pl.col("dwell").round(1),
        device=pl.lit(pl.Series(list(DEVICES))).gather(pl.col("device")),
    )


def _labels(log: pl.DataFrame, pages: pl.DataFrame) -> pl.DataFrame:
    """The series of each returning visitor's first lead, timed at the opening of that visit.

    Any later, the price page that holds the form would give the answer away.
    """
    first_session = pl.when(begins_run("user")).then("session").forward_fill()
    leads = (
        log.with_columns(returning=pl.col("session") > first_session)
        .filter("lead")
        .filter(begins_run("user"), "returning")
    )
    return (
        leads.with_columns(second="opened")
        .sort("second", maintain_order=True)
        .select(user=USER, label=pl.lit(pages["series"]).gather(pl.col("page")), time=TIME)
    )
