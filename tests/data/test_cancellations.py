import numpy as np
import polars as pl
from logs import Studied


def test_a_cancellation_undoes_its_users_latest_standing_booking_of_the_item():
    random = np.random.default_rng(0)
    columns = {
        "user": np.sort(random.integers(20, size=2000)),
        "item": random.integers(6, size=2000),
        "action": random.choice(["view", "book", "cancel"], 2000),
    }
    rows = pl.DataFrame(columns).rows()
    expected = [action != "cancel" for _, _, action in rows]
    for event, (user, item, action) in enumerate(rows):
        standing = [n for n in range(event) if expected[n] and rows[n] == (user, item, "book")]
        if action == "cancel" and standing:
            expected[standing[-1]] = False
    assert Studied(pl.DataFrame(columns)).log.shows_interest.tolist() == expected
