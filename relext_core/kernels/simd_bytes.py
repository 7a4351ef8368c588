"""These steps handle 32 bytes at a time. None checks bounds or names an instruction."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from relext_core.kernels.simd import spread

WIDTH = 32
_BYTES = ir.VectorType(ir.IntType(8), WIDTH)
_LONG = ir.IntType(64)


def _address(context: Any, builder: Any, kind: Any, array: Any, at: Any) -> Any:
    start = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(start, [at]), _BYTES.as_pointer())


@intrinsic
def move(_: Any, data: Any, start: Any, out: Any, at: Any) -> Any:
    """Copy `data[start : start + WIDTH]` to `out[at : at + WIDTH]`."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> None:
        values = builder.load(_address(context, builder, data, *args[:2]), align=1)
        builder.store(values, _address(context, builder, out, *args[2:]), align=1)

    return types.void(data, types.intp, out, types.intp), generate


@intrinsic
def first_within(_: Any, data: Any, start: Any, low: Any, high: Any) -> Any:
    """Return the place of the first of `WIDTH` bytes from `low` to `high`, or else `WIDTH`."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        values = builder.load(_address(context, builder, data, *args[:2]), align=1)
        lows, highs = (spread(builder, limit, _BYTES) for limit in args[2:])
        found = builder.icmp_unsigned("<=", builder.sub(values, lows), builder.sub(highs, lows))
        bits = builder.bitcast(found, ir.IntType(WIDTH))
        return builder.zext(builder.cttz(bits, ir.IntType(1)(0)), _LONG)

    return types.int64(data, types.intp, types.uint8, types.uint8), generate
