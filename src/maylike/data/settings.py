"""How to read a marketplace's tables: the `[data]` section of the config."""

from typing import Annotated

from msgspec import Meta, Struct


class DataSettings(Struct, frozen=True, forbid_unknown_fields=True):
    # Our column name -> the header in the events and requests, or in the items.
    columns: dict[str, str] = {}
    item_columns: dict[str, str] = {}
    # An action as the log spells it -> the known action that it means.
    actions: dict[str, str] = {}
    # An action -> how much interest it shows, where a view is 1.
    weights: dict[str, Annotated[float, Meta(ge=0, le=1000)]] = {}
    # Settles dates such as 03/04/2026 where no row does.
    day_first: bool | None = None
    # The zone of times that carry no offset.
    timezone: str = "UTC"
    session_minutes: Annotated[float, Meta(gt=0, le=525_600)] = 30
    skip_bad_rows: bool = False
