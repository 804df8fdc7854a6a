import pytest

from maylike.errors import InputError
from maylike.reading.events import read_events
from maylike.reading.items import read_items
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


@pytest.mark.parametrize(
    ("cell", "price"),
    [
        ("12,- €", 12),
        ("CHF 12.–", 12),
        ("-$12", -12),
        ("1 234,50 zł", 1234.5),
        ("Rs. 1,23,456.00", 123_456),
        ("Rp 1.200.000", 1_200_000),
        ("$12 / night", 12),
        ("¥1200起", 1200),
        ("1.2k", None),
        ("1.2万", None),
    ],
)
def test_prices_as_shops_show_them(prices, cell, price):
    assert prices([cell]) == [price]


def test_rates_for_other_periods_are_not_mixed(prices):
    assert prices(["$5/night", "$6/night", "$30/week"]) == [5, 6, None]


def test_another_column_shows_the_decimal_comma(write):
    path = write("item\tprice\tlat\na\t1.200\t47,3761\n")
    assert read_items(path).table.select("price", "lat").rows() == [(1200, 47.3761)]
    with pytest.raises(InputError, match="decimal_comma"):
        read_items(write("item;price;lat\na;1.200;47.3761\n"))


def test_degrees_have_no_thousands_and_may_name_their_side(write):
    path = write("item;lat;lon\na;47,376;8.541\nb;33,9° S;18.4 E\nc;0°;3.7° W\n")
    places = read_items(path).table.select("lat", "lon").rows()
    assert places == [(47.376, 8.541), (-33.9, 18.4), (0, -3.7)]


def test_dwell_may_be_a_duration(write):
    events = read_events(write("user,item,dwell\nu,a,0:01:30\nu,a,01:00:00.5\nu,a,#DIV/0!\n"))
    assert events.table["dwell"].to_list() == [90, 3600.5, None]
    with pytest.raises(InputError, match='cannot read "1:30"'):
        read_events(write("user,item,dwell\nu,a,1:30\n"))


def test_attributes_read_as_they_would_without_a_cell_format(write):
    formatted = write(
        "item,fee,off,pool,tier,available\na,$1200,15%,TRUE,$$,WAHR\nb,$3,,False,$,n/a"
    )
    plain = write("item,fee,off,pool,tier,available\na,1200,.15,true,$$,1\nb,3,,false,$,", "b.csv")
    assert read_items(formatted).table.equals(read_items(plain).table)
    assert read_items(plain).table.row(0) == ("a", True, 1200, 0.15, "true", "$$")
