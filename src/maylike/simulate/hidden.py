"""What no table shows: who people are, what items are really like, and how the two meet."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
from numpy.random import Generator

from maylike.simulate import cities
from maylike.simulate.clock import EVENING_HOUR
from maylike.simulate.draws import Bools, Floats, Ints, fixed_uniform, weighted
from maylike.simulate.vocabulary import AREAS, TAGS_PER_KIND, TYPES, Kind

DEVICES = {"android": 5, "ios": 3, "desktop": 2}
_STYLE_DIMENSIONS = 6


@dataclass(frozen=True)
class People:
    """One row a person. Only `home` and `device` reach the log."""

    home: Ints
    device: Ints
    budget: Floats  # the log of what they like to pay over the usual price
    party: Ints
    taste: Floats  # [person, style dimension]
    departure_hour: Floats  # when they like to fly
    homestay_share: Floats  # of their searches for a bed
    sea_love: Floats
    token: Ints  # seeds their whims and habits

    @classmethod
    def draw(cls, random: Generator, count: int) -> Self:
        home = weighted(random, cities.RESIDENTS, count)
        device = weighted(random, list(DEVICES.values()), count)
        party = 1 + weighted(random, [28, 42, 14, 10, 4, 2], count)
        means = 0.3 * np.log(cities.COST[home]) + np.array([-0.1, 0.15, 0.0])[device]
        return cls(
            home=home,
            device=device,
            budget=random.normal(means + 0.1 * (party - 2), 0.5),
            party=party,
            taste=random.standard_normal((count, _STYLE_DIMENSIONS), np.float32),
            departure_hour=random.triangular(6, 10, 23, count),
            homestay_share=random.beta(0.2 + 0.1 * party, 0.5),
            sea_love=random.standard_normal(count),
            token=random.integers(2**63, size=count),
        )


@dataclass(frozen=True)
class Qualities:
    """One row an item: everything about it that sways a person."""

    appeal: Floats  # to everybody
    style: Floats  # [item, style dimension]
    local: Floats  # to residents rather than visitors
    evening: Floats
    dearness: Floats
    capacity: Ints  # 0 where it does not apply
    departure_hour: Floats  # NaN except on flights

    @classmethod
    def draw(cls, random: Generator, listings: pl.DataFrame, tags: Bools) -> Self:
        count = len(listings)
        kind, item_type = listings["kind"].to_numpy(), listings["type"].to_numpy()
        area = listings["area"].fill_null(len(AREAS)).to_numpy()

        def styles(rows: int) -> Floats:
            return random.normal(0, _STYLE_DIMENSIONS**-0.5, (rows, _STYLE_DIMENSIONS))

        # The columns explain about half of a style. The rest is in photographs and prose.
        style = (
            0.5 * styles(len(TYPES))[item_type]
            + 0.5 * styles(len(AREAS) + 1)[area]
            + 0.2 * tags @ styles(TAGS_PER_KIND)
            + 0.75 * styles(count)
        )
        # One aeroplane is much like another.
        character = np.where(kind == Kind.FLIGHT, 0.4, 1.0)
        local = np.array([each.local for each in TYPES])[item_type]
        return cls(
            appeal=random.normal(0, 0.7, count) * character,
            style=(style * character[:, None]).astype(np.float32),
            local=local + random.normal(0, 0.4, count) * (kind == Kind.ATTRACTION),
            evening=np.array([each.evening for each in TYPES])[item_type],
            dearness=listings["dearness"].to_numpy(),
            capacity=listings["capacity"].fill_null(0).to_numpy(),
            departure_hour=listings["departure_hour"].cast(pl.Float64).to_numpy(),
        )


def utility(
    people: People, person: Ints, qualities: Qualities, item: Ints, at_home: Bools
) -> Floats:
    """How well each item suits each person, in log-odds. The same pair always agrees.

    `at_home` says that the item is in the person's own city. The three arrays broadcast.
    """
    excess = qualities.dearness[item] - people.budget[person]
    # The right price attracts. Too dear puts people off more than suspiciously cheap does.
    price_misfit = np.where(excess > 0, 3.0 * excess, -1.6 * excess) - 0.6
    capacity = qualities.capacity[item]
    spare_beds = np.where(capacity > 0, capacity - people.party[person], 0)
    size_misfit = np.where(spare_beds < 0, -2.5 * spare_beds, 0.15 * spare_beds)
    hours_off = np.abs(qualities.departure_hour[item] - people.departure_hour[person])
    schedule_fit = np.nan_to_num(0.6 - 0.22 * hours_off)
    whim = fixed_uniform(people.token[person], item)
    total: Floats = (
        qualities.appeal[item]
        + np.einsum("...d,...d->...", people.taste[person], qualities.style[item])
        + np.where(at_home, 1.0, -0.6) * qualities.local[item]
        + schedule_fit
        - price_misfit
        - size_misfit
        + 0.45 * np.log(whim / (1 - whim))
    )
    return total


def mood(qualities: Qualities, item: Ints, hour: Floats) -> Floats:
    """What the local hour adds to a utility: shows and spas tempt more after dark."""
    shift: Floats = np.where(hour >= EVENING_HOUR, 1.0, -1.0) * qualities.evening[item]
    return shift


def attention(position: Ints) -> Floats:
    """The chance that a person looks at a position in a list, counted from 0."""
    return (1.0 + position) ** -0.55


def interest(utilities: Floats) -> Floats:
    """The chance that a person opens an item that they have looked at."""
    chance: Floats = 1 / (1 + np.exp(0.1 - utilities))
    return chance
