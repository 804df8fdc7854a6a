import pytest


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Writes a file and returns its bare name, so that messages can be compared whole."""
    monkeypatch.chdir(tmp_path)

    def write(content, name="events.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return name

    return write
