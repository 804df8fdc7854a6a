"""How a service is run."""

import ipaddress
import os
from dataclasses import dataclass, field

from maylike.errors import ConfigError
from maylike.live.upkeep import Plan

API_KEY = "MAYLIKE_API_KEY"
SERVING_KEY = "MAYLIKE_SERVING_KEY"


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def _key(name: str) -> str | None:
    return os.environ.get(name, "").strip() or None


@dataclass(frozen=True)
class Settings:
    plan: Plan
    host: str = "127.0.0.1"
    port: int = 8000
    workers: int = 1
    explore: float | None = None
    access_log: bool = False
    # The console then labels every page so.
    simulated: bool = False
    api_key: str | None = field(default_factory=lambda: _key(API_KEY), repr=False)
    serving_key: str | None = field(default_factory=lambda: _key(SERVING_KEY), repr=False)

    def __post_init__(self) -> None:
        if self.serving_key and self.api_key in (None, self.serving_key):
            raise ConfigError(f"{SERVING_KEY} needs a different {API_KEY} beside it.")
        if not (self.api_key or is_loopback(self.host)):
            raise ConfigError(
                f"Anybody who can reach {self.host} could read and change everything. Set "
                f"{API_KEY} to a long random text, or leave --host out to serve this machine only."
            )
