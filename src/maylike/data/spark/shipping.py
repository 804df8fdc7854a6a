"""Sends work to the executors, and frees what they hold once nothing here can use it."""

import gc
import weakref
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from queue import SimpleQueue
from threading import Thread
from typing import Any

from py4j.protocol import Py4JError
from pyspark import Broadcast, SparkContext, TaskContext

from maylike.data.catalogue import Catalogue
from maylike.data.spark.packing import pack, pack_without, unpack
from maylike.kernels.threads import allow_threads


class Lease:
    """Calls `free` after the last reference to it is dropped."""

    def __init__(self, context: SparkContext, free: Callable[[], object]) -> None:
        self.context = context
        self._finalizer = weakref.finalize(self, _freeing().put, (context, free))
        self._finalizer.atexit = False

    def hand_over(self) -> None:
        """Leave the freeing to Spark's cleaner, which knows when a DataFrame is done with."""
        self._finalizer.detach()


@cache
def _freeing() -> SimpleQueue[tuple[SparkContext, Callable[[], object]]]:
    """A finalizer may interrupt a call to Java, so another thread makes the calls that free."""
    queue: SimpleQueue[tuple[SparkContext, Callable[[], object]]] = SimpleQueue()

    def serve() -> None:
        while True:
            context, free = queue.get()
            # A stopped context's numbers now belong to the next one.
            if context._jsc is not None:
                with suppress(Py4JError, OSError):
                    free()

    Thread(target=serve, name="maylike-spark-freeing", daemon=True).start()
    return queue


class _Box:
    """A broadcast's value, which a worker keeps from task to task, and so unpacks once."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        self._value: Any = None

    def opened(self, apart: Sequence[Any] = ()) -> Any:
        if self._data:
            self._value = unpack(self._data, apart)
            self._data = b""
        return self._value


@dataclass(frozen=True)
class Shipment:
    """A function on its way to the executors. It is small, whatever the function holds."""

    work: Broadcast[_Box]
    catalogues: tuple[Broadcast[_Box], ...]

    def opened(self) -> Callable[..., Any]:
        _prepare_worker()
        return self.work.value.opened([each.value.opened() for each in self.catalogues])


@cache
def _prepare_worker() -> None:
    task = TaskContext.get()
    assert task is not None
    # Other tasks have the machine's other cores.
    allow_threads(task.cpus())
    # A worker collects garbage after every task, and would scan all that Numba imported.
    gc.freeze()


# Nearly every job holds the catalogue, which never changes. By its `id`, while it lives.
_catalogues: dict[int, tuple[Broadcast[_Box], Lease]] = {}


def ship(context: SparkContext, work: Callable[..., Any]) -> tuple[Shipment, tuple[Lease, ...]]:
    """The shipment is good while its leases are held."""
    data, catalogues = pack_without(work, Catalogue)
    sent = [_broadcast(context, data), *(_shared(context, each) for each in catalogues)]
    broadcasts, leases = zip(*sent, strict=True)
    return Shipment(broadcasts[0], broadcasts[1:]), leases


def _shared(context: SparkContext, catalogue: Catalogue) -> tuple[Broadcast[_Box], Lease]:
    key = id(catalogue)
    if key not in _catalogues or _catalogues[key][1].context is not context:
        _catalogues[key] = _broadcast(context, pack(catalogue))
        weakref.finalize(catalogue, _catalogues.pop, key, None)
    return _catalogues[key]


def _broadcast(context: SparkContext, data: bytes) -> tuple[Broadcast[_Box], Lease]:
    broadcast = context.broadcast(_Box(data))
    return broadcast, Lease(context, broadcast.destroy)
