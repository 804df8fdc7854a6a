"""Runs kernels side by side. They release the GIL, so plain threads are enough."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

from maylike.progress import Report, silent

# Set where the process shares its machine by another's plan, as a Spark task does.
_allowed = 0


def allow_threads(count: int) -> None:
    """From now on this process works with `count` threads, whatever a config wants."""
    global _allowed
    _allowed = count


def thread_count(wanted: int) -> int:
    """Zero means every core that this process may use."""
    if _allowed or wanted:
        return _allowed or wanted
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def spans(count: int, size: int) -> list[slice]:
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def in_parallel[Task, Result](
    work: Callable[[Task], Result], tasks: Sequence[Task], threads: int, report: Report = silent
) -> Iterator[Result]:
    """Results in order. Few tasks run ahead, so memory is bounded and Ctrl-C is prompt."""
    if len(tasks) == 1:
        # Starting a thread would cost a single request a tenth of its time.
        yield work(tasks[0])
        return
    workers = thread_count(threads)
    with ThreadPoolExecutor(workers) as pool:
        coming = (pool.submit(work, task) for task in tasks)
        running = deque(islice(coming, 2 * workers))
        for done in range(len(tasks)):
            running.extend(islice(coming, 1))
            result = running.popleft().result()
            report((done + 1) / len(tasks))
            yield result
