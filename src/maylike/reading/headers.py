"""Which header of a user's table is which of our columns."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

from maylike.errors import InputError

# A unit that changes nothing, as in "Price (EUR)" or "Dwell [s]".
_WITH_UNIT = re.compile(
    r"(.+?)[(\[](?:UTC|GMT|USD|EUR|GBP|CNY|CHF|JPY|[$€£¥元°s]|sec|seconds)[)\]]"
)
_AFTER_EVERY_SPELLING = 10


@lru_cache(maxsize=4096)
def plain_name(text: str) -> str:
    """`text` in lower case, with one underscore for each run of spaces and punctuation."""
    text = unicodedata.normalize("NFKC", text).lower().strip()
    # RecBole appends a type to each header.
    text = re.sub(r":(token|float)(_seq)?$", "", text)
    # Combining marks are letters to their scripts, though not to the re module.
    letters = (c if unicodedata.category(c)[0] in "LMNS" else " " for c in text)
    # Polars reads a name that starts with ^ and ends with $ as a pattern.
    return "_".join("".join(letters).lstrip("^ ").split())


@lru_cache(maxsize=4096)
def spelling_key(text: str) -> str:
    """What `User_ID`, `userId` and `user id` have in common."""
    return plain_name(text).replace("_", "")


@dataclass(frozen=True, eq=False)
class Layout:
    """The columns that have a meaning in one kind of table.

    `columns` gives each one's other spellings. Where a table has several, our own name is
    preferred, and then the spellings before a `>` to those after it.
    """

    noun: str
    columns: Mapping[str, str]
    required: tuple[str, ...] = ()
    setting: str = "columns"

    @cached_property
    def _ranked_spellings(self) -> dict[str, tuple[str, int]]:
        return {
            spelling_key(spelling): (column, rank)
            for column, others in self.columns.items()
            for rank, spellings in enumerate([column, *others.split(">")], start=1)
            for spelling in spellings.split()
        }

    def claim(self, header: str, chosen: Mapping[str, str]) -> tuple[str, int] | None:
        """The column that `header` could be, and the rank of its claim: the lowest wins."""
        key = spelling_key(header)
        for column, choice in chosen.items():
            if choice and column in self.columns and spelling_key(choice) == key:
                return column, -1 if choice == header else 0
        claim = self._ranked_spellings.get(key)
        if not claim and (found := _WITH_UNIT.fullmatch(header.strip())):
            plain = self._ranked_spellings.get(spelling_key(found[1]))
            claim = plain and (plain[0], plain[1] + _AFTER_EVERY_SPELLING)
        return None if claim and chosen.get(claim[0]) == "" else claim

    def claims(
        self, headers: Iterable[str], chosen: Mapping[str, str]
    ) -> dict[str, list[tuple[int, str]]]:
        """For each column that any header could be, those headers after their ranks."""
        found: dict[str, list[tuple[int, str]]] = {}
        for header in headers:
            if claim := self.claim(header, chosen):
                found.setdefault(claim[0], []).append((claim[1], header))
        return found

    def match(self, headers: Iterable[str], chosen: Mapping[str, str], name: str) -> dict[str, str]:
        """Column -> header, for our columns and then for the others under their plain names.

        `chosen` is the user's own mapping. A header with no name is left out, and so is one that
        has the name of our column but lost it to another header. Sessions stand in for users.
        """
        headers = list(headers)
        matched = {}
        for column, rivals in self.claims(headers, chosen).items():
            (rank, header), *losers = sorted(rivals)
            if losers and losers[0][0] == rank and losers[0][1] != header:
                raise InputError(
                    f'{name}: both "{header}" and "{losers[0][1]}" could be the {column} column.\n'
                    f"Choose one: {self.how_to_set(column, header)}."
                )
            matched[column] = header

        others, counts = {}, Counter(headers)
        for header in headers:
            column = plain_name(header)
            if column and (counts[header] > 1 or column in others):
                raise InputError(f'{name}: two columns are named "{column}".\nRename one of them.')
            if column and column not in self.columns and header not in matched.values():
                others[column] = header
        if "user" in self.required and "session" in matched and not chosen.get("user"):
            matched.setdefault("user", matched["session"])
        return matched | others

    def how_to_set(self, column: str, header: str) -> str:
        return f'set {self.setting} = {{ {column} = "{header}" }} under [data] in the config'


_ITEM = "item_id > listing_id product_id hotel_id property_id movie_id article_id sku"
_KIND = "item_type product_type"
_MARKET = "market_id > destination destination_id"
_WHO_AND_WHEN = {
    "user": "user_id > uid customer_id visitor_id member_id guest_id > "
    "customer visitor client_id anonymous_id user_pseudo_id",
    "time": "timestamp > event_time event_timestamp datetime ts > created_at occurred_at "
    "time_utc timestamp_utc timestamp_ms > "
    "date event_date",
    "session": "session_id > user_session visit_id",
}
_TRIP = {"kind": _KIND, "market": _MARKET, "origin": ""}
_DATES = {"starts": "check_in start_date", "ends": "check_out end_date"}
CONTEXT = {
    "city": "user_city",
    "home": "home_city",
    "device": "device_type device_category",
    "timezone": "tz",
}

EVENTS = Layout(
    "events",
    {
        **_WHO_AND_WHEN,
        "item": f"{_ITEM} > listing product",
        "action": "event_type action_type > event event_name interaction_type behavior_type "
        "behavior behaviour",
        "id": "event_id > message_id",
        "dwell": "dwell_time dwell_seconds time_on_page",
        "query": "search_query search_term",
        "shown": "impressions impression",
        "request": "request_id",
        **_TRIP,
        **_DATES,
        "price": "",
        **CONTEXT,
    },
    required=("user", "item"),
)
HISTORY = replace(EVENTS, noun="history", required=())
REQUESTS = Layout(
    "requests",
    {**_WHO_AND_WHEN, "candidates": "candidate_ids", **_TRIP, **_DATES, **CONTEXT},
    required=("user",),
)
LABELS = Layout(
    "labels",
    {**_WHO_AND_WHEN, "label": "label_id > intent target class"},
    required=("user", "label"),
)
ITEMS = Layout(
    "items",
    {
        "item": f"{_ITEM} > id > listing product",
        "title": "item_name listing_name product_name hotel_name > name",
        "kind": _KIND,
        "market": _MARKET,
        "lat": "latitude",
        "lon": "longitude lng > long",
        "price": "",
        "available": "is_available in_stock",
        "available_dates": "",
    },
    required=("item",),
    setting="item_columns",
)
