"""Rankers turn a table of signals into one score a row."""

from maylike.rankers.bayes import Evidence, SubjectiveBayes
from maylike.rankers.forest import Forest
from maylike.rankers.lambdamart import LambdaMART
from maylike.rankers.rankboost import RankBoost, Stumps
from maylike.rankers.ranker import Examples, Learner, Ranker

# The kinds of fitted ranker that a model folder can hold.
STORED: tuple[type[Ranker], ...] = (Forest, Stumps, Evidence)

__all__ = [
    "STORED",
    "Evidence",
    "Examples",
    "Forest",
    "LambdaMART",
    "Learner",
    "RankBoost",
    "Ranker",
    "Stumps",
    "SubjectiveBayes",
]
