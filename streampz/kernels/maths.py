"""Elementary functions for kernels, by polynomials that keep to the lanes."""

import math

from streampz.kernels.buffers import Array
from streampz.kernels.compiling import inline
from streampz.kernels.lanes import WIDTH, Lanes, fma, from_bits, load, maximum, minimum, rounded, store, to_bits

LOG2_E = math.log2(math.e)
LOWEST_EXPONENT = -60.0  # squares of 2**-60 are still normal numbers, and subnormal ones are slow
MANTISSA, EXPONENT_BIAS = 2.0**23, 127  # of a float32


@inline
def clamp(position: float, highest: float) -> float:
    """A position within 0 and `highest`.

    NaN becomes 0, so the result is always safe as an index.
    """
    return min(position, highest) if position > 0 else highest - highest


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
    whole = rounded(x)
    rest = x - whole
    series = fma(fma(fma(fma(0.00958285, rest, 0.05590642), rest, 0.24024099), rest, 0.69312419), rest, 1.0)
    return series * from_bits(fma(whole, MANTISSA, EXPONENT_BIAS * MANTISSA))


@inline
def log2(x: Lanes) -> Lanes:
    """The logarithm to an absolute 4e-6, held above -60."""
    x = maximum(x, 2.0**LOWEST_EXPONENT)
    # Leaves a mantissa between 2**-0.5 and 2**0.5.
    whole = rounded(fma(to_bits(x), 1 / MANTISSA, -126.91421))
    rest = fma(x, from_bits(fma(whole, -MANTISSA, EXPONENT_BIAS * MANTISSA)), -1.0)
    series = fma(fma(fma(fma(-0.20659342, rest, 0.32215791), rest, -0.36749047), rest, 0.47934774), rest, -0.72113183)
    return fma(fma(series, rest, 1.44271349), rest, whole)
