import pytest
from hypothesis import settings
from logs import ring

import maylike
from maylike.simulate import travel

# The first example of a test may compile a kernel.
settings.register_profile("quick", deadline=None, derandomize=True, max_examples=60, database=None)
settings.load_profile("quick")

# Folders whose files share costly fixtures.
KEPT_TOGETHER = ("console", "service", "simulate")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """For `--dist loadgroup`: a file, such a folder or the Spark cluster stays with one worker."""
    if not hasattr(config, "workerinput"):
        return
    for test in items:
        folder = test.path.parent.name
        group = folder if folder in KEPT_TOGETHER else f"{folder}.{test.path.stem}"
        test.add_marker(pytest.mark.xdist_group("spark" if "spark" in test.fixturenames else group))
    # The longest group starts first, so that the workers end together.
    items.sort(key=lambda test: "spark" not in test.fixturenames)


@pytest.fixture(scope="session")
def small_market():
    return travel(15_000, seed=3)


@pytest.fixture(scope="session")
def travel_model(small_market):
    return maylike.train(small_market.events, small_market.items, ranker={"trees": 30})


@pytest.fixture(scope="session")
def ring_model():
    return maylike.train(ring(), ranker={"trees": 30})


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    from clusters import running_cluster

    with running_cluster(tmp_path_factory.mktemp("spark")) as session:
        yield session
