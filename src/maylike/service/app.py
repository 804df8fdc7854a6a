"""The ASGI application: each request is admitted, read, handled and counted in one way."""

import asyncio
import logging
import re
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache, lru_cache
from typing import Any

import msgspec
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Match, Route
from starlette.types import Receive, Scope, Send

from maylike.errors import suggestion
from maylike.live.children import die_with_parent
from maylike.service import (
    console,
    looking,
    metrics,
    openapi,
    serving,
    steering,
    stock,
    users,
    watching,
)
from maylike.service.endpoints import Endpoint
from maylike.service.failures import STATUSES, Failure, Problem, RefusalError, problem_of
from maylike.service.guard import admit
from maylike.service.settings import Settings
from maylike.service.worker import Worker, working

LARGEST_BODY = 8_000_000
BODY_SECONDS = 30
SECTIONS = (
    serving.section,
    users.section,
    stock.section,
    steering.section,
    looking.section,
    watching.section,
)

_JSON = "application/json"
_HEADERS = {"x-content-type-options": "nosniff", "cache-control": "no-store"}
_ON_FAILURE = {401: {"www-authenticate": "Bearer"}, 503: {"retry-after": "1"}}
_log = logging.getLogger(__name__)


def create_app(settings: Settings) -> Starlette:
    @asynccontextmanager
    async def lifespan(_: Starlette) -> AsyncIterator[dict[str, Worker]]:
        async with working(settings) as worker:
            yield {"worker": worker}

    die_with_parent()
    endpoints = [each for section in SECTIONS for each in section.endpoints]
    endpoints.append(Endpoint("GET", "/openapi.json", "open", _describe))
    endpoints += console.files.endpoints
    routes = [Route(each.path, _Served(each), methods=[each.method]) for each in endpoints]
    app = Starlette(routes=routes, lifespan=lifespan, exception_handlers={HTTPException: _unrouted})
    # A redirect would be built from the Host header before that has been checked.
    app.router.redirect_slashes = False
    return app


class _Served:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._name = f"{endpoint.method} {endpoint.template}"
        body = endpoint.types.get("body")
        self._decoder = body and msgspec.json.Decoder(body)
        self._seconds = cache(lambda: metrics.SECONDS.labels(self._name))
        self._count = cache(lambda status: metrics.REQUESTS.labels(self._name, status))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        began = time.perf_counter()
        request = Request(scope, receive)
        worker: Worker = scope["state"]["worker"]
        try:
            admit(request.headers, self._endpoint.access, worker.settings)
            result = await self._endpoint.handler(worker, **await self._arguments(request))
            response = result if isinstance(result, Response) else _json(result)
        except ClientDisconnect:
            return
        except Exception as error:
            response = self._failed(error)
        await response(scope, receive, send)
        seconds = time.perf_counter() - began
        self._seconds().observe(seconds)
        self._count(response.status_code).inc()
        if worker.settings.access_log:
            about = {"route": self._name, "status": response.status_code, "seconds": seconds}
            _log.info("Request", extra=about)

    async def _arguments(self, request: Request) -> dict[str, Any]:
        arguments = {}
        endpoint = self._endpoint
        where = "body"
        try:
            if self._decoder:
                arguments["body"] = self._decoder.decode(await _body(request))
            for where, parameter in endpoint.parameters.items():
                given = request.path_params.get(where, request.query_params.get(where))
                if given is not None or parameter.default is parameter.empty:
                    arguments[where] = msgspec.convert(given, endpoint.types[where], strict=False)
        except (msgspec.MsgspecError, UnicodeError, RecursionError) as error:
            problem = "it is nested too deeply" if isinstance(error, RecursionError) else error
            message = f"Cannot read the {where}: {problem}.{self._advice_on(error)}"
            raise RefusalError("invalid_request", message) from None
        return arguments

    def _advice_on(self, error: Exception) -> str:
        if unknown := re.fullmatch(r"Object contains unknown field `(.{,100})`", str(error)):
            return " " + suggestion(unknown[1], self._endpoint.types["body"].__struct_fields__)
        return ""

    def _failed(self, error: Exception) -> Response:
        problem = problem_of(error)
        if problem.code == "internal":
            _log.error("A request failed", exc_info=error, extra={"route": self._name})
        elif problem.code == "store_unavailable":
            _log_store_failure(problem.message, int(time.monotonic() / 10))
        return _failure(problem)


@lru_cache(maxsize=16)
def _log_store_failure(cause: str, period: int) -> None:
    """Once in a period, and not for each of the requests that meet it."""
    _log.error("The store failed", extra={"cause": cause})


async def _body(request: Request) -> bytes:
    body = bytearray()
    declared = int(request.headers.get("content-length", 0))
    try:
        async with asyncio.timeout(BODY_SECONDS):
            if declared <= LARGEST_BODY:
                async for chunk in request.stream():
                    body += chunk
                    if len(body) > LARGEST_BODY:
                        break
    except TimeoutError:
        raise RefusalError("timeout", f"The body took over {BODY_SECONDS} s to arrive.") from None
    if max(declared, len(body)) > LARGEST_BODY:
        raise RefusalError("too_large", f"A body may hold {LARGEST_BODY // 10**6} MB. Send parts.")
    return bytes(body)


def _json(value: Any, status: int = 200) -> Response:
    return Response(
        msgspec.json.encode(value), status, _HEADERS | _ON_FAILURE.get(status, {}), _JSON
    )


def _failure(problem: Problem) -> Response:
    return _json(Failure(problem), STATUSES[problem.code])


async def _unrouted(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    if error.status_code != STATUSES["method_not_allowed"]:
        return _failure(Problem("not_found", "There is no such route. /openapi.json lists them."))
    response = _failure(Problem("method_not_allowed", "This route does not take that method."))
    routes = (each for each in request.app.routes if each.matches(request.scope)[0] != Match.NONE)
    response.headers["allow"] = ", ".join(sorted({m for each in routes for m in each.methods}))
    return response


async def _describe(worker: Worker) -> dict[str, Any]:
    return _document()


@cache
def _document() -> dict[str, Any]:
    return openapi.document(SECTIONS)
