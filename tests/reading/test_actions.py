import pytest

from maylike.reading.actions import DEFAULT_WEIGHTS, KNOWN_ACTIONS, action_weight, canonical_action
from maylike.reading.settings import DataSettings


@pytest.mark.parametrize(
    ("text", "action"),
    [
        (" VIEW ", "view"),
        ("", "view"),
        ("Purchase", "book"),
        ("addToCart", "favorite"),
        ("wish-list", "favorite"),
        ("Test  Drive", "test_drive"),
        ("试驾", "试驾"),
    ],
)
def test_spellings_of_actions(text, action):
    assert canonical_action(text, DataSettings()) == action


def test_known_actions_mean_themselves():
    for action in KNOWN_ACTIONS:
        assert canonical_action(action, DataSettings()) == action
        assert action_weight(action, DataSettings()) == DEFAULT_WEIGHTS[action]


def test_settings_come_before_the_defaults():
    settings = DataSettings(actions={"Order": "chat"}, weights={"purchase": 5, "Test Drive": 4})
    assert canonical_action("ORDER", settings) == "chat"
    weights = [action_weight(action, settings) for action in ("book", "test_drive", "chat", "zoom")]
    assert weights == [5, 4, 2, 1]
