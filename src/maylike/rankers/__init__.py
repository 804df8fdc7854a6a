"""Rankers turn a table of signals into one score a row."""

from maylike.rankers.forest import Forest
from maylike.rankers.lambdamart import LambdaMART
from maylike.rankers.ranker import Examples, Learner, Ranker

# The kinds of fitted ranker that a model folder can hold.
STORED: tuple[type[Ranker], ...] = (Forest,)

__all__ = ["STORED", "Examples", "LambdaMART", "Learner", "Ranker"]
