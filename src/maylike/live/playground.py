"""Answers for an imagined visitor, with their workings. Nothing here reaches a store."""

from collections.abc import Sequence
from typing import Annotated

import numpy as np
import polars as pl
from msgspec import Meta, Struct
from msgspec.structs import asdict

from maylike.config import DemandName
from maylike.data.asking import Asked, ask_few, one_list
from maylike.evaluation.workings import Workings, card_workings, list_workings
from maylike.kernels.arrays import Floats
from maylike.live.answers import Answering
from maylike.live.asks import Context, History, Id, Label, Suggestion
from maylike.model import Model
from maylike.reading.live import check_sizes
from maylike.reading.records import read_history

MOST_SHOWN = 50
LABELS = 5


class PlayAsk(Struct, frozen=True, forbid_unknown_fields=True):
    """`user` only keeps a user from being their own neighbour: no stored event is read."""

    history: History = ()
    context: Context = {}
    user: Id | None = None
    k: Annotated[int, Meta(ge=1, le=MOST_SHOWN)] = 10
    types: Annotated[tuple[DemandName, ...], Meta(min_length=1, max_length=3)] | None = None
    candidates: Annotated[tuple[Id, ...], Meta(max_length=MOST_SHOWN)] = ()


class Explained(Suggestion, kw_only=True):
    """`opinions` are chances, by expert or rule. `parts` are by feature, and add up to how far
    the score is above the average candidate's. Both have the largest first."""

    market: str | None
    opinions: dict[str, float]
    parts: dict[str, float]


class Play(Struct):
    """`intent` is None for a model that has no labels."""

    card: list[Explained]
    reranked: list[Explained]
    intent: list[Label] | None


def play(model: Model, ask: PlayAsk, now: int, withdrawn: Sequence[str] = ()) -> Play:
    """What the model would answer now, with no exploration."""
    recommender = model.recommender
    settings = model.encoder.settings
    check_sizes(ask.history, "history")
    asked = Asked.read(read_history(ask.history, settings), ask.user, None, ask.context, settings)
    asked = asked._replace(time=max(asked.time, now))
    strangers: dict[str, int] = {}
    queries = ask_few(model.encoder, recommender.catalogue.demands, strangers, [asked])
    given = one_list(recommender.catalogue.demands, ask.candidates, strangers)
    answering = Answering(model, strangers)
    markets = recommender.catalogue.table.get_column("market", default=pl.Series())

    def explained(workings: Workings) -> list[Explained]:
        return [
            Explained(
                **asdict(each),
                market=markets[demand] if demand < len(markets) else None,
                opinions=_largest_first(recommender.source_names, chances.clip(max=1)),
                parts=_largest_first(workings.features, effects),
            )
            for each, demand, chances, effects in zip(
                answering.suggestions(workings.cards),
                workings.cards.lists.keys.tolist(),
                workings.chances,
                workings.effects,
                strict=True,
            )
        ]

    exclude = (*model.config.policy.exclude, *withdrawn)
    policy = model.policy({"types": ask.types, "exclude": exclude})
    intent = model.intent_model and answering.intents([asked], LABELS)[0].shown
    return Play(
        explained(card_workings(recommender, queries, ask.k, policy)),
        explained(list_workings(recommender, queries, given)) if ask.candidates else [],
        intent,  # type: ignore[arg-type]
    )


def _largest_first(names: Sequence[str], values: Floats) -> dict[str, float]:
    order = (-np.abs(values)).argsort(kind="stable")[: np.count_nonzero(~np.isnan(values))]
    return {names[each]: float(values[each]) for each in order.tolist()}
