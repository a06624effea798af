"""Sixteen float32 values that numba kernels compute on at once.

LLVM maps them onto whatever vector registers the CPU has. Writing the lanes out, where an auto-vectoriser would
need `fastmath`, fixes the order of every sum: a galaxy's result cannot depend on its place in a batch.
"""

import contextlib
import ctypes
import math
import operator
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

WIDTH = 16
LOG2_E = math.log2(math.e)
LOWEST_EXPONENT = -60.0  # squares of 2**-60 are still normal numbers, and subnormal ones are slow

FLOATS, INTEGERS = ir.VectorType(ir.FloatType(), WIDTH), ir.VectorType(ir.IntType(32), WIDTH)

# Kernels allocate nothing, so they need no reference counts, which threads would contend for.
OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
INLINED: dict[str, Any] = OPTIONS | {"forceinline": True, "no_cpython_wrapper": True}
inline: Callable[[Callable[..., Any]], Any] = numba.njit(**INLINED)

Array = np.ndarray
Lanes = Any


def kernel(function: Callable[..., Any], **options: Any) -> Any:
    """Compile at first use, and keep the code on disk if there is anywhere to write it."""
    compiled = numba.njit(**OPTIONS | options)(function)
    with contextlib.suppress(RuntimeError):
        compiled.enable_caching()
    return compiled


def brief(function: Callable[..., Any]) -> Any:
    """A kernel that keeps the GIL, because it is over sooner than another thread could take its turn."""
    return kernel(function, nogil=False)


def padded(count: int, multiple: int = WIDTH) -> int:
    return -(-count // multiple) * multiple


def pad(values: Array, multiple: int = WIDTH, fill: float = 0) -> Array:
    """`values` in float32, with the last axis filled out to whole lanes."""
    out = np.full((*values.shape[:-1], padded(values.shape[-1], multiple)), fill, np.float32)
    out[..., : values.shape[-1]] = values
    return out


def aligned(*shape: int) -> Array:
    """An empty float32 array that starts on a cache line, so that no load of lanes straddles two."""
    size = math.prod(shape)
    room = np.empty(size + WIDTH, np.float32)
    start = -ctypes.addressof(ctypes.c_char.from_buffer(room.data)) // 4 % WIDTH
    return room[start : start + size].reshape(shape)


class LanesType(types.Type):
    pass


LANES = LanesType("lanes")
register_model(LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, FLOATS))


def _shuffle(builder: Any, first: Any, second: Any, order: Any) -> Any:
    return builder.shuffle_vector(first, second, ir.Constant(INTEGERS, list(order)))


def _call(builder: Any, name: str, *values: Any) -> Any:
    signature = ir.FunctionType(FLOATS, [FLOATS] * len(values))
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.v{WIDTH}f32"), values)


