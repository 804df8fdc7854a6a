"""The OpenAPI document, from the endpoints' own types."""

from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

from msgspec.json import schema_components
from starlette.responses import Response

from maylike.service.endpoints import Endpoint, Section
from maylike.service.failures import STATUSES, Failure

_ACCESS = {
    "open": "Needs no key.",
    "serving": "Needs either key.",
    "full": "Needs the full key.",
}


def document(sections: Sequence[Section]) -> dict[str, Any]:
    endpoints = [(section.name, each) for section in sections for each in section.endpoints]
    named = {
        (each.handler, name): kind
        for _, each in endpoints
        for name, kind in each.types.items()
        if name != "worker" and kind is not Response
    }
    (failure, *found), components = schema_components(
        [Failure, *named.values()], ref_template="#/components/schemas/{name}"
    )
    schemas = dict(zip(named, found, strict=True))
    paths = dict[str, dict[str, Any]]()
    failures = {
        str(status): _content(" or ".join(c for c in STATUSES if STATUSES[c] == status), failure)
        for status in STATUSES.values()
    }
    for tag, each in endpoints:
        own = {name: schema for (owner, name), schema in schemas.items() if owner is each.handler}
        operation = _operation(each, own)
        operation["tags"] = [tag]
        operation["responses"] |= failures
        paths.setdefault(each.template, {})[each.method.lower()] = operation
    return {
        "openapi": "3.1.0",
        "info": {"title": "maylike", "version": version("maylike")},
        "paths": paths,
        "components": {
            "schemas": components,
            "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}},
        },
    }


def _operation(endpoint: Endpoint, schemas: dict[str, Any]) -> dict[str, Any]:
    parameters = [
        {
            "name": name,
            "in": "path" if f"{{{name}}}" in endpoint.template else "query",
            "required": parameter.default is parameter.empty,
            "schema": schemas[name],
        }
        for name, parameter in endpoint.parameters.items()
    ]
    answer = _content("Done", schemas["return"]) if "return" in schemas else {"description": "Text"}
    operation: dict[str, Any] = {
        "operationId": endpoint.handler.__name__,
        "summary": endpoint.handler.__doc__,
        "description": _ACCESS[endpoint.access],
        "security": [] if endpoint.access == "open" else [{"key": []}],
        "parameters": parameters,
        "responses": {"200": answer},
    }
    if "body" in schemas:
        operation["requestBody"] = _content("JSON", schemas["body"]) | {"required": True}
    return operation


def _content(description: str, schema: Any) -> dict[str, Any]:
    return {"description": description, "content": {"application/json": {"schema": schema}}}
