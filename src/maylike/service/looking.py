"""The endpoints for looking inside the service, which the console uses. None changes anything."""

from typing import Annotated

from msgspec import Meta, Struct
from starlette.responses import Response

from maylike.live import playground, previews
from maylike.live.browsing import (
    Browser,
    Favourites,
    Listings,
    Neighbourhood,
    NeighboursAsk,
    Steps,
    as_spreadsheet,
)
from maylike.live.figures import Stats
from maylike.live.playground import Play, PlayAsk
from maylike.live.previews import Preview, RuleDraft
from maylike.live.recent import MOST_USERS, Visitor, recent_users
from maylike.live.stats import MOST_DAYS, read_brief_stats
from maylike.live.studies import Training, training_of
from maylike.service import serving
from maylike.service.endpoints import Section
from maylike.service.traffic import Traffic, traffic_of
from maylike.service.worker import Worker

type Query = Annotated[str, Meta(max_length=300)]

section = Section("Console")


class About(Struct):
    """The service, and what its live model has: `types` of demand, item `columns`, `cities`."""

    needs_key: bool
    simulated: bool
    model: str
    has_vectors: bool
    types: list[str]
    columns: list[str]
    cities: list[str]


class Visitors(Struct):
    users: list[Visitor]


@section.route("GET", "/v1/service")
async def about(worker: Worker) -> About:
    """Whether a key is needed, whether the data are simulated, and what the live model has."""
    settings = worker.settings
    live = worker.engine.mirror.snapshot.live
    catalogue = live.model.recommender.catalogue
    return await worker.errand(
        lambda: About(
            needs_key=settings.api_key is not None,
            simulated=settings.simulated,
            model=live.version,
            has_vectors=live.model.recommender.embedding is not None,
            types=sorted(catalogue.types_held),
            columns=catalogue.table.columns,
            cities=Browser.of(live).cities,
        )
    )


@section.route("GET", "/v1/traffic")
async def read_traffic(worker: Worker) -> Traffic:
    """The count and latency of the calls that apps make."""
    routes = [f"{each.method} {each.template}" for each in serving.section.endpoints]
    return await worker.errand(lambda: traffic_of(routes))


@section.route("GET", "/v1/stats/brief")
async def brief_stats(worker: Worker, days: Annotated[int, Meta(ge=1, le=MOST_DAYS)] = 30) -> Stats:
    """As /v1/stats, with experts and rules for the whole period and not for each day."""
    return await worker.errand(lambda: read_brief_stats(worker.engine.store, days))


@section.route("POST", "/v1/playground")
async def play(worker: Worker, body: PlayAsk) -> Play:
    """A card, a re-ranked list and an intent, with their workings. Nothing is logged."""
    engine = worker.engine
    withdrawn = engine.mirror.withdrawn
    return await worker.errand(
        lambda: playground.play(engine.model, body, engine.clock(), withdrawn)
    )


@section.route("GET", "/v1/users")
async def list_users(worker: Worker, k: Annotated[int, Meta(ge=1, le=MOST_USERS)] = 20) -> Visitors:
    """The users with the latest events."""
    engine = worker.engine
    return Visitors((await worker.errand(lambda: recent_users(engine.store, engine.clock())))[:k])


@section.route("GET", "/v1/items")
async def search_items(
    worker: Worker, query: Query = "", k: Annotated[int, Meta(ge=1, le=100)] = 10
) -> Listings:
    """The most popular items that have each word in their title, id or group."""
    return await worker.errand(lambda: _browser(worker).search(query, k))


@section.route("POST", "/v1/neighbours")
async def neighbours(worker: Worker, body: NeighboursAsk) -> Neighbourhood:
    """Similar items with their attributes, distances and places in a 2-D picture. Not logged."""
    return await worker.errand(lambda: _browser(worker).neighbourhood(body))


@section.route("POST", "/v1/neighbours.csv")
async def export_neighbours(worker: Worker, body: NeighboursAsk) -> Response:
    """The same as CSV for a spreadsheet. Text that would be a formula gets a leading '."""
    text = await worker.errand(lambda: as_spreadsheet(_browser(worker).neighbourhood(body)))
    name = "similar-simulated.csv" if worker.settings.simulated else "similar.csv"
    headers = {"content-disposition": f'attachment; filename="{name}"'}
    return Response(text, headers=headers, media_type="text/csv")


@section.route("POST", "/v1/rules/preview")
async def preview_rule(worker: Worker, body: RuleDraft) -> Preview:
    """Check a rule and try it on recent users' events, without saving it."""
    engine = worker.engine
    return await worker.errand(
        lambda: previews.preview(engine.store, engine.model, body, engine.clock())
    )


@section.route("GET", "/v1/transitions")
async def transitions(worker: Worker, query: Query = "") -> Steps:
    """What people do next, after the items, groups and searches that match."""
    return await worker.errand(lambda: _browser(worker).steps(query))


@section.route("GET", "/v1/favourites")
async def favourites(worker: Worker, city: Query) -> Favourites:
    """What a city's residents want most, and what its visitors do."""
    return await worker.errand(lambda: _browser(worker).favourites(city))


@section.route("GET", "/v1/models/{name}/training")
async def read_training(worker: Worker, name: str) -> Training:
    """A kept model's training summary and loss curves."""
    return await worker.errand(lambda: training_of(worker.engine.versions, name))


def _browser(worker: Worker) -> Browser:
    return Browser.of(worker.engine.mirror.snapshot.live)
