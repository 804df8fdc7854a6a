"""Every setting, declared once, and the reading of them from TOML or a mapping."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

import msgspec
import numpy as np
from msgspec import Meta, Struct, StructMeta
from msgspec.structs import replace

from maylike.errors import ConfigError, problem_and_place, suggestion
from maylike.reading.actions import KNOWN_ACTIONS
from maylike.reading.documents import own_spelling, respelled
from maylike.reading.documents import read_toml as read_toml
from maylike.reading.headers import plain_name, spelling_key
from maylike.reading.settings import DataSettings


class EmbeddingSettings(Struct, frozen=True):
    """docs/embeddings.md explains each. Zero switches a filter or a signal off."""

    min_dwell: Annotated[float, Meta(ge=0, le=3600)] = 0
    max_daily_clicks: Annotated[int, Meta(ge=0)] = 0
    min_count: Annotated[int, Meta(ge=1)] = 1
    window: Annotated[int, Meta(ge=1, le=50)] = 3
    shrink: bool = True
    minutes: Annotated[float, Meta(ge=0, le=5_256_000)] = 0
    weighted: bool = True
    booking_weight: Annotated[float, Meta(ge=0, le=100)] = 5
    skipped: Annotated[int, Meta(ge=0, le=100)] = 8
    negatives: Annotated[int, Meta(ge=1, le=100)] = 5
    market_share: Annotated[float, Meta(ge=0, le=1)] = 0
    exponent: Annotated[float, Meta(ge=-1, le=1)] | None = None
    attributes: bool = True
    dim: Annotated[int, Meta(ge=2, le=512)] = 64
    epochs: Annotated[int, Meta(ge=1, le=1000)] | None = None
    learning_rate: Annotated[float, Meta(gt=0, le=10)] = 0.3
    l2: Annotated[float, Meta(ge=0, le=1)] = 0.03
    add_outputs: bool = True
    evidence: Annotated[float, Meta(ge=0, le=2)] = 1.2
    device: Literal["cpu", "cuda"] = "cpu"


# `preset` under [embedding] stands for one of these.
PRESETS = {
    "homestay": {
        "min_dwell": 3, "max_daily_clicks": 200, "min_count": 10, "window": 2, "shrink": False,
        "minutes": 30, "weighted": False, "booking_weight": 5, "skipped": 8, "market_share": 1,
        "exponent": 0.75, "attributes": False, "dim": 64, "epochs": 100, "add_outputs": False,
        "evidence": 0,
    }
}  # fmt: skip


class UpdateSettings(Struct, frozen=True):
    days: Annotated[float, Meta(gt=0, le=36_500)] = 60
    epochs: Annotated[int, Meta(ge=1, le=1000)] | None = None
    # Whether any share of the older events may cease to count.
    forget: bool = False


class RankerSettings(Struct, frozen=True):
    # A name in `rankers.LEARNERS`, or "auto".
    kind: str = "lambdamart"
    # The most trees; training stops earlier when validation stops improving.
    trees: Annotated[int, Meta(ge=1, le=5000)] = 250
    leaves: Annotated[int, Meta(ge=2, le=32)] = 32
    learning_rate: Annotated[float, Meta(gt=0, le=1)] = 0.15
    # How many candidates a request ranks, and the most requests replayed as examples.
    candidates: Annotated[int, Meta(ge=10, le=5000)] = 160
    requests: Annotated[int, Meta(ge=0)] = 60_000


class SequenceSettings(Struct, frozen=True):
    kind: Literal["none", "lstm", "attention"] = "none"
    minutes: Annotated[float, Meta(gt=0, le=100_000)] = 5
    dim: Annotated[int, Meta(ge=16, le=512, multiple_of=16)] = 64
    length: Annotated[int, Meta(ge=2, le=500)] = 50


class IntentSettings(Struct, frozen=True):
    # With no table of labels: the item column that names the label, at any of these actions.
    attribute: str = ""
    goals: tuple[str, ...] = ("book",)
    dim: Annotated[int, Meta(ge=2, le=512)] = 64
    # Whether a page's weight follows the time spent on it, and how lately it was seen.
    dwell: bool = True
    recency: bool = True


type DemandName = Literal["item", "query", "group"]
type Share = Annotated[float, Meta(ge=0, le=0.5)]


class Policy(Struct, frozen=True):
    """What a card may hold. A request can override each; docs/card.md explains them."""

    types: Annotated[tuple[DemandName, ...], Meta(min_length=1)] = ("item",)
    where: str = ""
    allowed: tuple[str, ...] | None = None
    exclude: tuple[str, ...] = ()
    near: (
        tuple[Annotated[float, Meta(ge=-90, le=90)], Annotated[float, Meta(ge=-180, le=180)]] | None
    ) = None
    within_km: Annotated[float, Meta(gt=0)] | None = None
    rivals: tuple[tuple[str, ...], ...] = (("hotel", "homestay"), ("flight",))
    booked_days: Annotated[float, Meta(ge=0)] = 14
    boosts: Annotated[dict[str, Annotated[float, Meta(gt=0, le=1e9)]], Meta(max_length=50)] = {}
    pins: Annotated[dict[str, Annotated[int, Meta(ge=1)]], Meta(max_length=1000)] = {}
    caps: dict[str, Annotated[int, Meta(ge=1, le=10**9)]] = {}
    page: Annotated[int, Meta(ge=1, le=100)] = 1
    explore: Share = 0
    swaps: Share = 0

    def plain(self) -> Policy:
        """For replaying a log. Filters, pins and the like belong to serving."""
        return Policy(rivals=self.rivals, booked_days=self.booked_days)


class Config(Struct, frozen=True):
    seed: Annotated[int, Meta(ge=0, lt=2**31)] = 0
    # Zero is every core. Only one thread gives the same model twice.
    threads: Annotated[int, Meta(ge=0, le=1024)] = 0
    # A longer log is walked in shards of users with about this many events each.
    shard_events: Annotated[int, Meta(ge=100)] = 1_000_000
    # Where the shards live. A `master` URL implies Spark.
    engine: Literal["local", "spark"] = "local"
    master: str = ""
    # Sequence networks, intent and tuning learn from a sample of users with about this many events.
    sample_events: Annotated[int, Meta(ge=100)] = 5_000_000
    # Whether items in the history may be recommended. Unset, the log decides.
    repeats: bool | None = None
    # The names of experts to do without.
    leave_out: tuple[str, ...] = ()
    data: DataSettings = DataSettings()
    embedding: EmbeddingSettings = EmbeddingSettings()
    ranker: RankerSettings = RankerSettings()
    sequence: SequenceSettings = SequenceSettings()
    intent: IntentSettings = IntentSettings()
    policy: Policy = Policy()
    update: UpdateSettings = UpdateSettings()

    def leaves_out(self, name: str) -> bool:
        return spelling_key(name) in map(spelling_key, self.leave_out)

    def lasting(self) -> Config:
        """Without the settings that belong to one run's machine and files."""
        data = replace(self.data, encoding=DataSettings().encoding, skip_bad_rows=False)
        # "plain" says what the columns mean, and a format's name only what these files are.
        data = data if data.format == "plain" else replace(data, format=None)
        embedding = replace(self.embedding, device="cpu")
        return replace(self, threads=0, engine="local", master="", data=data, embedding=embedding)


