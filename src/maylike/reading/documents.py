"""TOML as people type it, for the config, rules and experiments."""

import re
import tomllib
import unicodedata
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

from msgspec import Struct, inspect

from maylike.errors import ConfigError, suggestion
from maylike.reading.headers import spelling_key
from maylike.reading.limits import is_too_deep, nesting_error
from maylike.reading.sheets import quoted

LARGEST_TOML = 5_000_000
# The parser's time and memory grow with the square of a dotted key's length.
_DEEP_KEY = re.compile(r"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){200}""")

# What a line that TOML refuses may hold, and what to write instead. The first that fits is shown.
_SLIPS = {
    r"^\s*```": "Remove the lines of backticks.",
    r"[=\[,{]\s*[“”„\u2018’«]|[“”’»]\s*$": 'Replace the curly quotes with straight ones (").',
    r'"[^"]*\\': "Put text that has a backslash in single quotes.",
    r"=\s*(True|False|TRUE|FALSE)\b": "Write true and false in lower case.",
    r"=\s*-?\d[\d.]*[, ]\d": "Write a number as 1234.5, with no commas or spaces.",
    r"=\s*\d+[./-]\d+[./-]\d": "Write a date as 2026-03-14.",
    r"^\s*[\w.]+\s*:": "Write name = value.",
    r"=\s*$": "Give it a value, or remove the line.",
    r"=\s*\[?\s*(?!true|false)[^\W\d]": "Put text in quotes.",
}


def read_toml(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > LARGEST_TOML:
            raise ConfigError(f"{path} is over the limit of {LARGEST_TOML // 10**6} MB.")
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise ConfigError(f"{path}: cannot read the file: {error.strerror}.") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise ConfigError(
            f"{path}, line {line}: the text is not UTF-8, as TOML must be.\n"
            "Save the file as UTF-8; --encoding is for tables."
        ) from None
    too_deep = ConfigError(str(nesting_error(str(path))))
    if _DEEP_KEY.search(text):
        raise too_deep
    try:
        document = tomllib.loads(text)
    except RecursionError:
        raise too_deep from None
    except ValueError as error:
        cause = _cause(text, str(error))
        raise ConfigError(f"{path}: the file must be TOML. {error}.{cause}") from None
    if is_too_deep(list(document.values())):
        raise too_deep
    return document


def _cause(text: str, message: str) -> str:
    """The line that the parser's message points at, and its likely fault."""
    found = re.search(r"at line (\d+), column (\d+)", message)
    if not found and "at end of document" not in message:
        return ""
    line = text.split("\n")[int(found[1]) - 1] if found else text.rstrip("\n").rpartition("\n")[2]
    culprit = line[int(found[2]) - 1 :][:1] if found else ""
    line = line[:300]
    advice = next((advice for slip, advice in _SLIPS.items() if re.search(slip, line)), "")
    if not culprit.isascii() and unicodedata.category(culprit)[0] in "ZCPS":
        name = unicodedata.name(culprit, "hidden character").lower()
        advice = f"It has a {name} (U+{ord(culprit):04X}): type the plain character instead."
    return f"\nThe line is {quoted(line.strip(' '))}. {advice}".rstrip()


def respelled(fields: dict[str, Any], struct: type[Struct], where: str) -> dict[str, Any]:
    """With names and choices as `struct` spells them, and a lone word as a list of one.

    As in headers, letter case, spaces and punctuation do not matter. An unknown name stays.
    """
    return _respelled(fields, _shape_of(struct), where, "")


def own_spelling(word: Any, choices: Iterable[str]) -> Any:
    """The choice that `word` spells in another way, or else `word`."""
    if not isinstance(word, str):
        return word
    return next((each for each in choices if spelling_key(each) == spelling_key(word)), word)


@cache
def _shape_of(struct: type[Struct]) -> inspect.Type:
    return inspect.type_info(struct)


def _respelled(value: Any, shape: inspect.Type, where: str, place: str) -> Any:
    if isinstance(shape, inspect.UnionType):
        shapes = [each for each in shape.types if not isinstance(each, inspect.NoneType)]
        return _respelled(value, shapes[0], where, place) if len(shapes) == 1 else value
    if isinstance(shape, inspect.StructType) and isinstance(value, dict):
        return _respelled_section(value, shape, where, place)
    if isinstance(shape, inspect.VarTupleType) and isinstance(value, str | list | tuple):
        values = [value] if isinstance(value, str) else value
        return [_respelled(each, shape.item_type, where, place) for each in values]
    if isinstance(shape, inspect.LiteralType) and isinstance(value, str):
        choices = list(map(str, shape.values))
        if (choice := own_spelling(value, choices)) not in choices:
            raise ConfigError(
                f'{where}: "{place}" cannot be {quoted(value)}. {suggestion(value, choices)}'
            )
        return choice
    return value


def _respelled_section(
    section: dict[str, Any], shape: inspect.StructType, where: str, place: str
) -> dict[str, Any]:
    shapes = {field.name: field.type for field in shape.fields}
    fields: dict[str, Any] = {}
    for given, value in section.items():
        name = given if given in shapes else own_spelling(given, shapes)
        path = f"{place}.{name}".lstrip(".")
        if name in fields:
            raise ConfigError(f'{where}: "{path}" is given twice, in two spellings. Keep one.')
        fields[name] = _respelled(value, shapes[name], where, path) if name in shapes else value
    return fields
