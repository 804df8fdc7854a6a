"""The command that shows the whole product on simulated data."""

import socket
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from maylike.cli import display
from maylike.cli.learning import show_evaluation
from maylike.errors import ConfigError

if TYPE_CHECKING:
    from maylike.demo.staging import Demo

LOOPBACK = "127.0.0.1"


def demo(
    port: Annotated[int, Option(min=0, max=65535, help="The console's, on this machine.")] = 8000,
    serve: Annotated[
        bool | None,
        Option("--serve/--no-serve", help="End by serving the console. Default: on a terminal."),
    ] = None,
    out: Annotated[
        Path | None,
        Option(metavar="DIR", help="For the report and the store. Default: a temporary folder."),
    ] = None,
) -> None:
    """Simulate a travel marketplace, train, report, run an A/B test, and serve the console."""
    from maylike.demo.calling import serve_demo
    from maylike.demo.staging import empty_folder, stage
    from maylike.live.clock import wall_clock

    if serve is None:
        serve = sys.stdout.isatty()
    if serve:
        port = _free(port)
    folder = empty_folder(out)
    display.remark(
        "Everything here is simulated. The first run also compiles, which takes a minute or so."
    )
    with display.progress_bars() as progress:
        staged = stage(folder, wall_clock(), progress)
    _show(staged)

    display.out.rule("Where things are")
    display.show_lines([("Report", str(staged.report)), ("Store", str(staged.store))])
    console = f"http://{LOOPBACK}:{port}/ (Ctrl+C stops it)" if serve else "pass --serve to open it"
    own = "maylike train events.csv --out model"
    display.show_lines([("Console", console), ("Your log", own)])
    if serve:
        serve_demo(staged, LOOPBACK, port)


def _free(port: int) -> int:
    """Tried before the work starts, so that none is wasted."""
    try:
        with socket.create_server((LOOPBACK, port)) as trial:
            return trial.getsockname()[1]
    except OSError:
        raise ConfigError(
            f"Cannot listen on port {port}. Choose another with --port, or pass --no-serve."
        ) from None


def _show(staged: Demo) -> None:
    display.out.rule("Accuracy before the launch (simulated)")
    show_evaluation(staged.evaluation)
    display.out.rule("An A/B test since the launch (simulated)")
    (test,) = staged.stats.experiments
    rows = [(arm.arm, arm.users, arm.cards, arm.clicked_cards) for arm in test.arms]
    display.show_table(("arm", "users", "cards", "with a click"), rows)
    display.out.print(f"\n{test.verdict}")
