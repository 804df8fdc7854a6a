import subprocess
import sys
import time
from itertools import count

import numpy as np
import polars as pl
import pytest
from logs import START, Studied, items_of, noise, ring, towns

import maylike
from maylike.errors import MissingExtraError
from maylike.experts import BUILT_IN
from maylike.experts.sequence import NextInSequence
from maylike.progress import silent
from maylike.sequence.learning.networks import NETWORKS
from maylike.training.rehearsals import periods_of
from maylike.training.replay import Replay

OTHERS = [kind.name for kind in BUILT_IN if kind is not NextInSequence]
# Everybody passes a hub. Where they go next depends on one thing about the step before it:
# its item, its action, its dwell, or the seconds until the hub.
OPENINGS = {
    "plain": ("a", "view", 5, 9),
    "item": ("b", "view", 5, 9),
    "action": ("a", "favorite", 5, 9),
    "dwell": ("a", "view", 300, 9),
    "gap": ("a", "view", 5, 900),
}


def alone(events, items=None, kind="attention"):
    settings = {"leave_out": OTHERS, "ranker": {"requests": 0}, "threads": 1}
    return maylike.train(events, items, sequence=kind, **settings)


def opening(cue):
    item, action, dwell, gap = OPENINGS[cue]
    return [
        {"item": item, "action": action, "dwell": dwell, "time": START},
        {"item": "hub", "action": "view", "dwell": 5, "time": START + gap},
    ]


@pytest.fixture(scope="module")
def town_model():
    return alone(*towns(800))


@pytest.mark.parametrize("kind", NETWORKS)
def test_it_reads_the_item_action_dwell_and_gap_of_an_earlier_step(kind):
    rows = [
        {"user": f"{cue} {user}"} | event
        for user in range(300)
        for cue in OPENINGS
        for event in [*opening(cue), {"item": cue, "time": START + 1000}]
    ]
    model = alone(pl.DataFrame(rows), kind=kind)
    assert [model.recommend(opening(cue))[0].item for cue in OPENINGS] == list(OPENINGS)
    assert model.recommend(opening("plain"))[0].reason == "Follows on from hub"


def hit_rate(expert, replay):
    lists = expert.propose(replay.queries()).lists.top(10)
    return (lists.keys == replay.targets[lists.owners]).sum() / len(replay)


def test_no_period_has_seen_its_future_but_each_has_learned_its_past():
    # Noise can only be learned by heart, and with many items each step is easy to recall.
    study = Studied(noise(users=600, items=1000), sequence="attention", ranker={"requests": 1300})
    periods = periods_of(study.lessons, silent)
    assert len(periods) == 3
    after = study.lessons.fitted(NextInSequence)
    for period in periods:
        log = period.shards.first()
        replay = Replay(log, (period.cut.later(log) & ~log.opens_session).nonzero()[0])
        assert hit_rate(period.ready[0], replay) < 0.04
        assert hit_rate(after, replay) > 0.15
        (after,) = period.ready


def test_it_joins_the_card_and_the_list_ranker():
    events = ring(400).with_columns(shown=pl.format("i0|i1|i2|{}|i3", "item"))
    model = maylike.train(events, sequence="lstm", ranker={"trees": 10, "requests": 600})
    assert "sequence" in model.summary.experts
    assert {"ranker", "list ranker"} <= set(model.summary.rankers)
    assert "sequence.logit" in model.recommender.panel.columns
    assert items_of(model.recommend(["i20", "i21"]))[0] == "i22"


def test_switched_off_it_is_not_mentioned(ring_model):
    assert "sequence" not in str(ring_model.summary)


def test_a_new_item_is_read_and_proposed_by_its_attributes(town_model):
    new = {"item": ["new"], "market": ["t2"], "type": ["villa"], "lat": [2.01], "lon": [10.0]}
    model = town_model.with_items(pl.DataFrame(new))
    assert model.recommend(["new"])[0].item.startswith("t2-villa")
    assert "new" in items_of(model.recommend(["t2-villa-3"], 40))
    assert "new" not in items_of(model.recommend(["t5-hostel-3"], 40))


def test_an_update_learns_new_items_and_keeps_the_old(town_model, tmp_path):
    town_model.save(tmp_path / "model")
    rows = [
        (f"new {user}", item, START + 10**7 + step)
        for user in range(200)
        for step, item in enumerate(["x", "y"])
    ]
    events = pl.DataFrame(rows, ["user", "item", "time"], orient="row")
    model = maylike.update(maylike.load(tmp_path / "model"), events)
    assert model.recommend(["x"])[0].item == "y"
    assert model.recommend(["t4-hostel-3"])[0].item.startswith("t4-hostel")
    again = maylike.update(model, events)
    assert again.recommend(["x"]) == model.recommend(["x"])
    with pytest.raises(maylike.ConfigError, match=r'cannot change "sequence\.kind"'):
        maylike.update(model, events, sequence="lstm")


def test_one_thread_gives_the_same_network_twice():
    first, second = (alone(ring(200)).recommender.expert(NextInSequence).encoder for _ in range(2))
    assert first.graph.tobytes() == second.graph.tobytes()
    np.testing.assert_array_equal(first.units, second.units)


def test_all_the_periods_keep_to_one_time_budget(monkeypatch):
    study = Studied(ring(), sequence={"kind": "attention", "minutes": 1})
    readings = count()
    with monkeypatch.context() as patch:
        patch.setattr(time, "monotonic", lambda: next(readings) / 10)
        periods = periods_of(study.lessons, silent)
    assert len(periods) > 10
    assert 50 < next(readings) / 10 < 62


def test_serving_never_imports_pytorch(town_model, tmp_path):
    town_model.save(tmp_path / "model")
    script = (
        "import sys, maylike, polars\n"
        "model = maylike.load(sys.argv[1]).with_items(polars.DataFrame({'item': ['new']}))\n"
        "print(model.recommend(['t2-villa-3'])[0].item, {'torch', 'onnx'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", script, tmp_path / "model"]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert printed.split() == [town_model.recommend(["t2-villa-3"])[0].item, "set()"]


def test_onnx_runtime_is_told_to_report_to_nobody():
    script = (
        "import os, sys; os.environ.pop('ORT_DISABLE_TELEMETRY', None); import maylike.sequence; "
        "print('onnxruntime' in sys.modules, os.environ['ORT_DISABLE_TELEMETRY'])"
    )
    assert subprocess.check_output([sys.executable, "-c", script]).split() == [b"False", b"1"]


def test_a_missing_extra_is_named_before_anything_is_fitted(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    stages = set()
    with pytest.raises(MissingExtraError, match=r"package torch.*maylike\[sequence\]"):
        maylike.train(ring(200), sequence="lstm", progress=lambda stage, _: stages.add(stage))
    assert stages <= {"Reading"}


def test_a_model_is_refused_where_it_could_not_serve(town_model, tmp_path, monkeypatch):
    town_model.save(tmp_path / "model")
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(MissingExtraError, match=r"package onnxruntime.*maylike\[onnx\]"):
        maylike.load(tmp_path / "model")
