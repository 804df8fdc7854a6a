from dataclasses import replace

import numpy as np
import pytest
from logs import DAY, START, Studied, items_of, ragged

import maylike
from maylike.data.profile import profiles_of
from maylike.experts.places import PlacePopularity


def beijing():
    """Residents like the valley, and visitors the palace."""
    people = [("Beijing", "valley")] * 60 + [("Sanya", "palace")] * 40
    rows = [{"city": "Beijing", "home": home, "item": item} for home, item in people]
    rows += [{"city": "Sanya", "home": "Sanya", "item": "beach"}] * 150
    order = np.random.default_rng(0).permutation(len(rows))
    return [{"user": n, "time": START + n, **rows[each]} for n, each in enumerate(order)]


def test_worked_example_of_the_back_off():
    fitted = Studied(beijing()).lessons.fitted(PlacePopularity)
    counts = ragged([{0: 1e8, 1: 9e8}, {0: 20, 1: 80}, {0: 8, 1: 12}, {0: 2}])
    counts = counts.with_values(counts.values.repeat(2, axis=1))
    strengths = np.full(5, 10, np.float32)
    expert = replace(fitted, counts=counts, totals=counts.totals(), strengths=strengths)
    rates = expert.rates(np.int32([[0, -1, 1, 2, -1, 3]]), ragged([{0: 0}]))
    assert rates[0, :4] == pytest.approx([0.1909, 0.3303, 0.3303, 0.4419], abs=1e-4)


def test_residents_and_visitors_get_their_own_and_an_unknown_home_backs_off():
    model = maylike.train(beijing())
    cards = {
        home: model.recommend(context={"city": "beijing", "home": home})
        for home in ("Beijing", "Sanya", "Oslo")
    }
    assert [items_of(card)[0] for card in cards.values()] == ["valley", "palace", "palace"]
    assert cards["Oslo"][0].reason == "Popular with visitors to Beijing"
    tables = maylike.explain(model, k=1, city="Beijing")
    assert [tables[name]["demand"][0] for name in ("residents", "visitors")] == ["valley", "palace"]


def test_a_city_with_few_visits_is_filled_from_its_own_market():
    markets = {"valley": "Beijing", "palace": "Beijing", "beach": "Sanya", "reef": "Sanya"}
    items = [{"item": item, "market": market} for item, market in markets.items()]
    model = maylike.train(beijing(), items)
    assert items_of(model.recommend(k=2, context={"city": "Sanya"})) == ["beach", "reef"]
    later = model.with_items([{"item": "fjord", "market": "Oslo"}])
    first = later.recommend(context={"city": "oslo"})[0]
    assert (first.item, first.reason) == ("fjord", "In Oslo")


def test_a_user_counts_once_a_day():
    spam = [{"user": "x", "time": START + 999, "city": "Oslo", "item": "fjord"}] * 30
    fans = [{"user": n, "time": START + 999, "city": "Oslo", "item": "opera"} for n in "yz"]
    study = Studied(beijing() + spam + fans)
    assert (
        next(iter(study.proposed(PlacePopularity, [{"item": "beach", "city": "Oslo"}]))) == "opera"
    )


@pytest.mark.parametrize(
    ("days", "home"),
    [
        ({"Beijing": [0, 7, 14], "Sanya": [20] * 50 + [21]}, "beijing"),
        ({"Beijing": [0, 1, 2]}, None),
        ({"Beijing": [0, 20]}, None),
        ({"Beijing": [0, 7, 14], "Sanya": [20, 21], "Oslo": [30, 31]}, None),
    ],
)
def test_home_is_the_city_of_the_most_days(days, home):
    history = [
        {"item": "beach", "city": city, "time": START + day * DAY}
        for city in days
        for day in days[city]
    ]
    profile = profiles_of(Studied(beijing()).ask(history))
    assert (profile.homes, profile.cities) == ([home], [[*days][-1].lower()])
