import numpy as np
from logs import walks
from shoppers import QUICK

import maylike


def test_a_sequence_model_adds_what_only_order_tells(tmp_path):
    """The label is whether the first and last of three pages are the same."""
    ends = np.random.default_rng(0).integers(4, size=(3000, 2))
    ends[::3, 1] = ends[::3, 0]
    events = walks(*(f"p{first} middle p{last}" for first, last in ends))
    labels = [{"user": f"u{n}", "label": str(a == b)} for n, (a, b) in enumerate(ends)]
    settings = QUICK | {"leave_out": ["embedding", "sequence"]}
    plain = maylike.train(events, labels=labels, **settings)
    model = maylike.train(events, labels=labels, sequence="lstm", **settings)
    assert plain.summary.intent.accuracy < 0.8 < 0.95 < model.summary.intent.accuracy

    model.save(tmp_path / "model")
    loaded = maylike.load(tmp_path / "model").with_items([{"item": "new"}])
    assert [loaded.intent(["p1", "middle", last])[0].label for last in ("p1", "p2")] == [
        "True",
        "False",
    ]
    assert "no history yet" in loaded.intent([])[0].reason
