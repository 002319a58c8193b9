"""Arctangents, exponentials and logarithms from arithmetic alone.

Unlike the C library's they vectorise, and are the same to the bit on every compiled backend.
"""

import functools
import math
from collections.abc import Sequence
from typing import Any

from fastiou._formulas.primitives import (
    clamped,
    larger,
    primitive,
    ratio,
    real,
    reciprocal,
    recorded,
    smaller,
    smallest_normal,
    where,
    with_slopes,
)

# ln 2 in two parts, the first so short that its product with an exponent is exact.
_LN2_HEAD, _LN2_TAIL = 0.693145751953125, 1.4286068203094173e-06


def _polynomial(x: real, coefficients: Sequence[float]) -> real:
    """By Horner's rule, from the constant term up."""
    total = coefficients[-1]
    for coefficient in coefficients[-2::-1]:
        total = coefficient + x * total
    return total


def _wide_polynomial(x: real, coefficients: Sequence[float]) -> real:
    """By Estrin's scheme. Its chains are short, so a processor overlaps more of them than of Horner's."""
    terms: list[real] = list(coefficients)
    while len(terms) > 1:
        terms = [_polynomial(x, terms[place : place + 2]) for place in range(0, len(terms), 2)]
        x = x * x
    return terms[0]


def _mantissa_bits_and_bias(x: real) -> tuple[int, int]:
    return (52, 1023) if x.trace.is_double else (23, 127)


def _power_of_two(exponent: real) -> tuple[real, real]:
    """The exponent rounded to a whole number n, and 2ⁿ. Adding a large constant leaves n in the lowest bits."""
    bits, bias = _mantissa_bits_and_bias(exponent)
    shifted = exponent + (1.5 * 2**bits + bias)
    return shifted - (1.5 * 2**bits + bias), recorded("low_bits_as_exponent", shifted)


@primitive
def aspect_angle(width: real, height: real) -> real:
    """atan2(width, height) for sides ≥ 0."""
    narrow, wide = smaller(width, height), larger(width, height)
    # Measuring from 0 or from π/4, whichever is nearer, leaves a tangent within ±tan(π/8).
    squarish = narrow > wide * 0.4142135623730950
    tangent = ratio(where(squarish, narrow - wide, narrow), where(squarish, narrow + wide, wide))
    terms = 16 if width.trace.is_double else 8  # which leave errors of 7e-15 and 2e-8
    series = _polynomial(tangent * tangent, [(-1) ** k / (2 * k + 1) for k in range(terms)])
    angle = tangent * series + where(squarish, math.pi / 4, 0)
    scale = reciprocal(width * width + height * height)
    value = where(width > height, math.pi / 2 - angle, angle)
    return with_slopes(value, (width, height * scale), (height, -width * scale))


def _growth(x: real, whole: real, terms: int) -> real:
    """eˣ / 2ⁿ − 1, where n is `whole`, the nearest number of doublings."""
    rest = (whole * -_LN2_HEAD + x) - whole * _LN2_TAIL
    return rest * _wide_polynomial(rest, [1 / math.factorial(k + 1) for k in range(terms)])


@primitive
def exp(x: real) -> real:
    """For any x, within two units in the last place."""
    bounded = clamped(x, *((-746, 710) if x.trace.is_double else (-104, 89)))  # beyond these it is 0 or infinite
    # In two factors, as a result near either end of the range has an exponent that neither alone could hold.
    half, first = _power_of_two(bounded * (0.5 * math.log2(math.e)))
    other_half, second = _power_of_two(bounded * math.log2(math.e) - half)
    value = (1 + _growth(bounded, half + other_half, 13 if x.trace.is_double else 7)) * first * second
    return with_slopes(value, (x, value))


