"""Sums of products of bytes are Numba values here. They are exact, whatever the instructions."""

from typing import Any

from llvmlite import binding, ir
from numba import config, types
from numba.core import cgutils
from numba.extending import intrinsic

from relext_core.kernels.simd import VectorType, address, pick, spread
from relext_core.kernels.simd_floats import greater

_FEATURES = "" if config.CPU_NAME else binding.get_host_cpu_features().flatten()
# LLVM finds no way to the instructions for several products at once unless they are named.
_HAS_VNNI = "+avx512vnni" in _FEATURES or "+avxvnni" in _FEATURES
_LANES = 16 if "+avx512vnni" in _FEATURES else 8 if "+avx2" in _FEATURES else 0
LARGEST_WEIGHT = 64  # AVX2 adds two products in 16 bits, and this much cannot overflow there
COLUMNS = 64 if "+avx512f" in _FEATURES else 16  # four such vectors fit in the registers
_INT = ir.IntType(32)
_FORM, _RESULTS = ir.VectorType(_INT, COLUMNS), ir.VectorType(ir.FloatType(), COLUMNS)
_SUMS = VectorType(_FORM)


def _call(builder: Any, name: str, result: Any, *args: Any) -> Any:
    kind = ir.FunctionType(result, [one.type for one in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args)


def _by_vnni(builder: Any, sums: Any, *factors: Any) -> Any:
    return _call(builder, f"llvm.x86.avx512.vpdpbusd.{32 * _LANES}", sums.type, sums, *factors)


def _by_avx2(builder: Any, sums: Any, *factors: Any) -> Any:
    narrow = ir.VectorType(ir.IntType(16), 2 * _LANES)
    twos = _call(builder, "llvm.x86.avx2.pmadd.ub.sw", narrow, *factors)
    return builder.add(sums, _call(builder, "llvm.x86.avx2.pmadd.wd", sums.type, twos, narrow(1)))


def _by_registers(builder: Any, *vectors: Any) -> Any:
    as_bytes, parts = ir.VectorType(ir.IntType(8), 4 * _LANES), []
    for at in range(0, COLUMNS, _LANES):
        sums, *factors = (pick(builder, one, range(at, at + _LANES)) for one in vectors)
        emit = _by_vnni if _HAS_VNNI else _by_avx2
        parts.append(emit(builder, sums, *(builder.bitcast(one, as_bytes) for one in factors)))
    while len(parts) > 1:
        lanes = list(range(2 * parts[0].type.count))
        both = ir.VectorType(_INT, len(lanes))(lanes)
        parts = [
            builder.shuffle_vector(a, b, both) for a, b in zip(parts[::2], parts[1::2], strict=True)
        ]
    return parts[0]


def _by_halves(builder: Any, sums: Any, inputs: Any, weights: Any) -> Any:
    narrow, wide = (ir.VectorType(ir.IntType(bits), 2 * COLUMNS) for bits in (16, 32))
    inputs, weights = (builder.bitcast(one, narrow) for one in (inputs, weights))
    for shift in (narrow(8), narrow(0)):
        one = builder.lshr(builder.shl(inputs, shift), narrow(8))
        other = builder.ashr(builder.shl(weights, shift), narrow(8))
        products = builder.mul(builder.sext(one, wide), builder.sext(other, wide))
        even, odd = (pick(builder, products, range(first, 2 * COLUMNS, 2)) for first in (0, 1))
        sums = builder.add(sums, builder.add(even, odd))
    return sums


@intrinsic
def load_sums(_: Any, table: Any, row: Any) -> Any:
    """Load a row of `COLUMNS` int32."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.load(
            address(context, builder, table, _FORM, *args, cgutils.intp_t(0)), align=1
        )

    return _SUMS(table, types.intp), generate


@intrinsic
def add_byte_products(_: Any, sums: Any, weights: Any, inputs: Any) -> Any:
    """Add four products to each sum: of its four int8 `weights` and the four uint8 of `inputs`."""

    def generate(_: Any, builder: Any, __: Any, args: Any) -> Any:
        emit = _by_registers if _LANES else _by_halves
        return emit(builder, args[0], spread(builder, args[2], _FORM), args[1])

    return _SUMS(_SUMS, _SUMS, types.int32), generate


@intrinsic
def store_results(
    _: Any, sums: Any, step: Any, columns: Any, floor: Any, out: Any, row: Any, column: Any
) -> Any:
    """Write `max(sums * step * columns[0] + columns[1], floor)` into `out[row]`, from `column`."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> None:
        steps, bias = (
            builder.load(
                address(context, builder, columns, _RESULTS, args[2], cgutils.intp_t(at), args[6]),
                align=1,
            )
            for at in (0, 1)
        )
        values = builder.fmul(builder.sitofp(args[0], _RESULTS), spread(builder, args[1], _RESULTS))
        values = builder.fadd(builder.fmul(values, steps), bias)
        values = greater(builder, values, spread(builder, args[3], _RESULTS))
        builder.store(values, address(context, builder, out, _RESULTS, *args[4:]), align=1)

    real, place = types.float32, types.intp
    return types.void(_SUMS, real, columns, real, out, place, place), generate
