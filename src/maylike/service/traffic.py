"""The calls that apps have made, and how long they took, from what Prometheus reads."""

from collections import Counter, defaultdict
from collections.abc import Collection
from math import inf

import numpy as np
from msgspec import Struct

from maylike.service import metrics


class RouteTraffic(Struct):
    """`failed` were answered with a 5xx. Times are in seconds, interpolated within buckets."""

    route: str
    requests: int
    failed: int
    median: float
    p95: float
    p99: float


class Traffic(Struct):
    """Since this machine's service started, over all its workers."""

    routes: list[RouteTraffic]


def traffic_of(routes: Collection[str]) -> Traffic:
    buckets: dict[str, dict[float, float]] = defaultdict(dict)
    failed = Counter[str]()
    for family in metrics.registry().collect():
        for sample in family.samples:
            labels = sample.labels
            if sample.name == "maylike_request_seconds_bucket":
                buckets[labels["route"]][float(labels["le"])] = sample.value
            elif sample.name == "maylike_requests_total" and labels["status"].startswith("5"):
                failed[labels["route"]] += int(sample.value)
    return Traffic(
        [
            RouteTraffic(route, int(buckets[route][inf]), failed[route], *_times(buckets[route]))
            for route in routes
            if buckets[route].get(inf)
        ]
    )


def _times(within: dict[float, float]) -> list[float]:
    """`within` counts the requests up to each bound. Slower ones are put at the last bound."""
    bounds = sorted(within.keys() - {inf})
    shares = [within[bound] / within[inf] for bound in bounds]
    return np.interp([0.5, 0.95, 0.99], [0, *shares], [0, *bounds]).tolist()
