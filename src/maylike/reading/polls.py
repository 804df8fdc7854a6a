"""Verdicts that belong to a whole log, such as day or month first, while it is read in pieces.

A piece votes, and goes by the votes known so far. Once all are in, they show whether any piece
went by a wrong verdict. If one did, the log is read again, with the votes known from the start.
"""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from maylike.errors import InputError

type Votes = Mapping[Hashable, Counter[Any]]


class DoubtError(InputError):
    """These rows do not settle something that the rest of the log still may."""


@dataclass
class Polls:
    known: Votes = field(default_factory=dict)
    cast: dict[Hashable, Counter[Any]] = field(default_factory=dict)
    # Each question that was asked, with how it was decided and the verdict.
    verdicts: set[tuple[Hashable, Callable[[Any], Any], Hashable]] = field(default_factory=set)

    def anywhere(self, question: Hashable, is_here: bool) -> bool:
        return self._ask(question, {True: int(is_here)}, bool)

    def everything(self, question: Hashable, here: Iterable[str]) -> frozenset[str]:
        return self._ask(question, dict.fromkeys(here, 1), frozenset)

    def commonest(self, question: Hashable, here: Mapping[Any, Any]) -> tuple[Any, ...]:
        """The answers with the most votes, sorted: several in a tie, and none with no votes."""
        return self._ask(question, here, _leaders)

    def _ask[Verdict: Hashable](
        self, question: Hashable, here: Mapping[Any, int], decide: Callable[[Any], Verdict]
    ) -> Verdict:
        votes = self.cast[question] = self.cast.get(question, Counter()) + Counter(here)
        # The known votes may include these, so they are not added.
        verdict = decide(votes | self.known.get(question, Counter()))
        self.verdicts.add((question, decide, verdict))
        return verdict

    def __add__(self, other: Polls) -> Polls:
        cast = dict(self.cast)
        for question, votes in other.cast.items():
            cast[question] = cast.get(question, Counter()) + votes
        return Polls({}, cast, self.verdicts | other.verdicts)

    @property
    def is_settled(self) -> bool:
        """Whether every verdict was the one that all the votes give."""
        return all(decide(self.cast[asked]) == verdict for asked, decide, verdict in self.verdicts)


def _leaders(votes: Counter[Any]) -> tuple[Any, ...]:
    most = max(votes.values(), default=0)
    return tuple(sorted(answer for answer, count in votes.items() if count == most))
