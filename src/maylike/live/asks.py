"""What can be asked of a live recommender, within what limits, and what it answers."""

from typing import Annotated, Any

from msgspec import Meta, Struct

from maylike.config import DemandName, Share
from maylike.reading.limits import LONGEST_SENT_ID, MOST_SENT_FIELDS

MOST_RESULTS = 1000
LONGEST_HISTORY = 1000
MOST_LISTED = 10_000
LONGEST_FILTER = 2000

type Id = Annotated[str, Meta(min_length=1, max_length=LONGEST_SENT_ID)] | int
type Ids = Annotated[tuple[Id, ...], Meta(max_length=MOST_LISTED)]
type Candidates = Annotated[
    tuple[Id, ...],
    Meta(max_length=MOST_RESULTS, description="A list to re-order, in the order displayed."),
]
type Count = Annotated[int, Meta(ge=1, le=MOST_RESULTS)]
type Filter = Annotated[str, Meta(max_length=LONGEST_FILTER, examples=["price < 200"])]
type Distance = Annotated[float, Meta(gt=0, le=50_000)]
type History = Annotated[
    tuple[Id | dict[str, Any], ...],
    Meta(
        max_length=LONGEST_HISTORY,
        description="Item ids or whole events, oldest first, in place of the user's stored ones.",
    ),
]
type Context = Annotated[
    dict[str, Annotated[str, Meta(max_length=LONGEST_SENT_ID)] | int | float | bool | None],
    Meta(max_length=MOST_SENT_FIELDS, examples=[{"city": "Sanya", "device": "ios"}]),
]


class Ask(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    user: Id | None = None
    k: Count = 10


class HistoryAsk(Ask, frozen=True, kw_only=True):
    history: History | None = None
    # Only events up to this time are seen. Unset, it is now.
    time: Annotated[str, Meta(max_length=64)] | int | float | None = None
    context: Context | None = None


class CardAsk(HistoryAsk, frozen=True, kw_only=True):
    candidates: Candidates | None = None
    where: Filter | None = None
    types: Annotated[tuple[DemandName, ...], Meta(min_length=1, max_length=3)] | None = None
    allowed: Ids | None = None
    exclude: Ids | None = None
    near: tuple[float, float] | None = None
    within_km: Distance | None = None
    page: Annotated[int, Meta(ge=1, le=20)] | None = None
    explore: Share | None = None

    @property
    def options(self) -> tuple[tuple[str, Any], ...]:
        """The parts of the policy that it sets."""
        values = ((name, getattr(self, name)) for name in _OPTIONS)
        return tuple((name, value) for name, value in values if value not in (None, ""))


_OPTIONS = ("where", "types", "allowed", "exclude", "near", "within_km", "page", "explore")


class IntentAsk(HistoryAsk, frozen=True, kw_only=True):
    k: Count = 5


class SimilarAsk(Ask, frozen=True, kw_only=True):
    item: Id | Annotated[tuple[Id, ...], Meta(min_length=1, max_length=100)]
    unlike: Annotated[tuple[Id, ...], Meta(max_length=100)] = ()
    candidates: Candidates | None = None
    where: Filter | None = None
    within_km: Distance | None = None


class Suggestion(Struct, gc=False):
    item: str
    score: float
    reason: str
    title: str
    type: str = "item"


class Page(Struct):
    """A page, and its share of all that the history says for a label."""

    item: str
    title: str
    weight: float


class Label(Struct):
    label: str
    probability: float
    reason: str
    pages: list[Page]


class Answer(Struct, kw_only=True):
    """Send `request` with each event that this answer leads to."""

    request: str
    model: str
    experiment: str | None = None
    arm: str | None = None


class Suggestions(Answer, kw_only=True):
    items: list[Suggestion]


class Labels(Answer, kw_only=True):
    labels: list[Label]
