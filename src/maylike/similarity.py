"""More like this: by cosine, and by co-visits where the model has them."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from maylike.data.asking import one_list
from maylike.data.catalogue import Catalogue
from maylike.data.filters import Selection
from maylike.embeddings.embedding import Embedding
from maylike.errors import InputError
from maylike.experts.covisits import Covisits
from maylike.kernels.arrays import Bools, Floats, Int32s, Int64s
from maylike.kernels.jit import kernel
from maylike.kernels.pool import pooled
from maylike.kernels.ragged import Ragged, entries_of
from maylike.kernels.sorting import best
from maylike.kernels.spread import spread
from maylike.reranking import around_unknowns

# How far the unliked items push, where the liked ones pull by 1.
AVERSION = 0.5
# What the square root of a co-visit cosine adds to the vectors' cosine.
COVISIT_WEIGHT = 1.0

_AS_GIVEN = np.ones((2, 2), np.float32)
_NO_ITEMS = Ragged.empty(1)


class Similar(NamedTuple):
    """Each request's items, best first, and whether people viewed each with a liked item."""

    lists: Ragged
    is_covisited: Bools


@dataclass(frozen=True)
class Similarity:
    catalogue: Catalogue
    embedding: Embedding
    covisits: Covisits | None

    def asked(self, items: Any, km: float | None) -> Ragged:
        """One item or several, as a list, once each is known to have what the search needs."""
        several = isinstance(items, Iterable) and not isinstance(items, str)
        if isinstance(items, tuple) and not items:
            return _NO_ITEMS
        strangers: dict[str, int] = {}
        given = one_list(self.catalogue.demands, items if several else [items], strangers)
        if strangers:
            raise InputError(
                f'The model has no item "{next(iter(strangers))[1:]}". Check the id, or give a new '
                "item's attributes with --items, or with_items() in Python."
            )
        for item in given.keys.tolist():
            if not self.embedding.known[item]:
                raise InputError(
                    f'The item "{self.catalogue.ids[item]}" has no vector: it has too few events '
                    "beside other items, and no attribute or place to borrow one by."
                )
            if km is not None and not self.catalogue.places.known[item]:
                raise InputError(f'The item "{self.catalogue.ids[item]}" has no lat and lon.')
        return given

    def find(
        self, like: Ragged, unlike: Ragged, k: int, where: str | None, km: float | None
    ) -> Similar:
        """`km` is from any of a request's liked items."""
        if km is not None and not (isinstance(km, Real) and km > 0):
            raise InputError(f"The distance is a number of kilometres above 0, and not {km!r}.")
        among = self.catalogue.selection(where, self._searchable)
        liked = given = _in_equal_shares(like)
        if len(unlike.keys):
            averse = _in_equal_shares(unlike)
            given = liked.joined(averse.with_values(-AVERSION * averse.values))
        centres = self.embedding.centres(given)
        together = self._together(liked)
        if km is None:
            count = k + max(given.lengths.tolist(), default=0)
            pool = self.embedding.index.nearest(centres, count, among, threads=1)
            if len(together.keys):
                pool = pooled([pool, together], _AS_GIVEN).lists
        else:
            near = self.catalogue.places.within(self.catalogue.places.points[like.keys], km)
            entries = liked._replace(keys=np.arange(len(like.keys), dtype=np.int32))
            pool = spread(entries, near.with_values(np.ones(len(near.keys)))).lists
        cosines = self.embedding.index.products(centres, pool)
        offsets, keys, scores, is_covisited = _chosen(pool, cosines, together, given, among.mask, k)
        return Similar(Ragged(offsets, keys, scores), is_covisited)

    def order(self, like: Ragged, given: Ragged) -> Ragged:
        """The caller's lists by cosine. An item with no vector keeps its slot."""
        scores = self.embedding.cosines(like.with_values(np.ones(len(like.keys))), given)
        order = around_unknowns(given, scores)
        return given.with_values(scores).pick(given.offsets, order)

    def _together(self, liked: Ragged) -> Ragged:
        if self.covisits is None:
            return Ragged.empty(liked.size, 1)
        return spread(liked, self.covisits.neighbours).lists

    @cached_property
    def _searchable(self) -> Selection:
        return Selection(self.embedding.known & self.catalogue.recommendable)


def _in_equal_shares(lists: Ragged) -> Ragged:
    return lists.with_values(np.ones((len(lists.keys), 1), np.float32)).normalised()


@kernel
def _chosen(
    pool: Ragged, scores: Floats, together: Ragged, given: Ragged, is_allowed: Bools, k: int
) -> tuple[Int64s, Int32s, Floats, Bools]:
    """The best `k` of each pool, once co-visits are added to `scores` and the rest ruled out."""
    covisits, repeats = entries_of(together, pool), entries_of(given, pool)
    for entry, item in enumerate(pool.keys):
        if repeats[entry] >= 0 or not is_allowed[item]:
            scores[entry] = np.nan
        elif covisits[entry] >= 0:
            scores[entry] += COVISIT_WEIGHT * np.sqrt(together.values[covisits[entry], 0])
    offsets, kept = best(pool.offsets, scores, k)
    keys, values = np.empty(len(kept), np.int32), np.empty((len(kept), 1), np.float32)
    is_covisited = np.empty(len(kept), np.bool_)
    for place, entry in enumerate(kept):
        keys[place], values[place, 0] = pool.keys[entry], scores[entry]
        is_covisited[place] = covisits[entry] >= 0
    return offsets, keys, values, is_covisited
