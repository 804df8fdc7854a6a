"""Finds the GPU, or says what is missing."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from maylike.errors import ConfigError

if TYPE_CHECKING:
    from maylike.config import Config
    from maylike.embeddings.runs import Device
    from maylike.embeddings.samples import Sampler
    from maylike.embeddings.vectors import Workings


def available_gpu() -> Callable[[Workings, Sampler, Config], Device]:
    try:
        from numba_cuda_mlir import cuda

        is_available = cuda.is_available()
    except ImportError:
        raise ConfigError(
            'The device "cuda" needs an NVIDIA GPU and the cuda extra. '
            "Run: pip install 'maylike[cuda]', or leave it out to train on the CPU."
        ) from None
    if not is_available:
        raise ConfigError(
            'The device "cuda" needs an NVIDIA GPU and its driver, and none was found. '
            "Leave it out, to train on the CPU."
        )
    from maylike.embeddings.cuda import Gpu

    return Gpu
