"""The kinds, types, areas and tags of items, and the invented titles made from them."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.random import Generator

from maylike.simulate import cities
from maylike.simulate.draws import Ints


class Kind(IntEnum):
    FLIGHT = 0
    HOTEL = 1
    HOMESTAY = 2
    ATTRACTION = 3


KIND_NAME = pl.Series([kind.name.lower() for kind in Kind])


class ItemType(NamedTuple):
    kind: Kind
    name: str
    share: float  # of its kind, relatively
    price: float  # yuan for a night or a ticket, in a city of average cost
    capacity: int = 0  # guests; 0 where it does not apply
    local: float = 0.0  # above 0 draws residents, below 0 draws visitors
    evening: float = 0.0  # above 0 tempts after dark, below 0 by day


TYPES = [
    ItemType(Kind.FLIGHT, "Low Cost", 3, 600),
    ItemType(Kind.FLIGHT, "Full Service", 6, 950),
    ItemType(Kind.FLIGHT, "Premium", 1, 1900),
    ItemType(Kind.HOTEL, "Hostel", 1, 120, capacity=2),
    ItemType(Kind.HOTEL, "Inn", 3, 240, capacity=2),
    ItemType(Kind.HOTEL, "Hotel", 5, 430, capacity=3),
    ItemType(Kind.HOTEL, "Suites", 2, 680, capacity=4),
    ItemType(Kind.HOTEL, "Resort", 1, 1100, capacity=4),
    ItemType(Kind.HOMESTAY, "Room", 2, 160, capacity=1),
    ItemType(Kind.HOMESTAY, "Studio", 3, 260, capacity=2),
    ItemType(Kind.HOMESTAY, "Loft", 2, 370, capacity=2),
    ItemType(Kind.HOMESTAY, "Apartment", 4, 430, capacity=4),
    ItemType(Kind.HOMESTAY, "Cottage", 1.5, 560, capacity=4),
    ItemType(Kind.HOMESTAY, "Villa", 1, 1200, capacity=7),
    ItemType(Kind.ATTRACTION, "Tower", 2, 110, local=-1.2),
    ItemType(Kind.ATTRACTION, "Temple", 2, 50, local=-0.9, evening=-0.4),
    ItemType(Kind.ATTRACTION, "Walking Tour", 2, 130, local=-1.3, evening=-0.2),
    ItemType(Kind.ATTRACTION, "Museum", 2, 60, local=-0.3, evening=-0.4),
    ItemType(Kind.ATTRACTION, "Night Market", 1, 40, local=-0.3, evening=0.7),
    ItemType(Kind.ATTRACTION, "Theatre", 1.5, 190, local=0.5, evening=0.6),
    ItemType(Kind.ATTRACTION, "Gardens", 2, 40, local=0.6, evening=-0.4),
    ItemType(Kind.ATTRACTION, "Fun Park", 1.5, 240, local=0.6, evening=-0.3),
    ItemType(Kind.ATTRACTION, "Spa", 1.5, 200, local=1.2, evening=0.5),
]


class Area(NamedTuple):
    name: str
    share: float
    premium: float  # multiplies prices
    kilometres: float  # from the centre
    motifs: tuple[str, str, str, str]  # for titles


AREAS = [
    Area("Centre", 5, 1.2, 0, ("Skyline", "Boulevard", "Fountain", "Midtown")),
    Area("Old Town", 4, 1.05, 2, ("Courtyard", "Lantern", "Stone Gate", "Tea Lane")),
    Area("Station", 2, 0.8, 4, ("Junction", "Crossroads", "Tramway", "Signal")),
    Area("Hills", 2, 0.85, 10, ("Hilltop", "Pine Ridge", "Bamboo", "Valley View")),
    Area("Riverside", 4, 1.1, 4, ("River View", "Willow Bank", "Footbridge", "Heron")),
    Area("Seafront", 0, 1.3, 5, ("Sea View", "Coral", "Driftwood", "Lighthouse")),
]
# A seaside city has a seafront where the others have a riverside.
RIVERSIDE, SEAFRONT = 4, 5

TAGS = {
    Kind.FLIGHT: ("checked bag", "meal", "refundable", "wifi", "wide body"),
    Kind.HOTEL: ("breakfast", "pool", "gym", "parking", "free cancellation"),
    Kind.HOMESTAY: ("kitchen", "balcony", "washer", "pets", "self check-in"),
    Kind.ATTRACTION: ("family", "guided", "step-free", "fast entry", "scenic"),
}
TAGS_PER_KIND = len(TAGS[Kind.FLIGHT])

_ADJECTIVES = pl.Series(
    [
        *("", "Amber", "Azure", "Breezy", "Bright", "Copper", "Dappled", "Dreamy", "Gentle"),
        *("Hidden", "Indigo", "Jade", "Leafy", "Little", "Mellow", "Merry", "Misty", "Moonlit"),
        *("Painted", "Quiet", "Russet", "Saffron", "Secret", "Sunny", "Tranquil", "Whispering"),
    ]
)


def tag_lists(kind: Ints, tag_bits: Ints) -> pl.Series:
    """The names of the set bits, joined by `|`; null for none."""
    every_combination = [
        "|".join(tag for bit, tag in enumerate(tags) if bits >> bit & 1) or None
        for tags in TAGS.values()
        for bits in range(2**TAGS_PER_KIND)
    ]
    return pl.Series(every_combination).gather(kind * 2**TAGS_PER_KIND + tag_bits)


def place_titles(random: Generator, item_type: Ints, area: Ints, market: Ints) -> pl.Series:
    """Titles such as "Sunny Sea View Loft". Namesakes are told apart by their city."""
    motifs = pl.Series([motif for each in AREAS for motif in each.motifs])
    per_area = len(AREAS[0].motifs)
    titles = (
        _ADJECTIVES.gather(random.integers(len(_ADJECTIVES), size=len(area)))
        + " "
        + motifs.gather(area * per_area + random.integers(per_area, size=len(area)))
        + " "
        + pl.Series([each.name for each in TYPES]).gather(item_type)
    ).str.strip_chars()
    with_city = titles + ", " + cities.NAME.gather(market)
    return _numbered(titles.zip_with(titles.is_first_distinct(), with_city))


def flight_titles(origin: Ints, market: Ints, minute_of_day: Ints) -> pl.Series:
    hour, minute = (
        pl.Series(part).cast(pl.String).str.zfill(2) for part in np.divmod(minute_of_day, 60)
    )
    route = cities.NAME.gather(origin) + " to " + cities.NAME.gather(market)
    return _numbered("Flight " + route + ", " + hour + ":" + minute)


def _numbered(titles: pl.Series) -> pl.Series:
    """Keep titles distinct when a large catalogue runs out of words."""
    title = pl.col("title")
    number = title.cum_count().over(title)
    distinct = pl.when(number == 1).then(title).otherwise(pl.format("{} ({})", title, number))
    return titles.to_frame("title").select(distinct).to_series()
