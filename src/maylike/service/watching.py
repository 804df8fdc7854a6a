"""The endpoints that say how the service is."""

from msgspec import Struct
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.responses import Response

from maylike.service import metrics
from maylike.service.endpoints import Section
from maylike.service.worker import Worker

section = Section("Health")


class Health(Struct):
    """`status` is "behind" while the latest change to the model, items or rules fails to apply."""

    status: str
    model: str


@section.route("GET", "/health", "open")
async def health(worker: Worker) -> Health:
    """Succeeds once the model is warm, for as long as the store can be read."""
    mirror = worker.engine.mirror
    await worker.check_store()
    return Health("behind" if mirror.fault else "ok", mirror.snapshot.live.version)


@section.route("GET", "/metrics", "serving")
async def read_metrics(worker: Worker) -> Response:
    """Counts and times for Prometheus, over all of this machine's workers."""
    return Response(await worker.errand(metrics.exposition), media_type=CONTENT_TYPE_LATEST)
