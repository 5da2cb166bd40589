"""A Numba value of `WIDTH` floats that stays in vector registers.

Numba vectorises only an innermost loop, and keeps that loop's running results in memory. With
this type a kernel is written as for one window and runs on `WIDTH` at once, with its maxima and
sums in registers. LLVM splits the value to suit the processor. ``+``, ``-`` and ``*`` work, and
a number may stand wherever lanes are expected, as long as one argument is lanes.

The functions here can be called only from kernels.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, overload, register_model

intrinsic: Any = extending.intrinsic  # Its type hints do not allow for the `typing` argument.

WIDTH = 32
# Highest power first. Within float32 rounding of 2**r on [-0.5, 0.5], and exactly 1 at 0.
EXP2_POLYNOMIAL = (0.00132647273, 0.00967151299, 0.0555073358, 0.240222424, 0.693147004, 1.0)
INDEX = ir.IntType(32)
INTEGERS = ir.VectorType(INDEX, WIDTH)


class Lanes(types.Type):
    """The Numba type of `WIDTH` numbers of one floating-point ``dtype``."""

    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        number = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(number, WIDTH))


def _row(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """Point at row ``args[1]`` of the C-ordered ``(rows, WIDTH)`` array ``args[0]``."""
    array = signature.args[0]
    data = context.make_array(array)(context, builder, args[0]).data
    vector = context.get_value_type(Lanes(array.dtype))
    return builder.bitcast(
        builder.gep(data, [builder.mul(args[1], args[1].type(WIDTH))]), vector.as_pointer()
    )


@intrinsic
def load(typing: Any, array: Any, row: Any) -> Any:
    """Read ``array[row]``."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_row(context, builder, signature, args), align=4)

    return Lanes(array.dtype)(array, types.intp), emit


@intrinsic
def store(typing: Any, array: Any, row: Any, value: Any) -> Any:
    """Write ``array[row]``."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _row(context, builder, signature, args), align=4)

    return types.none(array, types.intp, Lanes(array.dtype)), emit


def _lanewise(build: Callable[..., Any], *kinds: Any) -> Any:
    """Type and lower ``build(builder, *vectors)``, repeating plain numbers across the lanes."""
    lanes = next(kind for kind in kinds if isinstance(kind, Lanes))

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vectors = []
        for value, kind in zip(args, signature.args, strict=True):
            if kind != lanes:
                blank = context.get_value_type(lanes)(ir.Undefined)
                number = context.cast(builder, value, kind, lanes.dtype)
                first = builder.insert_element(blank, number, INDEX(0))
                value = builder.shuffle_vector(first, blank, INTEGERS(None))
            vectors.append(value)
        return build(builder, *vectors)

    return lanes(*kinds), emit


def _call(builder: Any, name: str, *values: Any) -> Any:
    kind = values[0].type
    lanes = f"v{WIDTH}" if isinstance(kind, ir.VectorType) else ""
    full_name = f"llvm.{name}.{lanes}f{32 if _is_single(kind) else 64}"
    signature = ir.FunctionType(kind, [kind] * len(values))
    return builder.call(
        cgutils.get_or_insert_function(builder.module, signature, full_name), values
    )


def _is_single(kind: Any) -> bool:
    return getattr(kind, "element", kind) == ir.FloatType()


def _pick(builder: Any, a: Any, b: Any, yes: Any, no: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), yes, no)


def _exp2(builder: Any, x: Any) -> Any:
    if not _is_single(x.type):
        return _call(builder, "exp2", x)

    is_vector = isinstance(x.type, ir.VectorType)
    integer = INTEGERS if is_vector else INDEX

    def every(number: float, kind: Any = x.type) -> Any:
        return kind([number] * WIDTH if is_vector else number)

    x = _pick(builder, x, every(-127.0), x, every(-127.0))
    # Adding 1.5 * 2**23 rounds to a whole number and leaves it in the lowest bits; with the bias
    # of 127 on top, shifting those bits into the exponent gives 2**whole (or 0 for -127).
    rounder = every(1.5 * 2**23 + 127)
    rounded = builder.fadd(x, rounder)
    rest = builder.fsub(x, builder.fsub(rounded, rounder))
    power = builder.shl(builder.bitcast(rounded, integer), every(23, integer))
    result = every(EXP2_POLYNOMIAL[0])
    for coefficient in EXP2_POLYNOMIAL[1:]:
        result = _call(builder, "fmuladd", result, rest, every(coefficient))
    return builder.fmul(result, builder.bitcast(power, x.type))


@intrinsic
def full_like(typing: Any, like: Any, number: Any) -> Any:
    """Repeat ``number`` across lanes of the same type as ``like``."""
    return _lanewise(lambda builder, _, repeated: repeated, like, number)


@intrinsic
def if_greater(typing: Any, a: Any, b: Any, yes: Any, no: Any) -> Any:
    """``yes if a > b else no``, lane by lane."""
    return _lanewise(_pick, a, b, yes, no)


@intrinsic
def multiply_add(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """``a * b + c``, in one instruction where the processor has it."""
    return _lanewise(lambda builder, *vectors: _call(builder, "fmuladd", *vectors), a, b, c)


@intrinsic
def exp2(typing: Any, x: Any) -> Any:
    """``2**x`` for ``x < 127``. On one number too, where unlike the C library's it vectorises."""
    if isinstance(x, types.Float):
        return x(x), lambda context, builder, signature, args: _exp2(builder, args[0])
    return _lanewise(_exp2, x)


@intrinsic
def add_up(typing: Any, x: Any) -> Any:
    """Sum the lanes."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        value = args[0]
        while half := value.type.count // 2:
            picks = ir.VectorType(INDEX, half)
            low, high = (
                builder.shuffle_vector(value, value, picks(list(range(start, start + half))))
                for start in (0, half)
            )
            value = builder.fadd(low, high)
        return builder.extract_element(value, INDEX(0))

    return x.dtype(x), emit


def _define_operator(symbol: Any, instruction: Any) -> None:
    @intrinsic
    def apply(typing: Any, a: Any, b: Any) -> Any:
        return _lanewise(instruction, a, b)

    @overload(symbol)
    def on_lanes(a, b):  # type: ignore[no-untyped-def]  # noqa: ANN001, ANN202
        if isinstance(a, Lanes) or isinstance(b, Lanes):
            return lambda a, b: apply(a, b)


_define_operator(operator.add, ir.IRBuilder.fadd)
_define_operator(operator.sub, ir.IRBuilder.fsub)
_define_operator(operator.mul, ir.IRBuilder.fmul)
