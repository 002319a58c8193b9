"""The scalar operations that `_formulas` and `_codings` are written on.

Cython compiles them as they stand. Numba replaces `like`, and torch replaces nearly all of them.
"""

import math

from fastiou._records import flag, real

# Cython takes these two from libm, in the width of `real`.
natural_log = math.log
exponential = math.exp


def like(example: real, constant: real) -> real:
    """A constant in the type of `example`. A bare literal would widen float32 arithmetic."""
    return constant


def is_double(x: real) -> flag:
    """Whether `x` is a float64. Both compilers fold this to a constant."""
    return like(x, 1) + like(x, 1e-10) != like(x, 1)


def where(condition: flag, if_true: real, if_false: real) -> real:
    return if_true if condition else if_false


def smaller(x: real, bound: real) -> real:
    """The minimum. A NaN in `x` passes through."""
    return bound if bound < x else x


def larger(x: real, bound: real) -> real:
    """The maximum. A NaN in `x` passes through."""
    return bound if bound > x else x


def ratio(numerator: real, denominator: real) -> real:
    """The quotient, or 0 where the denominator is 0."""
    return numerator / denominator if denominator != like(numerator, 0) else like(numerator, 0)


def fraction(part: real, whole: real, whole_is_positive: flag) -> real:
    """`ratio` for a part that is 0 wherever its whole is. Knowing the whole's sign saves the test for 0."""
    return part / whole if whole_is_positive else ratio(part, whole)


def excess(whole: real, part: real) -> real:
    """whole − part, which rounding must not take below 0. Unlike a clamp, this leaves the gradient alone."""
    return larger(whole, part) - part


def held(x: real) -> real:
    """`x`, as a constant for gradients."""
    return x


def arctangent_terms(square: real, first: real, rest: real) -> real:
    """Four Horner steps of the series 1/1 − t²/3 + t⁴/5 − …, from the term whose divisor is `first`."""
    one = like(square, 1)
    rest = one / (first + like(one, 6)) - square * rest
    rest = one / (first + like(one, 4)) - square * rest
    rest = one / (first + like(one, 2)) - square * rest
    return one / first - square * rest


def aspect_angle(width: real, height: real) -> real:
    """atan2(width, height) for sides ≥ 0. Unlike libm's, it vectorises and is the same in every build."""
    narrow, wide = smaller(width, height), larger(width, height)
    # Measuring from 0 or from π/4, whichever is nearer, leaves a tangent within ±tan(π/8).
    squarish: flag = narrow > wide * like(wide, 0.4142135623730950)
    tangent = ratio(where(squarish, narrow - wide, narrow), where(squarish, narrow + wide, wide))
    square = tangent * tangent
    series = like(square, 0)
    if is_double(square):  # 16 terms leave an error of 7e-15, and 8 leave 2e-8
        series = arctangent_terms(square, like(square, 25), series)
        series = arctangent_terms(square, like(square, 17), series)
    series = arctangent_terms(square, like(square, 9), series)
    series = arctangent_terms(square, like(square, 1), series)
    angle = tangent * series + where(squarish, like(wide, 0.7853981633974483), like(wide, 0))
    return where(width > height, like(wide, 1.5707963267948966) - angle, angle)
