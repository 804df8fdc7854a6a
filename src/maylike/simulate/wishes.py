"""What is on a person's mind as the home page opens.

A wish is for a `kind` in a `market`. Its `strength` is the chance of tapping a search for that,
once seen. A flight has to leave from its `origin`, and a place may have to be near `lat`, `lon`.
"""

import polars as pl

from maylike.simulate.catalogue import Catalogue
from maylike.simulate.incidentals import incidental_wishes
from maylike.simulate.population import Population
from maylike.simulate.vocabulary import Kind

# Most people who come to search go straight to the search box, however apt the card.
_FIRST_SEARCH, _LATER_SEARCH = 0.35, 0.2
_NEXT_ERRAND, _LATER_ERRAND = 0.16, 0.08
_LOOSE_END = 0.04  # still needed, but given up on here or meant to be bought elsewhere
_SIGHTS_THERE = 0.2
_RIVAL_SHARE = 0.4  # of the wish for the same thing at the first choice
_DAYDREAM_SHARE, _DAYDREAM_HALF_LIFE_DAYS = 0.7, 5
_OTHER_BED_SHARE = 0.2  # even a hotel person glances at a homestay

_NEEDS = {
    "flight": [Kind.FLIGHT],
    "bed": [Kind.HOTEL, Kind.HOMESTAY],
    "sights": [Kind.ATTRACTION],
}
_COLUMNS = {
    "visit": pl.Int64,
    "kind": pl.Int64,
    "market": pl.Int64,
    "origin": pl.Int64,
    "strength": pl.Float64,
    "lat": pl.Float64,
    "lon": pl.Float64,
}


def list_wishes(
    population: Population, catalogue: Catalogue, visits: pl.DataFrame, held: pl.DataFrame
) -> pl.DataFrame:
    """One row a wish. A visit can have several for one kind and market."""
    live = _live_plans(population, visits, held)
    parts = [
        _errands_of_the_day(population, visits),
        *_open_needs(live),
        *incidental_wishes(live, catalogue),
    ]
    wishes = pl.concat(parts, how="diagonal_relaxed")
    return wishes.select(pl.col(name).cast(dtype) for name, dtype in _COLUMNS.items()).filter(
        pl.col("strength") > 0
    )


def _errands_of_the_day(population: Population, visits: pl.DataFrame) -> pl.DataFrame:
    today = population.searches.join(
        visits.filter("searched").select("visit", "person", "day"),
        on=["person", "day"],
        maintain_order="left",
    )
    first = pl.col("visit").is_first_distinct()
    strength = pl.when(first).then(_FIRST_SEARCH).otherwise(_LATER_SEARCH)
    return today.select("visit", "kind", "market", origin="home", strength=strength)


def _live_plans(population: Population, visits: pl.DataFrame, held: pl.DataFrame) -> pl.DataFrame:
    """One row for each visit and plan under way.

    For each need, `<need>_item` is what is booked and `<need>_until` the last day of searching.
    """
    kind, day, people = pl.col("kind"), pl.col("day"), population.people
    progress = population.searches.group_by("plan").agg(
        *(
            day.filter(kind.is_in(kinds)).max().alias(f"{need}_until")
            for need, kinds in _NEEDS.items()
        ),
        # The first errand decides the destination.
        decided=day.filter(pl.col("errand") == pl.col("errand").min()).max(),
        last_search=day.max(),
    )
    booked = held.group_by("visit", "plan").agg(
        pl.col("item").filter(kind.is_in(kinds)).min().alias(f"{need}_item")
        for need, kinds in _NEEDS.items()
    )
    # A daydream ends when its dates come, since nobody goes.
    last_day = pl.when("serious").then("ends").otherwise("starts")
    live = (
        visits.select("visit", "person", "day", "city")
        .join(population.plans, on="person")
        .filter(day.is_between(pl.col("first_day"), last_day))
        .join(progress, on="plan", how="left")
        .join(booked, on=["visit", "plan"], how="left")
    )
    person = live["person"].to_numpy()
    return live.with_columns(
        homestay_share=people.homestay_share[person], token=people.token[person]
    )


def _open_needs(live: pl.DataFrame) -> list[pl.DataFrame]:
    """A flight, a bed and sights for each live plan, and the first two at an unsettled rival."""
    day = pl.col("day")
    flight, bed, sights = ((day <= pl.col(f"{need}_until")).fill_null(False) for need in _NEEDS)
    travelling_soon = ~pl.col("outing") & (day < pl.col("starts"))
    there = pl.col("city") == pl.col("goal")
    # People take errands in order, so one that has to wait its turn is less pressing.
    for_flight = _urgency(flight, pl.lit(False)) * (
        travelling_soon & pl.col("flight_item").is_null()
    )
    for_bed = _urgency(bed, flight) * (travelling_soon & pl.col("bed_item").is_null())
    for_sights = (
        pl.when(there & ~pl.col("outing") & (day >= pl.col("starts")) & (day < pl.col("ends")))
        .then(_SIGHTS_THERE)
        .when(pl.col("outing") & ~there)
        .then(0.0)
        .otherwise(_urgency(sights, flight | bed))
    ) * pl.when(pl.col("sights_item").is_null()).then(1.0).otherwise(0.5)  # one ticket is not all

    homestay = pl.col("homestay_share")
    strengths = {
        Kind.FLIGHT: for_flight,
        Kind.HOTEL: for_bed * (1 - (1 - _OTHER_BED_SHARE) * homestay),
        Kind.HOMESTAY: for_bed * (1 - (1 - _OTHER_BED_SHARE) * (1 - homestay)),
        Kind.ATTRACTION: for_sights,
    }
    quiet_days = (day - pl.coalesce("last_search", "first_day")).clip(lower_bound=0)
    fading = _DAYDREAM_SHARE * 0.5 ** (quiet_days / _DAYDREAM_HALF_LIFE_DAYS)
    resolve = pl.when("serious").then(1.0).otherwise(fading)
    torn = live.filter(
        pl.col("rival") != pl.col("goal"), ~pl.col("serious") | (day <= pl.col("decided"))
    )
    return [
        plans.select(
            "visit", kind=kind.value, market=market, origin="home", strength=wish * resolve * share
        )
        for plans, market, share in ((live, "goal", 1.0), (torn, "rival", _RIVAL_SHARE))
        for kind, wish in strengths.items()
        if market == "goal" or kind != Kind.ATTRACTION
    ]


def _urgency(still_to_do: pl.Expr, waiting: pl.Expr) -> pl.Expr:
    planned = pl.when(waiting).then(_LATER_ERRAND).otherwise(_NEXT_ERRAND)
    return pl.when(still_to_do).then(planned).otherwise(_LOOSE_END)
