"""A small travel catalogue with one of everything, and a model that has seen little of it."""

from datetime import UTC, datetime, timedelta
from functools import cache

import maylike

# A Friday in winter, at 10:00 in China.
NOW = datetime(2027, 1, 8, 2, tzinfo=UTC)
SANYA, AIRPORT = (18.25, 109.5), (40.08, 116.6)


def item(name, kind, type, market="Sanya", at=SANYA, **more):
    return {
        "item": name,
        "kind": kind,
        "type": type,
        "market": market,
        "lat": at[0],
        "lon": at[1],
        "price": 300,
        "rating": 4.0,
        **more,
    }


def flight(name, type, hour, **more):
    return item(
        name, "flight", type, at=AIRPORT, **{"origin": "Beijing", "departure_hour": hour} | more
    )


ITEMS = [
    flight("dawn", "low cost", 6, price=200),
    flight("noon", "premium", 12, tags=["refundable"]),
    flight("night", "full service", 21),
    flight("back", "full service", 12, market="Beijing", origin="Sanya"),
    item("airport-inn", "hotel", "inn", "Beijing", (40.06, 116.6)),
    item("downtown", "hotel", "hotel", "Beijing", (39.9, 116.4)),
    item("hotel", "hotel", "hotel", tags=["free cancellation"]),
    item("resort", "hotel", "resort", price=900, rating=4.8, capacity=4),
    item("hostel", "hotel", "hostel", price=60, tags=["pets"]),
    item("loft", "homestay", "loft", tags=["pets"]),
    item("other-loft", "homestay", "loft", at=(18.4, 109.5)),
    item("spa", "attraction", "spa", tags=["step-free"]),
    item("fun-park", "attraction", "fun park", tags=["family", "fast entry", "step-free"]),
    item("tour", "attraction", "walking tour", at=(18.4, 109.5)),
    item("theatre", "attraction", "theatre", at=(18.4, 109.6)),
]


def did(action, name, days_ago=0.1, trip=None, **more):
    """An event. `trip` is its first and last day, counted from now."""
    dates = dict(
        zip(("starts", "ends"), (NOW + timedelta(each) for each in trip or ()), strict=False)
    )
    return {"action": action, "item": name, "time": NOW - timedelta(days_ago), **dates, **more}


@cache
def model():
    return maylike.train(
        [{"user": "u", **did("view", name, 99)} for name in ("hotel", "tour")], ITEMS, repeats=True
    )


def fired(rules, history=(), time=NOW, **context):
    """Each rule's targets, by id."""
    ruled = model().with_rules(rules)
    requests = [{"user": "v", "time": time, **context}]
    batch = ruled.batch(
        [{"user": "v", **each} for each in history] or [{"user": "x", "item": "spa"}], requests
    )
    recommender, found = ruled.recommender, {}
    firings = all_firings(recommender, batch.queries([0]))
    for rule, target in zip(firings.rules, firings.lists.keys, strict=True):
        found.setdefault(recommender.rulebook.rules[rule].id, []).append(
            recommender.catalogue.ids[target]
        )
    return found


def all_firings(recommender, queries):
    rulebook = recommender.rulebook
    return rulebook.fire(queries, lambda lists: lists.keys >= 0, rulebook.confidences, 2**31)
