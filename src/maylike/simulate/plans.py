"""What people set out to do, and the searches that it takes.

A plan (a trip, or an outing at home) is a few errands, such as finding a flight. An errand takes
one or more sittings on different days, and a sitting holds one or more searches.
"""

from enum import IntEnum

import numpy as np
import polars as pl
from numpy.random import Generator

from maylike.simulate import cities
from maylike.simulate.clock import (
    DAYS,
    EVENING_HOUR,
    FRIDAY,
    SATURDAY,
    draw_days,
    hour_online,
    next_weekday,
)
from maylike.simulate.draws import Bools, Ints, happens, repeat_rows
from maylike.simulate.hidden import People
from maylike.simulate.runs import begins_run, place_in_run, running_total
from maylike.simulate.vocabulary import Kind

_MOST_PLANS = 30
_CALENDAR_DAYS = 10 * DAYS


class Errand(IntEnum):
    """In the order in which people get round to them."""

    FLIGHT = 0
    STAY = 1
    SIGHTS_AHEAD = 2
    SIGHTS_THERE = 3
    OUTING = 4


def draw_plans(random: Generator, people: People, routes: Bools) -> pl.DataFrame:
    """One row a plan. It ends up at `goal`, perhaps after a look at `rival`."""
    # Most people come once, and a few come all the time.
    person = repeat_rows(np.minimum(random.zipf(2.7, len(people.home)), _MOST_PLANS))
    count, home = len(person), people.home[person]
    outing = happens(random, 0.2, count)
    goal, rival = _destinations(random, people, person, routes)
    first_day = draw_days(random, count)
    notice = np.where(outing, 0, 2 + random.gamma(1.6, 10, count).clip(max=50).astype(np.int64))
    earliest = first_day + notice
    weekend = np.where(outing, next_weekday(earliest, SATURDAY), next_weekday(earliest, FRIDAY))
    starts = np.where(happens(random, 0.5, count), weekend, earliest)
    nights = 1 + random.poisson(0.8 + cities.KILOMETRES[home, goal] / 1000)
    plans = pl.DataFrame(
        {
            "person": person,
            "home": home,
            "outing": outing,
            "serious": happens(random, 0.35, count),  # the others are daydreams
            "goal": np.where(outing, home, goal),
            "rival": np.where(happens(random, 0.3, count), rival, goal),
            "first_day": first_day,
            "starts": starts,
            "ends": starts + np.where(outing, 0, nights),
        }
    ).sort("person", "starts", maintain_order=True)
    # Nobody can be in two places, so a plan that clashes with an earlier one stays a daydream.
    # People's calendars are laid end to end, so that one running maximum serves them all.
    calendar = pl.col("person") * _CALENDAR_DAYS
    busy_until = pl.when("serious").then(calendar + pl.col("ends")).cum_max().forward_fill()
    free = (calendar + pl.col("starts") > busy_until.shift()).fill_null(True)
    return plans.with_columns(serious=pl.col("serious") & free).with_row_index("plan")


def plan_searches(
    random: Generator, people: People, plans: pl.DataFrame, routes: Bools
) -> pl.DataFrame:
    """One row a search, numbered in the order of its plan. `market` is where it looks."""
    sittings = locate(_sittings(random, _errands(random, plans, routes)), plans)
    # Nobody looks for an outing at home while they are away.
    sittings = sittings.filter(~pl.col("outing") | (pl.col("city") == pl.col("home")))
    return _searches(random, people, sittings, routes)


def locate(rows: pl.DataFrame, plans: pl.DataFrame) -> pl.DataFrame:
    """Add the `city` that each row's person is in on its day."""
    days_away = (
        plans.filter("serious")
        .select("person", city="goal", day=pl.int_ranges("starts", pl.col("ends") + 1))
        .explode("day")
    )
    located = rows.join(days_away, on=["person", "day"], how="left", maintain_order="left")
    return located.with_columns(city=pl.coalesce("city", "home"))


