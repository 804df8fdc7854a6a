"""Who visits the car site, what would suit them, and on which days they come."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
from numpy.random import Generator

from maylike.simulate.clock import DAYS, draw_days
from maylike.simulate.draws import Bools, Floats, Ints, happens, one_of_each_row, weighted
from maylike.simulate.hidden import DEVICES
from maylike.simulate.runs import running_total
from maylike.simulate.showroom.lineup import (
    BRANDS,
    LONG_AGO,
    POWERS,
    SEGMENT_DISTANCE,
    SEGMENT_PRICE,
    SEGMENT_SHARE,
    Lineup,
)
from maylike.simulate.showroom.pages import Form

_BUYER_SHARE = 0.55
_MOST_VISITS = 20
WHIM = 0.9  # the spread of a person's own opinion of a series, in log-odds


@dataclass(frozen=True)
class Shoppers:
    """One row a person. Only `device` reaches the log."""

    buying: Bools  # the rest are fans, owners and passers-by
    need: Ints  # a segment
    budget: Floats  # the log of a price
    taste: Floats  # [person, series]: all that suits them but the price
    dream: Ints  # a series that they love to look at
    owned: Ints  # the series that they drive now
    dreaminess: Floats
    habits: Floats  # [person, form]: the log of their liking for videos, forums and so on
    pace: Floats  # the log of how slowly they read
    device: Ints
    token: Ints  # seeds their hours

    @classmethod
    def draw(cls, random: Generator, lineup: Lineup, count: int) -> Self:
        need = weighted(random, SEGMENT_SHARE, count)
        budget = random.normal(np.log(SEGMENT_PRICE[need]), 0.28)
        established = lineup.unlaunched(np.array([LONG_AGO]))
        # People trade up, and tend to stay with their brand.
        owned = one_of_each_row(
            random, lineup.appeal + price_fit(lineup, budget - 0.35) + established
        )
        brand_liking = random.normal(0, 0.6, (count, len(BRANDS)))
        brand_liking[np.arange(count), lineup.brand[owned]] += 0.6
        taste = (
            lineup.appeal
            - 1.8 * SEGMENT_DISTANCE[need[:, None], lineup.segment]
            + brand_liking[:, lineup.brand]
            + random.normal(0, 0.7, (count, len(POWERS)))[:, lineup.power]
        )
        out_of_reach = lineup.log_price > budget[:, None] + 0.4
        longing = lineup.glamour + brand_liking[:, lineup.brand] + 2 * out_of_reach
        device = weighted(random, list(DEVICES.values()), count)
        at_a_desk = device == list(DEVICES).index("desktop")
        return cls(
            buying=happens(random, _BUYER_SHARE, count),
            need=need,
            budget=budget,
            taste=taste,
            dream=one_of_each_row(random, longing + established),
            owned=owned,
            dreaminess=random.lognormal(0, 0.8, count),
            habits=random.normal(0, 0.6, (count, Form.COMPARISON)),
            pace=random.normal(0.2 * at_a_desk, 0.45),
            device=device,
            token=random.integers(2**63, size=count),
        )


def price_fit(lineup: Lineup, budget: Floats) -> Floats:
    """Indexed [person, series]. Too dear rules a car out sooner than too cheap does."""
    excess = lineup.log_price - budget[:, None]
    return np.where(excess > 0, -7 * excess, 3 * excess)


def draw_visits(random: Generator, shoppers: Shoppers) -> pl.DataFrame:
    """Rows of `person`, `turn` (0 for their first visit), `day` and `stage`.

    The stage runs from 0, just looking, to 1, ready to ask a dealer. Many give up on the way.
    """
    count = len(shoppers.buying)
    needed = (1 + random.negative_binomial(2, 0.33, count)).clip(max=_MOST_VISITS)
    patience = random.geometric(np.where(shoppers.buying, 0.1, 0.45))
    # A few keep comparing after they could have decided.
    made = np.minimum(needed + random.geometric(0.6, count) - 1, patience).clip(max=_MOST_VISITS)
    person, turn = np.nonzero(np.arange(_MOST_VISITS) < made[:, None])
    stage = np.minimum((turn + 1) / needed[person], 1) * shoppers.buying[person]
    # Visits come closer together as the decision nears.
    gap = np.ceil(random.lognormal(1.5 - stage, 0.9)).astype(np.int64)
    visits = pl.DataFrame({"person": person, "turn": turn, "stage": stage})
    days = np.where(turn == 0, draw_days(random, count)[person], gap)
    return (
        visits.with_columns(day=days)
        .with_columns(day=running_total(pl.col("day"), "person"))
        .filter(pl.col("day") < DAYS)
    )
