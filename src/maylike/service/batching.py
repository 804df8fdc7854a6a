"""Requests that arrive while others are being served wait, and are then served together."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from typing import NamedTuple

from maylike.service.failures import RefusalError


class Limits(NamedTuple):
    """In the jobs' own sizes. A job that has waited `seconds` is refused, and not begun."""

    batch: int
    waiting: int
    seconds: float


class _Waiter[Job, Result](NamedTuple):
    job: Job
    size: int
    deadline: float
    result: asyncio.Future[Result]


class Batcher[Job, Result]:
    """No job waits for company, so an idle service answers at once."""

    def __init__(
        self, work: Callable[[list[Job]], Awaitable[Sequence[Result | Exception]]], limits: Limits
    ) -> None:
        self._work = work
        self._limits = limits
        self._queue: deque[_Waiter[Job, Result]] = deque()
        self._waiting = 0
        self._draining: asyncio.Task[None] | None = None

    def submit(self, job: Job, size: int = 1) -> asyncio.Future[Result]:
        if self._waiting >= self._limits.waiting:
            raise _overloaded()
        loop = asyncio.get_running_loop()
        waiter = _Waiter(job, size, loop.time() + self._limits.seconds, loop.create_future())
        self._queue.append(waiter)
        self._waiting += size
        if self._draining is None:
            self._draining = loop.create_task(self._drain())
        return waiter.result

    async def _drain(self) -> None:
        try:
            while self._queue:
                await self._gathered()
                if batch := self._next_batch():
                    await self._serve(batch)
        finally:
            self._draining = None

    async def _gathered(self) -> None:
        """Let the last answers out, and in the requests that have reached their sockets.

        Else those would sit out a whole batch, two turns of the loop short of the queue.
        """
        waiting = -1
        while waiting < self._waiting and waiting < self._limits.batch:
            waiting = self._waiting
            await asyncio.sleep(0)

    def _next_batch(self) -> list[_Waiter[Job, Result]]:
        batch = []
        size = 0
        now = asyncio.get_running_loop().time()
        while self._queue and size < self._limits.batch:
            waiter = self._queue.popleft()
            self._waiting -= waiter.size
            if waiter.deadline < now:
                _settle(waiter.result, _overloaded())
            else:
                batch.append(waiter)
                size += waiter.size
        return batch

    async def _serve(self, batch: list[_Waiter[Job, Result]]) -> None:
        try:
            results = await self._work([waiter.job for waiter in batch])
        except Exception as error:
            results = [error] * len(batch)
        for waiter, result in zip(batch, results, strict=True):
            _settle(waiter.result, result)


def _settle[Result](future: asyncio.Future[Result], result: Result | Exception) -> None:
    if future.done():
        return
    if isinstance(result, Exception):
        future.set_exception(result)
    else:
        future.set_result(result)


def _overloaded() -> RefusalError:
    return RefusalError("overloaded", "Too many requests are waiting. Try again shortly.")
