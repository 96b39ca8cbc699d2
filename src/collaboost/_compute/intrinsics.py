"""The LLVM code behind `lanes.py`, which is loaded only once a kernel runs."""

import operator
from collections.abc import Callable, Sequence
from typing import TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.datamodel import DataModelManager
from numba.core.typing import Context, Signature
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

Emit: TypeAlias = Callable[..., ir.Value]
# What an intrinsic's typer returns: its signature and its code, or None if the types do not fit.
Lowering: TypeAlias = tuple[Signature, Emit] | None

I32 = ir.IntType(32)


class LanesType(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: types.Type, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"Lanes({dtype}, {count})")


@register_model(LanesType)
class LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: DataModelManager, lanes: LanesType) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, lanes.count))


def _broadcast(
    context: BaseContext,
    builder: ir.IRBuilder,
    value: ir.Value,
    given: types.Type,
    lanes: LanesType,
) -> ir.Value:
    if isinstance(given, LanesType):
        return value
    blank = context.get_value_type(lanes)(ir.Undefined)
    first = builder.insert_element(blank, context.cast(builder, value, given, lanes.dtype), I32(0))
    return builder.shuffle_vector(first, blank, ir.VectorType(I32, lanes.count)(None))


def _some_lanes(builder: ir.IRBuilder, vector: ir.Value, first: int, count: int) -> ir.Value:
    picks = ir.VectorType(I32, count)(list(range(first, first + count)))
    return builder.shuffle_vector(vector, vector, picks)


def _vector_among(*operands: types.Type) -> types.Type:
    """The one vector type among the operands, or None."""
    found = {operand for operand in operands if isinstance(operand, LanesType)}
    return found.pop() if len(found) == 1 else None


def _operands(
    context: BaseContext,
    builder: ir.IRBuilder,
    given: Sequence[types.Type],
    values: Sequence[ir.Value],
) -> list[ir.Value]:
    lanes = _vector_among(*given)
    return [_broadcast(context, builder, value, kind, lanes) for value, kind in zip(values, given)]


def _define(function: object, emit: Emit, *, compares: bool = False) -> None:
    def typer(left: types.Type, right: types.Type) -> types.Type:
        lanes = _vector_among(left, right)
        return LanesType(types.boolean, lanes.count) if lanes is not None and compares else lanes

    def lower(
        context: BaseContext,
        builder: ir.IRBuilder,
        signature: Signature,
        values: Sequence[ir.Value],
    ) -> ir.Value:
        return emit(builder, *_operands(context, builder, signature.args, values))

    type_callable(function)(lambda context: typer)
    for pair in (LanesType, LanesType), (LanesType, types.Number), (types.Number, LanesType):
        lower_builtin(function, *pair)(lower)


def _comparison(symbol: str) -> Emit:
    return lambda builder, a, b: builder.fcmp_ordered(symbol, a, b)


def _extreme(symbol: str) -> Emit:
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(symbol, a, b), a, b)


for _function, _emit in {
    operator.add: ir.IRBuilder.fadd,
    operator.iadd: ir.IRBuilder.fadd,
    operator.sub: ir.IRBuilder.fsub,
    operator.mul: ir.IRBuilder.fmul,
    operator.truediv: ir.IRBuilder.fdiv,
    operator.and_: ir.IRBuilder.and_,
    operator.or_: ir.IRBuilder.or_,
}.items():
    _define(_function, _emit)
_SYMBOLS = {operator.lt: "<", operator.gt: ">", operator.ge: ">=", operator.eq: "=="}
for _function, _symbol in _SYMBOLS.items():
    _define(_function, _comparison(_symbol), compares=True)


def _pointer(
    context: BaseContext,
    builder: ir.IRBuilder,
    given: Sequence[types.Type],
    values: Sequence[ir.Value],
    lanes: LanesType,
) -> ir.Value:
    array = context.make_array(given[0])(context, builder, values[0])
    index = context.cast(builder, values[1], given[1], types.intp)
    first = builder.mul(index, index.type(lanes.count))
    if context.enable_boundscheck:
        for end in first, builder.add(first, index.type(lanes.count - 1)):
            cgutils.do_boundscheck(context, builder, end, array.nitems)
    vector = context.get_value_type(lanes)
    return builder.bitcast(builder.gep(array.data, [first]), vector.as_pointer())


@intrinsic  # type: ignore[untyped-decorator]
def load(_: Context, array: types.Type, index: types.Type, width: types.Type) -> Lowering:
    """The `index`-th vector of a C-ordered array, whatever its shape."""
    lanes = LanesType(array.dtype, len(width))

    def emit(
        context: BaseContext,
        builder: ir.IRBuilder,
        signature: Signature,
        values: Sequence[ir.Value],
    ) -> ir.Value:
        return builder.load(_pointer(context, builder, signature.args, values, lanes), align=4)

    return (lanes(array, index, width), emit) if array.layout == "C" else None


