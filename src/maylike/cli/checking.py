"""What `check` prints: the overview of a log, and settings that would serve it better."""

from contextlib import suppress

import typer
from msgspec.structs import replace

import maylike
from maylike.cli import display
from maylike.config import Config
from maylike.errors import InputError, MaylikeError
from maylike.reading.formats.advice import Advice, advise
from maylike.reading.settings import DataSettings

_USE = "Save it in a file for --config, in place of any [data] section."


def show_check(events: list[str], items: str | None, config: Config) -> None:
    def problem_with(settings: DataSettings) -> InputError | None:
        try:
            maylike.check(events, items, replace(config, data=settings))
        except InputError as error:
            return error
        return None

    try:
        overview = maylike.check(events, items, config)
    except InputError as error:
        advice = _advice(events, items, config)
        tries = [each for each in _distinct(advice.best, advice.needed) if each != config.data]
        working = next((each for each in tries if not problem_with(each)), None)
        if working is None and advice.needed == config.data:
            raise
        display.remark(f"error: {error}")
        if working:
            _show(f"With this guess, the log can be read. {_USE}", advice.toml(working))
        else:
            _show(f"This guess finds the columns. {_USE}", advice.toml(advice.needed))
            display.remark(f"\nWith it, this remains: {problem_with(advice.needed)}")
        raise typer.Exit(2) from None

    display.show_lines(overview.lines())
    advice = _advice(events, items, config)
    if advice.best != config.data and not problem_with(advice.best):
        display.out.print()
        _show(f"With this guess, more of the log is used. {_USE}", advice.toml(advice.best))


def _advice(events: list[str], items: str | None, config: Config) -> Advice:
    # A table that cannot even be opened has its own message.
    with suppress(MaylikeError):
        return advise(events, items, config.data)
    return Advice(config.data, config.data)


def _distinct(first: DataSettings, second: DataSettings) -> list[DataSettings]:
    return [first] if first == second else [first, second]


def _show(remark: str, toml: str) -> None:
    """On stdout and unwrapped, as it is to be pasted or redirected."""
    display.out.print(f"# {remark}\n{toml}", soft_wrap=True)
