"""The command that searches for settings."""

from pathlib import Path
from typing import Annotated

from typer import Option

from maylike.cli import display, options
from maylike.cli.learning import model_flags


def tune(
    events: options.EventFiles,
    minutes: Annotated[float, Option(help="How long the whole run may take.")],
    out: Annotated[
        Path, Option(metavar="FILE", help="A .toml file: your settings, and any better ones.")
    ],
    items: options.ItemFile = None,
    labels: options.LabelFile = None,
    label_attribute: options.LabelAttribute = None,
    goals: options.Goals = None,
    sequence: options.SequenceKind = None,
    config: options.ConfigFile = None,
    use: Annotated[
        str | None,
        Option(metavar="card|similar|intent", help="Default: intent if there are labels, or card."),
    ] = None,
    trials: Annotated[int | None, Option(help="Stop sooner, after this many configs.")] = None,
    k: options.Count = 10,
    seed: options.Seed = None,
    threads: options.Threads = None,
    skip_bad_rows: options.SkipBadRows = False,
    encoding: options.Encoding = None,
    log_format: options.LogFormat = None,
) -> None:
    """Search for settings that suit a log, and write a file for `train --config`."""
    from maylike.cli.results import check_result_file
    from maylike.tuning.tune import TOML, tune

    check_result_file(out, [*events, items, labels], formats=TOML)
    flags = model_flags(labels, label_attribute, goals, sequence)
    data = {"skip_bad_rows": skip_bad_rows or None, "encoding": encoding, "format": log_format}
    with display.progress_bars() as progress:
        found = tune(
            events,
            items,
            config,
            minutes=minutes,
            labels=labels,
            use=use,
            trials=trials,
            k=k,
            progress=progress,
            seed=seed,
            threads=threads,
            data=data,
            **flags,
        )
    for note in found.notes:
        display.remark(f"note: {note}")
    display.show_lines(found.lines())
    found.write(out)
    display.show_lines([("Saved", str(out))])
