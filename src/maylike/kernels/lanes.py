"""Whole matrix rows as single values in kernels, which LLVM keeps in vector registers.

Numba has no such type, and its automatic vectoriser goes back to memory at every step.
Here `load(a, i, width) * 0.5 + load(b, j, width)` is a few instructions on any processor.
A row's length must be known when compiling, so it travels in a type: see `width_of`.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, models, overload, register_model

from maylike.kernels.arrays import Floats

type Width = tuple[int, ...]

# Floats in a cache line, and in the widest registers.
LINE = 16

_INT = ir.IntType(32)


def width_of(length: int) -> Width:
    """A tuple with one element for each cache line, since a tuple's length is part of its type."""
    return (0,) * (length // LINE)


def aligned_rows(count: int, length: int) -> Floats:
    """Zeros, with each row padded to whole cache lines and starting on one."""
    padded = -(-length // LINE) * LINE
    space = np.zeros(count * padded + LINE, np.float32)
    skip = -(space.ctypes.data // space.itemsize) % LINE
    return space[skip : skip + count * padded].reshape(count, padded)


class Lanes(types.Type):  # type: ignore[misc]
    def __init__(self, element: Any, count: int) -> None:
        self.element, self.count = element, count
        super().__init__(f"Lanes({element}, {count})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        element = manager.lookup(lanes.element).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, lanes.count))


def _row_pointer(context: Any, builder: Any, signature: Any, args: Any, target: Any) -> Any:
    """The address of `matrix[row]`, these being the first two arguments."""
    kind = signature.args[0]
    matrix = context.make_array(kind)(context, builder, args[0])
    row = context.cast(builder, args[1], signature.args[1], types.intp)
    start = builder.mul(row, builder.extract_value(matrix.shape, 1))
    return builder.bitcast(builder.gep(matrix.data, [start]), target.as_pointer())


def _as_lanes(context: Any, builder: Any, value: Any, kind: Any, lanes: Lanes) -> Any:
    """A scalar stands for itself in every lane."""
    if isinstance(kind, Lanes):
        return value
    blank = ir.Constant(context.get_value_type(lanes), None)
    scalar = context.cast(builder, value, kind, lanes.element)
    first = builder.insert_element(blank, scalar, _INT(0))
    return builder.shuffle_vector(first, blank, ir.Constant(ir.VectorType(_INT, lanes.count), None))


def _is_matrix(kind: Any) -> bool:
    return isinstance(kind, types.Array) and kind.ndim == 2 and kind.layout == "C"


@intrinsic
def load(_: Any, matrix: Any, row: Any, width: Any) -> Any:
    """`matrix[row]`."""
    lanes = Lanes(matrix.dtype, width.count * LINE)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        target = context.get_value_type(lanes)
        return builder.load(_row_pointer(context, builder, signature, args, target), align=4)

    return (lanes(matrix, row, width), emit) if _is_matrix(matrix) else None


@intrinsic
def store(_: Any, matrix: Any, row: Any, lanes: Any) -> Any:
    """`matrix[row] = lanes`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        pointer = _row_pointer(context, builder, signature, args, args[2].type)
        builder.store(args[2], pointer, align=4)

    return (types.void(matrix, row, lanes), emit) if _is_matrix(matrix) else None


@intrinsic
def prefetch(_: Any, matrix: Any, row: Any, width: Any) -> Any:
    """Start fetching `matrix[row]` from memory, and go on without waiting."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        start = _row_pointer(context, builder, signature, args, ir.IntType(8))
        for line in range(width.count):
            # To be written, kept in every cache level, and data rather than code.
            hints = [builder.gep(start, [_INT(64 * line)]), _INT(1), _INT(3), _INT(1)]
            _call(builder, "llvm.prefetch.p0", ir.VoidType(), hints)

    return (types.void(matrix, row, width), emit) if _is_matrix(matrix) else None


@intrinsic
def filled(_: Any, value: Any, width: Any) -> Any:
    """A row that holds `value` in every lane."""
    lanes = Lanes(value, width.count * LINE)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _as_lanes(context, builder, args[0], value, lanes)

    return lanes(value, width), emit


@intrinsic
def total(_: Any, lanes: Any) -> Any:
    """The sum of a row."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        number = args[0].type.element
        if number == _INT:
            return _call(builder, f"llvm.vector.reduce.add.v{lanes.count}i32", number, args)
        name = f"llvm.vector.reduce.fadd.v{lanes.count}f32"
        return _call(builder, name, number, [number(-0.0), *args], ("reassoc", "contract"))

    return lanes.element(lanes), emit


def _call(builder: Any, name: str, result: Any, args: Any, fastmath: Any = ()) -> Any:
    kind = ir.FunctionType(result, [each.type for each in args])
    function = cgutils.get_or_insert_function(builder.module, kind, name)
    return builder.call(function, args, fastmath=fastmath)


@intrinsic
def add_pairs(_: Any, sums: Any, left: Any, right: Any) -> Any:
    """`sums` plus, in each lane, the dot product of two pairs of 16-bit integers."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        shorts, wide = (ir.VectorType(ir.IntType(bits), 2 * sums.count) for bits in (16, 32))
        factors = args[1], _as_lanes(context, builder, args[2], right, left)
        products = builder.mul(*(builder.sext(builder.bitcast(x, shorts), wide) for x in factors))
        places = (args[0].type(list(range(first, wide.count, 2))) for first in (0, 1))
        # LLVM knows this pattern as one instruction.
        even, odd = (builder.shuffle_vector(products, products, each) for each in places)
        return builder.add(args[0], builder.add(even, odd))

    return sums(sums, left, right), emit


def _is_above(builder: Any, values: Any, bounds: Any) -> Any:
    compare = builder.icmp_signed if values.type.element == _INT else builder.fcmp_ordered
    return compare(">", values, bounds)


@intrinsic
def where_above(_: Any, values: Any, threshold: Any, above: Any, otherwise: Any) -> Any:
    """`np.where(values > threshold, above, otherwise)`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        bound = _as_lanes(context, builder, args[1], threshold, values)
        return builder.select(_is_above(builder, args[0], bound), args[2], args[3])

    return above(values, threshold, above, otherwise), emit


@intrinsic
def any_above(_: Any, values: Any, thresholds: Any) -> Any:
    """`(values > thresholds).any()`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        bits = builder.bitcast(_is_above(builder, *args), ir.IntType(values.count))
        return builder.icmp_unsigned("!=", bits, bits.type(0))

    return types.boolean(values, thresholds), emit


def _define(symbol: Any, instruction: Callable[[Any, Any, Any], Any]) -> None:
    """Give rows an operator, whose right side is a row or a scalar."""

    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return instruction(builder, args[0], _as_lanes(context, builder, args[1], right, left))

        return left(left, right), emit

    @overload(symbol, jit_options={"forceinline": True})
    def choose(left, right):  # type: ignore[no-untyped-def]  # noqa: ANN001, ANN202
        # Numba wants this signature to equal the lambda's, annotations included.
        return (lambda left, right: apply(left, right)) if isinstance(left, Lanes) else None


_define(operator.add, lambda builder, left, right: builder.fadd(left, right, flags=["contract"]))
_define(operator.mul, lambda builder, left, right: builder.fmul(left, right, flags=["contract"]))
_define(operator.and_, lambda builder, left, right: builder.and_(left, right))
