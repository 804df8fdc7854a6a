"""Runs a service: its workers on one port, and its upkeep."""

import logging
import os
import signal
import socket
import tempfile
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, cast

import uvicorn
from prometheus_client.multiprocess import mark_process_dead
from uvicorn.config import STARTUP_FAILURE
from uvicorn.supervisors import Multiprocess

from maylike.errors import ConfigError, ModelError
from maylike.live.changes import start_with_rules, stocked_from
from maylike.live.clock import wall_clock
from maylike.live.upkeep import Upkeep
from maylike.live.versions import Versions
from maylike.model import Model, load
from maylike.rules.schema import RuleSource
from maylike.service import logs
from maylike.service.app import create_app
from maylike.service.metrics import SHARED_FOLDER
from maylike.service.settings import Settings
from maylike.store import Store, open_store

SHUTDOWN_SECONDS = 15
# Longer than load balancers keep an idle connection, so that they never reuse a closing one.
KEEP_ALIVE_SECONDS = 75
# Compiling a first model's kernels can keep a worker from answering its supervisor.
HUNG_SECONDS = 120

_log = logging.getLogger(__name__)


def serve(model: Model | Path, settings: Settings, rules: RuleSource | None = None) -> None:
    """Serve until SIGINT or SIGTERM, and then finish the requests in hand."""
    source, model = (model, load(model)) if isinstance(model, Path) else (None, model)
    with _bound(settings) as port, open_store(settings.plan.store) as store:
        if rules is not None:
            start_with_rules(store, stocked_from(store, model), rules)
        Versions.beside(store, settings.plan.models).start_with(model, wall_clock(), source)
        _run(settings, store, port)


def _bound(settings: Settings) -> socket.socket:
    """Not yet listening, so that until a worker is ready callers are refused and not kept."""
    try:
        family, *_, address = socket.getaddrinfo(
            settings.host, settings.port, type=socket.SOCK_STREAM, proto=socket.IPPROTO_TCP
        )[0]
        return _socket_at(family, address, socket.SO_REUSEADDR)
    except (OSError, UnicodeError) as error:
        raise ConfigError(
            f"Cannot listen on {settings.host}, port {settings.port}: {error}. "
            "Choose another with --host or --port."
        ) from None


def _socket_at(family: int, address: Any, *options: int) -> socket.socket:
    port = socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP)
    for option in options:
        port.setsockopt(socket.SOL_SOCKET, option, 1)
    port.bind(address)
    return port


@dataclass(frozen=True)
class _OnePerWorker:
    """Arrives in each worker as a socket of its own, among which the kernel deals connections.

    On one shared socket, the worker that wakes first takes a client's whole pool.
    """

    port: socket.socket

    def __reduce__(self) -> tuple[Any, ...]:
        sharing = socket.SO_REUSEADDR, socket.SO_REUSEPORT
        return _socket_at, (self.port.family, self.port.getsockname(), *sharing)


class _Supervisor(Multiprocess):
    def keep_subprocess_alive(self) -> None:
        """A dead worker's gauges would go on being added to the others'."""
        before = {each.pid for each in self.processes}
        super().keep_subprocess_alive()
        for pid in before - {each.pid for each in self.processes}:
            mark_process_dead(pid)  # type: ignore[no-untyped-call]


def _run(settings: Settings, store: Store, port: socket.socket) -> None:
    config = uvicorn.Config(
        partial(create_app, settings),
        factory=True,
        workers=settings.workers,
        lifespan="on",
        ws="none",
        log_config=logs.CONFIG,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=SHUTDOWN_SECONDS,
        timeout_worker_healthcheck=HUNG_SECONDS,
    )
    host, number = port.getsockname()[:2]
    url = f"http://{f'[{host}]' if ':' in host else host}:{number}"
    _log.info("Warming up", extra={"url": url, "store": store.name, "workers": settings.workers})
    with ExitStack() as stack:
        stack.enter_context(Upkeep(settings.plan, store))
        if settings.workers == 1:
            # Uvicorn raises its signal again once it has stopped, which must not skip our exit.
            for number in (signal.SIGINT, signal.SIGTERM):
                signal.signal(number, lambda *_: None)
            uvicorn.Server(config).run([port])
            return
        os.environ[SHARED_FOLDER] = stack.enter_context(tempfile.TemporaryDirectory("-maylike"))
        supervisor = _Supervisor(config, [cast(socket.socket, _OnePerWorker(port))])
        supervisor.run()
        if any(each.exitcode == STARTUP_FAILURE for each in supervisor.processes):
            raise ModelError("A worker could not start. The log above says why.")
