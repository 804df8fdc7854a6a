"""Each expert proposes demands for a batch of requests, with a confidence and a cause."""

from maylike.experts.attributes import SharedAttributes
from maylike.experts.covisits import Covisits, SecondHop
from maylike.experts.expert import Expert, Lessons, NothingToLearn, Proposals
from maylike.experts.popularity import Popularity
from maylike.experts.revisits import Revisits
from maylike.experts.sessions import SessionNeighbours
from maylike.experts.transitions import Transitions
from maylike.experts.vectors import VectorNeighbours

BUILT_IN: tuple[type[Expert], ...] = (
    Revisits,
    Transitions,
    Covisits,
    SecondHop,
    SessionNeighbours,
    VectorNeighbours,
    SharedAttributes,
    Popularity,
)

__all__ = ["BUILT_IN", "Expert", "Lessons", "NothingToLearn", "Proposals"]
