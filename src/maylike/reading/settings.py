"""How to read a marketplace's tables: the `[data]` section of the config."""

from collections.abc import Iterable
from difflib import get_close_matches
from encodings.aliases import aliases
from typing import Annotated
from zoneinfo import ZoneInfo, available_timezones

from msgspec import Meta, Struct

from maylike.errors import ConfigError, suggestion
from maylike.reading.actions import KNOWN_ACTIONS, canonical_action
from maylike.reading.headers import EVENTS, ITEMS, LABELS, REQUESTS


class DataSettings(Struct, frozen=True, forbid_unknown_fields=True):
    # Whose export the events are, such as "ga4", or "plain". Unset, their columns say.
    format: str | None = None
    # Our column name -> the header in the events and requests, or in the items.
    # An empty header says that no column has this meaning.
    columns: dict[str, str] = {}
    item_columns: dict[str, str] = {}
    # An action as the log spells it -> the known action that it means.
    actions: dict[str, str] = {}
    # An action -> how much interest it shows, where a view is 1.
    weights: dict[str, Annotated[float, Meta(ge=0, le=1000)]] = {}
    # A rating of RecBole's or Personalize's that is under this is a dislike.
    dislike_below: float | None = None
    # Settles dates such as 03/04/2026 where no row does.
    day_first: bool | None = None
    # Settles numbers such as 1,234 where no row does.
    decimal_comma: bool | None = None
    # The zone of times that carry no offset.
    timezone: str = "UTC"
    encoding: str = "utf-8"
    session_minutes: Annotated[float, Meta(gt=0, le=525_600)] = 30
    skip_bad_rows: bool = False

    def __post_init__(self) -> None:
        _check_columns(
            "columns", self.columns, [*EVENTS.columns, *REQUESTS.columns, *LABELS.columns]
        )
        _check_columns("item_columns", self.item_columns, list(ITEMS.columns))
        _check_actions(self)
        _check_timezone(self.timezone)
        _check_encoding(self.encoding)


def _check_columns(setting: str, headers: dict[str, str], valid: list[str]) -> None:
    for column, header in headers.items():
        if column not in valid:
            advice = suggestion(column, dict.fromkeys(valid))
            if header in valid:
                advice += f' Our name comes first, as in {header} = "{column}".'
            raise ConfigError(f'[data] {setting}: there is no column "{column}". {advice}')
        if header and list(headers.values()).count(header) > 1:
            raise ConfigError(f'[data] {setting}: "{header}" is given for two columns. Keep one.')


def _check_actions(settings: DataSettings) -> None:
    for spelling, meaning in settings.actions.items():
        if meaning not in KNOWN_ACTIONS:
            raise ConfigError(
                f'[data] actions: "{spelling}" cannot mean "{meaning}", which is not a known '
                f"action. {suggestion(meaning, KNOWN_ACTIONS)}"
            )
    first_spellings: dict[str, str] = {}
    for spelling, weight in settings.weights.items():
        action = canonical_action(spelling, settings)
        first = first_spellings.setdefault(action, spelling)
        if settings.weights[first] != weight:
            raise ConfigError(
                f'[data] weights: "{first}" and "{spelling}" both mean "{action}". '
                "Give them one weight."
            )


def _check_timezone(name: str) -> None:
    # UTC needs no zone database, which a minimal system may lack.
    if name == "UTC":
        return
    try:
        ZoneInfo(name)
    except KeyError, ValueError, OSError:
        zones = sorted(available_timezones())
        in_city = [zone for zone in zones if zone.lower().endswith(f"/{name.lower()}")]
        advice = _nearest(name, in_city or zones, examples=in_city or ["UTC", "Asia/Shanghai"])
        raise ConfigError(f'[data] timezone: there is no zone "{name}". {advice}') from None


def _check_encoding(name: str) -> None:
    try:
        "".encode(name)
    except LookupError, ValueError:
        advice = _nearest(name, aliases.values(), ["utf-8", "utf-16", "cp1252", "gb18030"])
        raise ConfigError(f'[data] encoding: there is no encoding "{name}". {advice}') from None


def _nearest(name: str, valid: Iterable[str], examples: list[str]) -> str:
    """A suggestion from among too many names to list."""
    if close := get_close_matches(name, valid, n=1):
        return suggestion(name, close)
    return f"Use a name such as {' or '.join(examples)}."
