"""Rankers turn a table of signals into one score a row."""

from maylike.rankers.bayes import Evidence, SubjectiveBayes
from maylike.rankers.forest import Forest
from maylike.rankers.lambdamart import LambdaMART
from maylike.rankers.rankboost import RankBoost, Stumps
from maylike.rankers.ranker import LEARNERS, Examples, Learner, Ranker, learners_for

__all__ = [
    "LEARNERS",
    "Evidence",
    "Examples",
    "Forest",
    "LambdaMART",
    "Learner",
    "RankBoost",
    "Ranker",
    "Stumps",
    "SubjectiveBayes",
    "learners_for",
]
