"""Who may call what."""

from functools import lru_cache
from hmac import compare_digest
from typing import Literal
from urllib.parse import urlsplit

from starlette.datastructures import Headers

from maylike.service.failures import RefusalError
from maylike.service.settings import API_KEY, Settings, is_loopback

type Access = Literal["open", "serving", "full"]


def admit(headers: Headers, access: Access, settings: Settings) -> None:
    if settings.api_key is None:
        _admit_local(headers)
    elif access != "open":
        scheme, _, given = headers.get("authorization", "").partition(" ")
        key = given.strip().encode("latin-1") if scheme.lower() == "bearer" else b""
        if compare_digest(key, settings.api_key.encode()):
            return
        if not (settings.serving_key and compare_digest(key, settings.serving_key.encode())):
            raise RefusalError("unauthorized", "Send a valid key as `Authorization: Bearer KEY`.")
        if access == "full":
            raise RefusalError("forbidden", f"The serving key cannot do this. Use {API_KEY}.")


def _admit_local(headers: Headers) -> None:
    """A web page can make a browser call this machine, by its address or by a name of its own."""
    host = headers.get("host", "")
    if not _is_local(host):
        raise RefusalError(
            "forbidden", f"With no {API_KEY}, the service answers only as localhost."
        )
    is_foreign = headers.get("sec-fetch-site", "none") not in ("none", "same-origin")
    if is_foreign or headers.get("origin", f"//{host}").partition("//")[2] != host:
        raise RefusalError("forbidden", f"With no {API_KEY}, other sites cannot call the service.")


@lru_cache(maxsize=16)
def _is_local(host: str) -> bool:
    try:
        return is_loopback(urlsplit(f"//{host}").hostname or "")
    except ValueError:
        return False
