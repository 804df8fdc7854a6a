import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from embeddings.steps import check

from maylike.embeddings.descent import Parameters
from maylike.embeddings.runs import Cpu
from maylike.embeddings.samples import Samples
from maylike.embeddings.vectors import Workings


def test_worked_example_of_the_loss():
    inputs, outputs = np.zeros((2, 4, 16), np.float32)
    inputs[0, 0], outputs[:, 0] = 1, (1, 1, -2, 0)
    workings = Workings(Parameters(inputs, outputs, np.zeros((4, 4), np.float32)), None)
    sample = Samples(
        np.int32([0]), np.array([0, 4]), np.int32([0, 1, 2, 3]), np.float32([1, 1, -1, -1])
    )
    assert Cpu(workings, 0).step(sample, 0) == pytest.approx((1.4466, 2), abs=1e-4)


@pytest.mark.parametrize("with_attributes", [False, True])
def test_the_cpu_takes_the_step_that_the_formulas_give(with_attributes):
    # The sigmoid is read from a table.
    check(Cpu, with_attributes, tolerance=0.003)


def in_own_process(code, **environment):
    paths = {"PYTHONPATH": str(Path(__file__).parent.parent)}
    done = subprocess.run(
        [sys.executable, "-c", code],
        env=os.environ | paths | environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_gpu_kernel_takes_the_same_step_on_the_simulator():
    code = """
from embeddings.steps import check
from maylike.embeddings.cuda import Gpu

def one_sample_at_a_time(workings, l2):
    device = Gpu(workings, l2)
    device.grid = 1
    return device

for with_attributes in (False, True):
    check(one_sample_at_a_time, with_attributes, tolerance=1e-5)
"""
    in_own_process(code, NUMBA_ENABLE_CUDASIM="1")


def test_the_gpu_trains_as_the_cpu_does_on_the_simulator():
    code = """
from maylike.embeddings import SkipGram

fits = [
    SkipGram(device=device, dim=8, negatives=1, epochs=2, threads=1).fit([[0, 1], [2, 3], [4, 5]])
    for device in ("cpu", "cuda")
]
print(abs(fits[0].vectors - fits[1].vectors).max())
"""
    assert float(in_own_process(code, NUMBA_ENABLE_CUDASIM="1")) < 0.01
