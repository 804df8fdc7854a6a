"""Amazon Personalize's interactions. Its items dataset is an ordinary item table."""

from maylike.reading.formats.fields import Fields
from maylike.reading.formats.format import Columns, Format


def _events(fields: Fields) -> Columns:
    # `shown` is an order on a page, which an IMPRESSION does not record.
    return fields.without("IMPRESSION", "RECOMMENDATION_ID")


PERSONALIZE = Format(
    "Amazon Personalize",
    _events,
    marks=tuple(
        f"USER_ID ITEM_ID TIMESTAMP {own}"
        for own in ("IMPRESSION", "EVENT_VALUE", "RECOMMENDATION_ID")
    ),
    test=lambda headers: {"USER_ID", "ITEM_ID", "TIMESTAMP"} <= {*headers},
    rating="EVENT_VALUE",
    remark="an IMPRESSION is left out, as it is in no particular order",
)
