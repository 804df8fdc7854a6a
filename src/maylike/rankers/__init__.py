"""Rankers turn a table of signals into one score a row."""

from maylike.rankers.lambdamart import LambdaMART
from maylike.rankers.ranker import Examples, Ranker

__all__ = ["Examples", "LambdaMART", "Ranker"]
