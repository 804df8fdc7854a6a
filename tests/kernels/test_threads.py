import time

import pytest

from maylike.kernels.threads import in_parallel


def test_results_come_in_the_order_of_their_tasks():
    def work(task):
        time.sleep(0.002 * (task % 3))
        return task * task

    shares = []
    assert list(in_parallel(work, range(20), 3, shares.append)) == [n * n for n in range(20)]
    assert shares == sorted(shares)
    assert shares[-1] == 1


def test_a_failure_stops_the_tasks_that_are_left():
    started = []

    def work(task):
        started.append(task)
        raise RuntimeError

    with pytest.raises(RuntimeError):
        list(in_parallel(work, range(1000), 2))
    assert len(started) < 10
