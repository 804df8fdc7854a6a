import polars as pl
import pytest

from maylike.simulate import travel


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