def _decay_parts(x: real) -> tuple[real, real]:
    """(s, p) with e⁻ˣ = s + s × p, for x ≥ 0. s is 0 where e⁻ˣ is about to be subnormal, which is slow."""
    most = 670.0 if x.trace.is_double else 70.0
    whole, scale = _power_of_two(smaller(x, most) * -math.log2(math.e))
    return where(x > most, 0, scale), _growth(-smaller(x, most), whole, 12 if x.trace.is_double else 6)


@primitive
def decay(x: real) -> real:
    """e⁻ˣ for x ≥ 0."""
    scale, rest = _decay_parts(x)
    value = scale * (1 + rest)
    return with_slopes(value, (x, -value))


@functools.cache
def _saturation_series(most: int, tolerance: float) -> list[float]:
    """(1 − e⁻ˣ) / x on [0, most]: Taylor's series, shortened by Chebyshev polynomials in exact arithmetic."""
    from fractions import Fraction

    series: list[Any] = [Fraction((-1) ** k, math.factorial(k + 1)) for k in range(30)]
    while True:
        n = len(series) - 1
        shifted_chebyshev = [
            Fraction((-1) ** (n - k) * n * math.comb(n + k, 2 * k) * 4**k, (n + k) * most**k) for k in range(n + 1)
        ]
        error = series[-1] / shifted_chebyshev[-1]
        if abs(error) * most > tolerance:
            return list(map(float, series))
        series = [own - error * other for own, other in zip(series[:-1], shifted_chebyshev, strict=False)]


@primitive
def saturation(x: real, most: int | None = None) -> real:
    """1 − e⁻ˣ for x ≥ 0, accurate near 0. A known upper bound of x makes it cheaper."""
    if most is None:
        scale, rest = _decay_parts(x)
        value = (1 - scale) - scale * rest
    else:
        value = x * _wide_polynomial(x, _saturation_series(most, 2e-13 if x.trace.is_double else 6e-7))
    return with_slopes(value, (x, 1 - value))


def _binary_exponent(x: real) -> real:
    """The n that puts x / 2ⁿ between √½ and √2."""
    bits, bias = _mantissa_bits_and_bias(x)
    return recorded("exponent_as_low_bits", x * math.sqrt(2)) - (2**bits + bias)


def _log_near_one(less_one: real, terms: int) -> real:
    """ln(1 + u) = 2 artanh(s) with s = u / (2 + u). As 2s = u − su, only a small correction to u is rounded."""
    s = less_one / (2 + less_one)
    return less_one - s * (less_one - s * s * _polynomial(s * s, [2 / (2 * k + 3) for k in range(terms)]))


def _logarithm(x: real, x_less_one: real) -> real:
    exponent = _binary_exponent(x)
    less_one = where(exponent == 0, x_less_one, x * _power_of_two(-exponent)[1] - 1)
    return exponent * math.log(2) + _log_near_one(less_one, 9 if x.trace.is_double else 3)


@primitive
def log(x: real) -> real:
    """For a normal x above 0, within two units in the last place. Infinity and NaN pass through."""
    is_huge = x > 2.0**64  # the reciprocal of its power of two might not be normal
    scaled = where(is_huge, x * 2.0**-64, x)
    exponent = _binary_exponent(scaled)
    near_one = _log_near_one(scaled * _power_of_two(-exponent)[1] - 1, 10 if x.trace.is_double else 4)
    exponent = exponent + where(is_huge, 64, 0)
    value = exponent * _LN2_HEAD + (exponent * _LN2_TAIL + near_one)
    return with_slopes(where(x - x == 0, value, x), (x, 1 / x))


@primitive
def log_of_one_plus(x: real) -> real:
    """ln(1 + x) for x from 0 to 1e37, accurate near 0."""
    return with_slopes(_logarithm(1 + x, x), (x, 1 / (1 + x)))


@primitive
def power(base: real, exponent: real) -> real:
    """For a base in [0, 1] and a constant exponent above 0."""
    value = where(base < smallest_normal(base), 0, decay(-exponent * _logarithm(base, base - 1)))
    return with_slopes(value, (base, exponent * value * reciprocal(base)))
