import numpy as np
import pytest

from maylike import ConfigError
from maylike.config import read_config


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"embedding": {"negatives": 0}}, r'"embedding.negatives". Expected int >= 1'),
        ({"embedding": {"negativs": 5}}, 'Did you mean "negatives"'),
        ({"negatives": 5}, 'Did you mean "embedding.negatives"'),
        ({"rankr": {}}, 'Did you mean "ranker"'),
        ({"seed": "one"}, '"seed". Expected int, got str'),
        ({"ranker": {"learning_rate": float("nan")}}, "ranker.learning_rate"),
        ({"data": {"timezone": "Shanghai"}}, 'Did you mean "Asia/Shanghai"'),
        ({"seed": object()}, "cannot use"),
    ],
)
def test_a_bad_setting_is_refused_by_name(settings, message):
    with pytest.raises(ConfigError, match=message):
        read_config(settings)


def test_overrides_win_and_leave_the_rest_of_their_section(tmp_path):
    (tmp_path / "config.toml").write_text("\ufeffseed = 4\n[ranker]\ntrees = 9\nleaves = 8\n")
    config = read_config(tmp_path / "config.toml", seed=None, ranker={"trees": np.int64(3)})
    assert (config.seed, config.ranker.trees, config.ranker.leaves) == (4, 3, 8)


def test_an_unreadable_file_is_named(tmp_path):
    (tmp_path / "config.toml").write_text("seed: 4\n")
    with pytest.raises(ConfigError, match=r"config.toml: the file must be TOML.*line 1"):
        read_config(tmp_path / "config.toml")
    with pytest.raises(ConfigError, match=r"absent\.toml: cannot read"):
        read_config(tmp_path / "absent.toml")
