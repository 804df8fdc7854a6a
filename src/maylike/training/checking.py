"""`maylike.check`."""

from typing import TYPE_CHECKING, Any

from maylike.config import ConfigSource, read_config
from maylike.data.bots import people_in
from maylike.data.engines import shards_of
from maylike.reading.files import Source
from maylike.reading.items import read_items

if TYPE_CHECKING:
    from maylike.data.overview import Overview


def check(
    events: Source, items: Source | None = None, config: ConfigSource = None, **settings: Any
) -> "Overview":  # noqa: UP037  (Unquoted, it would break `inspect.signature`.)
    """Read a log as `train` would, and say what it holds, enables and has wrong."""
    chosen = read_config(config, **settings)
    listed = None if items is None else read_items(items, chosen.data)
    people = people_in(shards_of(events, chosen))
    # Late, so that a refusal does not wait for Numba.
    from maylike.data.dataset import Dataset
    from maylike.rankers import learners_for

    learners_for(chosen.ranker.kind)
    return Dataset.read(people, listed, chosen, anonymous=True).overview
