"""The endpoints that an app calls."""

from typing import Annotated, Any, cast

from msgspec import Meta, Struct

from maylike.live.asks import CardAsk, IntentAsk, Labels, SimilarAsk, Suggestions
from maylike.service import metrics
from maylike.service.endpoints import Section
from maylike.service.worker import Worker

MOST_EVENTS = 10_000

section = Section("Serving")
_EVENT = {"user": "u1", "item": "h1", "action": "click"}


class Events(Struct, forbid_unknown_fields=True):
    events: Annotated[
        list[Annotated[dict[str, Any], Meta(examples=[_EVENT])]],
        Meta(max_length=MOST_EVENTS, description="Each has the columns of the event log."),
    ]


class Receipt(Struct):
    """`resent` of those `accepted` were already in the store, and count once."""

    accepted: int
    resent: int


@section.route("POST", "/v1/recommend", "serving")
async def recommend(worker: Worker, body: CardAsk) -> Suggestions:
    """A user's card, or with `candidates` that list in a better order."""
    return cast(Suggestions, await worker.asks.submit(body))


@section.route("POST", "/v1/events", "serving")
async def record_events(worker: Worker, body: Events) -> Receipt:
    """Store events, all or none. They are durable, and shape the next request."""
    fresh = await worker.events.submit(body.events, len(body.events) + 1)
    resent = fresh.count(False)
    metrics.EVENTS.labels("new").inc(len(fresh) - resent)
    metrics.EVENTS.labels("resent").inc(resent)
    return Receipt(len(fresh), resent)


@section.route("POST", "/v1/similar", "serving")
async def similar(worker: Worker, body: SimilarAsk) -> Suggestions:
    """Items like one or several, or with `candidates` that list by likeness."""
    return cast(Suggestions, await worker.asks.submit(body))


@section.route("POST", "/v1/intent", "serving")
async def intent(worker: Worker, body: IntentAsk) -> Labels:
    """The labels that a user is likeliest to be heading for."""
    return cast(Labels, await worker.asks.submit(body))
