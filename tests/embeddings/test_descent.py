import os
import subprocess
import sys

import numpy as np
import pytest
from embeddings.steps import CONFIG, SAMPLER, check, on_cpu, problem

from maylike.embeddings.corpus import Corpus
from maylike.embeddings.descent import Parameters
from maylike.embeddings.samples import Samples
from maylike.embeddings.vectors import Workings


def test_worked_example_of_the_loss():
    inputs, outputs = np.zeros((2, 4, 16), np.float32)
    inputs[0, 0], outputs[:, 0] = 1, (1, 1, -2, 0)
    workings = Workings(Parameters(inputs, outputs, np.zeros((4, 4), np.float32)), None)
    sample = Samples(
        np.int32([0]), np.array([0, 4]), np.int32([0, 1, 2, 3]), np.float32([1, 1, -1, -1])
    )
    step, _ = on_cpu(workings)
    assert step(sample, 0) == pytest.approx((1.4466, 2), abs=1e-4)


@pytest.mark.parametrize("with_attributes", [False, True])
def test_the_cpu_takes_the_step_that_the_formulas_give(with_attributes):
    # The sigmoid is read from a table.
    check(on_cpu, with_attributes, tolerance=0.003)


def in_own_process(code, **environment):
    paths = {"PYTHONPATH": os.pathsep.join(sys.path)}
    done = subprocess.run(
        [sys.executable, "-c", code],
        env=os.environ | paths | environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def on_the_simulator(code):
    """NVIDIA's compiler has no simulator, but it takes the same kernels as Numba's does."""
    stand_in = "import sys, numba.cuda; sys.modules['numba_cuda_mlir'] = numba"
    return in_own_process(stand_in + code, NUMBA_ENABLE_CUDASIM="1")


def test_the_gpu_takes_the_same_step_and_draws_the_same_samples_on_the_simulator():
    on_the_simulator("""
from embeddings.steps import check, check_gpu_draws, on_gpu

for with_attributes in (False, True):
    check(on_gpu, with_attributes, tolerance=1e-5)
check_gpu_draws()
""")


def test_the_gpu_kernels_compile():
    """The simulator only interprets them, and so hides a compiler that cannot take them."""
    from numba_cuda_mlir import cuda
    from numba_cuda_mlir.numba_cuda.typing.typeof import typeof

    from maylike.embeddings.cuda import _descend, _draw

    samples, (parameters, parts) = problem(with_attributes=True)
    corpus, numbers = Corpus.of_sequences(parts, CONFIG.embedding), np.arange(2)
    rate, drawn = np.float32(1), np.zeros((2, 2), np.int32)
    for kernel, arguments in (
        (_draw, (corpus, numbers, numbers, numbers, SAMPLER, 1, drawn, samples, numbers)),
        (_descend, (*samples, numbers, *parameters, *parts, rate, rate, np.zeros(2))),
    ):
        types = tuple(map(typeof, arguments))
        assert ".entry" in cuda.compile_ptx(kernel.py_func, types, cc=(9, 0), device=False)[0]


def test_the_gpu_trains_as_the_cpu_does_on_the_simulator():
    code = """
from maylike.embeddings import SkipGram

fits = [
    SkipGram(device=device, dim=8, negatives=1, epochs=2, threads=1).fit([[0, 1], [2, 3], [4, 5]])
    for device in ("cpu", "cuda")
]
print(abs(fits[0].vectors - fits[1].vectors).max())
"""
    assert float(on_the_simulator(code)) < 0.01
