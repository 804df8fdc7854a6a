"""Asks for rows before they are read. A model is far larger than the processor's cache."""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from maylike.kernels.arrays import Array
from maylike.kernels.jit import step

_LINE_BYTES = 64


@step
def preload(array: Array, first: int, stop: int) -> None:
    """Start fetching `array[first:stop]`, and go on. Rows that are not there do no harm."""
    for byte in range(first * array.strides[0], stop * array.strides[0], _LINE_BYTES):
        _fetch(array, byte)


@intrinsic
def _fetch(_: Any, array: Any, byte: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        data = context.make_array(array)(context, builder, args[0]).data
        address = builder.gep(builder.bitcast(data, cgutils.voidptr_t), [args[1]])
        # Only to be read, since threads share the model; kept in every cache level; data.
        hints = [address, *map(ir.IntType(32), (0, 3, 1))]
        kind = ir.FunctionType(ir.VoidType(), [each.type for each in hints])
        fetch = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(fetch, hints)

    return types.void(array, types.intp), emit
