"""A short vector of singles that compiled loops keep in registers.

numba vectorises only an innermost loop over memory, and the screen must sum over columns without
storing anything. These are LLVM's portable vector operations, so they compile for any processor.
They can be called from kernels only. numba's cache does not see a change to this file.
"""

from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, register_model

intrinsic: Any = extending.intrinsic  # whose stub keeps the first argument, which callers omit

WIDTH = 32
_VECTOR = ir.VectorType(ir.FloatType(), WIDTH)


class Lanes(types.Type):
    """numba's type for `WIDTH` singles."""


_LANES = Lanes("statdisc.Lanes")


@register_model(Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Lanes) -> None:
        super().__init__(manager, kind, _VECTOR)


@intrinsic
def load(_: Any, array: Any, start: Any) -> Any:
    """``array.flat[start : start + WIDTH]`` of a contiguous array, unchecked."""

    def build(context: Any, builder: Any, _: Any, values: Any) -> Any:
        first = builder.gep(context.make_array(array)(context, builder, values[0]).data, values[1:])
        return builder.load(builder.bitcast(first, _VECTOR.as_pointer()), align=4)

    return _LANES(array, types.intp), build


@intrinsic
def add_product(_: Any, total: Any, lanes: Any, factor: Any) -> Any:
    """``total + lanes * factor``."""

    def build(_: Any, builder: Any, signature: Any, values: Any) -> Any:
        product = builder.fmul(values[1], _repeat(builder, values[2]), flags=["contract"])
        return builder.fadd(values[0], product, flags=["contract"])

    return _LANES(_LANES, _LANES, types.float32), build


@intrinsic
def at_most(_: Any, lanes: Any, limit: Any) -> Any:
    """An integer whose bit i says whether ``lanes[i] <= limit``."""

    def build(_: Any, builder: Any, signature: Any, values: Any) -> Any:
        flags = builder.fcmp_ordered("<=", values[0], _repeat(builder, values[1]))
        return builder.zext(builder.bitcast(flags, ir.IntType(WIDTH)), ir.IntType(64))

    return types.int64(_LANES, types.float32), build


@intrinsic
def trailing_zeros(_: Any, bits: Any) -> Any:
    """The place of the lowest bit that is set."""

    def build(_: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.cttz(values[0], cgutils.true_bit)

    return types.int64(types.int64), build


def _repeat(builder: Any, value: Any) -> Any:
    first = builder.insert_element(_VECTOR(ir.Undefined), value, cgutils.int32_t(0))
    return builder.shuffle_vector(first, first, ir.VectorType(cgutils.int32_t, WIDTH)(None))