def _destinations(
    random: Generator, people: People, person: Ints, routes: Bools
) -> tuple[Ints, Ints]:
    """The first and second choice for each plan."""
    home = people.home[person]
    desire = (
        cities.PULL[home]
        * np.where(routes[home], 2.0, 1.0)
        * np.exp(people.sea_love[person, None] * cities.SEASIDE)
        * cities.COST ** (1.5 * people.budget[person, None])
    )
    # Dividing by exponential noise ranks cities as if drawn one by one without replacement.
    order = np.argsort(-desire / random.exponential(size=desire.shape), axis=1)
    return order[:, 0], order[:, 1]


def _errands(random: Generator, plans: pl.DataFrame, routes: Bools) -> pl.DataFrame:
    # Even a serious traveller buys some of a trip elsewhere.
    chance = np.where(
        plans[["serious"]].to_numpy(), [0.75, 0.85, 0.3, 0.55, 0], [0.55, 0.6, 0.12, 0, 0]
    )
    chance[:, Errand.FLIGHT] *= routes[plans["home"].to_numpy(), plans["goal"].to_numpy()]
    chance[plans["outing"].to_numpy()] = np.arange(len(Errand)) == Errand.OUTING
    plan, purpose = np.nonzero(random.random(chance.shape) < chance)
    return plans[plan].with_columns(purpose=purpose).with_row_index("errand")


def _sittings(random: Generator, errands: pl.DataFrame) -> pl.DataFrame:
    finish_chance = np.array([0.65, 0.5, 0.85, 0.65, 0.85])[errands["purpose"].to_numpy()]
    finish_chance = np.where(errands["serious"].to_numpy(), finish_chance, 0.85)
    sittings = errands[repeat_rows(random.geometric(finish_chance))]
    count = len(sittings)

    # Having found a flight, many go straight on to a bed.
    straight_on = begins_run("errand") & pl.col("eager")
    pause = pl.when(begins_run("plan") | straight_on).then(0).otherwise("pause")
    purpose = pl.col("purpose")
    eve = pl.col("starts") - (purpose != Errand.OUTING).cast(pl.Int64)
    ahead = pl.min_horizontal(pl.col("first_day") + running_total(pause, "plan"), eve)
    last_night = pl.col("ends") - 1
    there = pl.min_horizontal(pl.col("starts") + place_in_run("errand"), last_night)
    return (
        sittings.with_columns(
            pause=random.geometric(0.35, count), eager=happens(random, 0.5, count)
        )
        .with_columns(day=pl.when(purpose == Errand.SIGHTS_THERE).then(there).otherwise(ahead))
        .unique(["errand", "day"], keep="first", maintain_order=True)
        .with_row_index("sitting")
    )


def _searches(
    random: Generator, people: People, sittings: pl.DataFrame, routes: Bools
) -> pl.DataFrame:
    searches = sittings[repeat_rows(random.geometric(0.75, len(sittings)))]
    count = len(searches)
    person, home, goal, rival, purpose = (
        searches[name].to_numpy() for name in ("person", "home", "goal", "rival", "purpose")
    )
    homestay = happens(random, people.homestay_share[person], count)
    kind = np.select(
        [purpose == Errand.FLIGHT, purpose == Errand.STAY],
        [Kind.FLIGHT, np.where(homestay, Kind.HOMESTAY, Kind.HOTEL)],
        Kind.ATTRACTION,
    )
    # The first errand decides the destination, and its last search is for the winner.
    first_errand = pl.col("errand") == pl.col("errand").first().over("plan")
    undecided = first_errand & ~pl.col("errand").is_last_distinct()
    wavers = (
        searches.select(undecided).to_series().to_numpy()
        & ((purpose == Errand.STAY) | ((purpose == Errand.FLIGHT) & routes[home, rival]))
        & happens(random, 0.7, count)
    )
    day, starts, ends = (searches[name].to_numpy() for name in ("day", "starts", "ends"))
    # A ticket is for the first day that can still be used. By evening, that is not today.
    soonest = day + (hour_online(people.token[person], day) >= EVENING_HOUR)
    first_day = np.where(kind == Kind.ATTRACTION, np.maximum(starts, soonest), starts)
    return searches.select(
        *("person", "plan", "errand", "sitting", "serious", "home", "goal", "day"),
        kind=kind,
        market=np.where(wavers, rival, goal),
        starts=first_day,
        ends=np.where(kind == Kind.ATTRACTION, first_day, ends),
    ).with_row_index("search")
