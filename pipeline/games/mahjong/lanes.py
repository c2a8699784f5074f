"""`Lanes`: eight integers that compiled code works on at once, as it would on one. They have 64 bits, or 32 if narrow.

The operators `+ - & | ~ << >> == < >=`, `min` and `max` act on each lane, and an integer operand stands for the
same value in all of them. A comparison leaves every bit of a lane set where it holds, and none where it does not.
`where` and `population` take plain integers too, so one function can serve for one hand and for eight.

These are LLVM's portable vectors: it compiles them to whatever the processor has, scalar instructions at worst.
The intrinsics take the typing context as their first parameter, which callers leave out. None of them checks bounds.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic as numba_intrinsic
from numba.extending import lower_builtin, models, register_model, type_callable

LANES = 8
Lanes: TypeAlias = Any
Ints: TypeAlias = Any
"""An integer or `Lanes`."""

intrinsic: Any = numba_intrinsic
_INDEX = ir.IntType(32)
_WORD = ir.IntType(64)


class _LanesType(types.Type):
    def __init__(self, element: Any) -> None:
        super().__init__(name=f"Lanes({element})")
        self.element = element
        self.vector = ir.VectorType(ir.IntType(element.bitwidth), LANES)


_LANES = _LanesType(types.int64)
_NARROW_LANES = _LanesType(types.int32)


def _lanes_among(*kinds: Any) -> Any:
    """The type of those arguments that are lanes, or None."""
    return next((kind for kind in kinds if isinstance(kind, _LanesType)), None)


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, numba_type.vector)


def _shuffle(builder: Any, first: Any, second: Any, order: list[int]) -> Any:
    """The lanes that `order` names, counting through `first` and on into `second`."""
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(_INDEX, len(order)), order))


def _repeat(builder: Any, value: Any, count: int) -> Any:
    single = builder.insert_element(ir.Constant(ir.VectorType(value.type, count), None), value, _INDEX(0))
    return _shuffle(builder, single, single, [0] * count)


def _all_as_lanes(context: Any, builder: Any, signature: Any, values: Any) -> list[Any]:
    lanes = signature.return_type
    return [
        value if kind == lanes else _repeat(builder, context.cast(builder, value, kind, lanes.element), LANES)
        for value, kind in zip(values, signature.args, strict=True)
    ]


def _call(builder: Any, name: str, result: Any, *values: Any) -> Any:
    signature = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), values)


def _address(context: Any, builder: Any, kind: Any, array: Any, start: Any, count: int) -> Any:
    """A pointer to `count` elements of a contiguous array, as one vector."""
    first = builder.gep(context.make_array(kind)(context, builder, array).data, [start])
    return builder.bitcast(first, ir.VectorType(context.get_data_type(kind.dtype), count).as_pointer())


def _define(functions: tuple[Any, ...], emit: Callable[[Any, Any, Any], Any]) -> None:
    """Let binary `functions` take lanes on either side."""

    def typer(left: Any, right: Any) -> Any:
        return _lanes_among(left, right)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return emit(builder, *_all_as_lanes(context, builder, signature, values))

    for function in functions:
        type_callable(function)(lambda _: typer)
        for operands in ((_LanesType, _LanesType), (_LanesType, types.Integer), (types.Integer, _LanesType)):
            lower_builtin(function, *operands)(lower)


def _comparison(symbol: str) -> Callable[[Any, Any, Any], Any]:
    return lambda builder, left, right: builder.sext(builder.icmp_signed(symbol, left, right), left.type)


def _choice(symbol: str) -> Callable[[Any, Any, Any], Any]:
    return lambda builder, left, right: builder.select(builder.icmp_signed(symbol, left, right), left, right)


_define((operator.add, operator.iadd), ir.IRBuilder.add)
_define((operator.sub,), ir.IRBuilder.sub)
_define((operator.and_,), ir.IRBuilder.and_)
_define((operator.or_, operator.ior), ir.IRBuilder.or_)
_define((operator.lshift,), ir.IRBuilder.shl)
_define((operator.rshift,), ir.IRBuilder.ashr)
_define((operator.eq,), _comparison("=="))
_define((operator.lt,), _comparison("<"))
_define((operator.ge,), _comparison(">="))
_define((min,), _choice("<"))
_define((max,), _choice(">"))
type_callable(operator.invert)(lambda _: lambda lanes: _lanes_among(lanes))
lower_builtin(operator.invert, _LanesType)(lambda _, builder, __, values: builder.xor(values[0], values[0].type(-1)))


@intrinsic
def where(_: Any, condition: Any, chosen: Any, otherwise: Any) -> Any:
    """`chosen if condition else otherwise`, in each lane and without a branch."""

    def lower_lanes(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        test, *options = _all_as_lanes(context, builder, signature, values)
        return builder.select(builder.icmp_signed("!=", test, test.type(0)), *options)

    def lower_integers(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.select(builder.icmp_signed("!=", values[0], _WORD(0)), *values[1:])

    if lanes := _lanes_among(condition, chosen, otherwise):
        return lanes(condition, chosen, otherwise), lower_lanes
    return types.int64(types.int64, types.int64, types.int64), lower_integers


@intrinsic
def population(_: Any, bits: Any) -> Any:
    """How many bits are set."""
    kind = _LANES if bits == _LANES else types.int64
    name = f"llvm.ctpop.v{LANES}i64" if bits == _LANES else "llvm.ctpop.i64"
    return kind(kind), lambda context, builder, signature, values: _call(builder, name, values[0].type, *values)


@intrinsic
def bit_length(_: Any, number: Any) -> Any:
    """`int.bit_length`, of an integer that is not negative."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.sub(_WORD(_WORD.width), builder.ctlz(values[0], cgutils.false_bit))

    return types.int64(types.int64), lower


