"""Chooses where a log's shards live."""

from maylike.config import Config
from maylike.data.shards import Shards, read_shards
from maylike.reading.events import Events
from maylike.reading.files import Source


def shards_of(
    source: Source | Events | Shards, config: Config, *, allow_empty: bool = False
) -> Shards:
    if isinstance(source, Shards):
        return source
    return read_shards(source, config, allow_empty=allow_empty)
