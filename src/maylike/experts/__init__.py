"""Each expert proposes demands for a batch of requests, with a confidence and a cause."""

from maylike.errors import NothingToLearn
from maylike.experts.attributes import SharedAttributes
from maylike.experts.covisits import Covisits, SecondHop
from maylike.experts.expert import Expert, Follower, Lessons, Proposals
from maylike.experts.journeys import Journeys
from maylike.experts.places import PlacePopularity
from maylike.experts.popularity import Popularity
from maylike.experts.revisits import Revisits
from maylike.experts.sequence import NextInSequence
from maylike.experts.sessions import SessionNeighbours
from maylike.experts.transitions import Transitions
from maylike.experts.vectors import RecentTaste, VectorNeighbours

BUILT_IN: tuple[type[Expert], ...] = (
    Revisits,
    Transitions,
    Covisits,
    SecondHop,
    SessionNeighbours,
    VectorNeighbours,
    NextInSequence,
    SharedAttributes,
    Journeys,
    PlacePopularity,
    Popularity,
)

# The kinds that a model folder can hold.
STORED: tuple[type[Expert], ...] = (*BUILT_IN, RecentTaste)

__all__ = ["BUILT_IN", "STORED", "Expert", "Follower", "Lessons", "NothingToLearn", "Proposals"]
