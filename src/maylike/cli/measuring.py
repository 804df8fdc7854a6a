"""The commands that measure a running service: stats and experiment."""

import sys
import time
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

import maylike
from maylike.cli import display
from maylike.cli.serving import ModelsFolder
from maylike.cli.storing import DEFAULT_STORE, StoreLocation
from maylike.errors import InputError, suggestion

if TYPE_CHECKING:
    from collections.abc import Sequence

    from maylike.live.figures import ExperimentResult, Interval, Rates, Stats
    from maylike.store.contract import Store

experiment = Typer(
    help="Plan, start and stop A/B tests.", no_args_is_help=True, rich_markup_mode=None
)

_RATES = ("cards", "clicked", "per entry", "bounce", "conversion")


def stats(
    model: Annotated[
        Path | None,
        Argument(metavar="[MODEL]", help="For its groups. Default: the live one."),
    ] = None,
    store: StoreLocation = DEFAULT_STORE,
    models: ModelsFolder = None,
    days: Annotated[int, Option(min=1, max=400, help="How many of the latest days.")] = 30,
    as_json: Annotated[bool, Option("--json", help="Print every figure, as JSON.")] = False,
) -> None:
    """Show click-through, bounce and conversion by day, arm and rule, and each test's verdict."""
    import msgspec

    from maylike.live.stats import digest, read_stats

    with _existing(store) as opened:
        loaded = _live_model(opened, models) if model is None else maylike.load(model)
        is_fresh = digest(opened, loaded, _now(), thorough=True)
        figures = read_stats(opened, days)
    if not is_fresh:
        renewing = "Give MODEL or --models to renew them."
        display.remark(f"These figures are from {_when(figures.as_of)}. {renewing}")
    if as_json:
        sys.stdout.buffer.write(msgspec.json.encode(figures) + b"\n")
        return
    _show_traffic(figures)
    _show_intent(figures)
    for result in figures.experiments:
        _show_result(result)


@experiment.command()
def start(
    file: Annotated[Path, Argument(metavar="FILE.toml", help="Its name, surface and arms.")],
    store: StoreLocation = DEFAULT_STORE,
    models: ModelsFolder = None,
) -> None:
    """Start a test. A running service takes it up at once."""
    from maylike.config import read_toml
    from maylike.live.experiments import read_experiment
    from maylike.live.versions import Versions

    wanted = read_experiment(read_toml(file), str(file))
    with _existing(store) as opened:
        started = Versions.beside(opened, models).start_test(wanted, _now())
    total = sum(arm.share for arm in started.arms)
    arms = ", ".join(f"{arm.name} {arm.share / total:.0%}" for arm in started.arms)
    display.show_lines([("Started", f"{started.name}, on {started.surface}: {arms}")])


@experiment.command()
def stop(
    name: Annotated[str, Argument(metavar="NAME")], store: StoreLocation = DEFAULT_STORE
) -> None:
    """Stop a test. Its users get the usual answers again, and its result is kept."""
    from maylike.live.experiments import stop_experiment

    with _existing(store) as opened:
        stopped = stop_experiment(opened, name, _now())
    display.show_lines([("Stopped", f"{stopped.name}, at {_when(stopped.stopped)}")])


@experiment.command("list")
def list_all(store: StoreLocation = DEFAULT_STORE) -> None:
    """Show every test, with its latest finding."""
    from maylike.live.stats import read_stats

    with _existing(store) as opened:
        results = read_stats(opened, 1).experiments
    rows = []
    for result in results:
        test = result.experiment
        times = (_when(test.started), _when(test.stopped) or "running")
        rows.append(
            (test.name, test.surface, *times, f"{result.users:,}", result.finding.replace("_", " "))
        )
    display.show_table(("name", "surface", "started", "stopped", "users", "finding"), rows)


@experiment.command()
def plan(
    lift: Annotated[float, Option(help="The smallest change to find: 0.1 is 10% more.")] = 0.1,
    rate: Annotated[float | None, Option(help="The control's rate: 0.05 is 5%.")] = None,
    spread: Annotated[float | None, Option(help="Default: of one yes or no a user.")] = None,
    like: Annotated[
        str | None, Option(metavar="NAME", help="Take the rate and spread from an earlier test.")
    ] = None,
    shares: Annotated[list[float] | None, Option("--share", help="One for each arm.")] = None,
    store: StoreLocation = DEFAULT_STORE,
) -> None:
    """Say how many users a test needs to find a lift four times in five."""
    from maylike.live.experiments import planned_users

    if like is not None and rate is None and spread is None:
        rate, spread = _control_of(like, store)
    elif like is not None or rate is None:
        raise InputError("Give the control's --rate, or else --like an earlier test.")
    print(f"planned_users = {planned_users(rate, lift, spread=spread, shares=shares or (1, 1))}")


