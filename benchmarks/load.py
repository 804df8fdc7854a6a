"""A light HTTP load generator, and a service for it to call on this machine's loopback."""

import asyncio
import os
import signal
import socket
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import httptools
import httpx
import msgspec
import numpy as np
import uvloop


@dataclass
class Results:
    seconds: float = 0
    latencies: list[float] = field(default_factory=list)
    statuses: Counter[int] = field(default_factory=Counter)

    @property
    def rate(self) -> float:
        return self.statuses[200] / self.seconds

    @property
    def failed(self) -> int:
        return self.statuses.total() - self.statuses[200]

    def milliseconds(self, percentile: float) -> float:
        return 1000 * float(np.percentile(self.latencies, percentile))


class _Connection(asyncio.Protocol):
    def __init__(self, idle: asyncio.Queue[_Connection], results: Results) -> None:
        self._idle, self._results = idle, results
        self._parser = httptools.HttpResponseParser(self)

    def connection_made(self, transport: Any) -> None:
        self.transport = transport
        self._idle.put_nowait(self)

    def send(self, request: bytes, due: float) -> None:
        self._due = due
        self.transport.write(request)

    def data_received(self, data: bytes) -> None:
        self._parser.feed_data(data)

    def on_message_complete(self) -> None:
        self._results.latencies.append(time.perf_counter() - self._due)
        self._results.statuses[self._parser.get_status_code()] += 1
        self._idle.put_nowait(self)


def drive(
    port: int,
    path: str,
    body: Callable[[int], Any],
    count: int,
    rate: float | None = None,
    connections: int = 64,
) -> Results:
    """At a `rate`, arrivals are random and a latency runs from when its request was due, so a
    stall counts against every request that it held up. With none, each connection goes flat out.
    """
    head = f"POST {path} HTTP/1.1\r\nhost: localhost\r\ncontent-length: %d\r\n\r\n%b".encode()
    results = Results()

    async def run() -> None:
        loop, idle = asyncio.get_running_loop(), asyncio.Queue[_Connection]()
        for _ in range(connections):
            await loop.create_connection(lambda: _Connection(idle, results), "127.0.0.1", port)
        gaps = np.random.default_rng(0).exponential(1 / (rate or np.inf), count)
        start = time.perf_counter()
        for number, due in enumerate((start + gaps.cumsum()).tolist()):
            content = msgspec.json.encode(body(number))
            while due > time.perf_counter():
                await asyncio.sleep(0.001)
            connection = await idle.get()
            connection.send(head % (len(content), content), due if rate else time.perf_counter())
        for connection in [await idle.get() for _ in range(connections)]:
            connection.transport.close()
        results.seconds = time.perf_counter() - start

    uvloop.run(run())
    return results


@contextmanager
def serving(model: Path, store: str | Path, *options: object) -> Iterator[tuple[int, int]]:
    """The port and the process id of a service that is ready. It is killed afterwards."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    arguments = map(str, ("serve", model, "--port", port, "--store", store, *options))
    process = subprocess.Popen(
        [sys.executable, "-m", "maylike", *arguments],
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    try:
        while not _is_ready(port):
            if process.poll() is not None:
                raise SystemExit("The service did not start. Run `maylike serve` to see why.")
            time.sleep(0.1)
        yield port, process.pid
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def _is_ready(port: int) -> bool:
    with suppress(httpx.TransportError):
        return httpx.get(f"http://127.0.0.1:{port}/health", trust_env=False).status_code == 200
    return False
