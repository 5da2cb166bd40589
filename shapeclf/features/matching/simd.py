"""Sixteen 32-bit integers as one Numba value, held in the processor's vector registers.

Numba vectorises a loop, but cannot keep several running sums of 16-bit products in registers. These
operations are plain LLVM vector instructions, so they compile for any processor. They work only
inside kernels, index C-contiguous integer arrays as if flat, and do not check bounds.

``+``, ``-``, ``*``, ``^`` and ``>>`` work lane by lane, with lanes or an integer on the right.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

intrinsic: Any = extending.intrinsic  # Callers leave out each function's first parameter.

LANES = 16
_INT = ir.IntType(32)
_VECTOR = ir.VectorType(_INT, LANES)


class _LanesType(types.Type):
    pass


_lanes = _LanesType("Lanes")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


def _shuffle(builder: Any, vector: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(_INT, len(order))(order))


def _spread(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    """Leave lanes as they are, and copy an integer into every lane."""
    if kind == _lanes:
        return value
    value = context.cast(builder, value, kind, types.int32)
    return _shuffle(builder, builder.insert_element(_VECTOR(None), value, _INT(0)), [0] * LANES)


def _address(context: Any, builder: Any, kind: Any, array: Any, index: Any, target: Any) -> Any:
    assert kind.layout == "C"
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [index], inbounds=True), target.as_pointer())


def _read(context: Any, builder: Any, kind: Any, array: Any, index: Any, target: Any) -> Any:
    address = _address(context, builder, kind, array, index, target)
    return builder.load(address, align=1)


def _reduce(builder: Any, name: str, vector: Any) -> Any:
    function = cgutils.get_or_insert_function(
        builder.module, ir.FunctionType(_INT, [_VECTOR]), f"llvm.vector.reduce.{name}.v{LANES}i32"
    )
    return builder.sext(builder.call(function, [vector]), ir.IntType(64))


def _define(function: Callable[[Any, Any], Any], instruction: str) -> None:
    @type_callable(function)
    def infer(_: Any) -> Any:
        return lambda left, right: _lanes if left == _lanes else None

    @lower_builtin(function, _LanesType, _LanesType)
    @lower_builtin(function, _LanesType, types.Integer)
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        right = _spread(context, builder, args[1], signature.args[1])
        return getattr(builder, instruction)(args[0], right)


_define(operator.add, "add")
_define(operator.sub, "sub")
_define(operator.mul, "mul")
_define(operator.xor, "xor")
_define(operator.rshift, "ashr")


@intrinsic
def splat(_: Any, value: Any) -> Any:
    """Copy an integer into every lane."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _spread(context, builder, args[0], types.int32)

    return _lanes(types.int32), emit


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """Read the sixteen items from ``index`` on."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        items = ir.VectorType(ir.IntType(array.dtype.bitwidth), LANES)
        vector = _read(context, builder, array, args[0], args[1], items)
        return (builder.sext if array.dtype.signed else builder.zext)(vector, _VECTOR)

    return _lanes(array, types.intp), emit


@intrinsic
def store(_: Any, array: Any, index: Any, lanes: Any) -> Any:
    """Write the sixteen items from ``index`` on."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        items = ir.VectorType(ir.IntType(array.dtype.bitwidth), LANES)
        address = _address(context, builder, array, args[0], args[1], items)
        builder.store(builder.trunc(args[2], items), address, align=1)

    return types.void(array, types.intp, _lanes), emit


@intrinsic
def pair_products(_: Any, values: Any, index: Any, weights: Any, start: Any) -> Any:
    """Weigh two neighbouring int16 values in sixteen ways, by 32 int16 weights.

    Lane ``i`` is ``values[index] * weights[start + 2*i] + values[index + 1] * weights[start +
    2*i + 1]``. LLVM knows this pattern as one instruction on x86.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        narrow, wide = ir.VectorType(ir.IntType(16), 2 * LANES), ir.VectorType(_INT, 2 * LANES)
        pair = _read(context, builder, values, args[0], args[1], _INT)
        left = builder.bitcast(_spread(context, builder, pair, types.int32), narrow)
        right = _read(context, builder, weights, args[2], args[3], narrow)
        products = builder.mul(builder.sext(left, wide), builder.sext(right, wide))
        even, odd = (_shuffle(builder, products, [*range(i, 2 * LANES, 2)]) for i in (0, 1))
        return builder.add(even, odd)

    assert values.dtype == weights.dtype == types.int16
    return _lanes(values, types.intp, weights, types.intp), emit


@intrinsic
def below(_: Any, lanes: Any, limit: Any) -> Any:
    """Give an integer whose bit ``i`` says whether lane ``i`` is less than ``limit``."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        less = builder.icmp_signed("<", args[0], _spread(context, builder, args[1], types.int32))
        return builder.zext(builder.bitcast(less, ir.IntType(LANES)), ir.IntType(64))

    return types.int64(_lanes, types.int32), emit


@intrinsic
def differ(_: Any, left: Any, right: Any) -> Any:
    """Tell whether any lane differs."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        bits = builder.bitcast(builder.icmp_signed("!=", *args), ir.IntType(LANES))
        return builder.icmp_unsigned("!=", bits, bits.type(0))

    return types.boolean(_lanes, _lanes), emit


@intrinsic
def lesser(_: Any, left: Any, right: Any) -> Any:
    """Take the lesser value in each lane."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(builder.icmp_signed("<", *args), *args)

    return _lanes(_lanes, _lanes), emit


@intrinsic
def least(_: Any, lanes: Any) -> Any:
    """Give the least of the lanes."""
    return types.int64(_lanes), lambda context, builder, _, args: _reduce(builder, "smin", *args)


@intrinsic
def total(_: Any, lanes: Any) -> Any:
    """Give the sum of the lanes, which must fit in 32 bits."""
    return types.int64(_lanes), lambda context, builder, _, args: _reduce(builder, "add", *args)


@intrinsic
def first_bit(_: Any, bits: Any) -> Any:
    """Give the place of the lowest bit that is set."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], cgutils.true_bit)

    return types.int64(types.int64), emit
