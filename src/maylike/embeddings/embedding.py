"""A vector for every item: learned from its events, or borrowed from items like it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from maylike.config import Config, EmbeddingSettings
from maylike.data.catalogue import Catalogue
from maylike.data.filters import Selection
from maylike.data.histories import Histories
from maylike.embeddings.content import lookalikes, weighted_sums
from maylike.embeddings.corpora import Corpora
from maylike.embeddings.corpus import INGREDIENTS
from maylike.embeddings.index import Index, unit_rows
from maylike.embeddings.runs import Course, Epoch
from maylike.embeddings.schedule import Plan, learn
from maylike.embeddings.vectors import Vectors, attested, directions
from maylike.errors import NothingToLearn
from maylike.kernels.arrays import Bools, Floats, Int32s
from maylike.kernels.lanes import aligned_rows
from maylike.kernels.ragged import Ragged
from maylike.kernels.threads import spans
from maylike.parts import Parts
from maylike.progress import Report, silent

# A cold item is the mean of this many lookalikes, plus this much of its attributes' mean.
LENDERS, ATTRIBUTE_SHARE = 6, np.float32(0.5)
# An item with fewer events than this borrows for the share that it lacks.
WARM = 3
_BORROWERS = 2**16


@dataclass(frozen=True)
class Study:
    """How an embedding was trained. `dropped` counts the events that each filter left out."""

    samples: int
    dropped: dict[str, int]
    ingredients: tuple[str, ...]
    plan: Plan
    losses: tuple[Epoch, ...]


@dataclass(frozen=True)
class Embedding:
    """`index.units` has a row for each demand: of length 1, or zeros if nothing is known of it."""

    vectors: Vectors
    index: Index
    study: Study

    @staticmethod
    def learn(
        shards: Parts[Histories],
        catalogue: Catalogue,
        config: Config,
        plan: Plan | None = None,
        earlier: Embedding | None = None,
        report: Report = silent,
    ) -> Embedding:
        """Train from nothing, or go on from `earlier`, whose other items stay as they were."""
        settings, traits = config.embedding, catalogue.traits
        corpora, dropped = Corpora.of(shards, catalogue.is_item, settings)
        held = traits.held if settings.attributes and len(traits.held.keys) else None
        start = Vectors.blank(settings.dim) if earlier is None else earlier.vectors
        course = Course(corpora, catalogue.codes("market"), held, start, config)
        if not course.counts.any():
            after = f", once {' and '.join(dropped)} are dropped" if dropped else ""
            raise NothingToLearn(f"no user has two different items close together{after}")
        vectors, plan, losses = learn(course, plan, report)

        uses = {
            **{name: name in corpora.ingredients for name in INGREDIENTS},
            "same-market negatives": settings.market_share and course.markets.any(),
            "attributes": held is not None,
        }
        ingredients = tuple(name for name, is_used in uses.items() if is_used)
        study = Study(int(course.counts.sum()), dropped, ingredients, plan, losses)
        units = directions(vectors.inputs, vectors.outputs, vectors.counts, settings)
        is_fresh = course.counts > 0
        if earlier is not None:
            known = len(earlier.units)
            np.copyto(units[:known], earlier.units, where=~is_fresh[:known, None])
        _borrow(units, vectors, catalogue, is_fresh | (vectors.counts == 0), config)
        return Embedding(vectors, Index.of(units, config.threads), study)

    def adapted(self, catalogue: Catalogue, config: Config) -> Embedding:
        """With a vector for each item that has no events, as it is now described."""
        units = aligned_rows(len(catalogue), self.units.shape[1])
        units[: len(self.units)] = self.units
        is_blank = np.append(
            self.vectors.counts == 0, np.ones(len(units) - len(self.vectors.counts), np.bool_)
        )
        _borrow(units, self.vectors, catalogue, is_blank, config)
        return replace(self, index=self.index.moved(units, is_blank.nonzero()[0], config.threads))

    @property
    def units(self) -> Floats:
        return self.index.units

    @cached_property
    def known(self) -> Bools:
        return np.einsum("ij,ij->i", self.units, self.units) > 0

    def has(self, demands: Int32s) -> Bools:
        return (demands < len(self.units)) & self.known.take(demands, mode="clip")

    def centres(self, lists: Ragged) -> Floats:
        """The direction of each list's weighted mean; zeros for a list with no vector."""
        return unit_rows(weighted_sums(lists, self.units))

    def cosines(self, lists: Ragged, candidates: Ragged) -> Floats:
        """Each candidate's cosine to its request's centre, or NaN where either is unknown."""
        cosines = self.index.products(self.centres(lists), candidates)
        cosines[cosines == 0] = np.nan
        return cosines


def _borrow(
    units: Floats, vectors: Vectors, catalogue: Catalogue, wanted: Bools, config: Config
) -> None:
    """Fill out the rare items among those `wanted`, from their lookalikes and attributes."""
    counts, held = (
        np.pad(vectors.counts, (0, len(units) - len(vectors.counts))),
        catalogue.traits.held,
    )
    is_described = ((held.lengths > 0) | catalogue.places.known) & catalogue.is_item
    cold = (wanted & is_described & (counts < WARM)).nonzero()[0].astype(np.int32)
    if not len(cold):
        return
    lenders = Selection(is_described & (counts >= min(WARM, int(counts.max()))))
    alike = lookalikes(catalogue, cold, lenders, LENDERS, config.threads)
    for span in spans(len(cold), _BORROWERS):
        some, lent = cold[span], alike.take(span)
        borrowed = _borrowed(units, vectors, lent, held.take(some), config.embedding)
        evidence = lent.with_values(counts[lent.keys]).totals()[:, 0]
        own = (counts[some, None] / WARM).astype(np.float32)
        units[some] = unit_rows(
            own * units[some], (1 - own) * attested(borrowed, evidence, config.embedding)
        )


def _borrowed(
    units: Floats, vectors: Vectors, alike: Ragged, held: Ragged, settings: EmbeddingSettings
) -> Floats:
    lent = weighted_sums(alike.with_values(alike.values**2), units)
    if settings.evidence:
        lent[:, 0] = 0
    described = weighted_sums(held.with_values(np.ones(len(held.keys))), vectors.attributes)
    return unit_rows(unit_rows(lent), ATTRIBUTE_SHARE * unit_rows(described))
