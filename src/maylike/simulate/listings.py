"""Invents the flights and places on sale, as two tables that share most columns."""

import numpy as np
import polars as pl
from numpy.random import Generator

from maylike.simulate import cities
from maylike.simulate.draws import Floats, weighted
from maylike.simulate.vocabulary import (
    AREAS,
    RIVERSIDE,
    SEAFRONT,
    TYPES,
    Kind,
    flight_titles,
    place_titles,
)

_SHARES = {Kind.HOTEL: 0.25, Kind.HOMESTAY: 0.28, Kind.ATTRACTION: 0.17}  # flights are the rest
_FLIGHTS_PER_ROUTE = 5
_SHORTEST_FLIGHT_KILOMETRES = 500

_TYPE_PRICE = np.array([each.price for each in TYPES])


def draw_listings(random: Generator, count: int) -> pl.DataFrame:
    """One row an item, grouped by kind. Kinds, types, areas and cities are indexes.

    `dearness` is the log of the price over what is usual for that kind in that place.
    """
    centres = _area_centres(random)
    places = [
        _places(random, kind, max(round(share * count), cities.COUNT), centres)
        for kind, share in _SHARES.items()
    ]
    flights = _flights(random, count - sum(map(len, places)))
    return pl.concat([flights, *places], how="diagonal")


def _flights(random: Generator, count: int) -> pl.DataFrame:
    demand = cities.RESIDENTS[:, None] * cities.PULL
    demand = (demand * (cities.KILOMETRES > _SHORTEST_FLIGHT_KILOMETRES)).ravel()
    # A small catalogue serves only the busiest routes, so that each offers a choice.
    routes = np.argsort(-demand, kind="stable")[: count // _FLIGHTS_PER_ROUTE]
    origin, market = np.divmod(
        routes[weighted(random, np.sqrt(demand[routes]), count)], cities.COUNT
    )
    minute_of_day = 5 * random.integers(6 * 12, 23 * 12, count)
    unsociable = (minute_of_day < 8 * 60) | (minute_of_day >= 21 * 60)
    offers = _offers(
        random,
        Kind.FLIGHT,
        cost=0.45 + cities.KILOMETRES[origin, market] / 2500,
        premium=np.where(unsociable, 0.8, 1.05),
    )
    return offers.with_columns(
        title=flight_titles(origin, market, minute_of_day),
        market=market,
        origin=origin,
        lat=cities.AIRPORT[origin, 0],
        lon=cities.AIRPORT[origin, 1],
        departure_hour=minute_of_day // 60,
    )


def _places(random: Generator, kind: Kind, count: int, centres: Floats) -> pl.DataFrame:
    market = weighted(random, cities.VISITORS + cities.RESIDENTS / 2, count)
    market[: cities.COUNT] = random.permutation(cities.COUNT)  # no city goes without
    area = weighted(random, [each.share for each in AREAS], count)
    area[(area == RIVERSIDE) & cities.SEASIDE[market]] = SEAFRONT
    position = centres[market, area] + random.normal(
        0, 0.7 / cities.KILOMETRES_PER_DEGREE, (count, 2)
    )
    premium = np.array([each.premium for each in AREAS])[area]
    offers = _offers(random, kind, cost=cities.COST[market], premium=premium)
    item_type = offers["type"].to_numpy()
    beds = np.array([each.capacity for each in TYPES])[item_type]
    return offers.with_columns(
        title=place_titles(random, item_type, area, market),
        market=market,
        area=area,
        lat=position[:, 0].round(5),
        lon=position[:, 1].round(5),
        capacity=np.where(beds > 0, beds + random.integers(2, size=count), 0),
    )


def _offers(random: Generator, kind: Kind, cost: Floats, premium: Floats) -> pl.DataFrame:
    """Types and prices. People expect the `cost` of a place or route, but feel a `premium`."""
    shares = [each.share * (each.kind == kind) for each in TYPES]
    item_type = weighted(random, shares, len(cost))
    price = _TYPE_PRICE[item_type] * premium * random.lognormal(0, 0.22, len(cost))
    return pl.DataFrame(
        {
            "kind": np.full(len(cost), kind.value),
            "type": item_type,
            "price": (price * cost).round(),
            "dearness": np.log(price) - np.average(np.log(_TYPE_PRICE), weights=shares),
        }
    )


def _area_centres(random: Generator) -> Floats:
    """Latitude and longitude, indexed [city, area]."""
    bearing = random.uniform(0, 2 * np.pi, (cities.COUNT, len(AREAS), 1))
    degrees = np.array([[each.kilometres] for each in AREAS]) / cities.KILOMETRES_PER_DEGREE
    direction = np.concatenate([np.cos(bearing), np.sin(bearing)], axis=2)
    centres: Floats = cities.CENTRE[:, None] + degrees * direction
    return centres
