"""New models for a store: trained on its events or brought from elsewhere, and then validated."""

from collections import deque
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import polars as pl

from maylike.batches import schema_of
from maylike.config import ConfigSource
from maylike.data.dataset import Dataset
from maylike.errors import InputError, ModelError, NothingToLearn
from maylike.live.changes import stocked_from
from maylike.live.ledger import Ledger
from maylike.live.validation import LEAST_REQUESTS, shortage, trained_until, validate
from maylike.live.versions import Verdict, Version, Versions
from maylike.model import Model
from maylike.progress import Progress, silent
from maylike.store.contract import Store
from maylike.training.clicks import learn
from maylike.training.impressions import usable_cards
from maylike.training.train import ready_config, train_on, train_whole
from maylike.training.update import update

# The latest events are held out, up to this share of the log and this many.
HELD_OUT = 0.1
MOST_HELD_OUT = 100_000
# The card's ranker learns from about this many of the latest entries that were shown.
MOST_ENTRIES = 2_000_000


class Review(NamedTuple):
    """`version` is None if nothing was trained."""

    version: Version | None
    verdict: Verdict
    promoted: bool

    def __str__(self) -> str:
        if self.version is None:
            return f"{self.verdict.reason} The live model stays."
        fate = "is live" if self.promoted else "is kept, and not live"
        return f"{self.verdict.reason} Model {self.version.name} {fate}."


def retrain(
    versions: Versions,
    now: int,
    config: ConfigSource = None,
    *,
    force: bool = False,
    progress: Progress = silent,
) -> Review:
    """Train afresh with the live model's settings, and promote the result if it passes."""
    name = versions.lineage().live
    live = stocked_from(versions.store, versions.load(name))
    if live.recommender.is_embedding_only:
        raise ModelError("A model from `embed` is renewed with `maylike update` and `promote`.")
    chosen = ready_config([live.config, config], {}, progress)
    ledger = Ledger.of(versions.store, chosen)
    held = min(int(HELD_OUT * len(ledger)), MOST_HELD_OUT)
    cut = max(ledger.time_before(held), trained_until(live))
    active = ledger.active_after(cut)
    if (verdict := shortage(active, cut)) and not force:
        return Review(None, verdict, promoted=False)

    earlier = ledger if verdict else ledger.until(cut)
    if not earlier:
        raise InputError(
            "The store has no history to train on. Give it the model's log with `maylike import`."
        )
    # Going on from the live catalogue keeps the items' attributes.
    known = replace(live.encoder, settings=chosen.data), live.recommender.catalogue
    dataset = Dataset.read(earlier.shards, None, chosen, known)
    if live.summary.intent and not live.summary.intent.is_from_goals:
        candidate = train_on(dataset, chosen, (), progress)
    else:
        candidate = train_whole(dataset, None, chosen, (), progress)
    if verdict is None:
        progress("Validating", 0)
        verdict = validate(candidate, live, active, cut)
        candidate = update(candidate, ledger.shards, progress=progress)
    if candidate.intent_model is None and live.intent_model is not None:
        # Its labels came from a file, which the store lacks.
        intent_model = live.intent_model.adapted(candidate.recommender.catalogue)
        summary = replace(candidate.summary, intent=live.summary.intent)
        candidate = replace(candidate, intent_model=intent_model, summary=summary)
    if live.recommender.rules:
        ruled = replace(candidate.recommender, rules=live.recommender.rules)
        candidate = replace(candidate, recommender=ruled)
    with suppress(NothingToLearn):
        candidate = _with_clicks(candidate, versions.store, ledger, progress)
    return _reviewed(versions, versions.add(candidate, "retrained", now, verdict), name, force)


def offer(
    versions: Versions, model: Model, now: int, *, force: bool = False, serve: bool = True
) -> Review:
    """Validate a model that was trained elsewhere and, if it is to `serve`, promote it."""
    name = versions.lineage().live
    live, candidate = (stocked_from(versions.store, each) for each in (versions.load(name), model))
    ledger = Ledger.of(versions.store, live.config)
    latest = ledger.time_before(MOST_HELD_OUT)
    unseen = max(trained_until(live), trained_until(candidate), latest)
    # A fresh update leaves nothing unseen, and events that it has seen still expose a wrong model.
    for cut in (unseen, latest):
        active = ledger.active_after(cut)
        verdict = shortage(active, cut) or validate(candidate, live, active, cut)
        if verdict.requests >= LEAST_REQUESTS:
            break
    version = versions.add(model, "given", now, verdict)
    if not serve:
        return Review(version, verdict, promoted=False)
    return _reviewed(versions, version, name, force)


def _reviewed(versions: Versions, version: Version, rival: str, force: bool) -> Review:
    verdict = version.verdict
    assert verdict is not None
    # A verdict against one model says nothing of another that has been promoted meanwhile.
    promoted = force or (verdict.passed and versions.lineage().live == rival)
    if promoted:
        versions.promote(version.name, force=force)
    versions.prune()
    return Review(version, verdict, promoted)


def _with_clicks(model: Model, store: Store, ledger: Ledger, progress: Progress) -> Model:
    if "request" not in ledger.shards.tables.first() or not (cards := _cards(store, model)):
        return model
    requests = pl.concat([part["request"] for part in cards]).unique()
    reactions = ledger.where(pl.col("request").is_in(requests.implode())).table
    return learn(model, cards, reactions, progress=progress) if len(reactions) else model


def _cards(store: Store, model: Model) -> list[pl.DataFrame]:
    latest, entries = deque[pl.DataFrame](), 0
    for part in store.cards(signals=True):
        if (usable := usable_cards(part, schema_of(model.recommender))) is not None:
            latest.append(usable)
            entries += len(usable)
        while entries > MOST_ENTRIES:
            entries -= len(latest.popleft())
    return list(latest)
