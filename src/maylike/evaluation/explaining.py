"""`maylike.explain`: what a model has learned, and why one user gets their card."""

from typing import Any

import numpy as np
import polars as pl

from maylike.data.asking import ask_one, checked_k
from maylike.errors import InputError, suggestion
from maylike.evaluation.workings import card_workings
from maylike.experts.journeys import ACTIONS, Journeys
from maylike.experts.places import PlacePopularity
from maylike.experts.transitions import Transitions
from maylike.kernels.arrays import Floats, Int32s
from maylike.kernels.ragged import Ragged
from maylike.model import Model
from maylike.reading.actions import KNOWN_ACTIONS

# A behaviour needs this many users to be listed.
LEAST_USERS = 20


def explain(
    model: Model, history: Any = None, k: int = 10, *, city: str | None = None, **request: Any
) -> dict[str, pl.DataFrame]:
    """Tables by name: for a history, for a city, or with neither for the whole model.

    `request` holds the other arguments of `Model.recommend`.
    """
    k = checked_k(k)
    if history is not None:
        return _for_user(model, history, k, **request)
    return transitions_of(model, k) if city is None else _for_city(model, city, k)


def transitions_of(model: Model, k: int, after: Int32s | None = None) -> dict[str, pl.DataFrame]:
    """The likeliest steps from any demand, or from those `after`."""
    catalogue, tables = model.recommender.catalogue, {}
    after = np.arange(len(catalogue), dtype=np.int32) if after is None else after
    titles = pl.Series(catalogue.titles)
    if journeys := model.recommender.expert(Journeys):
        links = journeys.links.take(journeys.behaviours)
        sources, users = journeys.behaviours[links.owners], journeys.anchors[links.owners]
        own, other = catalogue.group_of[sources // ACTIONS], catalogue.group_of[links.keys]
        is_news = (
            (users >= LEAST_USERS)
            & np.isin(sources // ACTIONS, after)
            & (links.keys != sources // ACTIONS)
            & ((own != other) | (own < 0))
        )
        best = np.where(is_news, -links.values[:, 0], np.inf).argsort(kind="stable")[
            : min(k, is_news.sum())
        ]
        wish = f"within {journeys.days:.3g} days want" if journeys.days else "later want"
        deeds = [journeys.describe(each) for each in sources[best].tolist()]
        columns = {"people who": pl.Series(deeds, dtype=pl.String), wish: titles[links.keys[best]]}
        tables["transitions"] = pl.DataFrame(columns).with_columns(
            share=links.values[best, 0],
            lift=links.values[best, 1],
            users=users[best].round().astype(int),
        )
        if "kind" in catalogue.table.columns:
            kinds = dict(
                zip(catalogue.codes("kind").tolist(), catalogue.table["kind"], strict=True)
            )
            rows = [
                (KNOWN_ACTIONS[action], kinds[first], kinds[then], float(rate))
                for (action, first, then), rate in np.ndenumerate(journeys.templates)
                if first != then and rate > 0
            ]
            header = ["action", "on a kind in X", "then a kind in X", "share"]
            tables["templates"] = (
                pl.DataFrame(rows, header, orient="row").sort("share", descending=True).head(k)
            )
    if transitions := model.recommender.expert(Transitions):
        # An item that is newer than the training has no list.
        items = after[catalogue.is_item[after] & (after < transitions.successors.size)]
        links = transitions.successors.take(items)
        links = links.where((links.keys != items[links.owners]) & catalogue.is_item[links.keys])
        best = (-links.values[:, 1]).argsort(kind="stable")[:k]
        columns = {
            "after": titles.gather(items[links.owners[best]]),
            "comes": titles.gather(links.keys[best]),
        }
        tables["next items"] = pl.DataFrame(columns | {"share": links.values[best, 1]})
    return tables


def _for_city(model: Model, city: str, k: int) -> dict[str, pl.DataFrame]:
    places, catalogue = model.recommender.expert(PlacePopularity), model.recommender.catalogue
    if places is None:
        raise InputError('This model knows no cities: its log had no "city" column.')
    if places.path(city.lower(), None, None, None)[2] < 0:
        raise InputError(
            f'The log has nobody in "{city}". {suggestion(city, places.cities()[:200])}'
        )
    demands, tables = catalogue.offered.nonzero()[0], {}
    everything = Ragged.of(np.array([len(demands)]), demands)
    for name, is_resident in (("residents", True), ("visitors", False)):
        rates = places.rates(
            np.array([places.path(city.lower(), is_resident, None, None)], np.int32), everything
        )
        columns = {"demand": pl.Series(catalogue.titles), "type": pl.Series(catalogue.type_names)}
        table = pl.DataFrame(columns)[demands].with_columns(
            share=rates[:, 1], over_city=rates[:, 1] / rates[:, 0]
        )
        ranked = table.sort("type", "share", descending=[False, True], maintain_order=True)
        tables[name] = ranked.filter(pl.int_range(pl.len()).over("type") < k)
    return tables


def _for_user(
    model: Model,
    history: Any,
    k: int,
    user: Any = None,
    time: Any = None,
    context: Any = None,
    **policy: Any,
) -> dict[str, pl.DataFrame]:
    recommender, chosen = model.recommender, model.policy(policy)
    queries = ask_one(
        model.encoder, recommender.catalogue.demands, {}, history, user, time, context
    )
    cards, chances, names, effects = card_workings(recommender, queries, k, chosen)
    titles = pl.Series(
        [recommender.catalogue.titles[each] for each in cards.lists.keys.tolist()], dtype=pl.String
    )
    card = pl.DataFrame({"rank": np.arange(len(titles)) + 1, "demand": titles})
    features = _long(card, names, effects, "feature", "effect")
    share = pl.col("effect").abs() / pl.col("effect").abs().sum().over("rank")
    return {
        "card": card.with_columns(
            score=cards.lists.values[:, 0],
            reason=pl.Series([*map(recommender.explain, cards.reasons.tolist())], dtype=pl.String),
        ),
        "opinions": _long(card, recommender.source_names, chances, "expert", "chance"),
        "features": features.with_columns(share=share),
    }


def _long(
    card: pl.DataFrame, names: list[str], values: Floats, label: str, measure: str
) -> pl.DataFrame:
    rows, columns = (~np.isnan(values)).nonzero()
    table = card[rows].with_columns(
        pl.Series(label, names).gather(columns), pl.Series(measure, values[rows, columns])
    )
    return table.sort("rank", -pl.col(measure).abs())
