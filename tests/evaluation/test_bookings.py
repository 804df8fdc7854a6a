import polars as pl
import pytest
from logs import START, towns

import maylike
from maylike.data.encoding import with_items_of
from maylike.evaluation.bookings import booked_rank
from maylike.reading.events import read_events

EVENTS, ITEMS = towns()


def test_the_booked_listing_ranks_high_in_its_market_by_cosine_to_earlier_clicks():
    is_last = pl.col("time") == pl.col("time").max().over("user")
    events = EVENTS.with_columns(action=pl.when(is_last).then(pl.lit("book")))
    booked = maylike.evaluate(events, ITEMS, ranker={"requests": 0}).booked
    # A market has 39 others, and the booking is any of the 19 of the same type.
    assert (booked.mean_candidates, booked.mean_rank) == pytest.approx((39, 10), abs=0.6)


def test_a_booking_is_ranked_within_the_list_that_it_came_from():
    model = maylike.embed(EVENTS, ITEMS)
    shown = ["t5-hostel-0", "stranger", "t1-villa-0", "t1-villa-1"]
    visit = [
        {"item": "t1-villa-0"},
        {"item": "t1-villa-1", "shown": shown},
        {"item": "t1-villa-1", "action": "book"},
    ]
    events = read_events([{"user": "v", "time": START, **each} for each in visit])
    log, _ = model.encoder.encode(
        events, with_items_of(events.table, model.recommender.catalogue.demands)
    )
    booked = booked_rank(model.recommender, log, log.rows >= 0)
    assert (booked.mean_rank, booked.mean_candidates, booked.bookings) == (1, 3, 1)
