"""Needs that come with a booking or a trip, and that nobody types into the site's search."""

import numpy as np
import polars as pl

from maylike.simulate import cities
from maylike.simulate.catalogue import Catalogue
from maylike.simulate.draws import fixed_uniform
from maylike.simulate.vocabulary import Kind

_EARLY_HOUR, _LATE_HOUR = 8, 21  # of departure
_DAY_TRIP_KILOMETRES = 200


def incidental_wishes(live: pl.DataFrame, catalogue: Catalogue) -> list[pl.DataFrame]:
    """Wishes for each visit's live plans, of which only some travellers have each."""
    trips = live.filter("serious", ~pl.col("outing"))
    items = catalogue.table
    trips = trips.with_columns(
        departure=items["departure_hour"].gather(trips["flight_item"]),
        bed_lat=items["lat"].gather(trips["bed_item"]),
        bed_lon=items["lon"].gather(trips["bed_item"]),
    )
    day, departure = pl.col("day"), pl.col("departure")
    ahead, days_left = day < pl.col("starts"), day < pl.col("ends")

    early_start = _some(trips, 0.5, need=1).filter(ahead, departure < _EARLY_HOUR)
    late_arrival = _some(trips, 0.4, need=2).filter(ahead, departure >= _LATE_HOUR)
    # The site sells single tickets. The others have a return from elsewhere, or go back by land.
    one_way = _some(trips, 0.5, need=3).filter(days_left, departure.is_not_null())
    settled = _some(trips, 0.6, need=4).filter(days_left, pl.col("bed_item").is_not_null())
    restless = _some(trips, 0.4, need=5).filter(
        ~ahead, days_left, pl.col("ends") - pl.col("starts") >= 2
    )
    return [
        _airport_hotel(early_start, "home", strength=0.15),
        _airport_hotel(late_arrival, "goal", strength=0.1),
        one_way.select(
            "visit",
            kind=Kind.FLIGHT.value,
            market="home",
            origin="goal",
            strength=pl.when(ahead).then(0.1).otherwise(0.2),
        ),
        settled.select(
            "visit",
            kind=Kind.ATTRACTION.value,
            market="goal",
            strength=pl.when(ahead).then(0.1).otherwise(0.28),
            lat="bed_lat",
            lon="bed_lon",
        ),
        restless.join(_neighbours(), on="goal").select(
            "visit", "market", kind=Kind.ATTRACTION.value, strength=0.07
        ),
    ]


def _some(trips: pl.DataFrame, share: float, need: int) -> pl.DataFrame:
    """The trips that have a need, which are the same at every visit."""
    # Shifted clear of the item numbers, which key the same token's whims.
    keys = (need << 40) + trips["plan"].to_numpy()
    return trips.filter(fixed_uniform(trips["token"].to_numpy(), keys) < share)


def _airport_hotel(trips: pl.DataFrame, city: str, strength: float) -> pl.DataFrame:
    lat, lon = cities.AIRPORT[trips[city].to_numpy()].T
    return trips.with_columns(
        kind=Kind.HOTEL.value, market=city, strength=strength, lat=lat, lon=lon
    ).select("visit", "kind", "market", "strength", "lat", "lon")


def _neighbours() -> pl.DataFrame:
    goal, market = np.nonzero(cities.KILOMETRES < _DAY_TRIP_KILOMETRES)
    return pl.DataFrame({"goal": goal, "market": market}).filter(goal != market)
