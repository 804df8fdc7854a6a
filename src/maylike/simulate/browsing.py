"""What people do with their search results, from the first click to the review."""

from enum import IntEnum

import numpy as np
import polars as pl
from numpy.random import Generator

from maylike.simulate.catalogue import NO_ITEM, PAGE_LENGTH, Catalogue
from maylike.simulate.clock import hour_online, is_weekend
from maylike.simulate.draws import Floats, Ints, happens
from maylike.simulate.hidden import People, attention, interest, mood, utility
from maylike.simulate.runs import place_in_run
from maylike.simulate.vocabulary import Kind

Action = pl.Enum(
    ["search", "click", "view", "favorite", "dislike", "chat", "book", "cancel", "review"]
)


class Phase(IntEnum):
    """Orders the events around one search."""

    RETURNING = 0
    SEARCHING = 1
    SCANNING = 2
    DECIDING = 3
    AFTERWARDS = 4


_SLIP_CHANCE = 0.012  # of tapping by accident an item that is looked at
_LIKED, _DISLIKED = 0.0, -1.0  # utilities


def browse(
    random: Generator, people: People, catalogue: Catalogue, searches: pl.DataFrame, pages: Ints
) -> pl.DataFrame:
    """Every event that the searches lead to, each with its search's columns.

    A person's day is ordered by `search`, `phase`, `position` and `action`.
    """
    clicks = _clicks(random, people, catalogue, searches, pages)
    read = clicks.filter(~pl.col("slip"))
    liked = read.filter(pl.col("liking") > _LIKED)
    choices = _choices(catalogue, searches, liked, clicks)
    bookings = _bookings(random, catalogue, choices)
    revisits = pl.concat(
        [_returns(random, catalogue, searches, liked), choices.filter("left_behind")],
        how="diagonal",
    )
    events = {
        "search": searches.with_columns(phase=Phase.SEARCHING),
        "click": clicks,
        "view": revisits.with_columns(dwell=_dwell(random, revisits["liking"].to_numpy() - 1)),
        "favorite": _some(random, liked, 0.15).unique(
            ["person", "item"], keep="first", maintain_order=True
        ),
        "dislike": _some(random, read.filter(pl.col("liking") < _DISLIKED), 0.08),
        # Hosts answer questions; airlines and hotels do not.
        "chat": _some(random, choices.filter(pl.col("kind") == Kind.HOMESTAY), 0.4),
        "book": bookings,
        **_aftermath(random, bookings),
    }
    return pl.concat(
        [rows.with_columns(action=pl.lit(name, Action)) for name, rows in events.items()],
        how="diagonal",
    ).with_columns(dwell=pl.when(pl.col("action").is_in(["click", "view"])).then("dwell"))


def _clicks(
    random: Generator, people: People, catalogue: Catalogue, searches: pl.DataFrame, pages: Ints
) -> pl.DataFrame:
    looked_at = random.random(pages.shape) < attention(np.arange(PAGE_LENGTH))
    search, position = np.nonzero(looked_at & (pages != NO_ITEM))
    item = pages[search, position]
    person, day, market = (
        searches[name].to_numpy()[search] for name in ("person", "day", "market")
    )
    liking = utility(people, person, catalogue.qualities, item, market == people.home[person])
    urge = liking + mood(catalogue.qualities, item, hour_online(people.token[person], day))
    meant = happens(random, interest(urge), len(item))
    slip = ~meant & happens(random, _SLIP_CHANCE, len(item))
    dwell = np.where(slip, random.uniform(0.5, 3, len(item)), _dwell(random, liking))
    looks = pl.DataFrame(
        {"item": item, "position": position, "liking": liking, "slip": slip, "dwell": dwell}
    )
    return (
        searches[search[meant | slip]]
        .hstack(looks.filter(meant | slip))
        .with_columns(phase=Phase.SCANNING)
        # People recognise what they opened a minute ago.
        .unique(["sitting", "item"], keep="first", maintain_order=True)
    )


def _dwell(random: Generator, liking: Floats) -> Floats:
    return random.lognormal(3.4 + 0.3 * liking, 0.7).clip(4, 900)


