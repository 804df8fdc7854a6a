"""The commands that read a log."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

import maylike
from maylike.cli import display, options
from maylike.errors import InputError

if TYPE_CHECKING:
    from maylike.evaluation.evaluate import Evaluation
    from maylike.evaluation.intent import IntentEvaluation


def check(
    events: options.EventFiles,
    items: options.ItemFile = None,
    config: options.ConfigFile = None,
    skip_bad_rows: options.SkipBadRows = False,
    encoding: options.Encoding = None,
    log_format: options.LogFormat = None,
    engine: options.Engine = None,
    master: options.Master = None,
) -> None:
    """Say what a log holds, what it enables, and what is wrong with it."""
    from maylike.cli.checking import show_check

    flags = {"engine": engine, "master": master}
    show_check(
        events, items, options.settings(config, skip_bad_rows, encoding, log_format, **flags)
    )


def train(
    events: options.EventFiles,
    out: options.NewModel,
    items: options.ItemFile = None,
    labels: options.LabelFile = None,
    label_attribute: options.LabelAttribute = None,
    goals: options.Goals = None,
    sequence: options.SequenceKind = None,
    config: options.ConfigFile = None,
    seed: options.Seed = None,
    threads: options.Threads = None,
    device: options.Device = None,
    skip_bad_rows: options.SkipBadRows = False,
    encoding: options.Encoding = None,
    log_format: options.LogFormat = None,
    engine: options.Engine = None,
    master: options.Master = None,
) -> None:
    """Learn a model from a log."""
    flags: dict[str, Any] = {"seed": seed, "threads": threads, "embedding": {"device": device}}
    flags |= {"engine": engine, "master": master}
    flags |= model_flags(labels, label_attribute, goals, sequence)
    chosen = options.settings(config, skip_bad_rows, encoding, log_format, **flags)
    make(partial(maylike.train, events, items, chosen, labels=labels), out)


def model_flags(
    labels: str | None, attribute: str | None, goals: list[str] | None, sequence: str | None
) -> dict[str, Any]:
    if labels is not None and attribute:
        raise InputError("Say where the labels come from: either --labels or --label-attribute.")
    return {"intent": {"attribute": attribute, "goals": goals}, "sequence": {"kind": sequence}}


def embed(
    events: options.EventFiles,
    out: options.NewModel,
    items: options.ItemFile = None,
    config: options.ConfigFile = None,
    preset: Annotated[
        str | None, Option(metavar="homestay", help="Start from the published recipe.")
    ] = None,
    dim: Annotated[int | None, Option(help="The length of a vector. Default: 64.")] = None,
    window: Annotated[int | None, Option(help="Context on each side. Default: 3.")] = None,
    negatives: Annotated[int | None, Option(help="For each pair. Default: 5.")] = None,
    epochs: Annotated[int | None, Option(help="Default: chosen on held-out events.")] = None,
    min_count: Annotated[int | None, Option(help="Drop rarer items. Default: 1.")] = None,
    seed: options.Seed = None,
    threads: options.Threads = None,
    device: options.Device = None,
    skip_bad_rows: options.SkipBadRows = False,
    encoding: options.Encoding = None,
    log_format: options.LogFormat = None,
    engine: options.Engine = None,
    master: options.Master = None,
) -> None:
    """Learn only the items' vectors, for similar items and re-ranking by cosine."""
    flags = {"preset": preset, "dim": dim, "window": window, "negatives": negatives}
    flags |= {"epochs": epochs, "min_count": min_count, "device": device}
    run = {"seed": seed, "threads": threads, "engine": engine, "master": master}
    chosen = options.settings(config, skip_bad_rows, encoding, log_format, embedding=flags, **run)
    if study := make(partial(maylike.embed, events, items, chosen), out).summary.embedding:
        display.out.print()
        rows = [(n, each.training, each.validation or "") for n, each in enumerate(study.losses, 1)]
        display.show_table(("epoch", "training loss", "validation loss"), rows)


