import polars as pl
import pytest

from maylike import InputError
from maylike.data.filters import matching

TABLE = pl.DataFrame(
    {
        "item": ["a", "b", "c", "d"],
        "price": [80.0, 200.0, 350.0, None],
        "star_rating": [3.0, 4.0, 5.0, 4.0],
        "area": ["Old Town", "O'Hare", "三亚", None],
        "tags": [["pool", "sea"], ["sea"], [], None],
        "pets": ["true", "no", "Yes", None],
        "available": [True, True, False, True],
    }
)


@pytest.mark.parametrize(
    ("where", "items"),
    [
        ("price < 200", "a"),
        ("price<=200", "ab"),
        ("pets", "ac"),
        ("pets = false", "b"),
        ("NOT price < 200", "bc"),
        ("price != 80", "bc"),
        ("price between 1e2 and 350 and star_rating > 4", "c"),
        ("price > -1.5 AND area = 'Old Town' OR item = 'd'", "ad"),
        ("price > 100 and (area = 'Old Town' or \"Star Rating\" == 4)", "b"),
        ("Area IN ('O''Hare', \"三亚\")", "bc"),
        ("area not in ('Old Town')", "bc"),
        ("area like 'o%'", "ab"),
        ("area like '.%'", ""),
        ("tags = 'sea'", "ab"),
        ("tags <> 'pool'", "bc"),
        ("tags in ('pool', 'gym')", "a"),
        ("price is null or not available", "cd"),
        ("price is not null and available = true", "ab"),
        (" or ".join(f"price = {n}" for n in range(500)), "abc"),
    ],
    ids=lambda value: value[:40],
)
def test_filters_read_as_sql(where, items):
    assert "".join(TABLE.filter(matching(TABLE, where))["item"]) == items


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("prise < 200", 'no column "prise". Did you mean "price"'),
        ("price < cheap", 'expected a number for "price"'),
        ("area = Old Town", "text in quotes"),
        ("area = 'Old Town", "text in quotes"),
        ("price < 200 area", "expected AND, OR or the end"),
        ("(price < 200", r"expected \), and found the end"),
        ("price", "expected a comparison"),
        ("tags < 'a'", "several values"),
        ("item in (select * from read_csv('x.csv'))", "text in quotes"),
        ("(" * 100 + "available" + ")" * 100, "nested more than 32"),
        ("available or " * 1000 + "available", "at most 10,000 characters"),
        (7, "A filter is text"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_filter_says_what_is_wrong(where, message):
    with pytest.raises(InputError, match=message):
        matching(TABLE, where)