def _spread(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if kind == LANES:
        return value
    scalar = context.cast(builder, value, kind, types.float32)
    first = builder.insert_element(ir.Constant(FLOATS, ir.Undefined), scalar, ir.IntType(32)(0))
    return _shuffle(builder, first, first, [0] * WIDTH)


def _lowering(build: Callable[..., Any]) -> Callable[..., Any]:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return build(builder, *(_spread(context, builder, *pair) for pair in zip(values, signature.args, strict=True)))

    return lower


def _function(build: Callable[..., Any], result: Any = LANES) -> Any:
    """A function for kernels, whose arguments are lanes, or numbers that stand for every lane."""

    def name() -> None:
        raise TypeError("lanes exist inside kernels only")

    type_callable(name)(lambda _: lambda a, b=None, c=None: result)
    lower_builtin(name, types.VarArg(types.Any))(_lowering(build))
    return name


def _operator(symbol: Any, build: Callable[..., Any]) -> None:
    type_callable(symbol)(lambda _: lambda a, b: LANES if LANES in (a, b) else None)
    for kinds in (LanesType, LanesType), (LanesType, types.Number), (types.Number, LanesType):
        lower_builtin(symbol, *kinds)(_lowering(build))


def _comparison(sign: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.uitofp(builder.fcmp_ordered(sign, a, b), FLOATS)


def _choice(sign: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(sign, a, b), a, b)


def _reduction(join: Callable[..., Any]) -> Any:
    def build(builder: Any, value: Any) -> Any:
        for half in 8, 4, 2, 1:
            value = join(builder, value, _shuffle(builder, value, value, (lane ^ half for lane in range(WIDTH))))
        return builder.extract_element(value, ir.IntType(32)(0))

    return _function(build, types.float32)


def _running_total(builder: Any, value: Any) -> Any:
    for shift in 1, 2, 4, 8:
        earlier = _shuffle(builder, ir.Constant(FLOATS, 0.0), value, range(WIDTH - shift, 2 * WIDTH - shift))
        value = builder.fadd(value, earlier)
    return value


for _name in "add", "sub", "mul", "truediv":
    for _symbol in getattr(operator, _name), getattr(operator, f"i{_name}"):
        _operator(_symbol, getattr(ir.IRBuilder, f"f{_name[-3:]}"))
for _symbol, _sign in (operator.lt, "<"), (operator.le, "<="), (operator.gt, ">"), (operator.ge, ">="):
    _operator(_symbol, _comparison(_sign))  # 1 where it holds, else 0

spread = _function(lambda builder, value: value)
counting = _function(lambda builder, first: builder.fadd(first, ir.Constant(FLOATS, [float(i) for i in range(WIDTH)])))
fma = _function(lambda builder, a, b, c: _call(builder, "fmuladd", a, b, c))
sqrt = _function(lambda builder, value: _call(builder, "sqrt", value))
maximum, minimum = _function(_choice(">")), _function(_choice("<"))
where = _function(lambda builder, test, a, b: builder.select(builder.fcmp_ordered("!=", test, FLOATS(0.0)), a, b))
total, largest, smallest = _reduction(ir.IRBuilder.fadd), _reduction(_choice(">")), _reduction(_choice("<"))
running_total = _function(_running_total)
last = _function(lambda builder, value: _shuffle(builder, value, value, [WIDTH - 1] * WIDTH))
delayed = _function(lambda builder, before, value: _shuffle(builder, before, value, range(WIDTH - 1, 2 * WIDTH - 1)))
_rounded = _function(lambda builder, value: _call(builder, "rint", value))
_to_bits = _function(lambda builder, value: builder.sitofp(builder.bitcast(value, INTEGERS), FLOATS))
_from_bits = _function(lambda builder, value: builder.bitcast(builder.fptosi(value, INTEGERS), FLOATS))


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    (array_type, index_type), (array, index) = signature.args[:2], values[:2]
    if isinstance(index_type, types.BaseTuple):
        parts = zip(cgutils.unpack_tuple(builder, index), signature.args[1], strict=True)
    else:
        parts = zip([index], [index_type], strict=True)
    indices = [context.cast(builder, part, kind, types.intp) for part, kind in parts]
    view = context.make_array(array_type)(context, builder, array)
    return builder.bitcast(cgutils.get_item_pointer(context, builder, array_type, view, indices), FLOATS.as_pointer())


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


@inline
def copy(source: Array, target: Array, count: int) -> None:
    """The first `count` values, of which there are at least WIDTH."""
    for j in range(0, count - WIDTH, WIDTH):
        store(target, j, load(source, j))
    store(target, count - WIDTH, load(source, count - WIDTH))


@inline
def exp2(x: Lanes) -> Lanes:
    """2**x to a relative 4e-6, held within 2**-60 and 2**60."""
    x = minimum(maximum(x, LOWEST_EXPONENT), -LOWEST_EXPONENT)
    whole = _rounded(x)
    rest = x - whole
    series = fma(fma(fma(fma(0.00958285, rest, 0.05590642), rest, 0.24024099), rest, 0.69312419), rest, 1.0)
    return series * _from_bits(fma(whole, 2.0**23, 127 * 2.0**23))


@inline
def log2(x: Lanes) -> Lanes:
    """The logarithm to an absolute 4e-6, held above -60."""
    x = maximum(x, 2.0**LOWEST_EXPONENT)
    whole = _rounded(fma(_to_bits(x), 2.0**-23, -126.91421))  # leaves a mantissa between 2**-0.5 and 2**0.5
    rest = fma(x, _from_bits(fma(whole, -(2.0**23), 127 * 2.0**23)), -1.0)
    series = fma(fma(fma(fma(-0.20659342, rest, 0.32215791), rest, -0.36749047), rest, 0.47934774), rest, -0.72113183)
    return fma(fma(series, rest, 1.44271349), rest, whole)
