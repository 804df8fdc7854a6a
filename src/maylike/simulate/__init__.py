"""Simulated marketplaces, for demonstrations, tests and load."""

from maylike.simulate.generation import travel
from maylike.simulate.marketplace import Marketplace

__all__ = ["Marketplace", "travel"]
