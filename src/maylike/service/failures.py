"""Every way in which a request can fail, as a status, a code and a message."""

from typing import Literal

from msgspec import Struct

from maylike.errors import (
    ConflictError,
    MaylikeError,
    ModelError,
    NotFoundError,
    StoreError,
    without_file_advice,
)

type Code = Literal[
    "invalid_request", "unauthorized", "forbidden", "not_found", "method_not_allowed", "timeout",
    "conflict", "too_large", "internal", "overloaded", "store_unavailable",
]  # fmt: skip
STATUSES: dict[Code, int] = {
    "invalid_request": 400,
    "unauthorized": 401,
    "forbidden": 403,
    "not_found": 404,
    "method_not_allowed": 405,
    "timeout": 408,
    "conflict": 409,
    "too_large": 413,
    "internal": 500,
    "overloaded": 503,
    "store_unavailable": 503,
}
# The first that fits.
_CODES: tuple[tuple[type[Exception], Code], ...] = (
    (StoreError, "store_unavailable"),
    (NotFoundError, "not_found"),
    (ConflictError, "conflict"),
    (ModelError, "conflict"),
    (MaylikeError, "invalid_request"),
)
_LONGEST_MESSAGE = 1000


class Problem(Struct):
    code: Code
    message: str


class Failure(Struct):
    error: Problem


class RefusalError(Exception):
    def __init__(self, code: Code, message: str) -> None:
        self.problem = Problem(code, message[:_LONGEST_MESSAGE])


def problem_of(error: Exception) -> Problem:
    if isinstance(error, RefusalError):
        return error.problem
    for kind, code in _CODES:
        if isinstance(error, kind):
            return Problem(code, without_file_advice(error)[:_LONGEST_MESSAGE])
    return Problem("internal", "The service failed. Its log has the details.")
