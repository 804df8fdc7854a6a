"""The site's pages, when each appears, and which one a reader lands on."""

from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple, Self

import numpy as np
import polars as pl
from numpy.random import Generator

from maylike.simulate.clock import DAYS
from maylike.simulate.draws import Floats, Ints, happens, one_of_each_row, weighted
from maylike.simulate.showroom.lineup import (
    LONG_AGO,
    SEGMENT_NAME,
    SEGMENTS,
    SERIES_COUNT,
    Lineup,
)


class Form(IntEnum):
    """A page's subject is a series, but a guide's is a segment, and all news has the subject 0."""

    CONFIGURATION = 0
    PRICE = 1
    REVIEW = 2
    VIDEO = 3
    ARTICLE = 4
    FORUM = 5
    COMPARISON = 6
    GUIDE = 7
    NEWS = 8


class Format(NamedTuple):
    kind: str
    share: float  # of the pages
    seconds: float  # the median stay
    stale_days: float  # its readers fall by a factor of e in this time
    topics: tuple[str, ...]


_TIMELESS = np.inf
FORMATS = [
    Format("configuration", 2, 40, _TIMELESS, ("base trim", "mid trim", "top trim", "all trims")),
    Format("price", 1, 25, _TIMELESS, ("dealer prices", "finance", "trade-in offers")),
    Format("review", 3, 70, 240, ("road test", "owner's verdict", "after a year", "crash test")),
    Format("video", 3, 110, 90, ("walk-around", "on the road", "inside", "on the track")),
    Format("article", 3, 50, 45, ("what is new", "which trim to buy", "running costs")),
    Format("forum", 5, 45, 60, ("faults", "what I paid", "real range", "delivery day")),
    Format("article", 2, 80, 180, ("head to head", "twin test", "which is better value")),
    Format("article", 0.5, 75, 180, ("the best of the year", "a buyer's guide", "the safest")),
    Format("article", 1.5, 35, 20, ("fuel prices", "motor show", "new rules", "monthly sales")),
]
_SUBJECT_COUNTS = np.array([SERIES_COUNT] * Form.GUIDE + [len(SEGMENTS), 1])
_FIRST_SHELF = _SUBJECT_COUNTS.cumsum() - _SUBJECT_COUNTS
# A shelf holds one subject's pages of one form, and none is ever bare.
FEWEST_PAGES = int(_SUBJECT_COUNTS.sum())
_SPAN = DAYS - LONG_AGO


@dataclass(frozen=True)
class Pages:
    """A page is a row number of `table` and of each array. They are by shelf, then by age."""

    table: pl.DataFrame
    rival: Ints  # the series that a comparison sets against its subject
    seconds: Floats  # the median stay
    keys: Ints  # shelf and day of publication
    total_draw: Floats  # the running total of each page's share of its shelf's readers

    @classmethod
    def draw(cls, random: Generator, lineup: Lineup, count: int) -> Self:
        form, subject, day = _publications(random, lineup, count)
        about_series = form < Form.GUIDE
        # A series is compared with one that is already on sale.
        rival = np.zeros(count, np.int64)
        compares = form == Form.COMPARISON
        odds = lineup.rivalry()[subject[compares]] + lineup.unlaunched(day[compares])
        rival[compares] = one_of_each_row(random, odds)

        shelf = _FIRST_SHELF[form] + subject
        # Only ratios within a shelf matter, so growing with the date is fading with age.
        stale_days = np.array([each.stale_days for each in FORMATS])[form]
        draw = random.lognormal(0, 0.9, count) * np.exp(day / stale_days)
        draw /= np.bincount(shelf, draw)[shelf]
        seconds = np.array([each.seconds for each in FORMATS])[form]
        facts = pl.DataFrame({"form": form, "subject": subject, "rival": rival}).with_columns(
            about_series=about_series, topic=_topics(random, form)
        )
        return cls(
            table=_public_table(facts, lineup),
            rival=rival,
            seconds=seconds * random.lognormal(0, 0.35, count),
            keys=shelf * _SPAN + day - LONG_AGO,
            total_draw=np.concatenate([[0.0], draw.cumsum()]),
        )

    def pick(self, random: Generator, form: Ints, subject: Ints, day: Ints) -> Ints:
        """One of the subject's pages of that form that is out by the day."""
        shelf_key = (_FIRST_SHELF[form] + subject) * _SPAN
        first = np.searchsorted(self.keys, shelf_key)
        end = np.searchsorted(self.keys, shelf_key + day - LONG_AGO, side="right")
        point = random.uniform(self.total_draw[first], self.total_draw[end])
        page: Ints = np.searchsorted(self.total_draw, point, side="right") - 1
        return page.clip(first, end - 1)


def _publications(random: Generator, lineup: Lineup, count: int) -> tuple[Ints, Ints, Ints]:
    """Each page's form, subject and day, in the order of `Pages`."""
    shelf_form = np.repeat(np.arange(len(Form)), _SUBJECT_COUNTS)
    shelf_subject = np.arange(FEWEST_PAGES) - _FIRST_SHELF[shelf_form]
    about_series = shelf_form < Form.GUIDE
    # Editors write about what sells and about what turns heads.
    fame = np.where(about_series, np.exp(lineup.appeal + 0.3 * lineup.glamour)[shelf_subject], 1)
    shares = np.array([each.share for each in FORMATS]) / np.bincount(shelf_form, fame)
    further = weighted(random, fame * shares[shelf_form], count - FEWEST_PAGES)
    shelf = np.concatenate([np.arange(FEWEST_PAGES), further])

    opens = np.where(about_series, lineup.launch[shelf_subject], LONG_AGO)[shelf]
    timeless = np.array([each.stale_days == _TIMELESS for each in FORMATS])[shelf_form[shelf]]
    from_the_start = (np.arange(count) < FEWEST_PAGES) | timeless & happens(random, 0.9, count)
    day = np.where(from_the_start, opens, random.integers(np.maximum(opens, -DAYS), DAYS))
    order = np.lexsort((day, shelf))
    return shelf_form[shelf[order]], shelf_subject[shelf[order]], day[order]


def _topics(random: Generator, form: Ints) -> pl.Series:
    counts = np.array([len(each.topics) for each in FORMATS])
    topics = pl.Series([topic for each in FORMATS for topic in each.topics])
    return topics.gather((counts.cumsum() - counts)[form] + random.integers(counts[form]))


def _public_table(facts: pl.DataFrame, lineup: Lineup) -> pl.DataFrame:
    form = pl.col("form")
    series = facts.select(pl.when("about_series").then("subject")).to_series()
    guided = facts.select(pl.when(form == Form.GUIDE).then("subject")).to_series()
    rival = facts.select(pl.when(form == Form.COMPARISON).then("rival")).to_series()
    pages = lineup.table.select(pl.all().gather(series)).with_columns(
        pl.col("segment").fill_null(SEGMENT_NAME.gather(guided)),
        kind=pl.Series([each.kind for each in FORMATS]).gather(facts["form"]),
        rival=lineup.table["series"].gather(rival),
        topic=facts["topic"],
    )
    subject = pl.coalesce(
        pl.format("{} or {}", "series", "rival"),
        "series",
        pl.format("Choosing your {}", "segment"),
        pl.lit("News"),
    )
    return pages.select(
        pl.format("{}-{}", "kind", pl.col("kind").cum_count().over("kind")).alias("item"),
        pl.format("{}: {}", subject, "topic").alias("title"),
        "kind",
        *lineup.table.columns,
        "rival",
    )
