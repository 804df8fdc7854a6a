"""`maylike.explain`: what a model has learned, and why one user gets their card."""

from typing import Any

import numpy as np
import polars as pl

from maylike.data.asking import ask_one, checked_k
from maylike.errors import InputError, suggestion
from maylike.experts.journeys import ACTIONS, Journeys
from maylike.experts.places import PlacePopularity
from maylike.experts.transitions import Transitions
from maylike.kernels.arrays import Floats
from maylike.kernels.ragged import Ragged, rows_of
from maylike.model import Model
from maylike.opinions import POOLED_SIGNALS, card_signals
from maylike.rankers import Evidence, Ranker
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
    return _transitions(model, k) if city is None else _for_city(model, city, k)


def _transitions(model: Model, k: int) -> dict[str, pl.DataFrame]:
    catalogue, tables = model.recommender.catalogue, {}
    titles = pl.Series(catalogue.titles)
    if journeys := model.recommender.expert(Journeys):
        links = journeys.links.take(journeys.behaviours)
        sources, users = journeys.behaviours[links.owners], journeys.anchors[links.owners]
        own, other = catalogue.group_of[sources // ACTIONS], catalogue.group_of[links.keys]
        is_news = (
            (users >= LEAST_USERS)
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
        links = transitions.successors
        links = links.where(
            (links.keys != links.owners)
            & catalogue.is_item[links.keys]
            & catalogue.is_item[links.owners]
        )
        best = (-links.values[:, 1]).argsort(kind="stable")[:k]
        columns = {
            "after": titles.gather(links.owners[best]),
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
    draft = recommender.draft(queries, k, chosen, None)
    cards, panel, shown = recommender.cards(queries, draft), recommender.panel, draft.entries
    titles = pl.Series(
        [recommender.catalogue.titles[each] for each in cards.lists.keys.tolist()], dtype=pl.String
    )
    card = pl.DataFrame({"rank": np.arange(len(shown)) + 1, "demand": titles})

    chances = np.full((len(draft.scores), len(recommender.source_names)), np.nan, np.float32)
    for index, ((lists, _), (scale, power)) in enumerate(
        zip(panel.propose(queries), panel.trust, strict=True)
    ):
        chances[shown, index] = (
            scale * rows_of(lists.values, lists.find(cards.lists))[:, 0] ** power
        )
    chances[draft.opinions.rows, len(panel.experts) + draft.opinions.rules] = draft.opinions.chances

    signals, score = draft.candidates.lists.values, recommender.score(draft.candidates, chosen)
    parts = _parts(recommender.ranker_for(chosen), signals, panel.columns, score, "pool")
    parts["rules"] = draft.history_scores - score
    if learned := recommender.card_ranker_for(chosen):
        rows = card_signals(
            signals,
            draft.history_scores,
            recommender.recorded(draft.opinions),
            learned.click_rates,
            learned.own_columns,
        )
        names = (
            *panel.columns,
            *POOLED_SIGNALS,
            *(f"rule:{each}" for each in learned.rule_ids[: learned.own_columns]),
        )
        kept = 0 if isinstance(learned.ranker, Evidence) else learned.history_share
        parts = {name: kept * values for name, values in parts.items()}
        for name, values in zip(names, learned.ranker.contributions(rows).T, strict=True):
            parts[name] = parts.get(name, 0) + values
    parts["boosts"] = draft.scores - sum(parts.values())
    # A score only means anything beside the other candidates'.
    effects = np.nan_to_num(np.column_stack([*parts.values()]))
    effects = (effects - effects.mean(axis=0))[shown]
    features = _long(
        card, [*parts], np.where(np.abs(effects) > 1e-4, effects, np.nan), "feature", "effect"
    )
    share = pl.col("effect").abs() / pl.col("effect").abs().sum().over("rank")
    return {
        "card": card.with_columns(
            score=cards.lists.values[:, 0],
            reason=pl.Series([*map(recommender.explain, cards.reasons.tolist())], dtype=pl.String),
        ),
        "opinions": _long(card, recommender.source_names, chances[shown], "expert", "chance"),
        "features": features.with_columns(share=share),
    }


def _parts(
    ranker: Ranker | None, signals: Floats, names: tuple[str, ...], score: Floats, rest: str
) -> dict[str, Floats]:
    parts = {} if ranker is None else dict(zip(names, ranker.contributions(signals).T, strict=True))
    return {rest: score - sum(parts.values()), **parts}


def _long(
    card: pl.DataFrame, names: list[str], values: Floats, label: str, measure: str
) -> pl.DataFrame:
    rows, columns = (~np.isnan(values)).nonzero()
    table = card[rows].with_columns(
        pl.Series(label, names).gather(columns), pl.Series(measure, values[rows, columns])
    )
    return table.sort("rank", -pl.col(measure).abs())