type ConfigSource = Config | Mapping[str, Any] | str | os.PathLike[str] | None


def read_config(source: ConfigSource | list[ConfigSource] = None, **overrides: Any) -> Config:
    """Settings from TOML files or mappings. Later ones win, section by section; None is unset."""
    where, settings = "config", dict[str, Any]()
    for layer in [*source, overrides] if isinstance(source, list) else [source, overrides]:
        if isinstance(layer, str | os.PathLike):
            where, layer = str(layer), read_toml(Path(layer))
        layer = _in_our_words(_plain(layer or {}), where)
        settings = _merged(settings, _with_preset(layer, where))
    refuse_unknown(settings, Config, where)
    try:
        # Not strict, since people put numbers in quotes.
        return msgspec.convert(settings, Config, strict=False)
    except msgspec.ValidationError as error:
        if isinstance(error.__cause__, ConfigError):
            raise ConfigError(f"{where}: {error.__cause__}") from None
        problem, place = problem_and_place(error)
        raise ConfigError(f'{where}: cannot use the setting "{place}". {problem}.') from None


def _plain(settings: Any) -> dict[str, Any]:
    def builtin(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        raise ConfigError(f"config: cannot use {value!r} as a setting.")

    return dict(msgspec.to_builtins(settings, enc_hook=builtin))


def _in_our_words(layer: dict[str, Any], where: str) -> dict[str, Any]:
    """`Kind = "RankBoost"` is `kind = "rankboost"`, and so with columns and actions."""
    layer = respelled(layer, Config, where)
    if isinstance(ranker := layer.get("ranker"), dict) and isinstance(ranker.get("kind"), str):
        ranker["kind"] = ranker["kind"].strip().lower()
    if not isinstance(data := layer.get("data"), dict):
        return layer
    for setting in ("columns", "item_columns"):
        if isinstance(headers := data.get(setting), dict):
            data[setting] = {plain_name(str(ours)): header for ours, header in headers.items()}
    if isinstance(meanings := data.get("actions"), dict):
        data["actions"] = {text: own_spelling(meanings[text], KNOWN_ACTIONS) for text in meanings}
    return layer


def _with_preset(settings: dict[str, Any], where: str) -> dict[str, Any]:
    """Spell out the shorthands: `ranker = "auto"`, `sequence = "lstm"`, and a preset."""
    for part in ("ranker", "sequence"):
        if isinstance(settings.get(part), str):
            settings |= _in_our_words({part: {"kind": settings[part]}}, where)
    section = settings.get("embedding")
    if not isinstance(section, dict):
        return settings
    if (name := own_spelling(section.pop(own_spelling("preset", section), None), PRESETS)) is None:
        return settings
    if str(name) not in PRESETS:
        raise ConfigError(f'{where}: there is no preset "{name}". {suggestion(str(name), PRESETS)}')
    return _merged({"embedding": PRESETS[name]}, settings)


def _merged(settings: dict[str, Any], overrides: dict[str, Any]) -> dict[str, Any]:
    merged = dict(settings)
    for name, value in overrides.items():
        if isinstance(value, dict) and isinstance(section := settings.get(name, {}), dict):
            merged[name] = _merged(section, value)
        elif value is not None:
            merged[name] = value
    return merged


def _sections(struct: type[Struct]) -> dict[str, Any]:
    """Each field's name, with its type if it is a section, optional or not."""
    return {
        field.name: next(
            (each for each in (field.type, *get_args(field.type)) if isinstance(each, StructMeta)),
            None,
        )
        for field in msgspec.structs.fields(struct)
    }


def refuse_unknown(
    settings: dict[str, Any],
    struct: type[Struct],
    where: str,
    prefix: str = "",
    noun: str = "setting",
) -> None:
    fields = _sections(struct)
    for name, value in settings.items():
        if name not in fields:
            below = [
                f"{own}.{name}"
                for own, inner in fields.items()
                if inner and name in _sections(inner)
            ]
            hint = f'Did you mean "{below[0]}"?' if below else suggestion(name, fields)
            raise ConfigError(f'{where}: there is no {noun} "{prefix}{name}". {hint}')
        if isinstance(value, dict) and (inner := fields[name]):
            refuse_unknown(value, inner, where, f"{prefix}{name}.", noun)
