import pytest

from maylike.errors import ConfigError
from maylike.reading.settings import DataSettings


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"columns": {"usr": "id"}}, 'Did you mean "user"'),
        ({"columns": {"guest": "user"}}, 'Our name comes first, as in user = "guest"'),
        ({"columns": {"user": "a", "item": "a"}}, "given for two columns"),
        ({"item_columns": {"titel": "name"}}, 'Did you mean "title"'),
        ({"actions": {"reserve": "boook"}}, 'Did you mean "book"'),
        ({"weights": {"order": 2, "purchase": 3}}, 'both mean "book"'),
        ({"timezone": "Asia/Shangai"}, 'Did you mean "Asia/Shanghai"'),
        ({"timezone": "new_york"}, "America/New_York"),
        ({"timezone": "+08:00"}, "Use a name such as"),
        ({"encoding": "cp12522"}, 'Did you mean "cp1252"'),
        ({"encoding": "base64"}, "no encoding"),
    ],
)
def test_a_wrong_setting_is_refused_with_advice(settings, message):
    with pytest.raises(ConfigError, match=message):
        DataSettings(**settings)
