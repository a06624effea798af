"""Sixteen float32 values that numba kernels compute on at once.

LLVM maps them onto whatever vector registers the CPU has. Writing the lanes out, where an
auto-vectoriser would need `fastmath`, fixes the order of every sum: a galaxy's result cannot depend
on its place in a batch.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils, config, types
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

WIDTH = 16
_CPU, _FEATURES = vars(config)["CPU_NAME"], vars(config)["CPU_FEATURES"] or get_host_cpu_features()
# Whether kernels are compiled for AVX-512, in which one register holds all the lanes. Only
# speed depends on it.
HAS_WIDE_REGISTERS = _CPU == "x86-64-v4" if _CPU else "+avx512f" in _FEATURES

FLOATS, INTEGERS = ir.VectorType(ir.FloatType(), WIDTH), ir.VectorType(ir.IntType(32), WIDTH)
LANE_NUMBERS = ir.Constant(FLOATS, [float(lane) for lane in range(WIDTH)])

Lanes = Any


class LanesType(types.Type):
    pass


LANES = LanesType("lanes")
register_model(LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, FLOATS))


def _shuffle(builder: Any, first: Any, second: Any, order: Any) -> Any:
    return builder.shuffle_vector(first, second, ir.Constant(INTEGERS, list(order)))


def _intrinsic(name: str) -> Callable[..., Any]:
    def build(builder: Any, *values: Any) -> Any:
        signature = ir.FunctionType(FLOATS, [FLOATS] * len(values))
        function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.v{WIDTH}f32")
        return builder.call(function, values)

    return build


def _spread(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if kind == LANES:
        return value
    scalar = context.cast(builder, value, kind, types.float32)
    first = builder.insert_element(ir.Constant(FLOATS, ir.Undefined), scalar, ir.IntType(32)(0))
    return _shuffle(builder, first, first, [0] * WIDTH)


def _lowering(build: Callable[..., Any]) -> Callable[..., Any]:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        typed = zip(values, signature.args, strict=True)
        return build(builder, *(_spread(context, builder, value, kind) for value, kind in typed))

    return lower


def _function(build: Callable[..., Any], result: Any = LANES) -> Any:
    """A function for kernels, whose arguments are lanes, or numbers that stand for every lane."""

    def name() -> None:
        raise TypeError("lanes exist inside kernels only")

    type_callable(name)(lambda _: lambda a, b=None, c=None: result)
    lower_builtin(name, types.VarArg(types.Any))(_lowering(build))
    return name


def _operator(build: Callable[..., Any], *symbols: Any) -> None:
    for symbol in symbols:
        type_callable(symbol)(lambda _: lambda a, b: LANES if LANES in (a, b) else None)
        for kinds in (LanesType, LanesType), (LanesType, types.Number), (types.Number, LanesType):
            lower_builtin(symbol, *kinds)(_lowering(build))


def _where(builder: Any, test: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered("!=", test, FLOATS(0.0)), a, b)


def _delayed(builder: Any, before: Any, value: Any, shift: int = 1) -> Any:
    return _shuffle(builder, before, value, range(WIDTH - shift, 2 * WIDTH - shift))


def _comparison(sign: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.uitofp(builder.fcmp_ordered(sign, a, b), FLOATS)


def _choice(sign: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(sign, a, b), a, b)


def _reduction(join: Callable[..., Any]) -> Any:
    def build(builder: Any, value: Any) -> Any:
        for half in 8, 4, 2, 1:
            swapped = _shuffle(builder, value, value, (lane ^ half for lane in range(WIDTH)))
            value = join(builder, value, swapped)
        return builder.extract_element(value, ir.IntType(32)(0))

    return _function(build, types.float32)


def _running_total(builder: Any, value: Any) -> Any:
    for shift in 1, 2, 4, 8:
        value = builder.fadd(value, _delayed(builder, FLOATS(0.0), value, shift))
    return value


_operator(ir.IRBuilder.fadd, operator.add, operator.iadd)
_operator(ir.IRBuilder.fsub, operator.sub, operator.isub)
_operator(ir.IRBuilder.fmul, operator.mul, operator.imul)
_operator(ir.IRBuilder.fdiv, operator.truediv, operator.itruediv)
for _symbol, _sign in (operator.lt, "<"), (operator.le, "<="), (operator.gt, ">"), (operator.ge, ">="):
    _operator(_comparison(_sign), _symbol)  # 1 where it holds, else 0

# Lane by lane.
spread = _function(lambda builder, value: value)  # one number in every lane
# First, first + 1, .
counting = _function(lambda builder, first: builder.fadd(first, LANE_NUMBERS))
fma = _function(_intrinsic("fmuladd"))  # a * b + c
sqrt = _function(_intrinsic("sqrt"))
rounded = _function(_intrinsic("rint"))
maximum = _function(_choice(">"))  # the second, if either is NaN
minimum = _function(_choice("<"))
where = _function(_where)
to_bits = _function(lambda builder, value: builder.sitofp(builder.bitcast(value, INTEGERS), FLOATS))
from_bits = _function(lambda builder, value: builder.bitcast(builder.fptosi(value, INTEGERS), FLOATS))

# Across the lanes.
total = _reduction(ir.IRBuilder.fadd)
largest = _reduction(_choice(">"))
smallest = _reduction(_choice("<"))
running_total = _function(_running_total)
last = _function(lambda builder, value: _shuffle(builder, value, value, [WIDTH - 1] * WIDTH))
delayed = _function(_delayed)  # delayed(before, value): the last lane of `before`, then `value`


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """A pointer to the lanes at array[index], where the index is an integer or a tuple of them."""
    (array_type, index_type), (array, index) = signature.args[:2], values[:2]
    parts = [(index, index_type)]
    if isinstance(index_type, types.BaseTuple):
        parts = list(zip(cgutils.unpack_tuple(builder, index), signature.args[1], strict=True))
    indices = [context.cast(builder, part, kind, types.intp) for part, kind in parts]
    view = context.make_array(array_type)(context, builder, array)
    first = cgutils.get_item_pointer(context, builder, array_type, view, indices)
    return builder.bitcast(first, FLOATS.as_pointer())


def _holds_lanes(array: Any) -> bool:
    return bool(array.dtype == types.float32 and array.layout == "C")


@intrinsic
def _load(_: Any, array: Any, index: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values), align=4)

    return (LANES(array, index), lower) if _holds_lanes(array) else None


@intrinsic
def _store(_: Any, array: Any, index: Any, value: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, signature, values), align=4)

    return (types.void(array, index, LANES), lower) if _holds_lanes(array) else None


load: Any = _load  # load(array, index): the lanes from array[index] on; bounds are not checked
store: Any = _store  # store(array, index, lanes)
