"""What the commands show: progress and remarks on stderr, results on stdout."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

import rich.progress
from rich import box
from rich.console import Console
from rich.table import Table

from maylike.progress import Progress

# Titles and ids are users' text, and never markup.
out = Console(markup=False, emoji=False, highlight=False)
err = Console(markup=False, emoji=False, highlight=False, stderr=True)

_CONTROLS = dict.fromkeys([*range(32), *range(127, 160)], " ")


def plain(text: object) -> str:
    """Text with nothing that a terminal would act on."""
    return str(text).translate(_CONTROLS)


def remark(text: str) -> None:
    err.print("\n".join(map(plain, text.splitlines())), soft_wrap=True)


@contextmanager
def progress_bars() -> Iterator[Progress]:
    """A bar for each stage, on a terminal only."""
    columns = (
        rich.progress.TextColumn("{task.description}"),
        rich.progress.BarColumn(),
        rich.progress.TimeElapsedColumn(),
    )
    bars = rich.progress.Progress(
        *columns, console=err, transient=True, disable=not err.is_terminal
    )
    tasks: dict[str, rich.progress.TaskID] = {}

    def report(stage: str, share: float) -> None:
        if stage not in tasks:
            for earlier in tasks.values():
                bars.update(earlier, completed=1)
            tasks[stage] = bars.add_task(stage, total=1)
        bars.update(tasks[stage], completed=share)

    with bars:
        yield report


def show_lines(lines: Iterable[tuple[str, str]]) -> None:
    """Labelled sentences. A pipe gets each on one line, whole."""
    grid = Table.grid(padding=(0, 2))
    grid.add_column(style="bold", no_wrap=True)
    grid.add_column(overflow="fold")
    previous = None
    for label, text in lines:
        if out.is_terminal:
            grid.add_row("" if label == previous else label, plain(text))
        else:
            out.print(f"{label + ':':<12}{plain(text)}", soft_wrap=True)
        previous = label
    if out.is_terminal:
        out.print(grid)


def show_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for name in header:
        table.add_column(name, overflow="fold")
    for row in rows:
        table.add_row(*(f"{cell:.3f}" if isinstance(cell, float) else plain(cell) for cell in row))
    out.print(table)
