"""What Prometheus reads. With several workers, each writes to a folder and any adds them up."""

import os

from prometheus_client import (
    REGISTRY,
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    generate_latest,
    multiprocess,
)

SHARED_FOLDER = "PROMETHEUS_MULTIPROC_DIR"

REQUESTS = Counter("maylike_requests", "Requests answered.", ["route", "status"])
SECONDS = Histogram(
    "maylike_request_seconds",
    "From a request's headers to its answer.",
    ["route"],
    buckets=(0.001, 0.002, 0.003, 0.005, 0.0075, 0.01, 0.02, 0.05, 0.1, 0.25, 1, 5),
)
EVENTS = Counter("maylike_events", "Events acknowledged.", ["outcome"])
BATCH_SIZES = Histogram(
    "maylike_batch_size", "Requests answered together.", buckets=(1, 2, 4, 8, 16, 32)
)
CARDS_WAITING = Gauge(
    "maylike_cards_waiting", "Cards not yet in the store.", multiprocess_mode="livesum"
)
CARDS_DROPPED = Counter("maylike_cards_dropped", "Cards not logged, as the store was failing.")


def registry() -> CollectorRegistry:
    if SHARED_FOLDER not in os.environ:
        return REGISTRY
    shared = CollectorRegistry()
    multiprocess.MultiProcessCollector(shared)  # type: ignore[no-untyped-call]
    return shared


def exposition() -> bytes:
    return generate_latest(registry())
