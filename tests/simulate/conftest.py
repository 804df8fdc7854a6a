import polars as pl
import pytest

from maylike.simulate import World, travel


@pytest.fixture(scope="session")
def marketplace():
    return travel(60_000, seed=1)


@pytest.fixture(scope="session")
def events(marketplace):
    return marketplace.events


@pytest.fixture(scope="session")
def items(marketplace):
    return marketplace.items


@pytest.fixture(scope="session")
def actions(events, items):
    """The events that have an item, with its columns prefixed by `item_`."""
    described = items.select(pl.all().name.prefix("item_"))
    return events.join(described, left_on="item", right_on="item_item", maintain_order="left")


@pytest.fixture(scope="session")
def world():
    return World.draw(60_000, seed=1)


@pytest.fixture(scope="session")
def sessions(world, events):
    """Each session's first event, with the visit shortly before it and whether it `searched`."""
    searched = (pl.col("action") == "search").any().over("session")
    return (
        events.with_columns(searched=searched)
        .filter(pl.col("session").is_first_distinct())
        .join_asof(
            world.visits,
            on="time",
            by="user",
            tolerance="30m",
            allow_exact_matches=False,
            check_sortedness=False,
        )
    )
