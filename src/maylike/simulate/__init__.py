"""Simulated marketplaces, for demonstrations, tests and load."""

from maylike.simulate.generation import travel, write_travel
from maylike.simulate.marketplace import Marketplace
from maylike.simulate.showroom.generation import cars
from maylike.simulate.world import World

__all__ = ["Marketplace", "World", "cars", "travel", "write_travel"]
