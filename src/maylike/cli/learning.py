"""The commands that read a log: check, train and evaluate."""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

import maylike
from maylike.cli import display, options

if TYPE_CHECKING:
    from maylike.evaluation.evaluate import Evaluation


def check(
    events: options.EventFiles,
    items: options.ItemFile = None,
    config: options.ConfigFile = None,
    skip_bad_rows: options.SkipBadRows = False,
    encoding: options.Encoding = None,
) -> None:
    """Say what a log holds, what it enables, and what is wrong with it."""
    chosen = options.settings(config, skip_bad_rows, encoding)
    display.show_lines(maylike.check(events, items, chosen).lines())


def train(
    events: options.EventFiles,
    out: Annotated[Path, Option(metavar="MODEL", help="The folder to save the model in.")],
    items: options.ItemFile = None,
    config: options.ConfigFile = None,
    seed: options.Seed = None,
    threads: options.Threads = None,
    skip_bad_rows: options.SkipBadRows = False,
    encoding: options.Encoding = None,
) -> None:
    """Learn a model from a log."""
    from maylike.bundle import check_destination

    started = time.perf_counter()
    chosen = options.settings(config, skip_bad_rows, encoding, seed=seed, threads=threads)
    check_destination(out)
    with display.progress_bars() as progress:
        model = maylike.train(events, items, chosen, progress=progress)
    model.save(out)
    saved = ("Saved", f"{out}, after {time.perf_counter() - started:.1f} s")
    display.show_lines([*model.summary.lines(), saved])


def evaluate(
    events: options.EventFiles,
    items: options.ItemFile = None,
    config: options.ConfigFile = None,
    k: options.Count = 10,
    out: options.ResultFile = None,
    seed: options.Seed = None,
    threads: options.Threads = None,
    skip_bad_rows: options.SkipBadRows = False,
    encoding: options.Encoding = None,
) -> None:
    """Train on the earlier part of a log, and measure accuracy on the rest."""
    from maylike.cli.results import check_result_file, write_results

    chosen = options.settings(config, skip_bad_rows, encoding, seed=seed, threads=threads)
    check_result_file(out, [*events, items])
    with display.progress_bars() as progress:
        evaluation = maylike.evaluate(events, items, chosen, k=k, progress=progress)
    for note in evaluation.model.summary.log.notes:
        display.remark(f"note: {note}")
    if out is None and display.out.is_terminal:
        show_evaluation(evaluation)
    else:
        write_results(evaluation.to_frame(), out)
        display.remark(evaluation.caption())


def show_evaluation(evaluation: "Evaluation") -> None:
    rows = [(method, *map(str, each.values())) for method, each in evaluation.figures.items()]
    display.show_table(("method", "hit rate", "MRR", "NDCG", "coverage"), rows)
    display.out.print(f"\nBelow maylike is each expert alone. {evaluation.caption()}")
