"""Fits an intent model: choices and calibration on held-out users, then its parts on everyone."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any

import msgspec
import numpy as np

from maylike.config import Config
from maylike.data.catalogue import Catalogue
from maylike.data.queries import Queries
from maylike.embeddings.embedding import Embedding
from maylike.embeddings.schedule import USUAL_EXPONENT, Plan
from maylike.errors import InputError, NothingToLearn
from maylike.intent.bag import FADE, VIEWS, Bag, by_history, tallies
from maylike.intent.blend import blended, fit_blend, log_losses, softmax
from maylike.intent.embedding import SequenceEmbedding
from maylike.intent.examples import Examples, item_column
from maylike.intent.model import IntentModel
from maylike.intent.opinions import BAG, EMBEDDING, OPINIONS, PRIOR, SEQUENCE, add_own_shares
from maylike.intent.outlook import outlook_of
from maylike.intent.pages import Pages, naming_column
from maylike.intent.prior import current_log_prior, overall_log_prior
from maylike.intent.weighing import LEAST_DWELL, Weighing
from maylike.kernels.arrays import Bools, Floats
from maylike.kernels.lanes import aligned_rows
from maylike.kernels.ragged import Ragged
from maylike.kernels.threads import in_parallel, thread_count
from maylike.parts import held
from maylike.progress import Report, part_of, silent
from maylike.sequence.classifier import SequenceClassifier
from maylike.sequence.extra import require_training

HELD_OUT_SHARE = 0.2
# The blend wants this many held-out examples, and gets at most so many examples × labels.
ENOUGH_HELD_OUT, HELD_OUT_CELLS = 1_500, 2_000_000
# A weighing is tried on at most this many examples, and only if this many others can judge it.
TRIAL_EXAMPLES, LEAST_JUDGES = 10_000, 100
HALF_LIFE_PAGES = (2, 4, 8, 16, 32, None)
HALF_LIFE_DAYS = (0.5, 2, 8, 32, None)
# The quantiles of dwell that are tried as its cap.
DWELL_CAPS = (0.5, 0.75, 0.9, 0.98)
# Pre-training passes over about this many events, within these numbers of epochs.
BUDGET, LEAST_EPOCHS, MOST_EPOCHS = 10_000_000, 2, 10
# A longer start takes more labels to overrule.
PRETRAINED_LENGTH = np.float32(4)


@dataclass(frozen=True)
class IntentStudy:
    """How training went. The accuracies are on the held-out examples, and None without any."""

    examples: int
    labels: int
    weighing: Weighing
    is_pretrained: bool
    held_out: int = 0
    accuracy: float | None = None
    prior_accuracy: float | None = None
    sequence: str | None = None
    is_from_goals: bool = False


def pretrained(examples: Examples, catalogue: Catalogue, config: Config) -> Floats:
    """A centred skip-gram vector for each page, from the usable events, or else zeros."""
    log = examples.log.without(~examples.is_usable)
    settings = msgspec.structs.replace(config.embedding, dim=config.intent.dim, evidence=0)
    epochs = min(max(BUDGET // max(len(log.demands), 1), LEAST_EPOCHS), MOST_EPOCHS)
    chosen = msgspec.structs.replace(config, embedding=settings)
    try:
        embedding = Embedding.learn(held(log), catalogue, chosen, Plan(USUAL_EXPONENT, epochs))
    except NothingToLearn:
        return aligned_rows(len(catalogue), settings.dim)
    units = embedding.units.copy()
    units[embedding.known] -= units[embedding.known].mean(axis=0)
    return PRETRAINED_LENGTH * units


def fit_intent(
    examples: Examples,
    catalogue: Catalogue,
    config: Config,
    vectors: Floats | None = None,
    report: Report = silent,
) -> tuple[IntentModel, IntentStudy]:
    """`vectors` are what `pretrained` gives, if the caller has them already."""
    report(0)
    has_sequence = config.sequence.kind != "none"
    if has_sequence:
        require_training()
    vectors = pretrained(examples, catalogue, config) if vectors is None else vectors
    attribute = item_column(config.intent.attribute, config)
    has_attribute = attribute in catalogue.table.columns
    column = attribute if has_attribute else naming_column(catalogue, examples.names)
    whole = _Material(examples, catalogue, config, vectors, column)
    is_check = held_out(examples)

    trial = replace(whole, examples=examples[~is_check][-TRIAL_EXAMPLES:])
    weighing = _choose_weighing(trial, examples[is_check], part_of(report, 0, 3))
    sequence = whole.sequence(is_check, part_of(report, 1, 3)) if has_sequence else None
    folds = list(_folds(examples))
    # A rehearsal for each fold and the model itself share the threads.
    threads = max(thread_count(config.threads) // (len(folds) + 1), 1)
    whole = replace(whole, config=msgspec.structs.replace(config, threads=threads))
    materials = [whole, *(replace(whole, examples=examples[~fold]) for fold in folds)]
    model, *rehearsals = in_parallel(
        lambda each: each.model(weighing), materials, config.threads, part_of(report, 2, 3)
    )
    blend, opinions, labels = model.blend, [], [examples.labels[fold] for fold in folds]
    for rehearsal, fold in zip(rehearsals, folds, strict=True):
        asked = examples[fold].queries()
        opinions.append(rehearsal.opinions(asked, rehearsal.visits(asked)))

    study = IntentStudy(len(examples), len(examples.names), weighing, bool(vectors.any()))
    if labels:
        heard, truth = np.concatenate(opinions, axis=1), np.concatenate(labels)
        blend = fit_blend(heard, truth, blend)
        if sequence:
            # A network is trained once, so only the first fold is fresh to it.
            heard, truth = opinions[0], labels[0]
            heard[SEQUENCE] = sequence.logits(examples[is_check].queries()) - sequence.prior
            both = np.stack([blended(heard, blend), heard[SEQUENCE]])
            others, own = fit_blend(both, truth, np.array([1, 0], np.float32))
            blend *= others
            blend[SEQUENCE] = own
        study = replace(
            study,
            held_out=len(truth),
            accuracy=float((blended(heard, blend).argmax(axis=1) == truth).mean()),
            prior_accuracy=float((heard[PRIOR].argmax(axis=1) == truth).mean()),
            sequence=config.sequence.kind if has_sequence else None,
        )
    return replace(model, blend=blend, sequence=sequence), study


def held_out(examples: Examples) -> Bools:
    most = HELD_OUT_CELLS / len(examples.names)
    return examples.latest_users(min(HELD_OUT_SHARE, most / len(examples)))


def _folds(examples: Examples) -> Iterator[Bools]:
    """The held-out users, and then earlier and earlier ones while there are too few."""
    taken = held_out(examples)
    if taken.any():
        yield taken
    enough = min(ENOUGH_HELD_OUT, HELD_OUT_CELLS / len(examples.names) / 2)
    for share in np.arange(2 * HELD_OUT_SHARE, 1.01, HELD_OUT_SHARE):
        fold = examples.latest_users(share) & ~taken
        if taken.sum() < enough and fold.any():
            yield fold
            taken = taken | fold


@dataclass(frozen=True)
class _Material:
    """Some examples, and all else that the parts of a model are fitted from."""

    examples: Examples
    catalogue: Catalogue
    config: Config
    vectors: Floats
    column: str | None

    @cached_property
    def queries(self) -> Queries:
        return self.examples.queries()

    @cached_property
    def pages(self) -> Pages:
        past = self.queries.histories
        is_seen = np.count_nonzero(self.vectors, axis=1) > 0
        is_seen[past.demands[past.shows_interest]] = True
        return Pages.of(self.catalogue, is_seen, self.examples.names, self.column)

    @cached_property
    def log_prior(self) -> Floats:
        return overall_log_prior(self.examples.labels, len(self.examples.names))

    def bag(self, visits: Ragged, views: int = VIEWS) -> Bag:
        random = np.random.default_rng(self.config.seed)
        fade = FADE if self.config.intent.recency else 1.0
        data = visits, self.examples.labels, self.log_prior, self.pages
        return Bag.fit(*data, random, fade, views, self.config.threads)

    def visits(self, weighing: Weighing) -> Ragged:
        return weighing.visits(self.queries.histories, self.pages.is_known)

    def sequence(self, is_check: Bools, report: Report) -> SequenceClassifier:
        if not is_check.any():
            raise InputError(
                f"{len(is_check):,} examples are too few to hold any out, which a sequence model "
                "needs. Give more labels, or leave out --sequence."
            )
        labels, classes = self.examples.labels, len(self.examples.names)
        return SequenceClassifier.fit(
            self.queries, labels, classes, is_check, self.catalogue, self.config, report
        )

    def model(self, weighing: Weighing) -> IntentModel:
        """With no network, and a blend that is only a guess."""
        pages, labels, names = self.pages, self.examples.labels, self.examples.names
        visits, dim = self.visits(weighing), self.config.intent.dim
        start = np.pad(self.vectors, ((0, len(pages.is_learned) - len(self.vectors)), (0, 0)))
        random = np.random.default_rng(self.config.seed)
        return IntentModel(
            names,
            current_log_prior(labels, len(names)),
            weighing,
            pages,
            SequenceEmbedding.fit(visits, labels, self.log_prior, pages.parts, start, dim, random),
            dim,
            self.bag(visits),
            outlook_of(visits, labels, self.log_prior, pages.trained),
            _first_blend(),
        )


def _first_blend() -> Floats:
    blend = np.zeros(len(OPINIONS), np.float32)
    blend[[PRIOR, EMBEDDING, BAG]] = 1, 0.5, 0.5
    return blend


def _choose_weighing(trial: _Material, checks: Examples, report: Report) -> Weighing:
    """Choose each setting in turn, by the held-out loss of the opinions that are quick to fit."""
    usual_dwell, choices = _choices(trial)
    middles = {name: values[len(values) // 2] for name, values in choices.items()}
    best = Weighing(usual_dwell, **middles)
    if len(checks) < LEAST_JUDGES:
        return best
    asked, pages, log_prior = checks.queries().histories, trial.pages, trial.log_prior

    @cache
    def loss(weighing: Weighing) -> float:
        visits = weighing.visits(asked, pages.is_known)
        bag = trial.bag(trial.visits(weighing), views=1)
        opinions = np.zeros((5, len(checks), len(log_prior)), np.float32)
        opinions[0] = log_prior
        opinions[1] = tallies(by_history(bag.cues(visits, pages), visits), bag.votes, bag.classes)
        add_own_shares(visits, pages.named, opinions[2:])
        weights = fit_blend(opinions, checks.labels, np.array([1, 1, 0, 0, 0], np.float32))
        return float(log_losses(softmax(blended(opinions, weights)), checks.labels).mean())

    for done, (name, values) in enumerate(choices.items()):
        best = descend([replace(best, **{name: value}) for value in values], loss)
        report((done + 1) / len(choices))
    return best


def _choices(trial: _Material) -> tuple[float, dict[str, tuple[Any, ...]]]:
    """The usual dwell, and the values to try for each setting that the log and config allow."""
    past, settings = trial.queries.histories, trial.config.intent
    dwell = past.dwell[past.shows_interest & (past.dwell >= 0)].clip(LEAST_DWELL)
    choices: dict[str, tuple[Any, ...]] = {}
    if settings.recency:
        choices["half_life_pages"] = HALF_LIFE_PAGES
        if past.has_times:
            choices["half_life_days"] = HALF_LIFE_DAYS
    if not (settings.dwell and len(dwell)):
        return 1, choices
    choices["dwell_cap"] = (None, *np.unique(np.quantile(dwell, DWELL_CAPS)).tolist())
    return float(np.median(dwell)), choices


def descend[Value](values: Sequence[Value], loss: Callable[[Value], float]) -> Value:
    """Walk from the middle of some ordered values for as long as the loss falls."""
    place, loss = len(values) // 2, cache(loss)
    for step in (-1, 1):
        while 0 <= place + step < len(values) and loss(values[place + step]) < loss(values[place]):
            place += step
    return values[place]
