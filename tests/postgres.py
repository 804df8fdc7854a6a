"""A throw-away PostgreSQL server on a private socket. Import the fixture `postgres` to use it."""

import atexit
import os
import shutil
import subprocess
import tempfile
from functools import cache
from itertools import count
from pathlib import Path

import psycopg
import pytest


class Server:
    """`url` names an empty database. `stop` is a crash of the server, not of its machine."""

    def __init__(self, fsync="off"):
        self._fsync = fsync
        programs = [
            *sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")),
            shutil.which("initdb"),
        ]
        if not any(programs):
            pytest.fail("These tests need PostgreSQL's server. Run: apt-get install postgresql")
        self._programs = Path(next(filter(None, programs))).resolve().parent
        # A socket's path must be short, which pytest's folders are not.
        self.folder = Path(tempfile.mkdtemp(prefix="maylike-pg-"))
        self.data = self.folder / "data"
        # The server refuses to run as root.
        self._account = "postgres" if os.geteuid() == 0 else None
        if self._account:
            shutil.chown(self.folder, self._account)
        self._numbers = count()
        self._is_up = False
        self.url = self._url("postgres")
        self._run("initdb", "--username=maylike", "--auth=trust", "--encoding=UTF8", "--no-sync")

    def start(self):
        if not self._is_up:
            options = f"-c listen_addresses= -c fsync={self._fsync} -k {self.folder}"
            self._run("pg_ctl", "start", "--wait", "--log", self.folder / "log", "-o", options)
            self._is_up = True

    def stop(self, mode="immediate"):
        if self._is_up:
            self._run("pg_ctl", "stop", "--wait", "--mode", mode)
            self._is_up = False

    def renew(self):
        self.start()
        name = f"test{next(self._numbers)}"
        with psycopg.connect(self._url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        self.url = self._url(name)

    def remove(self):
        self.stop()
        shutil.rmtree(self.folder)

    def _url(self, database):
        return f"postgresql://maylike@/{database}?host={self.folder}"

    def _run(self, program, *arguments):
        command = [self._programs / program, "--pgdata", self.data, *arguments]
        done = subprocess.run(
            command, user=self._account, cwd=self.folder, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr


@cache
def _server():
    """One for the whole run, however many modules import the fixture."""
    server = Server()
    atexit.register(server.remove)
    return server


@pytest.fixture
def postgres():
    server = _server()
    server.renew()
    return server
