import asyncio
import json
import subprocess
import sys

import pytest
from servers import Service

from maylike.errors import ConfigError
from maylike.live.upkeep import Plan
from maylike.service.app import LARGEST_BODY, SECTIONS
from maylike.service.batching import Batcher, Limits
from maylike.service.failures import RefusalError
from maylike.service.settings import Settings

KEYS = {"MAYLIKE_API_KEY": "all-key", "MAYLIKE_SERVING_KEY": "app-key"}
FOR_APPS = {
    "/v1/recommend",
    "/v1/events",
    "/v1/similar",
    "/v1/intent",
    "/v1/merge",
    "/metrics",
    "/health",
}


@pytest.fixture(scope="module")
def keyed(ring_folder, tmp_path_factory):
    with Service(ring_folder, tmp_path_factory.mktemp("keyed"), env=KEYS) as service:
        yield service


def test_with_no_key_only_loopback_will_do(monkeypatch):
    for name in KEYS:
        monkeypatch.delenv(name, raising=False)
    assert Settings(Plan("x")).host == "127.0.0.1"
    for host in ("0.0.0.0", "", "::", "example.test"):
        with pytest.raises(ConfigError, match="MAYLIKE_API_KEY"):
            Settings(Plan("x"), host)
    with pytest.raises(ConfigError, match="needs a different"):
        Settings(Plan("x"), serving_key="only")


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "other.test"},
        {"Host": "localhost.other.test"},
        {"Origin": "https://other.test"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
    ],
)
def test_with_no_key_other_sites_are_refused(travel, headers):
    events = {"events": [{"user": "forged", "item": "x"}]}
    assert travel.http.post("/v1/events", json=events, headers=headers).status_code == 403
    own = {"Origin": travel.url, "Sec-Fetch-Site": "same-origin"}
    assert travel.http.get("/v1/users/forged", headers=own).json()["events"] == []


def test_each_key_opens_what_it_should(keyed):
    with keyed.client() as nobody, keyed.client("wrong") as wrong, keyed.client("app-key") as app:
        for endpoint in (each for section in SECTIONS for each in section.endpoints):
            call = endpoint.method, endpoint.template
            for client in (nobody, wrong):
                assert (client.request(*call).status_code == 401) == (endpoint.path != "/health")
            assert (app.request(*call).status_code == 403) == (endpoint.path not in FOR_APPS)


@pytest.mark.parametrize(
    ("path", "body", "status", "words"),
    [
        ("recommend", {"k": 1001}, 400, "$.k"),
        ("recommend", {"history": ["a"] * 1001}, 400, "$.history"),
        ("recommend", {"where": "a" * 2001}, 400, "$.where"),
        ("recommend", {"usr": "a"}, 400, 'unknown field `usr`. Did you mean "user"?'),
        ("events", {"user": "a"}, 400, "Choose from: events"),
        ("recommend", {"where": "colour = 'red'"}, 400, "colour"),
        ("recommend", {"candidates": ["a"], "where": "price < 1"}, 400, "never filtered"),
        ("recommend", {"history": [{f"f{n}": 1} for n in range(200)]}, 400, "128 fields"),
        ("items", {"items": [{"item": "a", "b": [[[[1]]]]}]}, 400, "items[0]"),
        ("similar", {"item": "a", "candidates": ["a"], "where": "x"}, 400, "never filtered"),
        ("recommend", b"{", 400, "Cannot read the body"),
        ("events", {"events": [{"user": "a", "item": "b"}] * 10_001}, 400, "$.events"),
        ("events", b'{"events":[{"a":' + b"[" * 100_000, 400, "nested too deeply"),
        ("events", b" " * (LARGEST_BODY + 1), 413, "8 MB"),
        ("intent", {"user": "a"}, 409, "no labels"),
        ("models/rollback", {}, 409, "No model came before"),
        ("nothing", {}, 404, "no such route"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_requests_get_a_typed_error(travel, path, body, status, words):
    content = body if isinstance(body, bytes) else json.dumps(body)
    response = travel.http.post(f"/v1/{path}", content=content)
    assert response.status_code == status
    assert words in response.json()["error"]["message"]


def test_one_bad_event_refuses_its_batch_whole(travel):
    events = [{"user": "whole", "item": "a"}, {"item": "b"}]
    response = travel.http.post("/v1/events", json={"events": events})
    assert "events[1]" in response.json()["error"]["message"]
    assert travel.get("users/whole")["events"] == []


@pytest.mark.parametrize(("limits", "served"), [(Limits(2, 5, 60), 5), (Limits(2, 99, 0.2), 2)])
def test_overload_is_refused_and_not_queued(limits, served):
    async def slowly(jobs):
        await asyncio.sleep(0.3)
        return jobs

    async def flood():
        batcher = Batcher(slowly, limits)

        async def call(job):
            return await batcher.submit(job)

        return await asyncio.gather(*map(call, range(20)), return_exceptions=True), await call(7)

    results, afterwards = asyncio.run(flood())
    assert results[:served] == list(range(served))
    assert {(type(each), each.problem.code) for each in results[served:]} == {
        (RefusalError, "overloaded")
    }
    assert afterwards == 7


def test_schemathesis_finds_no_server_error(keyed):
    checks = "not_a_server_error,status_code_conformance,response_schema_conformance"
    command = [sys.executable, "-c", "from schemathesis.cli import schemathesis as s; s()", "run"]
    command += [f"{keyed.url}/openapi.json", "-H", "Authorization: Bearer all-key", "-c", checks]
    command += ["--max-examples=15", "--seed=1", "--phases=examples,coverage,fuzzing"]
    command += ["--suppress-health-check=all", "--exclude-path=/v1/models/retrain"]
    done = subprocess.run(command, cwd=keyed.folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-6000:] + keyed.log.read_text()[-3000:]
    assert all(json.loads(line)["level"] != "error" for line in keyed.log.read_text().splitlines())
