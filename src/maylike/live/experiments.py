"""A/B tests: what the arms are, who is in which, and which tests are running."""

from collections.abc import Mapping, Sequence
from hashlib import blake2b
from math import inf, sqrt
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from maylike.config import Share, refuse_unknown
from maylike.errors import (
    ConfigError,
    ConflictError,
    InputError,
    NotFoundError,
    problem_and_place,
    suggestion,
)
from maylike.evaluation.online import users_needed
from maylike.store.contract import Store, Surface

TOPIC = "experiments"
MOST_ARMS = 8
# The source of a static arm's entries.
STATIC = "static"
# A key that no name can be. It holds the name of each surface's running experiment.
_RUNNING = "/running"

type Metric = Literal["click_through", "conversion", "bounce"]
type Name = Annotated[str, Meta(max_length=64, pattern=r"^\w[\w.-]*$(?!\n)")]
type Text = Annotated[str, Meta(min_length=1, max_length=200)]
type Time = Annotated[int, Meta(ge=0, le=2**53)]


class Arm(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """One way to answer. What is left unset is as it is outside the experiment."""

    name: Name
    # Relative to the other arms' shares.
    share: Annotated[float, Meta(ge=0.001, le=1000)] = 1
    model: Text | None = None
    # "history" leaves out the ranker learned from clicks, and "pooled" leaves out both rankers.
    ranker: Literal["full", "history", "pooled"] = "full"
    rules: bool = True
    without_rules: Annotated[tuple[Text, ...], Meta(max_length=1000)] = ()
    explore: Share | None = None
    # Hot words on the card, and the caller's own order wherever there are candidates.
    static: bool = False
    words: Annotated[tuple[Text, ...], Meta(max_length=100)] = ()

    def __post_init__(self) -> None:
        if self.words and not self.static:
            raise ConfigError(f'Arm "{self.name}" has words, so it needs static = true.')
        if self.without_rules and not self.rules:
            raise ConfigError(f'Arm "{self.name}" has rules = false and without_rules. Keep one.')


class Experiment(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """The first arm is the control. Times are microseconds since 1970 in UTC."""

    name: Name
    surface: Literal["card", "rerank", "similar"] = "card"
    arms: Annotated[tuple[Arm, ...], Meta(min_length=2, max_length=MOST_ARMS)]
    metric: Metric = "click_through"
    planned_users: Annotated[int, Meta(ge=100, le=10**10)] = 20_000
    started: Time | None = None
    stopped: Time | None = None

    def __post_init__(self) -> None:
        if len({arm.name for arm in self.arms}) < len(self.arms):
            raise ConfigError(f'Two arms of "{self.name}" have one name. Give each its own.')
        if self.surface != "card" and any(arm.words for arm in self.arms):
            raise ConfigError(f'Only the card shows words, and "{self.name}" is not on the card.')

    def arm_for(self, user: str) -> Arm:
        """Depends only on the name, the shares and the user. Changing it would spoil every test."""
        hashed = blake2b(f"{self.name}/{user}".encode(errors="surrogatepass"), digest_size=8)
        total = 0.0
        for arm in self.arms:
            total += arm.share
        point = int.from_bytes(hashed.digest()) / 2**64 * total
        for arm in self.arms:
            point -= arm.share
            if point < 0:
                break
        return arm


def read_experiment(fields: Mapping[str, Any], where: str = "experiment") -> Experiment:
    """An experiment from TOML or JSON, checked."""
    refuse_unknown(dict(fields), Experiment, where, noun="field")
    arms = fields.get("arms")
    for arm in arms if isinstance(arms, list) else ():
        if isinstance(arm, dict):
            refuse_unknown(arm, Arm, where, "arms.", "field")
    try:
        return msgspec.convert(fields, Experiment)
    except msgspec.ValidationError as error:
        if isinstance(error.__cause__, ConfigError):
            raise ConfigError(f"{where}: {error.__cause__}") from None
        problem, place = problem_and_place(error)
        if "regex" in problem:
            problem = "A name has only letters, digits, _, . and -, and starts with neither . nor -"
        field = f'cannot use "{place}". ' if place else ""
        raise ConfigError(f"{where}: {field}{problem}.") from None


def start_experiment(store: Store, experiment: Experiment, now: int) -> Experiment:
    # Limits are checked when a struct is read, and not when it is built in Python.
    started = read_experiment(msgspec.to_builtins(replace(experiment, started=now, stopped=None)))

    def start(found: dict[str, Any]) -> dict[str, Any]:
        names = found.get(_RUNNING, {})
        if started.name in found:
            raise ConflictError(
                f'The name "{started.name}" has been used, and its figures are kept under it. '
                "Choose another."
            )
        if other := names.get(started.surface):
            raise ConflictError(
                f'"{other}" is running on the surface "{started.surface}". Stop it first.'
            )
        return {
            started.name: msgspec.to_builtins(started),
            _RUNNING: names | {started.surface: started.name},
        }

    store.edit(TOPIC, [started.name, _RUNNING], start)
    return started


def stop_experiment(store: Store, name: str, now: int) -> Experiment:
    """Stopping an experiment again changes nothing."""
    known = [each.name for each in experiments_in(store.topic(TOPIC))]
    if name not in known:
        advice = suggestion(name, known) if known else "None has been started."
        raise NotFoundError(f'There is no experiment "{name}". {advice}')

    def stop(found: dict[str, Any]) -> dict[str, Any]:
        fields = found[name]
        if fields["stopped"] is not None:
            return {}
        return {
            name: fields | {"stopped": max(now, fields["started"])},
            _RUNNING: {key: each for key, each in found[_RUNNING].items() if each != name},
        }

    store.edit(TOPIC, [name, _RUNNING], stop)
    return msgspec.convert(store.topic(TOPIC)[name], Experiment)


def experiments_in(documents: Mapping[str, Any]) -> list[Experiment]:
    """All those in the documents of `TOPIC`, the latest first."""
    found = [
        msgspec.convert(fields, Experiment)
        for key, fields in documents.items()
        if key != _RUNNING and fields is not None
    ]
    return sorted(found, key=lambda each: (each.started or 0, each.name), reverse=True)


def running(documents: Mapping[str, Any]) -> dict[Surface, Experiment]:
    return {each.surface: each for each in experiments_in(documents) if each.stopped is None}


def planned_users(
    rate: float, lift: float, *, spread: float | None = None, shares: Sequence[float] = (1, 1)
) -> int:
    """The users, in all arms together, who show a relative `lift` of `rate` four times in five.

    `spread` is the rate's standard error times the root of its number of users. It defaults to
    that of one yes or no for each user.
    """
    if not (0 < rate < inf) or (spread is None and rate >= 1):
        raise InputError(f"Cannot plan for a rate of {rate}. Give a fraction, as in 0.05 for 5%.")
    if not (-1 < lift <= 100 and abs(lift * rate) >= 1e-9):
        raise InputError(f"Cannot plan for a lift of {lift}. Give a fraction, as in 0.1 for 10%.")
    if spread is not None and not 0 < spread < 1e9:
        raise InputError(f"Cannot plan for a spread of {spread}. Give a positive number.")
    if not (2 <= len(shares) <= MOST_ARMS and all(0.001 <= share <= 1000 for share in shares)):
        raise InputError(f"An experiment has 2 to {MOST_ARMS} arms, each with a positive share.")
    return users_needed(rate, lift, spread or sqrt(rate * (1 - rate)), shares)
