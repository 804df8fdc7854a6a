import polars as pl
from hypothesis import given, settings
from hypothesis import strategies as st

from maylike.reading.cells import cell_text, trimmed

UNSEEN = [chr(code) for code in range(0x10000) if chr(code).isspace()] + list("\0\u200b\ufeff")


@settings(derandomize=True, deadline=None, max_examples=30, database=None)
@given(st.lists(st.text([*UNSEEN, "a"], max_size=4), min_size=20))
def test_a_value_and_a_column_are_trimmed_alike(texts):
    column = pl.select(trimmed(pl.lit(pl.Series(texts, dtype=pl.String)))).to_series()
    assert column.to_list() == [cell_text(text) for text in texts]


def test_what_pasting_leaves_unseen_is_no_part_of_an_id():
    assert cell_text("\ufeff\u200ea b\xa0\u200b\0") == "a b"


def test_half_an_emoji_inside_an_object_is_replaced():
    assert cell_text({"note": ["caf\xe9 \ud83d"], "\udc00": 1}) == '{"note":["café ?"],"?":1}'
