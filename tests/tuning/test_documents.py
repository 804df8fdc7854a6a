import tomllib

import pytest

from maylike.config import Config, read_config
from maylike.tuning.documents import as_toml, stated
from maylike.tuning.spaces import with_choice

CHOICE = {"ranker.trees": 60, "embedding.l2": 0.0, "embedding.attributes": False}


@pytest.mark.parametrize(
    "own",
    [
        "",
        "seed = 3  # lucky",
        'ranker = "auto"\n[data]\n# ours\ncolumns = { item = "房源" }\n',
        "ranker = { leaves = 8 }\nembedding.dim = 16\nthreads = 1\n",
        '[embedding]\npreset = "homestay"\n[policy.boosts]\n"price < 9" = 2\n',
    ],
)
def test_the_file_says_the_tuned_config_in_the_users_words(own):
    tuned = with_choice(read_config(tomllib.loads(own)), CHOICE)
    text = as_toml(tuned, own)
    assert read_config(tomllib.loads(text)) == tuned
    assert all(line in text for line in own.splitlines() if not line.startswith("ranker ="))


def test_an_unchanged_config_is_the_same_text():
    own = "# why\nseed = 3\n"
    assert as_toml(read_config(seed=3), own) == own


def test_settings_from_python_are_written_unless_they_belong_to_the_run():
    config = read_config(
        seed=2,
        threads=1,
        leave_out=["places"],
        data={"skip_bad_rows": True, "weights": {"test drive": 4}},
        policy={"pins": {"a.b": 1}},
    )
    assert read_config(tomllib.loads(as_toml(config, ""))) == config.lasting()


def test_a_setting_is_stated_even_at_its_default():
    assert stated({"ranker": {"trees": 250, "leaves": None}}) == {"ranker.trees"}
    assert stated(read_config(ranker={"trees": 9})) == {"ranker.trees"}
    assert stated(Config()) == stated(None) == set()
