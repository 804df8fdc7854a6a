"""Each rule of the travel pack: a case that sets it off, and a near miss that does not."""

from datetime import timedelta

import pytest
from trips import NOW, did, fired

from maylike.rules.schema import read_rules


def booked(name, starts=5, ends=8):
    return did("book", name, trip=(starts, ends))


def searched(kind, starts=9):
    return did("search", None, trip=(starts, 12), kind=kind, market="Sanya")


def here(home, hour=10, days=0, **more):
    time = NOW + timedelta(days, hours=hour - 10)
    return {"city": "Sanya", "home": home, "timezone": "Asia/Shanghai", "time": time, **more}


BED, FLIGHT = booked("hotel"), booked("noon")
CASES = {
    "early-flight-airport-hotel": ("airport-inn", [booked("dawn")], [FLIGHT]),
    "flight-then-hotels": ("Sanya hotel", [FLIGHT], [FLIGHT, booked("loft")]),
    "flight-then-homestays": ("Sanya homestay", [FLIGHT], [BED, FLIGHT]),
    "flight-soon-no-bed": ("hotel", [booked("noon", 2)], [FLIGHT]),
    "late-flight-hotel-with-a-desk": ("hotel", [booked("night")], [FLIGHT]),
    "low-cost-flight-cheap-bed": ("hostel", [booked("dawn")], [FLIGHT]),
    "premium-flight-fine-stay": ("resort", [FLIGHT], [booked("dawn")]),
    "flight-home": ("Beijing flight", [FLIGHT], [booked("noon", 20, 25)]),
    "bed-then-flights": ("Sanya flight", [BED], [BED, FLIGHT]),
    "bed-then-sights": ("Sanya attraction", [BED], [BED, booked("spa")]),
    "sights-near-the-bed": ("spa fun-park", [booked("hotel", 0)], [BED]),
    "family-stay-family-sights": ("fun-park", [booked("resort")], [BED]),
    "resort-then-spa": ("spa", [booked("resort")], [BED]),
    "last-day-fast-entry": ("fun-park", [booked("hotel", -3, 0.5)], [BED]),
    "cancelled-bed-another": ("Sanya hotel,Sanya homestay", [BED, did("cancel", "hotel")], [BED]),
    "cancelled-flight-refundable": ("noon", [did("cancel", "dawn")], [did("cancel", "back")]),
    "disliked-bed-better-rated": (
        "resort",
        [did("dislike", "hostel")],
        [did("dislike", "hostel", 3)],
    ),
    "flight-search-then-hotels": ("Sanya hotel", [searched("flight")], [searched("hotel")]),
    "bed-search-then-flights": ("Sanya flight", [searched("hotel")], [searched("hotel", 1)]),
    "many-hotels-try-homestays": (
        "Sanya homestay",
        [did("view", "hotel")] * 5,
        [did("view", "hotel")] * 4,
    ),
    "many-flights-cheaper": ("dawn", [did("click", "noon")] * 3, [did("click", "dawn")] * 3),
    "saved-bed-cheaper-nearby": (
        "hostel",
        [did("favorite", "hotel")],
        [did("favorite", "other-loft")],
    ),
    "asked-a-host-similar-homes": ("other-loft", [did("chat", "loft")], [did("view", "loft")]),
    "pet-friendly": ("hostel", [did("favorite", "loft")], [did("favorite", "hotel")]),
    "step-free": ("fun-park", [booked("spa")], [booked("tour")]),
    "ticket-then-next-door": ("fun-park", [booked("spa", 1)], [booked("theatre", 1)]),
    "ticket-away-then-a-bed": ("other-loft", [booked("tour")], [booked("tour", 1)]),
    "visitor-sights": ("Sanya attraction", here("Beijing"), here("Sanya")),
    "visitor-morning-tour": ("tour", here("Beijing"), here("Beijing", 11)),
    "visitor-evening-out": ("theatre", here("Beijing", 17), here("Beijing", 16)),
    "visitor-bed-tonight": (
        "hotel resort hostel",
        here("Beijing", 25, device="iOS"),
        here("Beijing", 25, device="desktop"),
    ),
    "visitor-flight-home": ("Beijing flight", here("Beijing"), here(None)),
    "resident-weekend-outing": ("fun-park", here("Sanya"), here("Sanya", days=3)),
    "resident-winter-spa": ("spa", here("Sanya", 18), here("Sanya", 18, days=100)),
}


def targets(rule, case):
    return (fired("travel", **case) if isinstance(case, dict) else fired("travel", case)).get(
        rule, []
    )


@pytest.mark.parametrize("rule", [rule.id for rule in read_rules("travel")])
def test_the_rule_fires_on_its_case_alone(rule):
    expected, case, near_miss = CASES[rule]
    assert sorted(targets(rule, case)) == sorted(
        expected.split("," if expected[0].isupper() else None)
    )
    assert targets(rule, near_miss) == []
