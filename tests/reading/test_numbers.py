import pytest

from maylike.errors import InputError
from maylike.reading.events import read_events
from maylike.reading.settings import DataSettings


@pytest.fixture
def prices(write):
    def prices(cells, separator=",", **settings):
        lines = [("user", "item", "price"), *(("u", "a", f'"{cell}"') for cell in cells)]
        path = write("\n".join(map(separator.join, lines)))
        return read_events(path, DataSettings(**settings)).table["price"].to_list()

    return prices


@pytest.mark.parametrize(
    "cell",
    [
        "1,234.5",
        "1.234,5",
        "1234,5",
        "1\xa0234,5",
        "1'234.5",
        "1.2345E+3",
        "$1,234.50",
        "1234.5 EUR",
    ],
)
@pytest.mark.parametrize("separator", ",;")
def test_spellings_of_one_price(prices, cell, separator):
    assert prices([cell], separator) == [1234.5]


def test_the_column_settles_a_doubtful_mark(prices):
    assert prices(["1.234", "9,5"], ";") == [1234, 9.5]
    assert prices(["1.234", "9.5"], ";") == [1.234, 9.5]
    assert prices(["1,234", "9,5"]) == [1.234, 9.5]
    assert prices(["1,234", "9"]) == [1234, 9]


def test_a_doubtful_mark_among_semicolons_needs_the_setting(prices):
    with pytest.raises(InputError, match=r'(?s)line 2: .* mark of "1.234".*decimal_comma'):
        prices(["1.234", "9"], ";")
    assert prices(["1.234"], ";", decimal_comma=True) == [1234]
    assert prices(["1.234"], ";", decimal_comma=False) == [1.234]


def test_currencies_are_not_mixed(prices):
    assert prices(["$5", "$6", "€7"]) == [5, 6, None]


def test_typed_numbers_ignore_the_decimal_comma():
    events = [{"user": "u", "item": "a", "price": price} for price in (1.234, 2)]
    table = read_events(events, DataSettings(decimal_comma=True)).table
    assert table["price"].to_list() == [1.234, 2]


@pytest.mark.parametrize("cell", ["long", "-1", "inf"])
def test_a_bad_dwell_is_a_bad_row(write, cell):
    with pytest.raises(InputError, match=f'line 3: .*"{cell}"'):
        read_events(write(f"user,item,dwell\nu,a,n/a\nu,a,{cell}\n"))
