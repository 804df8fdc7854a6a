"""The user's own settings, and the TOML file that holds them with the tuned ones."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import msgspec

from maylike.config import Config, ConfigSource, read_config, read_toml
from maylike.errors import needing
from maylike.reading.documents import own_spelling, respelled

with needing("tune", "Tuning"):
    import tomlkit


def stated(source: ConfigSource) -> set[str]:
    """The names of the settings that a source spells out. A preset's are only a start."""
    if isinstance(source, Config):
        return set(differences(Config(), source))
    given = read_toml(Path(source)) if isinstance(source, str | os.PathLike) else source or {}
    plain = respelled(msgspec.to_builtins(given, enc_hook=str), Config, "config")
    return {name for name, value in _flat(plain) if value is not None}


def differences(old: Config, new: Config) -> dict[str, Any]:
    before = dict(_flat(msgspec.to_builtins(old)))
    return {name: value for name, value in _flat(msgspec.to_builtins(new)) if value != before[name]}


def own_text(source: ConfigSource) -> str:
    if isinstance(source, str | os.PathLike):
        return Path(source).read_text(encoding="utf-8-sig")
    return ""


def as_toml(config: Config, own: str) -> str:
    """The text `own`, comments and all, with whatever more it takes to say `config`."""
    document: Any = tomlkit.parse(own)
    said = read_config(document.unwrap())
    for name, value in differences(said.lasting(), config.lasting()).items():
        section, _, setting = name.rpartition(".")
        section = section and own_spelling(section, document)
        if isinstance(short := document.get(section), str):
            # `ranker = "auto"` has no room for another setting.
            del document[section]
            document[section] = {"kind": str(short)}
        if section and section not in document:
            document[section] = tomlkit.table()
        table = document[section] if section else document
        table[own_spelling(setting, table)] = value
    return tomlkit.dumps(document)


def _flat(settings: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    for name, value in settings.items():
        if isinstance(value, Mapping):
            yield from ((f"{name}.{setting}", inner) for setting, inner in value.items())
        else:
            yield name, value
