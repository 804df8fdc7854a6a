"""The log of trivago's RecSys Challenge 2019. Its item metadata is an ordinary item table."""

import polars as pl

from maylike.reading.formats.fields import Fields
from maylike.reading.formats.format import STEP, Columns, Format

_ON_AN_ITEM = "item"
_FOR_A_PLACE = "destination|poi"


def _events(fields: Fields) -> Columns:
    action = fields.text("action_type").str.to_lowercase()
    reference = fields.text("reference")
    shown = fields.text("impressions").str.split("|")
    row = pl.DataFrame({"reference": reference, "shown": shown})
    place = (pl.col("shown").list.concat("reference")).list.eval(
        (pl.element() == pl.element().last()).arg_true().first()
    )
    market = fields.text("city")
    prices = fields.text("prices").str.split("|")
    return fields.without("reference", "city", "prices", "step") | {
        "item": reference.set(~action.str.contains(_ON_AN_ITEM).fill_null(True), None),
        "query": reference.set(~action.str.contains(_FOR_A_PLACE).fill_null(False), None),
        "kind": fields.nothing.set(market.is_not_null(), "hotel"),
        "market": market,
        "price": prices.list.get(row.select(place.list.first()).to_series(), null_on_oob=True),
        STEP: fields.text("step"),
    }


TRIVAGO = Format(
    "Trivago",
    _events,
    marks=("action_type reference impressions", "action_type reference session_id"),
    sources={"item": ""},
    needs="action_type reference",
    actions={
        "click": "clickout item",
        "view": "interaction item image, interaction item info, interaction item rating, "
        "interaction item deals",
        "search": "search for item, search for destination, search for poi",
        "visit": "change of sort order, filter selection",
    },
    blanks=("unknown",),
    tracks_everything=True,
    remark='"reference" is the item or the search, and "city" is the market',
)
