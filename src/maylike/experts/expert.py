"""What an expert is. To add one, subclass `Expert` and pass the class to `train`."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple, Self, TypeVar, cast

from maylike.config import Config
from maylike.data.catalogue import Catalogue
from maylike.data.histories import Histories
from maylike.data.queries import Queries
from maylike.kernels.arrays import Floats, Int32s
from maylike.kernels.ragged import Ragged

Kind = TypeVar("Kind", bound="Expert")


@dataclass(frozen=True)
class Lessons:
    """What an expert learns from."""

    log: Histories
    catalogue: Catalogue
    config: Config
    _fitted: dict[type, "Expert"] = field(default_factory=dict)

    def fitted(self, kind: type[Kind]) -> Kind:
        """The expert of a class, fitted once however many others build on it."""
        if kind not in self._fitted:
            self._fitted[kind] = kind.fit(self)
        return cast(Kind, self._fitted[kind])


class Proposals(NamedTuple):
    """For each request, distinct demands in any order.

    The first value of each is the confidence: positive, and higher for a likelier demand.
    `causes` holds, for each, whatever number `Expert.explain` needs.
    """

    lists: Ragged
    causes: Int32s


class NothingToLearn(Exception):
    """Raised by `fit` to be left out of the model. The summary shows the message."""


class Expert(ABC):
    """A frozen dataclass of arrays, numbers and text, which the model folder stores as it is.

    Requests may name demands that are newer than its training; it has no opinion on those.
    """

    name: ClassVar[str]

    @classmethod
    @abstractmethod
    def fit(cls, lessons: Lessons) -> Self: ...

    @abstractmethod
    def propose(self, queries: Queries) -> Proposals: ...

    @abstractmethod
    def explain(self, cause: int, catalogue: Catalogue) -> str:
        """Why a demand was proposed, in words for the visitor."""

    @property
    def signals(self) -> tuple[str, ...]:
        """The names of the columns that `score` gives the ranker."""
        return ("confidence",)

    def score(self, queries: Queries, candidates: Ragged, proposed: Floats) -> Floats:
        """A row of signals for each candidate, NaN for no opinion.

        `proposed` holds the values of the expert's own proposals, where it made one.
        Keep signals free of the log's size: the ranker learns them on a part of it.
        """
        return proposed
