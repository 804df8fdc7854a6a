from collections import Counter

import numpy as np
import pytest
from logs import DAY, START, Studied, dicts

import maylike
from maylike.experts.journeys import ACTIONS, Journeys

KINDS = ("flight", "hotel", "attraction")
ITEMS = [
    {"item": f"{m}-{kind}", "market": m, "kind": kind}
    for m in ("A", "B", "C", "New")
    for kind in KINDS
]


def travellers():
    """Each books a flight to somewhere, and half view its hotel the next day."""
    rows = []
    for user in range(300):
        market, time = "ABC"[user % 3], START + user // 3 * DAY
        rows.append({"user": user, "item": f"{market}-flight", "action": "book", "time": time})
        rows += [{"user": user, "item": f"{market}-hotel", "time": time + DAY}] * (user % 2)
    return rows


def test_a_template_carries_a_transition_to_a_market_with_no_events():
    proposed = Studied(travellers(), ITEMS).proposed(
        Journeys, [{"item": "New-flight", "action": "book"}]
    )
    assert proposed["New hotel"] == proposed["New-hotel"] == pytest.approx(0.5, abs=0.02)
    assert proposed.get("A hotel", 0) == proposed.get("New attraction", 0) == 0


def test_the_card_and_the_explanation_name_the_transition():
    model = maylike.train(travellers(), ITEMS)
    first = model.recommend([{"item": "New-flight", "action": "book"}], types="group")[0]
    assert (first.title, first.reason) == (
        "New hotels",
        "Often wanted by people who booked New flights",
    )
    assert maylike.explain(model)["templates"].row(0) == pytest.approx(
        ("book", "flight", "hotel", 0.5), abs=0.02
    )


def test_counts_of_behaviours_match_brute_force():
    random = np.random.default_rng(0)
    events = [
        (int(random.integers(9)), ITEMS[random.integers(6)], random.choice(["view", "book"]), day)
        for day in range(120)
    ]
    study = Studied(
        [
            {"user": u, "item": i["item"], "action": a, "time": START + d * DAY}
            for u, i, a, d in events
        ],
        ITEMS,
    )
    expert, ids = study.lessons.fitted(Journeys), study.catalogue.ids
    named = [
        (user, "{market} {kind}".format(**item), action, day) for user, item, action, day in events
    ]
    anchors = [each for each in named if each[3] + 14 <= 119]
    shares, expected = Counter(each[:3] for each in anchors), Counter()
    for user, group, action, day in anchors:
        for later in {g for u, g, _, d in named if u == user and day < d <= day + 14}:
            expected[group, action, later] += 1 / shares[user, group, action]
    found = {
        (
            ids[behaviour // ACTIONS],
            study.dataset.encoder.actions[behaviour % ACTIONS],
            ids[later],
        ): count
        for behaviour, counts in zip(expert.behaviours, dicts(expert.successes), strict=True)
        for later, count in counts.items()
    }
    assert found == pytest.approx(dict(expected))