@intrinsic  # type: ignore[untyped-decorator]
def store(_: Context, array: types.Type, index: types.Type, lanes: types.Type) -> Lowering:
    def emit(
        context: BaseContext,
        builder: ir.IRBuilder,
        signature: Signature,
        values: Sequence[ir.Value],
    ) -> None:
        builder.store(values[2], _pointer(context, builder, signature.args, values, lanes), align=4)

    fits = array.layout == "C" and array.dtype == lanes.dtype
    return (types.none(array, index, lanes), emit) if fits else None


@intrinsic  # type: ignore[untyped-decorator]
def add_to(_: Context, array: types.Type, index: types.Type, lanes: types.Type) -> Lowering:
    """Add to a vector in memory, 256 bits at a time: on Zen 5 that beats 512 by a quarter."""
    size = min(lanes.count, 256 // lanes.dtype.bitwidth)

    def emit(
        context: BaseContext,
        builder: ir.IRBuilder,
        signature: Signature,
        values: Sequence[ir.Value],
    ) -> None:
        whole = _pointer(context, builder, signature.args, values, lanes)
        for first in range(0, lanes.count, size):
            part = _some_lanes(builder, values[2], first, size)
            pieces = builder.bitcast(whole, part.type.as_pointer())
            pointer = builder.gep(pieces, [I32(first // size)])
            builder.store(builder.fadd(builder.load(pointer, align=4), part), pointer, align=4)

    fits = array.layout == "C" and array.dtype == lanes.dtype
    return (types.none(array, index, lanes), emit) if fits else None


@intrinsic  # type: ignore[untyped-decorator]
def splat(_: Context, value: types.Type, width: types.Type) -> Lowering:
    """A vector with `value`, in its own precision, in every lane."""
    lanes = LanesType(value, len(width))
    return lanes(value, width), lambda context, builder, _, values: _broadcast(
        context, builder, values[0], value, lanes
    )


@intrinsic  # type: ignore[untyped-decorator]
def where(_: Context, mask: types.Type, yes: types.Type, no: types.Type) -> Lowering:
    def emit(
        context: BaseContext,
        builder: ir.IRBuilder,
        signature: Signature,
        values: Sequence[ir.Value],
    ) -> ir.Value:
        return builder.select(values[0], *_operands(context, builder, (yes, no), values[1:]))

    return _vector_among(yes, no)(mask, yes, no), emit


def _pairwise(emit: Emit) -> object:
    def typer(_: Context, left: types.Type, right: types.Type) -> Lowering:
        return _vector_among(left, right)(left, right), lambda context, builder, _, values: emit(
            builder, *_operands(context, builder, (left, right), values)
        )

    return intrinsic(typer)


minimum = _pairwise(_extreme("<"))
maximum = _pairwise(_extreme(">"))


@intrinsic  # type: ignore[untyped-decorator]
def mask_of(_: Context, bits: types.Type, width: types.Type) -> Lowering:
    """The mask whose lane i is bit i of an integer."""
    count = len(width)

    def emit(
        context: BaseContext,
        builder: ir.IRBuilder,
        signature: Signature,
        values: Sequence[ir.Value],
    ) -> ir.Value:
        word = builder.trunc(context.cast(builder, values[0], bits, types.int64), ir.IntType(count))
        return builder.bitcast(word, ir.VectorType(ir.IntType(1), count))

    return LanesType(types.boolean, count)(bits, width), emit


@intrinsic  # type: ignore[untyped-decorator]
def count_true(_: Context, mask: types.Type) -> Lowering:
    def emit(
        context: BaseContext,
        builder: ir.IRBuilder,
        signature: Signature,
        values: Sequence[ir.Value],
    ) -> ir.Value:
        word = builder.bitcast(values[0], ir.IntType(mask.count))
        return builder.ctpop(builder.zext(word, ir.IntType(64)))

    return types.int64(mask), emit


@intrinsic  # type: ignore[untyped-decorator]
def total(_: Context, lanes: types.Type) -> Lowering:
    """The sum of the lanes, whose number is a power of two, in a fixed order."""

    def emit(
        context: BaseContext,
        builder: ir.IRBuilder,
        signature: Signature,
        values: Sequence[ir.Value],
    ) -> ir.Value:
        vector, count = values[0], lanes.count
        while count := count // 2:
            low, high = (_some_lanes(builder, vector, first, count) for first in (0, count))
            vector = builder.fadd(low, high)
        return builder.extract_element(vector, I32(0))

    return lanes.dtype(lanes), emit


@intrinsic  # type: ignore[untyped-decorator]
def power_of_two(_: Context, shifted: types.Type) -> Lowering:
    """2**n, from a float32 whose lowest bits hold n + 127."""

    def emit(
        context: BaseContext,
        builder: ir.IRBuilder,
        signature: Signature,
        values: Sequence[ir.Value],
    ) -> ir.Value:
        words = ir.VectorType(I32, shifted.count)
        exponent = builder.shl(builder.bitcast(values[0], words), words([23] * shifted.count))
        return builder.bitcast(exponent, values[0].type)

    return shifted(shifted), emit
