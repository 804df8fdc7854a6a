"""Each vector's nearest neighbours."""

import numpy as np
from threadpoolctl import threadpool_limits

from maylike.kernels.arrays import Floats
from maylike.kernels.lanes import aligned_rows
from maylike.kernels.ragged import Ragged
from maylike.kernels.threads import in_parallel, spans


def unit_rows(vectors: Floats) -> Floats:
    """Vectors of length 1; a row of zeros stays so."""
    units = aligned_rows(*vectors.shape)
    norms = np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-20)
    np.divide(vectors, norms, out=units[:, : vectors.shape[1]])
    return units


def nearest(queries: Floats, vectors: Floats, count: int, threads: int) -> Ragged:
    """For each query, the vectors with the highest products, and those products."""

    def search(span: slice) -> Ragged:
        products = queries[span] @ vectors.T
        rows = Ragged.empty(0)._replace(offsets=np.arange(len(products) + 1) * len(vectors))
        offsets, entries = rows.best(products.ravel(), count)
        return Ragged.of(np.diff(offsets), entries % len(vectors), products.ravel()[entries])

    with threadpool_limits(1, "blas"):
        return Ragged.stack(list(in_parallel(search, spans(len(queries), 128), threads)))
