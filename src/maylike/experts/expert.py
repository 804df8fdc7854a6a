"""What an expert is. To add one, subclass `Expert` and pass the class to `train`."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self, cast

from maylike.config import Config
from maylike.data.catalogue import Catalogue
from maylike.data.histories import Histories
from maylike.data.joining import Extent, joined, sampled
from maylike.data.queries import Queries
from maylike.kernels.arrays import Bools, Floats, Int32s, Int64s
from maylike.kernels.ragged import Ragged
from maylike.kernels.spread import FIRST_COLUMNS, spread
from maylike.parts import Parts


@dataclass(frozen=True)
class Lessons:
    """What an expert learns from.

    `shards` hold the whole log, each with some of its users. An expert counts in each, adds up,
    and prunes last. What it maps over them may run elsewhere, so that must not hold the lessons.

    `choices` are those of the experts on which a ranker was learned, and must hold here too.
    In an update, `guides` are the earlier model's experts, `recent` is the part of the log to
    fine-tune on, and `is_new` marks each shard's events that the guides have not seen.
    """

    shards: Parts[Histories]
    catalogue: Catalogue
    config: Config
    guides: Mapping[type, Expert] = field(default_factory=dict)
    recent: Parts[Histories] | None = None
    is_new: Parts[Bools] | None = None
    choices: dict[type, Any] = field(default_factory=dict)
    _fitted: dict[type, Expert] = field(default_factory=dict)

    @cached_property
    def log(self) -> Histories:
        """A sample of the users, which is all of them unless the log is large."""
        return joined(sampled(self.shards, self.config))

    @cached_property
    def interests(self) -> Parts[Histories]:
        """Only the events that show interest, without their lists and context."""
        bare: dict[str, Any] = {"shown": Ragged.empty(0), "context": {}, "cards": None}
        return self.shards.map(lambda log: replace(log.interests, **bare)).stored()

    @cached_property
    def extent(self) -> Extent:
        """Of the interests."""
        return Extent.of(self.interests)

    @cached_property
    def with_groups(self) -> Parts[Histories]:
        return self.interests.map(self.catalogue.grouped)

    def guide[Kind: Expert](self, kind: type[Kind]) -> Kind | None:
        return cast(Kind | None, self.guides.get(kind))

    def chosen(self, kind: type[Expert]) -> Any:
        """The `choices` that an expert of this class must keep to, or None."""
        return self.guides[kind].choices if kind in self.guides else self.choices.get(kind)

    def adopt(self, experts: Iterable[Expert]) -> None:
        """Take experts that were fitted to this log elsewhere."""
        self._fitted.update({type(expert): expert for expert in experts})

    def fitted[Kind: Expert](self, kind: type[Kind]) -> Kind:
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

    @staticmethod
    def along(seeds: Ragged, links: Ragged, products: Int64s = FIRST_COLUMNS) -> Proposals:
        """What `spread` reaches. Each one's cause is the key of the seed that gave it most."""
        lists, strongest = spread(seeds, links, products)
        return Proposals(lists, seeds.keys.take(strongest))


class Expert(ABC):
    """A frozen dataclass of arrays, numbers and text, which the model folder stores as it is.

    Requests may name demands that are newer than its training; it has no opinion on those.
    """

    name: ClassVar[str]

    @classmethod
    def is_switched_on(cls, config: Config) -> bool:
        """An expert that is off is neither fitted nor reported as left out."""
        return True

    @classmethod
    @abstractmethod
    def fit(cls, lessons: Lessons) -> Self: ...

    @abstractmethod
    def propose(self, queries: Queries) -> Proposals: ...

    @abstractmethod
    def explain(self, cause: int, catalogue: Catalogue) -> str:
        """Why a demand was proposed, in words for the visitor."""

    @property
    def choices(self) -> Any:
        """What fitting settled about the signals. Keep it small: it outlasts the expert."""
        return None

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

    def doubts(self, queries: Queries, lists: Ragged) -> Floats | None:
        """A factor up to 1 on the chance of each entry, whoever proposed it; None for no doubts."""
        return None

    def adapted(self, catalogue: Catalogue, config: Config) -> Self:
        """The expert for a later snapshot of the catalogue, with no new events."""
        return self


class Follower(Expert):
    """An expert whose every cause is a demand in the history."""

    phrase: ClassVar[str]

    def explain(self, cause: int, catalogue: Catalogue) -> str:
        title = catalogue.titles[cause]
        return (
            f"{self.phrase} {title}" if catalogue.is_item[cause] else f"You searched for “{title}”"
        )
