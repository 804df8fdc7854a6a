"""The `maylike` command."""

import atexit
import gc
import sys
from io import TextIOWrapper
from typing import Annotated

from typer import Exit, Option, Typer

from maylike.cli import (
    answering,
    demonstrating,
    display,
    intending,
    learning,
    measuring,
    serving,
    simulating,
    steering,
    storing,
    tuning,
)
from maylike.errors import MaylikeError

app = Typer(
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

for command in (
    demonstrating.demo,
    learning.check,
    learning.train,
    learning.evaluate,
    tuning.tune,
    answering.recommend,
    learning.embed,
    answering.similar,
    answering.vectors,
    intending.intent,
    learning.update,
    steering.explain,
    steering.learn,
    serving.serve,
    serving.retrain,
    serving.promote,
    serving.rollback,
    serving.models,
    measuring.stats,
    storing.export,
    storing.consume,
    storing.rejects,
    simulating.simulate,
    simulating.loop,
):
    app.command()(command)
app.command("import")(storing.import_events)
app.add_typer(steering.rules, name="rules")
app.add_typer(measuring.experiment, name="experiment")


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"maylike {version('maylike')}")
        raise Exit


@app.callback()
def _root(
    version: Annotated[
        bool, Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """A recommender for marketplaces where people buy rarely and think hard."""


def main() -> None:
    # Importing Numba makes a million lasting objects, which the collector would scan many times
    # over, and once more at exit.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    try:
        app(prog_name="maylike")
    except (MaylikeError, OSError) as error:
        display.remark(f"error: {error}")
        sys.exit(2)
