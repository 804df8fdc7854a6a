import json

import pytest
from formats.samples import TODAYS, answers_of

REMAKE = "If these format versions are unreleased, run: python tests/formats/samples.py"


def test_todays_formats_have_a_sample():
    assert TODAYS.is_file(), REMAKE


@pytest.mark.parametrize("sample", sorted(TODAYS.parent.glob("*.zip")), ids=lambda it: it.name)
def test_a_sample_opens_and_answers_as_it_did(sample):
    pytest.importorskip("onnxruntime", reason="The sample has a sequence network.")
    expected = json.loads(sample.with_suffix(".json").read_text())
    found = answers_of(sample)
    assert found["read"] == expected["read"], REMAKE
    for question, scores in expected["computed"].items():
        now = found["computed"][question]
        moved = [key for key in scores if now.get(key) != pytest.approx(scores[key], abs=0.002)]
        # Another CPU rounds otherwise, which can tip a near tie or a test in a tree.
        assert len(moved) < len(scores) / 10, f"{question}: {moved}. {REMAKE}"
