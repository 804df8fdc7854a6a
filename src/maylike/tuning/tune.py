"""`maylike.tune`."""

import math
import os
from dataclasses import dataclass
from functools import partial
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from maylike.config import Config, ConfigSource
from maylike.data.asking import checked_k
from maylike.data.dataset import Dataset
from maylike.data.overview import Described
from maylike.errors import ConfigError, InputError, suggestion
from maylike.progress import Progress, silent
from maylike.reading.files import Source
from maylike.reading.labels import read_labels
from maylike.training.train import ready_config
from maylike.tuning import spaces
from maylike.tuning.documents import as_toml, own_text, stated
from maylike.tuning.exams import CardExam, SimilarExam, intent_exams, replay_exams
from maylike.tuning.search import Findings, TimeBox, search
from maylike.tuning.spaces import Choice, idle_settings, open_part, value_of, with_choice
from maylike.writing import Formats, write_cell, write_file

SPACES = {"card": spaces.CARD, "similar": spaces.SIMILAR, "intent": spaces.INTENT}
TOML: Formats = {".toml": write_cell}


@dataclass(frozen=True, repr=False)
class Tuning(Described):
    """What a search found. `start` is the defaults, with the user's own settings over them."""

    use: str
    metric: str
    start: Config
    findings: Findings
    requests: int
    users: int
    notes: tuple[str, ...]
    own_text: str

    @property
    def changes(self) -> Choice:
        """The winner's settings if the held-out requests confirmed it, and otherwise none."""
        verdict = self.findings.verdict
        return self.findings.best.changes if verdict and verdict.is_better else {}

    @property
    def config(self) -> Config:
        return with_choice(self.start, self.changes)

    def write(self, path: str | os.PathLike[str]) -> None:
        """Save `config` as TOML, in the user's own words where they gave a file."""
        write_file(pl.DataFrame([as_toml(self.config, self.own_text)]), Path(path), TOML)

    def lines(self) -> list[tuple[str, str]]:
        trials, defaults, verdict = self.findings
        best = self.findings.best
        lines = [
            ("Searched", f"{len(trials):,} configs for {self.use}, by {self.metric}"),
            ("Validation", f"defaults {trials[0].score:.3f}, best {best.score:.3f}"),
            ("Held out", f"{self.requests:,} requests by {self.users:,} users, 95% intervals"),
            ("Held out", f"defaults {defaults}"),
        ]
        if verdict:
            gain = "{:+.4f}, from {:+.4f} to {:+.4f}".format(*verdict.gain)
            lines += [("Held out", f"winner {verdict.winner}"), ("Held out", f"gain {gain}")]
        for name, value in self.changes.items():
            change = f"{name} = {value}, from {value_of(self.start, name)}"
            lines.append(("Changed", change.lower()))
        if not self.changes:
            lines.append(("Kept", f"the defaults, since {self._why_kept()}"))
        return lines

    def _why_kept(self) -> str:
        if self.findings.verdict:
            return "the winner was not surely better on the held-out requests"
        if len(self.findings.trials) == 1:
            return "no other config was measured: allow more minutes"
        if self.findings.best.changes:
            return "the winner diverged when trained afresh"
        return "nothing beat them on validation"


def tune(
    events: Source,
    items: Source | None = None,
    config: ConfigSource = None,
    *,
    minutes: float,
    labels: Source | None = None,
    use: str | None = None,
    trials: int | None = None,
    k: int = 10,
    progress: Progress = silent,
    **settings: Any,
) -> Tuning:
    """Search for better settings for `minutes`, or until `trials` configs are measured.

    `use` is "card", "similar" or "intent". Unset, it is "intent" where `train` would learn that,
    and otherwise "card". Whatever `config` or `settings` states is left as it is.
    """
    _check_limits(minutes, trials)
    box = TimeBox(60 * float(minutes), partial(progress, "Tuning"))
    start, k = ready_config(config, settings, progress), checked_k(k)
    own, text = stated(config) | stated(settings), own_text(config)
    use = _use_of(use, labels is not None, start)

    given = None if labels is None else read_labels(labels, start.data)
    dataset = Dataset.read(events, items, start)
    space = open_part(SPACES[use], start, own | idle_settings(dataset, start))
    if not space:
        raise ConfigError(
            f"The config already states every setting that a search for {use} would try. "
            "Remove those that it may change."
        )
    if use == "intent":
        exams = intent_exams(dataset, given, start)
    else:
        exams = replay_exams(CardExam if use == "card" else SimilarExam, dataset, start, k)
    findings = search(exams, start, space, box, trials or math.inf)
    asked = exams.held_out.users
    users = len(np.unique(asked))
    notes = dataset.overview.notes + exams.notes + (() if use == "intent" else _sampling(dataset))
    return Tuning(use, exams.metric, start, findings, len(asked), users, notes, text)


def _sampling(dataset: Dataset) -> tuple[str, ...]:
    used, events = len(dataset.log.demands), dataset.overview.events
    if used == events:
        return ()
    return (
        f"Tuned on a sample of the users, with {used:,} of the {events:,} events. "
        "Raise sample_events to use more.",
    )


def _check_limits(minutes: object, trials: object) -> None:
    if not (isinstance(minutes, Real) and 0 < float(minutes) < math.inf):
        raise InputError(f"minutes must be a number above 0, and not {minutes!r}.")
    if not (trials is None or (isinstance(trials, Integral) and int(trials) >= 2)):
        raise InputError(f"trials must be a whole number of at least 2, and not {trials!r}.")


def _use_of(use: str | None, has_labels: bool, config: Config) -> str:
    learns_intent = has_labels or bool(config.intent.attribute)
    if use is None:
        return "intent" if learns_intent else "card"
    if use not in SPACES:
        raise InputError(f'There is no use "{use}" to tune for. {suggestion(str(use), SPACES)}')
    if use == "intent" and not learns_intent:
        raise InputError("Tuning for intent needs --labels, or an attribute under [intent].")
    if use != "intent" and has_labels:
        raise InputError(f"Labels play no part in tuning for {use}. Leave out --labels or --use.")
    return use
