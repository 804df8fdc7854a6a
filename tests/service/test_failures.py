import resource
import signal
import time
from itertools import count

import httpx
import polars as pl
import pytest
from postgres import postgres  # noqa: F401
from servers import Service, eventually

from maylike.store import open_store


class Sender:
    """Sends numbered batches as an app would: each again until it is acknowledged."""

    def __init__(self):
        self.numbers, self.unsure, self.acknowledged = count(), [], set()

    def __call__(self, client):
        try:
            number = self.unsure.pop()
        except IndexError:
            number = next(self.numbers)
        events = [{"user": f"s{number}", "item": f"i{n}", "id": f"{number}.{n}"} for n in range(20)]
        try:
            response = client.post("/v1/events", json={"events": events})
        except httpx.TransportError:
            self.unsure.append(number)
            raise
        (self.acknowledged.add if response.status_code == 200 else self.unsure.append)(number)
        return response

    def goes_on(self):
        before = len(self.acknowledged)
        eventually(lambda: len(self.acknowledged) > before + 10)

    def check(self, location):
        with open_store(location) as store:
            ids = pl.concat(part["id"] for part in store.events())
        assert ids.is_unique().all()
        assert {f"{number}.{n}" for number in self.acknowledged for n in range(20)} <= set(ids)


def refusals(results):
    return [each for each in results if getattr(each, "status_code", 200) != 200]


def test_a_killed_service_loses_and_doubles_nothing(ring_folder, tmp_path):
    sender = Sender()
    with Service(ring_folder, tmp_path, "--workers", 2) as service:
        with service.under_load(sender) as results:
            sender.goes_on()
            # Only the supervisor is killed, and its workers must not keep the port.
            service.stop(signal.SIGKILL)
            eventually(lambda: isinstance(results[-1], httpx.ConnectError))
            service.start()
            sender.goes_on()
        sender.check(service.store)
        assert not refusals(results)
        assert service.stop() == 0


def test_a_full_disk_is_a_clear_error_and_passes(ring_folder, tmp_path):
    sender = Sender()
    with Service(ring_folder, tmp_path) as service, service.under_load(sender) as results:
        sender.goes_on()
        # No file may grow past this, which fails writes as a full disk does.
        room = (tmp_path / "live.db-wal").stat().st_size
        resource.prlimit(service.process.pid, resource.RLIMIT_FSIZE, (room, -1))
        error = eventually(lambda: refusals(results))[0]
        assert (error.status_code, error.json()["error"]["code"]) == (503, "store_unavailable")
        assert "disk" in error.json()["error"]["message"]
        request = service.post("recommend", user="s0")["request"]
        time.sleep(0.1)
        resource.prlimit(service.process.pid, resource.RLIMIT_FSIZE, (-1, -1))
        sender.goes_on()
        with open_store(service.store) as store:
            eventually(lambda: any(request in part for part in store.requests()))
    sender.check(service.store)


def test_two_machines_share_postgresql_through_its_restart(ring_folder, tmp_path, postgres):  # noqa: F811
    one, two = (Service(ring_folder, tmp_path, "--explore", 0, store=postgres.url) for _ in "12")
    sender = Sender()
    with one, two:
        one.send("u", "i10")
        assert two.card(user="u")[0] == "i11"
        one.post("items", items=[{"item": "i11", "available": False}])
        assert "i11" not in two.card(user="u", k=100)
        with one.under_load(sender) as results:
            sender.goes_on()
            postgres.stop()
            eventually(lambda: refusals(results))
            assert two.http.get("/health").status_code == 503
            postgres.start()
            sender.goes_on()
        assert {each.json()["error"]["code"] for each in refusals(results)} == {"store_unavailable"}
        eventually(lambda: two.http.post("/v1/recommend", json={"user": "u"}).status_code == 200)
    sender.check(postgres.url)


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGINT])
def test_a_stopping_service_logs_every_card_that_it_gave(ring_folder, tmp_path, how):
    with Service(ring_folder, tmp_path) as service:
        with service.under_load(lambda client: client.post("/v1/recommend", json={})) as results:
            eventually(lambda: len(results) > 30)
            assert service.stop(how) == 0
        given = {each.json()["request"] for each in results if isinstance(each, httpx.Response)}
    with open_store(service.store) as store:
        assert given == set(pl.concat(store.requests()))
