"""Serves the demo, and has some simulated visitors call it as an app would."""

import threading
import time
from contextlib import closing, suppress
from http.client import HTTPConnection
from typing import Any

import msgspec
import numpy as np
import polars as pl

from maylike.demo.staging import Demo
from maylike.demo.traffic import Visitors, card_ask, entries_of
from maylike.live.asks import Suggestions
from maylike.live.upkeep import Plan
from maylike.service.server import serve
from maylike.service.settings import Settings

CALLERS = 50


def serve_demo(demo: Demo, host: str, port: int) -> None:
    settings = Settings(Plan(str(demo.store)), host, port, simulated=True)
    threading.Thread(target=_come_back, args=(demo.visitors, settings), daemon=True).start()
    serve(demo.model, settings)


def _come_back(visitors: Visitors, settings: Settings) -> None:
    """The latest visitors ask again and click as before, so the latency shown is measured."""
    headers = {"Authorization": f"Bearer {settings.api_key}".encode()} if settings.api_key else {}
    connection = HTTPConnection(settings.host, settings.port)

    def post(route: str, body: Any) -> bytes:
        connection.request("POST", f"/v1/{route}", msgspec.json.encode(body), headers)
        return connection.getresponse().read()

    visits = visitors.visits.tail(CALLERS).with_columns(pl.col("time").dt.epoch("us"))
    random = np.random.default_rng(0)
    # The demo may be stopped at any moment.
    with closing(connection), suppress(OSError):
        _wait_for(connection)
        for visit in visits.iter_slices(1):
            fields = visit.row(0, named=True)
            card = msgspec.json.decode(post("recommend", card_ask(fields)), type=Suggestions)
            post("intent", {"user": fields["user"]})
            clicks = visitors.clicks_on(entries_of(fields, card), visit, random)
            post("events", {"events": clicks.drop("time").to_dicts()})


def _wait_for(connection: HTTPConnection) -> None:
    """The port opens once the model is warm."""
    while True:
        with suppress(ConnectionRefusedError):
            return connection.connect()
        time.sleep(0.2)
