"""Sets the demo up as a team would: train, evaluate, launch with an A/B test, and wait."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import mkdtemp

import polars as pl

from maylike.config import read_config
from maylike.data.dataset import Dataset
from maylike.data.histories import DAY
from maylike.demo.traffic import Visitors
from maylike.errors import InputError
from maylike.evaluation.evaluate import Evaluation, evaluate
from maylike.intent.examples import Examples
from maylike.intent.fitting import fit_intent
from maylike.live.changes import set_rules, stocked_from
from maylike.live.experiments import Arm, Experiment
from maylike.live.figures import Stats
from maylike.live.stats import digest, read_stats
from maylike.live.versions import Versions
from maylike.model import Model
from maylike.progress import Progress, Report, silent
from maylike.report import write_report
from maylike.simulate import World
from maylike.store import open_store
from maylike.store.transfer import import_events

EVENTS = 40_000
LIVE_DAYS = 14
# Fewer examples than by default, so that the first run is short, yet enough for a loss curve.
SETTINGS = {"ranker": {"requests": 14_000}}
REPORT = "report.html"
STORE = "simulated.db"
TEST = Experiment(
    name="hot-words-or-model",
    arms=(Arm("hot-words", static=True), Arm("model")),
    planned_users=2000,
)


@dataclass(frozen=True)
class Demo:
    """`evaluation` and `model` know only what came before the launch, and `stats` what followed."""

    report: Path
    store: Path
    evaluation: Evaluation
    model: Model
    stats: Stats
    visitors: Visitors


def empty_folder(wanted: Path | None) -> Path:
    """One that holds nobody's files. By default it is a new one among the temporary files."""
    if wanted is None:
        return Path(mkdtemp(prefix="maylike-demo-"))
    if wanted.exists() and (not wanted.is_dir() or any(wanted.iterdir())):
        raise InputError(f"{wanted} is not an empty folder. Give --out a new one.")
    wanted.mkdir(parents=True, exist_ok=True)
    return wanted.absolute()


def stage(folder: Path, now: int, progress: Progress = silent) -> Demo:
    """Fill an empty folder. The simulated traffic runs up to `now`, in microseconds since 1970."""
    progress("Simulating", 0)
    visitors = Visitors.until(World.draw(EVENTS), now)
    launch = (now // DAY - LIVE_DAYS) * DAY
    history = visitors.events_before(launch)
    items = visitors.world.marketplace.items

    evaluation = evaluate(history, items, SETTINGS, progress=progress)
    progress("Writing the report", 0)
    write_report(evaluation, folder / REPORT, title="A travel marketplace", simulated=True)
    model = _with_intent(evaluation.model, history, items, partial(progress, "Learning intent"))

    with open_store(str(folder / STORE)) as store:
        import_events(visitors.events, store, progress=progress)
        versions = Versions.beside(store, None)
        set_rules(store, model, "travel")
        versions.start_with(model, launch)
        versions.start_test(TEST, launch)
        visitors.visit(versions, launch, partial(progress, "Serving simulated visitors"))
        digest(store, stocked_from(store, model), now, thorough=True)
        stats = read_stats(store, LIVE_DAYS + 1)
    return Demo(folder / REPORT, folder / STORE, evaluation, model, stats, visitors)


def _with_intent(model: Model, events: pl.DataFrame, items: pl.DataFrame, report: Report) -> Model:
    """The model, also predicting the destination. Training its card again would double the wait."""
    config = read_config(model.config, intent={"attribute": "market"})
    dataset = Dataset.read(events, items, config, (model.encoder, model.recommender.catalogue))
    examples = Examples.of(dataset, None, config)
    intent_model, study = fit_intent(examples, dataset.catalogue, config, report=report)
    return replace(
        model,
        config=config,
        summary=replace(model.summary, intent=replace(study, is_from_goals=True)),
        recommender=model.recommender.adapted(dataset.catalogue, config),
        intent_model=intent_model,
    )
