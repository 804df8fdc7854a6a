"""The commands that run a service and renew its model."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

import maylike
from maylike.cli import display
from maylike.cli.options import ConfigFile, ModelFolder, RuleFile
from maylike.cli.storing import DEFAULT_STORE, StoreLocation

if TYPE_CHECKING:
    from maylike.live.retraining import Review
    from maylike.live.versions import Versions

ModelsFolder = Annotated[
    Path | None,
    Option("--models", metavar="DIR", help="Where versions are kept. Default: beside the store."),
]
Force = Annotated[bool, Option("--force", help="Go live even if validation does not pass.")]


def serve(
    model: ModelFolder,
    host: Annotated[str, Option(help="Any but this machine needs MAYLIKE_API_KEY.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535)] = 8000,
    store: StoreLocation = DEFAULT_STORE,
    workers: Annotated[int, Option(min=1, max=256, help="Processes that answer.")] = 1,
    models: ModelsFolder = None,
    rules: RuleFile = None,
    explore: Annotated[
        float | None, Option(min=0, max=0.5, help="The share of cards that explore. Default: 0.05.")
    ] = None,
    retrain_hours: Annotated[
        float | None, Option(min=0.001, max=1e5, help="Retrain this often. Default: when asked.")
    ] = None,
    keep_events_days: Annotated[
        float | None, Option(min=1, max=36_500, help="Delete older events. Default: keep all.")
    ] = None,
    keep_cards_days: Annotated[
        float | None, Option(min=1, max=36_500, help="Delete older cards. Default: keep all.")
    ] = None,
    access_log: Annotated[bool, Option("--access-log", help="Log every request.")] = False,
) -> None:
    """Serve a model over HTTP, store its events and cards, and keep it learning."""
    from maylike.live.upkeep import Plan
    from maylike.service.server import serve
    from maylike.service.settings import Settings

    plan = Plan(store, models, retrain_hours, keep_events_days, keep_cards_days)
    settings = Settings(plan, host, port, workers, explore, access_log)
    serve(model, settings, rules)


def retrain(
    store: StoreLocation = DEFAULT_STORE,
    models: ModelsFolder = None,
    config: ConfigFile = None,
    force: Force = False,
) -> None:
    """Train on the store's events and cards. The new model goes live if it passes validation."""
    from maylike.live import retraining
    from maylike.live.clock import wall_clock

    with _versions(store, models) as versions, display.progress_bars() as progress:
        review = retraining.retrain(versions, wall_clock(), config, force=force, progress=progress)
    _tell(review)


def promote(
    model: Annotated[str, Argument(metavar="MODEL", help="A model's folder, or a version's name.")],
    store: StoreLocation = DEFAULT_STORE,
    models: ModelsFolder = None,
    force: Force = False,
    keep_only: Annotated[
        bool, Option("--keep-only", help="Keep it as a version for an A/B test, and not live.")
    ] = False,
) -> None:
    """Make a model live, if it passes validation on the store's latest events."""
    from maylike.live.clock import wall_clock
    from maylike.live.retraining import offer

    with _versions(store, models) as versions:
        if model in versions.lineage().versions and not keep_only:
            versions.promote(model, force=force)
            return display.out.print(f"Model {model} is live.")
        review = offer(
            versions, maylike.load(model), wall_clock(), force=force, serve=not keep_only
        )
    return display.out.print(str(review), soft_wrap=True) if keep_only else _tell(review)


def rollback(store: StoreLocation = DEFAULT_STORE, models: ModelsFolder = None) -> None:
    """Make the previous model live again. Items and rules stay as they are."""
    with _versions(store, models) as versions:
        display.out.print(f"Model {versions.roll_back().live} is live.")


def models(store: StoreLocation = DEFAULT_STORE) -> None:
    """List the models that a store can serve."""
    with _versions(store, None) as versions:
        lineage = versions.lineage()
    roles = {lineage.previous: "previous", lineage.live: "live"}
    rows = (
        (
            each.name,
            roles.get(each.name, ""),
            f"{datetime.fromtimestamp(each.added / 1e6, UTC):%Y-%m-%d %H:%M}",
            each.origin,
            each.verdict.reason if each.verdict else "",
        )
        for each in lineage.latest_first()
    )
    display.show_table(("model", "", "added, UTC", "origin", "validation"), rows)


@contextmanager
def _versions(store: str, folder: Path | None) -> Iterator[Versions]:
    from maylike.live.versions import Versions
    from maylike.store import open_store

    with open_store(store, create=False) as opened:
        yield Versions.beside(opened, folder)


def _tell(review: Review) -> None:
    display.out.print(str(review), soft_wrap=True)
    if not review.promoted:
        display.remark("--force makes it live regardless.")
        raise Exit(1)
