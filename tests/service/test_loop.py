import subprocess
import sys
import time
from collections import Counter

import polars as pl
from logs import DAY, ring
from servers import Service, eventually

from maylike.store.transfer import import_events


def command(service, *words):
    line = [sys.executable, "-m", "maylike", *words, "--store", service.store]
    return subprocess.run(line, cwd=service.folder, capture_output=True, text=True)


def test_retraining_swap_and_rollback_fail_no_request(ring_folder, tmp_path):
    # People have come to walk the ring the other way.
    turned = ring(seed=1).with_columns(
        user="later-" + pl.col("user"),
        item=pl.format("i{}", 59 - pl.col("item").str.slice(1).cast(int)),
        time=pl.col("time") + 10**7,
    )
    import_events(turned, tmp_path / "live.db")

    def ask(client):
        return client.post("/v1/recommend", json={"history": ["i12", "i11", "i10"], "k": 1})

    with Service(ring_folder, tmp_path, "--explore", 0) as service:
        first = service.get("models")["live"]
        service.post("items", items=[{"item": "i30", "available": False}])
        with service.under_load(ask, threads=2) as results:
            service.post("models/retrain")
            outcome = eventually(lambda: service.get("models")["retraining"]["outcome"], 900)
            assert "Passed" in outcome
            eventually(lambda: results[-1].json()["model"] != first)
            assert service.card(history=["i12", "i11", "i10"], k=1) == ["i9"]
            assert "i30" not in service.card(k=100)
            assert command(service, "rollback").stdout == f"Model {first} is live.\n"
            eventually(lambda: results[-1].json()["model"] == first)
        assert {each.status_code for each in results} == {200}
        assert "i30" not in service.card(k=100)


def test_retention_and_retraining_run_by_themselves(ring_folder, tmp_path):
    days_ago = {"old": 30, "new": 1}
    events = [
        {"user": "u", "item": i, "time": int(time.time()) - n * DAY} for i, n in days_ago.items()
    ]
    import_events(events, tmp_path / "live.db")
    options = "--keep-events-days", 10, "--retrain-hours", 0.001
    with Service(ring_folder, tmp_path, *options) as service:
        eventually(lambda: [each["item"] for each in service.get("users/u")["events"]] == ["new"])
        outcome = eventually(lambda: service.get("models")["retraining"]["outcome"])
        assert outcome.startswith("Not validated")
        assert len(service.get("models")["versions"]) == 1


def test_an_experiments_users_keep_their_arms_and_are_counted(ring_folder, tmp_path):
    arms = [{"name": "given", "static": True}, {"name": "model"}]
    given = ["i40", "i30", "i11"]
    with Service(ring_folder, tmp_path) as service:
        service.post("experiments", name="order", surface="rerank", arms=arms)
        seen = Counter()
        for user in range(40):
            asking = {"user": user, "history": ["i10"], "candidates": given}
            answer, again = (service.post("recommend", **asking) for _ in "12")
            assert answer["arm"] == again["arm"]
            top = answer["items"][0]["item"]
            assert top == {"given": "i40", "model": "i11"}[answer["arm"]]
            seen[answer["arm"]] += 1
            if top == "i11":
                service.send(user, top, action="click", request=answer["request"])
        assert service.post("recommend", user=1)["arm"] is None
        # Figures that were made with a model are renewed with the live one, and so are not stale.
        assert command(service, "stats", ring_folder).returncode == 0
        printed = command(service, "stats")
        assert "order" in printed.stdout
        assert not printed.stderr
        (result,) = service.get("stats")["experiments"]
        assert {arm["arm"]: (arm["users"], arm["click_through"]) for arm in result["arms"]} == {
            "given": (seen["given"], 0),
            "model": (seen["model"], 0.5),
        }
        service.post("experiments/order/stop")
        assert service.post("recommend", **asking)["arm"] is None
