"""When people open the home page: as each session starts, and idly on some other days."""

import numpy as np
import polars as pl
from numpy.random import Generator

from maylike.simulate.clock import DAYS
from maylike.simulate.draws import happens, repeat_rows
from maylike.simulate.log import SECONDS_PER_DAY, opening_second
from maylike.simulate.plans import locate
from maylike.simulate.population import Population

# The daily chance of looking in with nothing to do.
_ON_A_TRIP, _BEFORE_A_TRIP, _DAYDREAMING = 0.25, 0.08, 0.02
_AIMLESS_VISITS_PER_PLAN = 0.3  # over the whole log, so that regulars drop by more often


def draw_visits(random: Generator, population: Population) -> pl.DataFrame:
    """One row a visit, in time order, with its local `day` and whether the person `searched`."""
    people, log = population.people, population.log
    users = log.select(pl.col("person").unique(maintain_order=True)).with_row_index("user", 1)
    sessions = log.group_by("person", pl.col("day").cast(pl.Int64), maintain_order=True).agg(
        searched=(pl.col("action") == "search").any()
    )
    # The log's exact length cuts its last person short, so their visits stop there too.
    cut_short = (pl.col("person") == log["person"][-1]) & (pl.col("day") > log["day"][-1])
    idle = _idle_days(random, population.plans).filter(~cut_short).with_columns(searched=False)
    visits = (
        pl.concat([sessions, idle])
        .unique(["person", "day"], keep="first", maintain_order=True)
        .join(users, on="person", maintain_order="left")
    )
    person, day = visits["person"].to_numpy(), visits["day"].to_numpy()
    visits = locate(
        visits.with_columns(home=people.home[person], device=people.device[person]),
        population.plans,
    )
    return (
        visits.with_columns(second=opening_second(people, person, day, visits["city"].to_numpy()))
        .filter(pl.col("second").is_between(0, DAYS * SECONDS_PER_DAY, closed="left"))
        .sort("second", maintain_order=True)
        .with_columns(visit=pl.int_range(pl.len()))
    )


def _idle_days(random: Generator, plans: pl.DataFrame) -> pl.DataFrame:
    days = plans.select(
        "person", "serious", "starts", day=pl.int_ranges("first_day", pl.col("ends") + 1)
    ).explode("day")
    serious, ahead = days["serious"].to_numpy(), (days["day"] < days["starts"]).to_numpy()
    chance = np.select(
        [serious & ahead, serious, ahead], [_BEFORE_A_TRIP, _ON_A_TRIP, _DAYDREAMING], 0.0
    )
    planning = days.filter(happens(random, chance, len(days))).select("person", "day")
    aimless = plans.select("person")[
        repeat_rows(random.poisson(_AIMLESS_VISITS_PER_PLAN, len(plans)))
    ]
    return pl.concat([planning, aimless.with_columns(day=random.integers(DAYS, size=len(aimless)))])
