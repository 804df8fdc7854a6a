"""Real services in processes of their own, on this machine's loopback."""

import os
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress

import httpx
import pytest


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        return taken.getsockname()[1]


def eventually(check, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := check()):
        assert time.monotonic() < deadline, "It never came about."
        time.sleep(0.05)
    return found


class Service:
    def __init__(self, model, folder, *options, store=None, env=None):
        self.folder, self.port, self.log = folder, free_port(), folder / "service.log"
        self.store = store or str(folder / "live.db")
        self.arguments = [model, "--port", self.port, "--store", self.store, *options]
        self.env = env or {}
        self.url = f"http://127.0.0.1:{self.port}"
        self.http = self.client(self.env.get("MAYLIKE_API_KEY"))

    def client(self, key=None):
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        return httpx.Client(base_url=self.url, headers=headers, timeout=120, trust_env=False)

    def start(self):
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-m", "maylike", "serve", *map(str, self.arguments)],
                cwd=self.folder,
                env=os.environ | self.env,
                stderr=log,
                start_new_session=True,
            )
        eventually(self._is_ready, 600)
        return self

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        return self.process.wait(60)

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.http.close()
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def call(self, method, path, body=None):
        response = self.http.request(method, path, json=body)
        assert response.status_code == 200, response.text
        return response.json()

    def post(self, path, **body):
        return self.call("POST", f"/v1/{path}", body)

    def get(self, path):
        return self.call("GET", f"/v1/{path}")

    def send(self, user, *items, **fields):
        return self.post("events", events=[{"user": user, "item": i, **fields} for i in items])

    def card(self, **body):
        return [each["item"] for each in self.post("recommend", **body)["items"]]

    @contextmanager
    def under_load(self, request, threads=3):
        """Calls `request(client)` all the while, and gives every response or failure to connect."""
        results, done = [], threading.Event()

        def keep_calling():
            with self.client(self.env.get("MAYLIKE_API_KEY")) as client:
                while not done.wait(0.002):
                    try:
                        results.append(request(client))
                    except httpx.TransportError as error:
                        results.append(error)
                        done.wait(0.05)

        callers = [threading.Thread(target=keep_calling) for _ in range(threads)]
        for caller in callers:
            caller.start()
        try:
            yield results
        finally:
            done.set()
            for caller in callers:
                caller.join()

    def _is_ready(self):
        if self.process.poll() is not None:
            pytest.fail(self.log.read_text())
        with suppress(httpx.TransportError):
            return self.http.get("/health").status_code == 200