def _returns(
    random: Generator, catalogue: Catalogue, searches: pl.DataFrame, liked: pl.DataFrame
) -> pl.DataFrame:
    """Coming back to an errand, people reopen the best of what they found on earlier days."""
    openings = searches.filter(pl.col("sitting").is_first_distinct())
    shortlist = (
        _move_to(liked, openings)
        .filter(pl.col("day") > pl.col("found"))
        .sort("sitting", "liking", descending=[False, True], maintain_order=True)
        .unique(["sitting", "item"], keep="first", maintain_order=True)
        .with_columns(position=place_in_run("sitting"), phase=Phase.RETURNING)
    )
    shortlist = _still_on_sale(catalogue, shortlist)
    return _some(random, shortlist, 0.7 * 0.5 ** shortlist["position"].to_numpy())


def _choices(
    catalogue: Catalogue, searches: pl.DataFrame, liked: pl.DataFrame, clicks: pl.DataFrame
) -> pl.DataFrame:
    """The favourite of each serious errand as it ends. One `left_behind` has to be reopened."""
    endings = searches.filter(pl.col("errand").is_last_distinct())
    contenders = _move_to(liked.filter("serious", pl.col("market") == pl.col("goal")), endings)
    last_opened = clicks.filter(pl.col("search").is_last_distinct()).select("search", open="item")
    return (
        _still_on_sale(catalogue, contenders)
        .sort("errand", "liking", descending=[False, True], maintain_order=True)
        .unique("errand", keep="first", maintain_order=True)
        .unique(["plan", "item"], keep="first", maintain_order=True)
        .join(last_opened, on="search", how="left", maintain_order="left")
        .with_columns(left_behind=pl.col("item").ne_missing(pl.col("open")), phase=Phase.DECIDING)
    )


def _bookings(random: Generator, catalogue: Catalogue, choices: pl.DataFrame) -> pl.DataFrame:
    bookings = _some(random, choices, interest(choices["liking"].to_numpy()))
    starts, day = bookings["starts"].to_numpy(), bookings["day"].to_numpy()
    # Friday and Saturday cost more, and so does leaving it late.
    surge = np.where(is_weekend(starts + 1), 1.12, 0.96) * np.where(starts - day < 4, 1.08, 1.0)
    price = catalogue.table["price"].gather(bookings["item"]) * pl.Series(surge)
    return bookings.with_columns(price=price.round())


def _aftermath(random: Generator, bookings: pl.DataFrame) -> dict[str, pl.DataFrame]:
    """Cancellations before the day, and reviews after it."""
    count = len(bookings)
    day, starts, ends = (bookings[name].to_numpy() for name in ("day", "starts", "ends"))
    cancel_day = day + random.geometric(0.25, count)
    cancelled = happens(random, 0.12, count) & (cancel_day < starts)
    review_chance = np.where(bookings["kind"].to_numpy() == Kind.FLIGHT, 0.05, 0.35)
    reviewed = ~cancelled & happens(random, review_chance, count)
    later = bookings.drop("price").with_columns(phase=Phase.AFTERWARDS)
    return {
        "cancel": later.with_columns(day=cancel_day).filter(cancelled),
        "review": later.with_columns(day=ends + random.geometric(0.4, count)).filter(reviewed),
    }


def _move_to(clicks: pl.DataFrame, searches: pl.DataFrame) -> pl.DataFrame:
    """Bring clicked items to the given searches of their errand, with the day they were `found`."""
    remembered = clicks.select("errand", "item", "kind", "liking", found="day")
    return searches.drop("kind").join(remembered, on="errand", maintain_order="left_right")


def _still_on_sale(catalogue: Catalogue, rows: pl.DataFrame) -> pl.DataFrame:
    return rows.filter(catalogue.on_sale(rows["item"].to_numpy(), rows["day"].to_numpy()))


def _some(random: Generator, rows: pl.DataFrame, chance: float | Floats) -> pl.DataFrame:
    return rows.filter(happens(random, chance, len(rows)))
