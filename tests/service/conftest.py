import pytest
from servers import Service


@pytest.fixture(scope="session")
def ring_folder(ring_model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("ring") / "model"
    ring_model.save(folder)
    return folder


@pytest.fixture(scope="session")
def travel(travel_model, tmp_path_factory):
    """With no key and no exploration. Tests share it, so each uses users of its own."""
    folder = tmp_path_factory.mktemp("travel")
    travel_model.save(folder / "model")
    with Service("model", folder, "--explore", 0) as service:
        yield service
