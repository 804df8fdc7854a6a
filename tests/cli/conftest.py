import io
import sys
from typing import NamedTuple

import polars as pl
import pytest

from maylike.cli.app import main


class Outcome(NamedTuple):
    code: int
    out: str
    err: str

    def table(self):
        assert self.code == 0, self.err
        return pl.read_csv(io.StringIO(self.out), infer_schema=False)


@pytest.fixture
def run(tmp_path, monkeypatch, capfd):
    """Runs a command line in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(line, *more):
        monkeypatch.setattr(sys, "argv", ["maylike", *line.split(), *more])
        with pytest.raises(SystemExit) as stop:
            main()
        return Outcome(stop.value.code or 0, *capfd.readouterr())

    return run