def _control_of(name: str, store: str) -> tuple[float, float]:
    from maylike.live.stats import read_stats

    with _existing(store) as opened:
        results = {each.experiment.name: each for each in read_stats(opened, 1).experiments}
    if name not in results:
        advice = suggestion(name, results) if results else "None has been started."
        raise InputError(f'There is no experiment "{name}". {advice}')
    metric, control = results[name].experiment.metric, results[name].arms[0]
    if not control.spreads.get(metric):
        raise InputError(f'"{name}" has too few figures yet. Run `maylike stats`, or give --rate.')
    return getattr(control, metric), control.spreads[metric]


def _existing(address: str) -> Store:
    """A misspelt path would otherwise become a new store, which no service reads."""
    from maylike.store import open_store

    return open_store(address, create=False)


def _live_model(store: Store, models: Path | None) -> maylike.Model | None:
    """With the store's own items, as the service counts. None if this machine has no copy."""
    from maylike.live.changes import stocked_from
    from maylike.live.versions import Versions

    versions = Versions.beside(store, models)
    lineage = versions.lineage()
    if not (lineage.promoted and (versions.folder / lineage.live).is_dir()):
        return None
    return stocked_from(store, versions.load(lineage.live))


def _now() -> int:
    return time.time_ns() // 1000


def _when(instant: int | None) -> str:
    return (
        ""
        if instant is None
        else f"{datetime.fromtimestamp(instant / 1e6, UTC):%Y-%m-%d %H:%M} UTC"
    )


def _percent(rate: float | None) -> str:
    return "–" if rate is None else f"{rate:.2%}"


def _interval(rate: Interval | None) -> str:
    return "–" if rate is None else f"{rate.value:.1%} ({rate.low:.1%} to {rate.high:.1%})"


def _cells(row: Rates) -> tuple[str, ...]:
    rates = (row.click_through, row.entry_click_through, row.bounce, row.conversion)
    return f"{row.cards:,}", *map(_percent, rates)


def _section(title: str, header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    if rows:
        display.out.print(f"\n{display.plain(title)}\n", style="bold")
        display.show_table(header, rows)


def _show_traffic(figures: Stats) -> None:
    period = figures.period
    if not period.surfaces:
        display.out.print("No card was logged in these days.")
    by_day = [(day.day, row.surface, *_cells(row)) for day in figures.days for row in day.surfaces]
    totals = [("All", row.surface, *_cells(row)) for row in period.surfaces]
    _section("Days", ("day", "surface", *_RATES), sorted(by_day + totals, key=lambda row: row[1]))
    arms = [(row.experiment, row.arm, *_cells(row)) for row in period.arms]
    _section("Arms", ("experiment", "arm", *_RATES), arms)
    sources = sorted(period.sources, key=lambda row: (row.surface, -row.entries))
    experts = [(row.source, row.surface, *_cells(row)) for row in sources if row.kind == "expert"]
    _section("Experts", ("expert", "surface", *_RATES), experts)
    rules = [
        (row.source.removeprefix("rule:"), *_cells(row), _interval(row.unbiased_rate))
        for row in sources
        if row.kind == "rule"
    ]
    _section("Rules", ("rule", *_RATES, "unbiased"), rules)
    if strays := period.unattributed_clicks:
        display.out.print(f"\nClicks on no known card, kept and unattributed: {strays:,}")


def _show_intent(figures: Stats) -> None:
    rows = []
    for day in figures.days:
        if intent := day.intent:
            counts = (intent.predictions, intent.goals, intent.predicted)
            rates = (intent.accuracy, intent.accuracy_in_three, intent.drift)
            rows.append((day.day, *(f"{count:,}" for count in counts), *map(_percent, rates)))
    header = ("day", "predictions", "goals", "predicted", "right", "in three", "drift")
    _section("Intent", header, rows)


def _show_result(result: ExperimentResult) -> None:
    from maylike.live.trials import METRIC_NAMES, described

    test = result.experiment
    state = f"stopped {_when(test.stopped)}" if test.stopped else f"since {_when(test.started)}"
    rows = [
        (
            name,
            arm.arm,
            f"{arm.users:,}",
            _percent(getattr(arm, metric)),
            described(arm.effects[metric]) if arm.effects else "control",
        )
        for metric, name in sorted(METRIC_NAMES.items(), key=lambda each: each[0] != test.metric)
        for arm in result.arms
    ]
    header = ("metric", "arm", "users", "rate", "lift (95% interval)")
    _section(f"Experiment {test.name}, on {test.surface}, {state}", header, rows)
    display.out.print(f"\n{display.plain(result.verdict)}", soft_wrap=True)
    if result.crossed_users:
        display.out.print(f"Users in two arms, counted in their first: {result.crossed_users:,}")
