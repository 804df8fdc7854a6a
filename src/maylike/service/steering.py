"""The endpoints for models, experiments and their figures."""

from typing import Annotated

from msgspec import Meta, Struct

from maylike.live import chores, experiments
from maylike.live.chores import Chore
from maylike.live.experiments import Experiment
from maylike.live.figures import Stats
from maylike.live.stats import MOST_DAYS, read_stats
from maylike.live.versions import Version
from maylike.service.endpoints import Section
from maylike.service.worker import Worker

section = Section("Models and experiments")


class Models(Struct):
    """The latest first. A rollback would make `previous` live."""

    live: str
    previous: str | None
    versions: list[Version]
    retraining: Chore


class Promotion(Struct, forbid_unknown_fields=True):
    """`force` promotes a model that has not passed validation."""

    model: str
    force: bool = False


class Experiments(Struct):
    experiments: list[Experiment]


@section.route("GET", "/v1/models")
async def list_models(worker: Worker) -> Models:
    """The models that can be served, and how the last retraining went."""

    def read() -> Models:
        lineage = worker.engine.versions.lineage()
        store = worker.engine.store
        retraining = chores.chore(store, chores.RETRAINING)
        return Models(lineage.live, lineage.previous, lineage.latest_first(), retraining)

    return await worker.errand(read)


@section.route("POST", "/v1/models/retrain")
async def retrain(worker: Worker) -> Chore:
    """Ask for a retraining in another process. Its model goes live if it passes validation."""
    engine = worker.engine
    return await worker.errand(lambda: chores.request_retraining(engine.store, engine.clock()))


@section.route("POST", "/v1/models/promote")
async def promote(worker: Worker, body: Promotion) -> Models:
    """Make a kept model live."""
    await worker.change(lambda: worker.engine.versions.promote(body.model, force=body.force))
    return await list_models(worker)


@section.route("POST", "/v1/models/rollback")
async def roll_back(worker: Worker) -> Models:
    """Make the previous model live again. Items and rules stay as they are."""
    await worker.change(worker.engine.versions.roll_back)
    return await list_models(worker)


@section.route("GET", "/v1/experiments")
async def list_experiments(worker: Worker) -> Experiments:
    """Every experiment, the latest first."""
    documents = await worker.errand(lambda: worker.engine.store.topic(experiments.TOPIC))
    return Experiments(experiments.experiments_in(documents))


@section.route("POST", "/v1/experiments")
async def start_experiment(worker: Worker, body: Experiment) -> Experiment:
    """Start an A/B test. The first arm is the control."""
    engine = worker.engine
    return await worker.change(lambda: engine.versions.start_test(body, engine.clock()))


@section.route("POST", "/v1/experiments/{name}/stop")
async def stop_experiment(worker: Worker, name: str) -> Experiment:
    """Stop an A/B test. Its figures are kept."""
    engine = worker.engine
    return await worker.change(
        lambda: experiments.stop_experiment(engine.store, name, engine.clock())
    )


@section.route("GET", "/v1/stats")
async def stats(worker: Worker, days: Annotated[int, Meta(ge=1, le=MOST_DAYS)] = 30) -> Stats:
    """Rates by day, arm and rule, and each experiment's verdict. They are renewed each minute."""
    return await worker.errand(lambda: read_stats(worker.engine.store, days))
