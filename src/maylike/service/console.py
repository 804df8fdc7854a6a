"""The console's own files. They hold no data, so they need no key."""

from functools import cache
from pathlib import Path

from starlette.responses import Response

from maylike import web
from maylike.errors import NotFoundError
from maylike.service.endpoints import Section
from maylike.service.worker import Worker

_FOLDER = Path(web.__file__).parent
_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
# Trusted Types make the browser refuse any text that is set as HTML.
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'"
)
_HEADERS = {
    "content-security-policy": _POLICY,
    "x-content-type-options": "nosniff",
    "referrer-policy": "no-referrer",
    "cache-control": "no-cache",
}

files = Section("Console files")


@files.route("GET", "/", "open")
async def page(worker: Worker) -> Response:
    needs_key = b"true" if worker.settings.api_key else b"false"
    html = _contents()["console/index.html"].replace(b"{needs_key}", needs_key)
    return Response(html, headers=_HEADERS, media_type="text/html")


@files.route("GET", "/web/{name:path}", "open")
async def asset(worker: Worker, name: str) -> Response:
    media_type = _TYPES.get(Path(name).suffix)
    if media_type is None or name not in _contents():
        raise NotFoundError("The console has no such file.")
    return Response(_contents()[name], headers=_HEADERS, media_type=media_type)


@cache
def _contents() -> dict[str, bytes]:
    """By name, so that no request's path ever reaches the file system."""
    paths = (path for path in _FOLDER.rglob("*") if path.suffix in (*_TYPES, ".html"))
    return {path.relative_to(_FOLDER).as_posix(): path.read_bytes() for path in paths}
