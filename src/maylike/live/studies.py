"""How a kept model was trained, read from its manifest without opening its arrays."""

from typing import Any

import msgspec
from msgspec import Struct

from maylike import bundle
from maylike.live.versions import Versions
from maylike.summary import Summary

# Where a manifest's recommender keeps each ranker.
_RANKERS = {
    "Ranker": ("ranker",),
    "Ranker for groups": ("wide_ranker",),
    "Ranker for lists": ("reranker", "ranker"),
    "Ranker from clicks": ("card_ranker", "ranker"),
}


class Curve(Struct):
    """The loss after each `step`. A list is empty where that loss was not measured."""

    name: str
    step: str
    training: list[float]
    validation: list[float]


class Training(Struct):
    """`lines` are the labelled sentences of the training summary."""

    events: int
    users: int
    items: int
    lines: list[tuple[str, str]]
    curves: list[Curve]


def training_of(versions: Versions, name: str) -> Training:
    _, contents = bundle.peek(versions.folder / versions.lineage().named(name).name)
    summary = msgspec.convert(contents["summary"], Summary)
    curves = []
    if summary.embedding and (epochs := summary.embedding.losses):
        checked = [each.validation for each in epochs if each.validation is not None]
        curves.append(Curve("Embedding", "epoch", [each.training for each in epochs], checked))
    for label, path in _RANKERS.items():
        ranker: Any = contents["recommender"]
        for key in path:
            ranker = ranker.get(key) or {}
        if losses := ranker.get("losses"):
            curves.append(Curve(label, "round", [], losses))
    log = summary.log
    return Training(log.events, log.users, log.items, summary.lines(), curves)
