"""Counts a day's cards, clicks and visits, and sums days."""

from collections.abc import Iterable, Sequence
from functools import reduce
from itertools import groupby
from operator import attrgetter
from typing import Any

import polars as pl

from maylike.evaluation.metrics import Z
from maylike.evaluation.online import Ratio, WeightedClicks
from maylike.live.attribution import IS_CLICK, Shown
from maylike.live.experiments import STATIC
from maylike.live.figures import COUNTS, ArmRates, Period, Rates, SourceRates, SurfaceRates
from maylike.training.clicked import NO_CLICK
from maylike.training.impressions import attention

ARM = ("surface", "experiment", "arm")
SOURCE = ("surface", "source")
_SOURCE_COUNTS = ("triggered", "explored", "clicked_explored")
_VISIT = pl.col("visit")
# Of rows that each stand for a card, or for a source's part of one.
TALLY = {
    "cards": pl.len(),
    "clicked_cards": pl.col("clicked").sum(),
    "entries": pl.col("entries").cast(pl.Int64).sum(),
    "clicked_entries": pl.col("clicked_entries").sum(),
    "users": pl.col("person").drop_nulls().n_unique(),
    "visits": _VISIT.drop_nulls().n_unique(),
    "bounces": _VISIT.filter("bounced").drop_nulls().n_unique(),
}


def with_visits(cards: pl.DataFrame, events: pl.DataFrame, idle: int) -> pl.DataFrame:
    """Each card's `visit`, and whether that `bounced`. A card with no user is in none.

    A visit is a user's cards on one surface, each within `idle` of the one before.
    """
    # The page's own view may be logged after its card, and is no sign that the user stayed.
    stays = events.filter(IS_CLICK | ~pl.col("action").is_in([*NO_CLICK, "view"]))
    cards = cards.sort("time").join_asof(
        stays.select("person", stayed_at="time"),
        left_on="time",
        right_on="stayed_at",
        by="person",
        strategy="forward",
        tolerance=idle,
        check_sortedness=False,
    )
    person = pl.col("person")
    surface = pl.col("surface")
    goes_on = (
        (person == person.shift()) & (surface == surface.shift()) & (pl.col("time").diff() <= idle)
    )
    numbers = pl.when(person.is_not_null()).then(goes_on.not_().fill_null(True).cum_sum())
    cards = cards.sort("person", "surface", "time").with_columns(visit=numbers)
    stayed = pl.col("clicked") | pl.col("stayed_at").is_not_null()
    return cards.with_columns(bounced=~stayed.any().over("visit")).drop("stayed_at")


def tallied(shown: Shown, returned: pl.DataFrame) -> Period:
    """`returned` are the day's cards with their visits, and `shown.cards` those that were seen."""
    cards = shown.cards
    sizes = dict(returned["surface"].value_counts().iter_rows())
    surfaces = cards.group_by("surface").agg(**TALLY).sort("surface")
    arms = cards.drop_nulls(ARM).group_by(ARM).agg(**TALLY).sort(ARM)
    return Period(
        total=Rates(**cards.select(**TALLY).row(0, named=True)),
        surfaces=[
            SurfaceRates(**row, returned=sizes[row["surface"]]) for row in surfaces.to_dicts()
        ],
        arms=[ArmRates(**row) for row in arms.to_dicts()],
        sources=_sources(shown, dict(surfaces.select("surface", "cards").iter_rows())),
    )


def _sources(shown: Shown, sizes: dict[str, int]) -> list[SourceRates]:
    whose = shown.cards.select("card", "person", "surface", "visit", "bounced")
    shares = shown.shares.join(whose, "card").with_columns(clicked=pl.col("clicked_entries") > 0)
    offers = shares.group_by(SOURCE).agg(pl.sum("explored", "clicked_explored"), triggered=pl.len())
    on_card = shares.filter(pl.col("entries") > 0).group_by(SOURCE).agg(**TALLY)
    rows = offers.join(on_card, SOURCE, "left").fill_null(0).sort(SOURCE)
    weighted = _weighted_clicks(shown)
    return _without_static_cards(
        [
            SourceRates(
                **row,
                surface_cards=sizes[row["surface"]],
                weighted=weighted.get(row["source"]) if row["surface"] == "card" else None,
            )
            for row in rows.to_dicts()
        ]
    )


def _without_static_cards(sources: list[SourceRates]) -> list[SourceRates]:
    """No expert is asked for a static arm's card, so it says nothing of their trigger rates."""
    static = {row.surface: row.triggered for row in sources if row.source == STATIC}
    for row in sources:
        if row.source != STATIC:
            row.surface_cards -= static.get(row.surface, 0)
            row.__post_init__()
    return sources


def _weighted_clicks(shown: Shown) -> dict[str, WeightedClicks]:
    """The sums behind `rule_report`'s unbiased rate, which days can add up."""
    slots = shown.slots.join(shown.cards, "card", "semi")
    looks = slots.select("rank", look=attention(slots), steeper=attention(slots, Z)).unique("rank")
    # A card with no user stands for one.
    owners = shown.cards.select("card", owner=pl.coalesce("person", pl.col("card").cast(pl.UInt64)))
    chances = shown.chances.join(owners, "card").join(looks, "rank")
    weight = pl.col("weight")
    clicks = pl.col("weight") * pl.col("clicked")
    by_user = chances.group_by("source", "owner").agg(
        top=(clicks / pl.col("look")).sum(),
        bottom=weight.sum(),
        noise=(weight**2 / pl.col("look")).sum(),
        steeper=(clicks / pl.col("steeper")).sum(),
    )
    return {
        str(source): WeightedClicks(
            Ratio.of(own["top"], own["bottom"]),
            float(own["noise"].sum()),
            float(own["steeper"].sum()),
        )
        for (source,), own in by_user.sort("owner").group_by("source")
    }


def summed(days: Sequence[Period]) -> Period:
    surfaces = [
        SurfaceRates(**key, **_sums(rows, "returned"))
        for key, rows in _grouped((row for day in days for row in day.surfaces), "surface")
    ]
    arms = [
        ArmRates(**key, **_sums(rows))
        for key, rows in _grouped((row for day in days for row in day.arms), *ARM)
    ]
    sizes = {row.surface: row.cards for row in surfaces}
    sources = []
    for key, rows in _grouped((row for day in days for row in day.sources), *SOURCE):
        parts = [row.weighted for row in rows if row.weighted]
        sources.append(
            SourceRates(
                **key,
                **_sums(rows, *_SOURCE_COUNTS),
                surface_cards=sizes[key["surface"]],
                weighted=reduce(WeightedClicks.plus, parts) if parts else None,
            )
        )
    return Period(
        total=Rates(**_sums([day.total for day in days])),
        surfaces=surfaces,
        arms=arms,
        sources=_without_static_cards(sources),
        unattributed_clicks=sum(day.unattributed_clicks for day in days),
    )


def _grouped[Row: Rates](
    rows: Iterable[Row], *keys: str
) -> Iterable[tuple[dict[str, Any], list[Row]]]:
    for _, alike in groupby(sorted(rows, key=attrgetter(*keys)), attrgetter(*keys)):
        group = list(alike)
        yield {key: getattr(group[0], key) for key in keys}, group


def _sums(rows: Sequence[Rates], *others: str) -> dict[str, Any]:
    return {name: sum(map(attrgetter(name), rows)) for name in (*COUNTS, *others)}
