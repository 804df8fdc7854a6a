"""The series on the market: what the site says of them, and what only buyers feel."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import polars as pl
from numpy.random import Generator

from maylike.simulate.clock import DAYS
from maylike.simulate.draws import Floats, Ints, weighted

SERIES_COUNT = 60
LONG_AGO = -365  # the launch day of a series that is on sale when the log starts
POWERS = {"petrol": 5, "hybrid": 2, "electric": 3}
_LAUNCH_COUNT = 5
_CAMPAIGNS_A_WEEK = 3
_LAUNCH_CAMPAIGN_DAYS = 21
_BAND_EDGES = [100_000, 150_000, 200_000, 300_000, 500_000]
_BANDS = pl.Series(["under 100k", "100-150k", "150-200k", "200-300k", "300-500k", "over 500k"])


class Segment(NamedTuple):
    name: str
    share: float  # of series and of buyers
    price: float  # yuan, for a mainstream brand
    size: float  # buyers cross between segments that are close in size and height
    height: float
    glamour: float


SEGMENTS = [
    Segment("city car", 2, 70_000, 0.0, 0.2, 0.0),
    Segment("compact saloon", 5, 120_000, 1.0, 0.0, 0.0),
    Segment("family saloon", 4, 190_000, 2.0, 0.0, 0.3),
    Segment("executive saloon", 2, 320_000, 3.0, 0.0, 1.0),
    Segment("small SUV", 4, 125_000, 0.9, 1.0, 0.0),
    Segment("family SUV", 6, 200_000, 2.0, 1.1, 0.3),
    Segment("large SUV", 2, 340_000, 3.1, 1.3, 1.0),
    Segment("people carrier", 1.5, 230_000, 3.2, 2.1, 0.0),
    Segment("off-roader", 1, 290_000, 2.0, 2.6, 1.6),
    Segment("sports car", 1, 480_000, 1.5, -1.8, 2.5),
]
SEGMENT_NAME = pl.Series([each.name for each in SEGMENTS])
SEGMENT_SHARE = np.array([each.share for each in SEGMENTS])
SEGMENT_PRICE = np.array([each.price for each in SEGMENTS])
_SHAPES = np.array([(each.size, each.height) for each in SEGMENTS])
SEGMENT_DISTANCE = np.linalg.norm(_SHAPES[:, None] - _SHAPES, axis=2)

# What each brand charges, where a mainstream one is 1.
BRANDS = {
    **{"Dunmo": 0.7, "Pellik": 0.75, "Yaroo": 0.8},
    **{"Corvane": 0.95, "Halbrek": 1.0, "Isuvo": 1.0, "Marnix": 1.05, "Tessaro": 1.15},
    **{"Aurelle": 1.5, "Ostrevan": 1.6, "Velcaro": 1.9},
}
_NAMES = pl.Series(
    [
        start + end
        for start in ("Al", "Bre", "Cal", "Dor", "Fen", "Lu", "Mer", "Nov", "Sol", "Tor")
        for end in ("anta", "evo", "idan", "ika", "mont", "osa", "una", "yx")
    ]
)


@dataclass(frozen=True)
class Lineup:
    """A series is a row number of `table`, and of each array here but `promotion`."""

    table: pl.DataFrame
    brand: Ints
    segment: Ints
    power: Ints
    log_price: Floats
    appeal: Floats  # to everybody who could buy it, in log-odds
    glamour: Floats  # to those who only look
    launch: Ints
    promotion: Floats  # [day, series]: the log of its share of the home page's banners

    @classmethod
    def draw(cls, random: Generator) -> Self:
        count = SERIES_COUNT
        # Every segment has at least two series, so each has a direct rival.
        pairs = np.tile(np.arange(len(SEGMENTS)), 2)
        segment = np.concatenate([pairs, weighted(random, SEGMENT_SHARE, count - len(pairs))])
        brand = random.permutation(count) % len(BRANDS)
        power = weighted(random, list(POWERS.values()), count)
        premium = np.array(list(BRANDS.values()))[brand]
        price = (SEGMENT_PRICE[segment] * premium * random.lognormal(0, 0.1, count)).round(-3)
        glamour = np.array([each.glamour for each in SEGMENTS])[segment] + 2 * np.log(premium)
        launch = np.full(count, LONG_AGO)
        launch[-_LAUNCH_COUNT:] = random.integers(5, DAYS - 15, _LAUNCH_COUNT)
        brands = pl.Series(list(BRANDS)).gather(brand)
        table = pl.DataFrame(
            {
                "series": brands + " " + _NAMES.gather(random.permutation(len(_NAMES))[:count]),
                "brand": brands,
                "segment": SEGMENT_NAME.gather(segment),
                "power": pl.Series(list(POWERS)).gather(power),
                "price": price,
                "price_band": _BANDS.gather(np.searchsorted(_BAND_EDGES, price, side="right")),
            }
        )
        return cls(
            table=table,
            brand=brand,
            segment=segment,
            power=power,
            log_price=np.log(price),
            appeal=random.normal(0, 0.7, count),
            glamour=glamour + random.normal(0, 0.5, count),
            launch=launch,
            promotion=_campaigns(random, launch),
        )

    def unlaunched(self, day: Ints) -> Floats:
        """Minus infinity where a series is not yet on sale, else 0, indexed [row, series]."""
        return np.where(self.launch <= day[:, None], 0.0, -np.inf)

    def rivalry(self) -> Floats:
        """The log of how often the press sets the row's series against the column's."""
        odds: Floats = (
            self.appeal
            - 2.5 * SEGMENT_DISTANCE[self.segment[:, None], self.segment]
            - 5 * np.abs(self.log_price[:, None] - self.log_price)
            + 0.7 * (self.power[:, None] == self.power)
        )
        np.fill_diagonal(odds, -np.inf)
        return odds


def _campaigns(random: Generator, launch: Ints) -> Floats:
    """A few series buy the banners each week, and a new one has them for its first weeks."""
    day = np.arange(DAYS)[:, None]
    bids = random.random((DAYS // 7 + 1, len(launch)))
    bought = (bids.argsort(axis=1).argsort(axis=1) < _CAMPAIGNS_A_WEEK)[day[:, 0] // 7]
    launching = day - launch < _LAUNCH_CAMPAIGN_DAYS
    return np.log(1.0 + 40 * bought + 80 * launching)
