"""From a publisher's events to ours: one action, on one item, in each row."""

import polars as pl

from maylike.reading.accounts import BROWSER
from maylike.reading.actions import canonical_action, is_page_view, needs_item
from maylike.reading.cells import column_text, trimmed
from maylike.reading.formats.format import ITEMS, PLACES, PRICES, STEP, Format
from maylike.reading.headers import spelling_key
from maylike.reading.settings import DataSettings
from maylike.reading.sheets import quoted

RATING = "#rating"
_WITH_A_LIST = ["impression", "search"]


def event_rows(
    events: pl.DataFrame, publisher: Format, settings: DataSettings, notes: list[str]
) -> pl.DataFrame:
    """`events` has our column names. Rows may be dropped, moved or repeated."""
    events = events.with_columns(trimmed(pl.col(pl.String)))
    if "action" in events.columns:
        events = events.with_columns(_actions(events["action"], publisher, settings))
    if RATING in events.columns:
        events = _with_dislikes(events, settings)
    if STEP in events.columns and {"session", "time"} <= {*events.columns}:
        events = _in_step(events)
    if {"user", BROWSER} <= {*events.columns}:
        events = _with_users(events, notes)
    if publisher.tracks_everything and {"item", "action"} <= {*events.columns}:
        if ITEMS in events.columns:
            events = _one_item_each(_with_shown(events, settings), settings)
        events = _with_visits(events, settings, notes)
    return events


def _actions(given: pl.Series, publisher: Format, settings: DataSettings) -> pl.Series:
    """An action that the config names keeps its name, so that the config decides."""
    text = column_text(given)
    named = set(map(spelling_key, [*settings.actions, *settings.weights]))
    names = [name for name in text.unique().drop_nulls() if spelling_key(name) not in named]
    return text.replace(names, list(map(publisher.meaning, names))) if names else text


def _means(events: pl.DataFrame, actions: list[str], settings: DataSettings) -> pl.Expr:
    names = events["action"].unique().drop_nulls()
    chosen = [name for name in names if canonical_action(name, settings) in actions]
    return pl.col("action").is_in(chosen).fill_null(False)


def _with_dislikes(events: pl.DataFrame, settings: DataSettings) -> pl.DataFrame:
    """Beside any action but a rating, the value is something else, such as the share watched."""
    rating = pl.col(RATING).str.replace(",", ".").cast(pl.Float64, strict=False)
    is_low = rating < settings.dislike_below
    if "action" not in events.columns:
        return events.with_columns(action=pl.when(is_low).then(pl.lit("dislike")))
    is_rating = _means(events, ["review"], settings) | pl.col("action").is_null()
    return events.with_columns(
        action=pl.when(is_low & is_rating).then(pl.lit("dislike")).otherwise("action")
    )


def _in_step(events: pl.DataFrame) -> pl.DataFrame:
    step = pl.col(STEP)
    if not events.schema[STEP].is_nested():
        step = step.cast(pl.Float64, strict=False)
    # The rows of one session and instant trade places, and no others move.
    places, rows = events.select(
        places=pl.arg_sort_by("session", "time", maintain_order=True),
        rows=pl.arg_sort_by("session", "time", step, maintain_order=True),
    )
    return events[rows.gather(places.arg_sort())]


def _with_users(events: pl.DataFrame, notes: list[str]) -> pl.DataFrame:
    """Without consent to cookies, events are sent with no id at all."""
    nameless = events.filter(pl.col("user").is_null())
    if nameless.get_column("time", default=nameless["user"]).count():
        notes.append("Events with neither a user id nor an anonymous one are left out.")
    return events.drop_nulls("user")


def _with_shown(events: pl.DataFrame, settings: DataSettings) -> pl.DataFrame:
    is_list = _means(events, _WITH_A_LIST, settings) & (pl.col(ITEMS).list.len() > 0)
    places = pl.element().cast(pl.Float64, strict=False)
    order = pl.col(PLACES).list.eval(pl.int_range(pl.len()).sort_by(places, maintain_order=True))
    has_places = pl.col(PLACES).list.eval(places).list.drop_nulls().list.len()
    in_order = (
        pl.when(has_places == pl.col(ITEMS).list.len())
        .then(pl.col(ITEMS).list.gather(order, null_on_oob=True))
        .otherwise(ITEMS)
    )
    shown = events.select(shown=pl.when(is_list).then(in_order)).to_series()
    events = events.with_columns(pl.when(~is_list).then(pl.col(ITEMS)))
    return events if "shown" in events.columns else events.with_columns(shown)


def _one_item_each(events: pl.DataFrame, settings: DataSettings) -> pl.DataFrame:
    """An order of several products is several events, each with an id of its own."""
    has_items = ~_means(events, ["visit"], settings) & pl.col("item").is_null()
    count = pl.when(has_items).then(pl.col(ITEMS).list.len()).fill_null(0)
    number = pl.int_ranges(pl.max_horizontal(count, 1)).alias("#number")
    item = pl.col(ITEMS).list.get("#number", null_on_oob=True)
    price = pl.col(PRICES).list.get("#number", null_on_oob=True)
    events = events.with_columns(number, count.alias("#count")).explode("#number")
    is_listed = pl.col("#count") > 0
    changes = {
        "item": item,
        "price": price,
        "id": pl.when(pl.col("#count") > 1).then(pl.format("{}/{}", "id", item)).otherwise("id"),
    }
    return events.with_columns(
        pl.when(is_listed).then(value).otherwise(name).alias(name)
        for name, value in changes.items()
        if name in events.columns
    )


def _with_visits(events: pl.DataFrame, settings: DataSettings, notes: list[str]) -> pl.DataFrame:
    """An event on no item still shows that the visitor was there."""
    bare = events.filter(pl.col("item").is_null())["action"].unique().drop_nulls().sort()
    needy = [name for name in bare if needs_item(canonical_action(name, settings), settings)]
    for name in needy:
        if canonical_action(name, settings) in ("view", "book") and not is_page_view(name):
            notes.append(f"A {quoted(name)} event that names no item counts as a visit.")
    is_bare = pl.col("item").is_null() & pl.col("action").is_in(needy)
    has_list = pl.col("shown").is_not_null() if "shown" in events.columns else pl.lit(False)
    instead = pl.when(has_list).then(pl.lit("impression")).otherwise(pl.lit("visit"))
    return events.with_columns(
        action=pl.when(is_bare).then(instead).otherwise("action"),
        item=pl.when(~_means(events, ["visit"], settings)).then("item"),
    )