def _reading(lanes: Any, array: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        elements = builder.load(_address(context, builder, array, values[0], values[1], LANES), align=1)
        return builder.sext(elements, lanes.vector)

    return lanes(array, types.int64), lower


@intrinsic
def read(_: Any, array: Any, start: Any) -> Any:
    """`array[start : start + LANES]`, of a contiguous array of signed integers."""
    return _reading(_LANES, array)


@intrinsic
def read_narrow(_: Any, array: Any, start: Any) -> Any:
    """As `read`, but as lanes of 32 bits, which do not mix with the others."""
    return _reading(_NARROW_LANES, array)


@intrinsic
def write(_: Any, array: Any, lanes: Any) -> Any:
    """`array[:LANES] = lanes`, for a contiguous array of integers as wide as the lanes."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[1], _address(context, builder, array, values[0], _WORD(0), LANES), align=1)

    return types.void(array, lanes), lower


@intrinsic
def shifted(_: Any, lanes: Any, fill: Any) -> Any:
    """Each value one lane higher, with `fill` in lane 0."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        source, filler = _all_as_lanes(context, builder, signature, values)
        return _shuffle(builder, source, filler, [LANES, *range(LANES - 1)])

    return lanes(lanes, types.int64), lower


@intrinsic
def mirrored(_: Any, lanes: Any, last: Any, fill: Any) -> Any:
    """Lanes 0 to `last` in reverse order, with `fill` in those above."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        source, top, filler = _all_as_lanes(context, builder, signature, values)
        origins = builder.sub(top, lanes.vector(list(range(LANES))))
        bounded = builder.and_(origins, lanes.vector(LANES - 1))
        result = zeros = lanes.vector(0)
        for lane in map(_INDEX, range(LANES)):
            value = builder.extract_element(source, builder.extract_element(bounded, lane))
            result = builder.insert_element(result, value, lane)
        return builder.select(builder.icmp_signed("<", origins, zeros), filler, result)

    return lanes(lanes, types.int64, types.int64), lower


def _reduction(name: str, lanes: Any) -> Any:
    """The signature and the code of one of LLVM's `vector.reduce` operations."""
    element = lanes.vector.element

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.sext(_call(builder, f"llvm.vector.reduce.{name}.v{LANES}{element}", element, *values), _WORD)

    return types.int64(lanes), lower


@intrinsic
def largest(_: Any, lanes: Any) -> Any:
    """The greatest value in any lane."""
    return _reduction("smax", lanes)


@intrinsic
def union(_: Any, lanes: Any) -> Any:
    """The bits that are set in any lane."""
    return _reduction("or", lanes)


def _as_bits(builder: Any, flags: Any) -> Any:
    """A vector of booleans as the bits of an integer, the first lowest. That order needs a little-endian processor."""
    return builder.zext(builder.bitcast(flags, ir.IntType(flags.type.count)), _WORD)


@intrinsic
def nonzero(_: Any, lanes: Any) -> Any:
    """An integer with a bit for each lane that is not 0."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _as_bits(builder, builder.icmp_signed("!=", values[0], values[0].type(0)))

    return types.int64(_LANES), lower


@intrinsic
def sums_below(_: Any, arrays: Any, count: Any, bound: Any) -> Any:
    """An integer with a bit for each place at which the sum of a tuple of `arrays` is less than `bound`.

    The arrays are contiguous and hold `count` signed bytes each. `count` is a constant, and less than 64.
    """
    if not isinstance(count, types.IntegerLiteral):
        return None
    size = count.literal_value

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        total = ir.Constant(ir.VectorType(ir.IntType(8), size), None)
        for kind, array in zip(arrays, cgutils.unpack_tuple(builder, values[0]), strict=True):
            total = builder.add(total, builder.load(_address(context, builder, kind, array, _WORD(0), size), align=1))
        return _as_bits(builder, builder.icmp_signed("<", total, _repeat(builder, values[2], size)))

    return types.int64(arrays, count, types.int8), lower
