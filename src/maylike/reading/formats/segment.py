"""Segment's messages: as JSON, or as a warehouse's tables, which flatten them."""

import polars as pl

from maylike.reading.accounts import identities
from maylike.reading.formats.fields import Fields, first_of
from maylike.reading.formats.format import (
    ITEMS,
    PLACES,
    PRICES,
    Columns,
    Format,
    with_known_columns,
)

# Segment corrects a device's clock in `timestamp`.
_TIMES = ("timestamp", "originalTimestamp", "sentAt", "receivedAt")


def _events(fields: Fields) -> Columns:
    def own(name: str) -> tuple[str, str]:
        """A warehouse makes each property a column."""
        return f"properties.{name}", name

    # Only a track call has an event. The others are page, screen, identify, alias and group.
    call = fields.text("type").str.to_lowercase()
    is_page = ~call.is_in(["track", "identify", "alias", "group"]).fill_null(False)
    other = pl.select(pl.when(is_page).then(pl.lit("page_view")).otherwise(pl.lit("visit")))
    columns = identities(fields.text("userId"), fields.text("previousId", "anonymousId")) | {
        "timestamp": fields.text(*_TIMES),
        "event": first_of(fields.text("event"), other.to_series()),
        "id": fields.text("messageId", "id"),
        "item": fields.text(*own("product_id"), "properties.productId", *own("sku")),
        "price": fields.text(*own("price")),
        "query": fields.text(*own("query")),
        "city": fields.text("context.location.city"),
        "device": fields.text("context.device.type"),
        "timezone": fields.text("context.timezone"),
        ITEMS: fields.lists(*own("products.product_id"), *own("products.sku")),
        PRICES: fields.lists(*own("products.price")),
        PLACES: fields.lists(*own("products.position")),
    }
    return with_known_columns(columns, fields)


SEGMENT = Format(
    "Segment",
    _events,
    marks=(
        *(f"anonymousId {own}" for own in ("properties", "properties.product_id", "receivedAt")),
        *(f"messageId anonymousId {own}" for own in ("event", "type")),
        "messageId properties",
        "messageId userId type",
        "event event_text",
    ),
    sources={"user": "userId anonymousId", "time": " ".join(_TIMES), "action": "event"},
    needs="anonymousId|userId",
    actions={
        "favorite": "Product Added to Wishlist, Wishlist Product Added to Cart, Product Shared, "
        "Checkout Started",
        "review": "Product Reviewed",
        "cancel": "Order Refunded",
        "impression": "Product List Filtered",
        "visit": "Product Removed, Product Removed from Wishlist, Cart Viewed, Cart Shared, "
        "Order Updated, Promotion Viewed, Promotion Clicked",
    },
    tracks_everything=True,
)
