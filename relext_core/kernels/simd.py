"""Short vectors of integers are Numba values here, which LLVM keeps in the processor's registers.

Plain loops over rows this short spend more time starting and storing than adding. Nothing here
names an instruction, so it compiles for any processor.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

LANES = 128  # of 16 bits
SUMS = 32  # of 32 bits
_INT = ir.IntType(32)
_NARROW, _WIDE = ir.VectorType(ir.IntType(16), LANES), ir.VectorType(_INT, LANES)
_TOTALS = ir.VectorType(_INT, SUMS)


class VectorType(types.Type):
    """This is the Numba type of an LLVM vector."""

    def __init__(self, form: Any) -> None:
        super().__init__(str(form))
        self.form = form


_LANES, _SUMS = VectorType(_NARROW), VectorType(_TOTALS)


@register_model(VectorType)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, kind.form)


def address(context: Any, builder: Any, kind: Any, form: Any, table: Any, *place: Any) -> Any:
    """Emit the code that points at a vector, which starts at a place in an array."""
    array = context.make_array(kind)(context, builder, table)
    item = cgutils.get_item_pointer(context, builder, kind, array, place)
    return builder.bitcast(item, form.as_pointer())


def pick(builder: Any, values: Any, lanes: Any) -> Any:
    """Emit the code that takes some lanes of a vector."""
    return builder.shuffle_vector(values, values, ir.VectorType(_INT, len(lanes))(list(lanes)))


def spread(builder: Any, value: Any, form: Any) -> Any:
    """Emit the code that copies one number into every lane of a vector."""
    first = builder.insert_element(form(None), builder.trunc(value, form.element), _INT(0))
    return pick(builder, first, [0] * form.count)


@intrinsic
def filled(_: Any, value: Any) -> Any:
    """Return a vector with the value in every lane."""
    return _LANES(types.int64), lambda _, builder, __, args: spread(builder, args[0], _NARROW)


@intrinsic
def load(_: Any, table: Any, row: Any, column: Any) -> Any:
    """Load `table[row, column : column + LANES]` from a table of int8 or int16."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        form = ir.VectorType(ir.IntType(table.dtype.bitwidth), LANES)
        values = builder.load(address(context, builder, table, form, *args), align=1)
        return builder.sext(values, _NARROW) if table.dtype.bitwidth == 8 else values

    return _LANES(table, types.intp, types.intp), generate


@intrinsic
def store(_: Any, values: Any, table: Any, row: Any, column: Any) -> Any:
    """Write a vector into `table[row]`, from `column` on."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> None:
        builder.store(args[0], address(context, builder, table, values.form, *args[1:]), align=1)

    return types.void(values, table, types.intp, types.intp), generate


@intrinsic
def _add(_: Any, one: Any, other: Any) -> Any:
    return _LANES(_LANES, _LANES), lambda _, builder, __, args: builder.add(*args)


@overload(operator.add)
@overload(operator.iadd)
def _plus(one: Any, other: Any) -> Any:
    def add(one: Any, other: Any) -> Any:
        return _add(one, other)

    return add if one == other == _LANES else None


@intrinsic
def larger(_: Any, one: Any, other: Any) -> Any:
    """Return the lane-wise maximum of two vectors."""
    return _LANES(_LANES, _LANES), lambda _, b, __, args: b.select(b.icmp_signed(">", *args), *args)


@intrinsic
def smaller(_: Any, one: Any, other: Any) -> Any:
    """Return the lane-wise minimum of two vectors."""
    return _LANES(_LANES, _LANES), lambda _, b, __, args: b.select(b.icmp_signed("<", *args), *args)


@intrinsic
def shifted(_: Any, values: Any, bits: Any) -> Any:
    """Shift each lane left by `bits`."""
    return _LANES(_LANES, types.int64), lambda _, b, __, args: b.shl(
        args[0], spread(b, args[1], _NARROW)
    )


@intrinsic
def scaled(_: Any, values: Any, share: Any) -> Any:
    """Return each value times `share` / 32768, rounded."""

    def generate(_: Any, builder: Any, __: Any, args: Any) -> Any:
        product = builder.mul(builder.sext(args[0], _WIDE), spread(builder, args[1], _WIDE))
        return builder.trunc(builder.ashr(builder.add(product, _WIDE(16384)), _WIDE(15)), _NARROW)

    return _LANES(_LANES, types.int64), generate


@intrinsic
def no_sums(_: Any) -> Any:
    """Return a vector of `SUMS` zeros for `add_products` to add to."""
    return _SUMS(), lambda *_: _TOTALS(None)


@intrinsic
def add_products(_: Any, sums: Any, weights: Any, row: Any, couple: Any) -> Any:
    """Add a * v + b * w to each sum. `couple` packs a and b; `weights[row]` lists each v and w."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        narrow, wide = (ir.VectorType(ir.IntType(bits), 2 * SUMS) for bits in (16, 32))
        start = address(context, builder, weights, narrow, *args[1:3], cgutils.intp_t(0))
        inputs = builder.bitcast(spread(builder, args[3], _TOTALS), narrow)
        products = builder.mul(
            *(builder.sext(v, wide) for v in (builder.load(start, align=1), inputs))
        )
        even, odd = (pick(builder, products, range(first, 2 * SUMS, 2)) for first in (0, 1))
        return builder.add(args[0], builder.add(even, odd))

    return _SUMS(_SUMS, weights, types.intp, types.int32), generate


@intrinsic
def prefetch(_: Any, table: Any, row: Any, column: Any) -> Any:
    """Start bringing the 64 bytes at a place into the cache."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> None:
        start = address(context, builder, table, ir.IntType(8), *args)
        kind = ir.FunctionType(ir.VoidType(), [start.type, _INT, _INT, _INT])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [start, _INT(0), _INT(2), _INT(1)])

    return types.void(table, types.intp, types.intp), generate
