"""Simulated marketplaces, for demonstrations, tests and load."""

from maylike.simulate.generation import travel
from maylike.simulate.marketplace import Marketplace
from maylike.simulate.world import World

__all__ = ["Marketplace", "World", "travel"]