def update(
    model: options.ModelFolder,
    events: options.EventFiles,
    out: options.NewModel,
    items: options.ItemFile = None,
    config: options.ConfigFile = None,
    days: Annotated[float | None, Option(help="The window to tune on. Default: 60.")] = None,
    threads: options.Threads = None,
    device: options.Device = None,
    skip_bad_rows: options.SkipBadRows = False,
    encoding: options.Encoding = None,
    log_format: options.LogFormat = None,
    engine: options.Engine = None,
    master: options.Master = None,
) -> None:
    """Make a new model from an old one and new events, and report the drift."""
    if out.resolve().is_relative_to(model.resolve()):
        raise InputError("An update never changes the old model. Give --out another folder.")
    old = maylike.load(model)
    flags: dict[str, Any] = {"embedding": {"device": device}, "update": {"days": days}}
    flags |= {"threads": threads, "engine": engine, "master": master}
    chosen = options.settings([old.config, config], skip_bad_rows, encoding, log_format, **flags)
    make(partial(maylike.update, old, events, items, chosen), out)


def make(learn: Callable[..., maylike.Model], out: Path) -> maylike.Model:
    from maylike.bundle import check_destination

    started = time.perf_counter()
    check_destination(out)
    with display.progress_bars() as progress:
        model = learn(progress=progress)
    model.save(out)
    saved = ("Saved", f"{out}, after {time.perf_counter() - started:.1f} s")
    display.show_lines([*model.summary.lines(), saved])
    return model


def evaluate(
    events: options.EventFiles,
    items: options.ItemFile = None,
    labels: options.LabelFile = None,
    label_attribute: options.LabelAttribute = None,
    goals: options.Goals = None,
    intent_only: Annotated[
        bool, Option("--intent-only", help="With labels: do not measure the card as well.")
    ] = False,
    sequence: options.SequenceKind = None,
    config: options.ConfigFile = None,
    k: Annotated[
        int | None, Option("-k", min=1, help="Default: 10 items, or 5 labels with --intent-only.")
    ] = None,
    out: options.ResultFile = None,
    report: Annotated[
        Path | None, Option(metavar="FILE", help="Also write a report, as one .html file.")
    ] = None,
    seed: options.Seed = None,
    threads: options.Threads = None,
    skip_bad_rows: options.SkipBadRows = False,
    encoding: options.Encoding = None,
    log_format: options.LogFormat = None,
    engine: options.Engine = None,
    master: options.Master = None,
) -> None:
    """Train on the earlier part of a log, and measure accuracy on the rest."""
    from maylike.cli.results import check_result_file, is_shown, write_results
    from maylike.report import HTML, write_report

    flags = model_flags(labels, label_attribute, goals, sequence)
    flags |= {"seed": seed, "threads": threads, "engine": engine, "master": master}
    chosen = options.settings(config, skip_bad_rows, encoding, log_format, **flags)
    check_result_file(out, [*events, items, labels])
    check_result_file(report, [*events, items, labels], formats=HTML, option="--report")
    card: Evaluation | None = None
    intent: IntentEvaluation | None
    with display.progress_bars() as progress:
        given: dict[str, Any] = {"labels": labels, "progress": progress} | ({"k": k} if k else {})
        if intent_only:
            intent = maylike.evaluate_intent(events, items, chosen, **given)
        else:
            card = maylike.evaluate(events, items, chosen, **given)
            intent = card.intent
        parts = [each for each in (card, intent) if each]
        if report:
            progress("Writing the report", 0)
            write_report(parts[0], report, title=_title_of(events))
    if report:
        display.remark(f"The report is in {report}.")
    notes = [*(card.model.summary.log.notes if card else ()), *(intent.notes if intent else ())]
    for note in dict.fromkeys(notes):
        display.remark(f"note: {note}")
    if not is_shown(out):
        write_results(parts[0].to_frame(), out)
        display.remark("\n".join(each.caption() for each in parts))
        return
    if card:
        show_evaluation(card)
    if intent:
        _show_intent(intent)


def _title_of(events: list[str]) -> str:
    """Only a file's own name, since an address may hold a password."""
    first = "A store" if "://" in events[0] else Path(events[0]).name
    return first if len(events) == 1 else f"{first} and {len(events) - 1} more"


def _show_intent(evaluation: IntentEvaluation) -> None:
    metrics = [name.replace("_", " ") for name in evaluation.figures["maylike"]]
    rows = [(method, *map(str, each.values())) for method, each in evaluation.figures.items()]
    display.out.print()
    display.show_table(("intent", *metrics), rows)
    display.out.print(f"\n{evaluation.caption()}")


def show_evaluation(evaluation: Evaluation) -> None:
    rows = [(method, *map(str, each.values())) for method, each in evaluation.figures.items()]
    display.show_table(("method", "hit rate", "MRR", "NDCG", "coverage"), rows)
    display.out.print(f"\nBelow maylike is each expert alone. {evaluation.caption()}")
