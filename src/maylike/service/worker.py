"""One process's engine, and the queues and threads around it."""

import asyncio
import gc
import logging
import sys
import time
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager

from threadpoolctl import threadpool_limits

from maylike.errors import ConflictError, InputError, StoreError
from maylike.live.asks import Answer, Ask
from maylike.live.engine import Batch, Engine
from maylike.live.versions import Versions
from maylike.service import metrics
from maylike.service.batching import Batcher, Limits
from maylike.service.failures import RefusalError
from maylike.service.settings import Settings
from maylike.store import open_store

ASKS = Limits(batch=32, waiting=256, seconds=1)
EVENTS = Limits(batch=5000, waiting=100_000, seconds=10)
MOST_ERRANDS = 64
FLUSH_SECONDS = 0.02
# An idle worker looks for changes this often, and a busy one at every batch.
SYNC_SECONDS = 0.2
# After a failed read, requests are refused untried for this long, and so do not queue.
REST_SECONDS = 0.25
SETTLE_SECONDS = 120

_log = logging.getLogger(__name__)


class _Lane:
    """Threads with a bounded queue."""

    def __init__(self, width: int) -> None:
        self.threads = ThreadPoolExecutor(width)
        self._count = 0

    async def run[Result](self, work: Callable[[], Result]) -> Result:
        if self._count >= MOST_ERRANDS:
            raise RefusalError("overloaded", "Too many calls are waiting. Try again shortly.")
        self._count += 1
        try:
            return await asyncio.wrap_future(self.threads.submit(work))
        finally:
            self._count -= 1


class Worker:
    """Answers are worked out in the event loop: a thread would only fight it for the GIL."""

    def __init__(self, settings: Settings, engine: Engine) -> None:
        self.settings = settings
        self.engine = engine
        self.asks = Batcher[Ask, Answer](self._answer, ASKS)
        self.events = Batcher[Batch, list[bool]](self._record, EVENTS)
        self._writer = ThreadPoolExecutor(1)
        self._logger = ThreadPoolExecutor(1)
        # Apart, so that slow work of one kind holds up no other.
        self._errands = _Lane(4)
        self._checks = _Lane(1)
        self._changes = _Lane(1)
        self._settlings = _Lane(4)
        self._resting: tuple[float, str] = (0, "")

    async def errand[Result](self, work: Callable[[], Result]) -> Result:
        """Work that may wait on the store, in a thread."""
        return await self._errands.run(work)

    async def change[Result](self, work: Callable[[], Result]) -> Result:
        """An errand that returns once this worker serves by its change."""
        result = await self._changes.run(work)
        mirror = self.engine.mirror
        if not await self._settlings.run(lambda: mirror.settle(SETTLE_SECONDS)):
            cause = mirror.fault or "It is still being applied."
            raise ConflictError(f"The change is stored, and not yet in force. {cause}")
        return result

    async def check_store(self) -> None:
        await self._checks.run(self.engine.mirror.sync)

    async def keep_up(self) -> None:
        synced = 0.0
        failure = None
        while True:
            await asyncio.sleep(FLUSH_SECONDS)
            journal = self.engine.journal
            if len(journal) or time.monotonic() - synced > SYNC_SECONDS:
                earlier = failure
                failure = await asyncio.wrap_future(self._logger.submit(journal.flush))
                if failure and not earlier:
                    _log.error("Cards wait for the store", extra={"cause": str(failure)})
                synced = time.monotonic()
                metrics.CARDS_WAITING.set(len(journal))
                metrics.CARDS_DROPPED.inc(journal.dropped)
                journal.dropped = 0
                if failure:
                    await asyncio.sleep(REST_SECONDS)

    def close(self) -> None:
        self.engine.mirror.close()
        lanes = self._errands, self._checks, self._changes, self._settlings
        for threads in (self._writer, self._logger, *(lane.threads for lane in lanes)):
            threads.shutdown(cancel_futures=True)
        self.engine.close()

    async def _answer(self, asks: list[Ask]) -> list[Answer | Exception]:
        until, cause = self._resting
        if time.monotonic() < until:
            raise StoreError(cause)
        metrics.BATCH_SIZES.observe(len(asks))
        try:
            return self.engine.answer(asks)
        except StoreError as error:
            self._resting = time.monotonic() + REST_SECONDS, str(error)
            raise

    async def _record(self, batches: list[Batch]) -> list[list[bool] | InputError]:
        return await asyncio.wrap_future(self._writer.submit(self.engine.record, batches))


@asynccontextmanager
async def working(settings: Settings) -> AsyncIterator[Worker]:
    # A thread that writes must not keep the loop waiting for Python's usual 5 ms.
    sys.setswitchinterval(0.0005)
    with open_store(settings.plan.store) as store:
        worker = Worker(
            settings, Engine(Versions.beside(store, settings.plan.models), settings.explore)
        )
        threadpool_limits(1, "blas")
        # Else each full collection would pause to walk all that Numba has built.
        gc.collect()
        gc.freeze()
        gc.set_threshold(20_000)
        keeping_up = asyncio.create_task(worker.keep_up())
        _log.info("Ready", extra={"model": worker.engine.mirror.snapshot.live.version})
        try:
            yield worker
        finally:
            keeping_up.cancel()
            worker.close()
