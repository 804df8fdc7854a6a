"""Google Analytics 4's BigQuery export, nested as it comes or with its items unnested."""

import polars as pl

from maylike.reading.accounts import identities
from maylike.reading.formats.fields import Fields
from maylike.reading.formats.format import (
    ITEMS,
    PLACES,
    PRICES,
    STEP,
    Columns,
    Format,
    with_known_columns,
)
from maylike.reading.zones import with_zones

# From the page to the event within its batch.
_ORDER = ("batch_page_id", "batch_ordering_id", "batch_event_index")


def _events(fields: Fields) -> Columns:
    browser = fields.text("user_pseudo_id")
    action = fields.text("event_name")
    order = fields.text("ecommerce.transaction_id", "transaction_id")
    seconds = fields.text("device.time_zone_offset_seconds").cast(pl.Int32, strict=False)
    steps = pl.DataFrame({name: fields.text(name) for name in _ORDER})
    columns = identities(fields.text("user_id"), browser) | {
        "event_timestamp": fields.text("event_timestamp"),
        "event_name": action,
        # A session's id is the second at which it began, which other visitors share.
        "session": browser + "/" + fields.text("event_params.ga_session_id", "ga_session_id"),
        # A receipt that is reloaded sends its purchase again.
        "id": (browser + "/" + order).set(action.ne_missing("purchase"), None),
        "item": fields.text("items.item_id"),
        "price": fields.text("items.price"),
        "query": fields.text("event_params.search_term"),
        "city": fields.text("geo.city"),
        "device": fields.text("device.category"),
        "timezone": with_zones((seconds // 60).to_frame("utc_offset"))["timezone"],
        ITEMS: fields.lists("items.item_id"),
        PRICES: fields.lists("items.price"),
        PLACES: fields.lists("items.item_list_index"),
        STEP: steps.cast(pl.Int64, strict=False).to_struct(),
    }
    return with_known_columns(columns, fields)


GA4 = Format(
    "GA4",
    _events,
    marks=("user_pseudo_id event_timestamp event_name",),
    needs="user_pseudo_id event_timestamp event_name",
    actions={
        "favorite": "begin_checkout",
        "search": "view_search_results",
        "chat": "generate_lead",
        "visit": "remove_from_cart, view_cart, add_shipping_info, add_payment_info, "
        "view_promotion, select_promotion",
    },
    blanks=("(not set)",),
    tracks_everything=True,
)
