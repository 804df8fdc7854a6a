"""A model as people look through it: its items, their neighbours, and what it has learned."""

import csv
import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Annotated, Any
from weakref import WeakKeyDictionary

import numpy as np
import polars as pl
from msgspec import Meta, Struct

from maylike.evaluation.explaining import explain, transitions_of
from maylike.experts.places import PlacePopularity
from maylike.kernels.arrays import Floats, Int32s
from maylike.live.asks import Distance, Filter, Id
from maylike.live.snapshot import Variant
from maylike.model import Model
from maylike.reading.cells import as_id

MOST_WORDS = 8
# The embedding's picture also shows this many of the nearest items, whatever the filter.
SURROUNDINGS = 200
# Transitions are listed from this many of the most popular items that match.
MOST_SOURCES = 100
LISTED = 20
# A spreadsheet runs a cell that starts with one of these.
_FORMULA_STARTS = ("=", "+", "-", "@", "＝", "＋", "－", "＠")  # noqa: RUF001


class Listing(Struct):
    """`attributes` are the other cells that its row of the item table has."""

    item: str
    title: str
    attributes: dict[str, Any]


class Listings(Struct):
    """`matches` counts all the items that match, of which these are the most popular."""

    items: list[Listing]
    matches: int


class NeighboursAsk(Struct, frozen=True, forbid_unknown_fields=True):
    item: Id
    k: Annotated[int, Meta(ge=1, le=200)] = 20
    where: Filter = ""
    within_km: Distance | None = None


class Neighbour(Listing):
    score: float
    km: float | None
    point: tuple[float, float]


class Neighbourhood(Struct):
    """Points are on the plane that best shows these vectors, with `source` at the origin."""

    source: Listing
    neighbours: list[Neighbour]
    surroundings: list[tuple[float, float]]


class Step(Struct):
    """`share` of the people who did `after` went on to `comes`."""

    after: str
    comes: str
    share: float
    lift: float | None = None
    users: int | None = None


class Steps(Struct):
    """`journeys` lead from groups and searches, and `next_items` from items."""

    journeys: list[Step]
    next_items: list[Step]


class Favourite(Struct):
    """`over_city` is its share among these people, over its share in the whole city."""

    title: str
    type: str
    share: float
    over_city: float


class Favourites(Struct):
    residents: list[Favourite]
    visitors: list[Favourite]


