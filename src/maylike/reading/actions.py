"""What a log's actions mean, and how much interest each shows."""

from typing import TYPE_CHECKING

from maylike.reading.headers import plain_name, spelling_key

if TYPE_CHECKING:
    from maylike.reading.settings import DataSettings

DEFAULT_WEIGHTS: dict[str, float] = {
    "view": 1.0,
    "click": 1.0,
    "search": 1.0,
    "favorite": 2.0,
    "chat": 2.0,
    "review": 2.0,
    "book": 3.0,
    "cancel": 0.0,
    "dislike": 0.0,
    "impression": 0.0,
    "visit": 0.0,
}
KNOWN_ACTIONS = tuple(DEFAULT_WEIGHTS)

PAST_TENSE = {
    "search": "searched for",
    "favorite": "saved",
    "chat": "asked about",
    "review": "reviewed",
    "book": "booked",
}

_SYNONYMS = {
    "view": "viewed views view_item item_view product_view product_viewed detail "
    "detail_view browse watch",
    "click": "clicked clicks tap clickout click_out clickout_item select_item product_clicked",
    "search": "searched searches query products_searched",
    "favorite": "favourite favorited favourited fav like liked save saved bookmark collect "
    "wishlist add_to_wishlist cart carts add_to_cart added_to_cart add_to_basket product_added",
    "chat": "message contact contact_host inquiry enquiry",
    "review": "reviewed rate rated rating comment",
    "book": "booked booking purchase purchased order ordered orders buy bought transaction "
    "reserve reserved reservation order_completed",
    "cancel": "canceled cancelled cancellation refund refunded order_cancelled",
    "dislike": "disliked hide dismiss not_interested thumbs_down",
    "impression": "impressions shown exposure view_item_list product_list_viewed",
    "visit": "visited page_visit session_start app_open",
}
_MEANINGS = {
    spelling_key(spelling): action
    for action, synonyms in _SYNONYMS.items()
    for spelling in (action, *synonyms.split())
}
# A view if it names an item, and else a visit.
_PAGE_VIEWS = ("pageview", "pageviews", "pageviewed", "page", "pv", "screenview", "screen")
_MEANINGS |= dict.fromkeys(_PAGE_VIEWS, "view")


def is_page_view(text: str) -> bool:
    return spelling_key(text) in _PAGE_VIEWS


def canonical_action(text: str, settings: DataSettings) -> str:
    """The known action that `text` means, or else `text` in lower case with underscores.

    A blank action is a view.
    """
    if not (key := spelling_key(text)):
        return "view"
    for spelling, meaning in settings.actions.items():
        if spelling_key(spelling) == key:
            return meaning
    return _MEANINGS.get(key) or plain_name(text)


def action_weight(action: str, settings: DataSettings) -> float:
    """How much interest a canonical action shows, where a view is 1."""
    if action in settings.weights:
        return float(settings.weights[action])
    for spelling, weight in settings.weights.items():
        if canonical_action(spelling, settings) == action:
            return float(weight)
    return DEFAULT_WEIGHTS.get(action, 1.0)


def needs_item(action: str, settings: DataSettings) -> bool:
    """Whether an event with this canonical action is meaningless without an item."""
    return action not in ("search", "impression", "visit") and action_weight(action, settings) > 0
