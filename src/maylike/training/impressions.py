"""Logged cards, joined to the clicks that they led to."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import polars as pl

from maylike.batches import schema_of
from maylike.errors import InputError
from maylike.kernels.arrays import Array, Bools, Doubles, Int64s
from maylike.model import Model
from maylike.reading.events import events_of
from maylike.reading.files import Source, expand, is_store
from maylike.reading.pieces import Piece, read_pieces
from maylike.store import open_store
from maylike.training.clicked import NO_CLICK, demands_named, group_members

type CardSource = pl.DataFrame | str | Path | Sequence[pl.DataFrame | str | Path]

_NEEDED = (
    "request", "user", "rank", "item", "type", "schema", "inclusion", "open", "explorer",
    "explorable", "rules", "rule_chances", "rule_targets", "history_score", "signals",
)  # fmt: skip
# Attention is taken to fall as rank to minus a power: this one, give or take, until measured.
USUAL_POWER, POWER_SPREAD = 0.6, 0.3


def read_impressions(model: Model, cards: CardSource, events: Source | None) -> pl.DataFrame:
    """The cards, with `clicked` from their own column or from events that name their `request`.

    A store's own events stand in if none are given.
    """
    parts = [cards] if isinstance(cards, pl.DataFrame | str | Path) else cards
    if stores := [part for part in parts if is_store(part)]:
        events = stores if events is None else events
    try:
        schema = schema_of(model.recommender)
        found = (usable_cards(frame, schema) for part in parts for frame in _frames(part))
        if not (frames := [frame for frame in found if frame is not None]):
            raise InputError(
                "None of the logged cards has this model's signals. Serve the model first."
            )
        table = pl.concat(frames, how="diagonal_relaxed" if stores else "diagonal")
        table.select(_NEEDED)
    except (pl.exceptions.PolarsError, ValueError) as error:
        if isinstance(error, InputError):
            raise
        raise InputError(
            "These are not one model's logged cards. Write them with `recommend --log`, or "
            f"recommend_batch(logged=True). {str(error).splitlines()[0]}"
        ) from None
    table = table.unique(["request", "rank"], keep="first").sort("request", "rank")
    if events is not None:
        return table.with_columns(clicked=_clicks(model, table, events))
    if table.schema.get("clicked", pl.String) == pl.String:
        raise InputError(
            'Say what was clicked: give the events, or a true-or-false "clicked" column.'
        )
    return table.with_columns(pl.col("clicked").cast(pl.Boolean).fill_null(False))


def _frames(part: pl.DataFrame | str | Path) -> Iterator[pl.DataFrame]:
    if isinstance(part, pl.DataFrame):
        yield part
    elif is_store(part):
        with open_store(part, create=False) as store:
            yield from store.cards(signals=True)
    else:
        yield from map(pl.read_parquet, expand(Path(part)))


def usable_cards(cards: pl.DataFrame, schema: str) -> pl.DataFrame | None:
    """A service logs every surface and every model together, and visitors with no id."""
    if "surface" not in cards.columns:
        return cards
    if "signals" not in cards.columns:
        return None
    kept = cards.filter(pl.col("signals").is_not_null(), surface="card", schema=schema)
    return kept.with_columns(pl.col("user").fill_null(pl.col("request"))) if len(kept) else None


@dataclass
class _OnCards:
    """Keeps only the events that name one of these requests, however long the log."""

    requests: pl.Series
    pieces: list[Piece] = field(default_factory=list)

    def append(self, piece: Piece) -> None:
        is_named = pl.col("request").is_in(self.requests.implode())
        table = piece.table.filter(is_named) if "request" in piece.table else piece.table.clear()
        self.pieces.append(Piece(table, piece.findings))


def _clicks(model: Model, cards: pl.DataFrame, events: Source) -> pl.Series:
    """A click on a group's member counts for the group."""
    requests = cards["request"].unique()
    kept, found = read_pieces(events, model.config.data, lambda: _OnCards(requests))
    log = events_of(kept.pieces, found, "any").table
    if "request" not in log.columns:
        raise InputError('The events need a "request" column, naming the card that led to each.')
    acts = log.filter(~pl.col("action").is_in(NO_CLICK)).drop_nulls("request")
    clicks = demands_named(acts, group_members(model.recommender.catalogue), "request").unique()
    joined = cards.select("request", "type", "item").join(
        clicks.with_columns(clicked=True),
        ["request", "type", "item"],
        "left",
        maintain_order="left",
    )
    return joined["clicked"].fill_null(False)


def attention(impressions: pl.DataFrame, errors: float = 0) -> Doubles:
    """How much each row's slot is looked at, where the mean slot is 1.

    Only insertions can tell, since their slots are drawn at random. `errors` makes the fall
    steeper than the likeliest by that many standard errors.
    """
    ranks = impressions["rank"].to_numpy().astype(np.float64)
    is_random = impressions["explorer"].is_not_null().to_numpy()
    clicked = impressions["clicked"].to_numpy()[is_random]
    power, error = slot_power(ranks[is_random], clicked, np.zeros(len(clicked), np.int64))
    curve = ranks ** -(power + errors * error)
    return curve / curve.mean() if len(curve) else curve


def slot_power(ranks: Array, clicked: Bools, peers: Int64s) -> tuple[float, float]:
    """The power of the rank by which clicks fall, and its standard error.

    `peers` numbers sets of rows that would be clicked equally often if they were in one slot.
    """
    # Late, since it is slow to import and most commands do not need it.
    from scipy.special import softmax

    logs, clicks = np.log(ranks), np.bincount(peers, clicked)

    def belief(power: float) -> float:
        looks = np.bincount(peers, np.exp(-power * logs))
        fit = -power * logs[clicked].sum() - clicks @ np.log(looks + 1e-9)
        return float(fit - ((power - USUAL_POWER) / POWER_SPREAD) ** 2 / 2)

    powers = np.linspace(0, 2, 101)
    chances = softmax([belief(power) for power in powers])
    mean = float(chances @ powers)
    return mean, float(np.sqrt(chances @ (powers - mean) ** 2))
