import pytest
from postgres import postgres  # noqa: F401

from maylike.store import open_store


@pytest.fixture(params=["sqlite", "postgres"])
def location(request, tmp_path):
    if request.param == "sqlite":
        return str(tmp_path / "maylike.db")
    return request.getfixturevalue("postgres").url


@pytest.fixture
def store(location):
    with open_store(location) as opened:
        yield opened
