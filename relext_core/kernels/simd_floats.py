"""Short vectors of floats are Numba values here, as those of integers are in `simd`.

No operation is fused with another or reordered, so every processor gives the same bits.
"""

import operator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, overload
from numpy import float32, ndarray

from relext_core.kernels.jit import inline
from relext_core.kernels.simd import VectorType, address, pick, spread

FLOATS = 32
_FORM = ir.VectorType(ir.FloatType(), FLOATS)
_FLOATS = VectorType(_FORM)


def greater(builder: Any, one: Any, other: Any) -> Any:
    """Emit the code for the lane-wise maximum of two vectors of floats."""
    return builder.select(builder.fcmp_ordered(">", one, other), one, other)


@intrinsic
def floats(_: Any, value: Any) -> Any:
    """Return a vector with the value in every lane."""
    return _FLOATS(types.float32), lambda _, builder, __, args: spread(builder, args[0], _FORM)


@intrinsic
def load_floats(_: Any, table: Any, row: Any, column: Any) -> Any:
    """Load `table[row, column : column + FLOATS]`."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.load(address(context, builder, table, _FORM, *args), align=1)

    return _FLOATS(table, types.intp, types.intp), generate


@intrinsic
def store_bytes(_: Any, values: Any, table: Any, row: Any, column: Any) -> Any:
    """Write a vector into a table of uint8: rounded, held within 127 of 0, and raised by 128."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> None:
        raised = greater(builder, builder.fadd(args[0], _FORM([128.5] * FLOATS)), _FORM(1.0))
        held = builder.select(builder.fcmp_ordered("<", raised, _FORM(255.0)), raised, _FORM(255.0))
        form = ir.VectorType(ir.IntType(8), FLOATS)
        whole = builder.trunc(builder.fptosi(held, ir.VectorType(ir.IntType(32), FLOATS)), form)
        builder.store(whole, address(context, builder, table, form, *args[1:]), align=1)

    return types.void(_FLOATS, table, types.intp, types.intp), generate


def _lane_wise(emit: Any) -> Any:
    def typed(_: Any, one: Any, other: Any) -> Any:
        return _FLOATS(_FLOATS, _FLOATS), lambda _, builder, __, args: emit(builder, *args)

    return intrinsic(typed)


def _across_lanes(emit: Any) -> Any:
    def generate(_: Any, builder: Any, __: Any, args: Any) -> Any:
        values = args[0]
        while (half := values.type.count // 2) > 0:
            halves = (pick(builder, values, range(at, at + half)) for at in (0, half))
            values = emit(builder, *halves)
        return builder.extract_element(values, ir.IntType(32)(0))

    def typed(_: Any, values: Any) -> Any:
        return types.float32(_FLOATS), generate

    return intrinsic(typed)


def _overload(operation: Any, emit: Any) -> None:
    step = _lane_wise(emit)

    @overload(operation)
    def choose(one, other):  # type: ignore[no-untyped-def]
        return (lambda one, other: step(one, other)) if one == other == _FLOATS else None


_overload(operator.add, ir.IRBuilder.fadd)
_overload(operator.sub, ir.IRBuilder.fsub)
_overload(operator.mul, ir.IRBuilder.fmul)
maximum = _lane_wise(greater)
lane_sum, lane_maximum = _across_lanes(ir.IRBuilder.fadd), _across_lanes(greater)


@inline
def moments(values: ndarray, row: int, epsilon: float32) -> tuple[float32, float32]:
    """Return a row's mean, and one over its standard deviation, as a layer norm takes them."""
    sums = squares = floats(0)
    for at in range(0, values.shape[1], FLOATS):
        some = load_floats(values, row, at)
        sums, squares = sums + some, squares + some * some
    share = float32(1) / float32(values.shape[1])
    mean = lane_sum(sums) * share
    variance = max(lane_sum(squares) * share - mean * mean, float32(0))
    return mean, float32(1) / np.sqrt(variance + epsilon)