@dataclass(frozen=True)
class Browser:
    model: Model

    @staticmethod
    def of(variant: Variant) -> Browser:
        """What it has worked out is kept for as long as the variant is served."""
        return _BROWSERS.setdefault(variant, Browser(variant.model))

    def search(self, query: str, k: int) -> Listings:
        """Items with each word in their title, id or group. An item with that very id is first."""
        catalogue = self.model.recommender.catalogue
        found = self._matching(query)
        items = found[catalogue.is_item[found]]
        if (exact := catalogue.demands.number_of_item(query.strip())) is not None:
            items = np.append(exact, items[items != exact])
        return Listings(self._listings(items[:k].tolist()), len(items))

    def neighbourhood(self, ask: NeighboursAsk) -> Neighbourhood:
        model = self.model
        item = as_id(ask.item)
        catalogue = model.recommender.catalogue
        found = model.similar(item, ask.k, where=ask.where, within_km=ask.within_km)
        shown = [item, *(each.item for each in found)]
        around = [each.item for each in model.similar(item, SURROUNDINGS) if each.item not in shown]
        demands = np.array(list(map(catalogue.demands.number_of_item, shown + around)), np.int32)
        points = _flattened(model.similarity.embedding.units[demands])
        source, *others = self._listings(demands[: len(shown)].tolist())
        distances = catalogue.places.km(np.full_like(demands, demands[0]), demands)[1:].tolist()
        neighbours = [
            Neighbour(
                each.item,
                each.title,
                each.attributes,
                result.score,
                None if np.isnan(km) else km,
                point,
            )
            for each, result, km, point in zip(others, found, distances, points[1:], strict=False)
        ]
        return Neighbourhood(source, neighbours, points[len(shown) :])

    def steps(self, query: str) -> Steps:
        """The likeliest transitions from what matches a search."""
        found = self._matching(query)
        is_item = self.model.recommender.catalogue.is_item[found]
        sources = np.append(found[is_item][:MOST_SOURCES], found[~is_item])
        tables = transitions_of(self.model, LISTED, sources)
        return Steps(
            *(
                [Step(*row) for row in tables.get(name, pl.DataFrame()).iter_rows()]
                for name in ("transitions", "next items")
            )
        )

    @cached_property
    def cities(self) -> list[str]:
        recommender = self.model.recommender
        places = recommender.expert(PlacePopularity)
        written = recommender.catalogue.markets.names
        return sorted(written.get(city, city.title()) for city in places.cities()) if places else []

    @cached_property
    def favourites(self) -> Callable[[str], Favourites]:
        def of_city(city: str) -> Favourites:
            tables = explain(self.model, k=LISTED, city=city)
            return Favourites(
                **{who: [Favourite(*row) for row in tables[who].iter_rows()] for who in tables}
            )

        return lru_cache(64)(of_city)

    def _matching(self, query: str) -> Int32s:
        """Demands of every type, the most popular first."""
        texts = self._texts
        for word in query.lower().split()[:MOST_WORDS]:
            texts = texts.filter(pl.col("text").str.contains(word, literal=True))
        return texts["demand"].to_numpy()

    @cached_property
    def _texts(self) -> pl.DataFrame:
        catalogue = self.model.recommender.catalogue
        order = self.model.recommender.by_popularity
        titles = pl.Series(catalogue.titles, dtype=pl.String)
        groups = titles.gather(pl.Series(catalogue.group_of).replace(-1, None))
        parts = catalogue.table["item"], titles, groups
        text = pl.concat_str(parts, separator="\n", ignore_nulls=True).str.to_lowercase()
        return pl.select(demand=pl.Series(order), text=text.gather(order))

    def _listings(self, demands: Sequence[int]) -> list[Listing]:
        catalogue = self.model.recommender.catalogue
        rows = catalogue.table[demands].to_dicts()
        return [
            Listing(
                row["item"],
                catalogue.titles[demand],
                {
                    name: value
                    for name, value in row.items()
                    if value is not None and name not in ("item", "title")
                },
            )
            for demand, row in zip(demands, rows, strict=True)
        ]


_BROWSERS = WeakKeyDictionary[Variant, Browser]()


def as_spreadsheet(found: Neighbourhood) -> str:
    """CSV in which no cell is a formula. Its byte order mark tells Excel that it is UTF-8."""
    names = list(dict.fromkeys(name for each in found.neighbours for name in each.attributes))
    rows: list[list[Any]] = [["source", "rank", "item", "title", "score", "km", *names]]
    for rank, each in enumerate(found.neighbours, 1):
        measures = round(each.score, 4), each.km and round(each.km, 2)
        attributes = map(each.attributes.get, names)
        rows.append([found.source.item, rank, each.item, each.title, *measures, *attributes])
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(map(_inert, row) for row in rows)
    return "\ufeff" + text.getvalue()


def _inert(cell: Any) -> Any:
    if isinstance(cell, list):
        cell = "|".join(map(str, cell))
    is_formula = isinstance(cell, str) and cell.lstrip().startswith(_FORMULA_STARTS)
    return f"'{cell}" if is_formula else cell


def _flattened(vectors: Floats) -> list[tuple[float, float]]:
    """The first two principal components, measured from the first vector."""
    centred = vectors - vectors.mean(axis=0)
    axes = np.linalg.eigh(centred.T @ centred).eigenvectors[:, :-3:-1]
    return [(round(x, 4), round(y, 4)) for x, y in ((vectors - vectors[0]) @ axes).tolist()]
