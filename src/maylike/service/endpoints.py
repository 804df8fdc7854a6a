"""What an endpoint is. Its function's signature is the one declaration of its types."""

import inspect
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, get_type_hints

from maylike.service.guard import Access

type Handler = Callable[..., Awaitable[Any]]


@dataclass(frozen=True)
class Endpoint:
    """The handler takes the worker, then `body`, the path's parameters and the query's."""

    method: str
    path: str
    access: Access
    handler: Handler

    @cached_property
    def types(self) -> dict[str, Any]:
        return get_type_hints(self.handler, include_extras=True)

    @cached_property
    def parameters(self) -> dict[str, inspect.Parameter]:
        every = inspect.signature(self.handler).parameters
        return {name: every[name] for name in every if name not in ("worker", "body")}

    @cached_property
    def template(self) -> str:
        return self.path.replace(":path}", "}")


@dataclass(frozen=True)
class Section:
    """Endpoints that are documented together."""

    name: str
    endpoints: list[Endpoint] = field(default_factory=list)

    def route[Function: Handler](
        self, method: str, path: str, access: Access = "full"
    ) -> Callable[[Function], Function]:
        def register(handler: Function) -> Function:
            self.endpoints.append(Endpoint(method, path, access, handler))
            return handler

        return register
