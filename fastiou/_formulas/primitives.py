"""The operations that formulas are written on, besides + − × /, comparisons, & | and `abs`.

Each body here is what the compiled backends do. The torch backend fills `ON_TENSORS` with one of the same name.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, TypeVar, cast

from fastiou._formulas.tracing.symbols import Symbol

real: TypeAlias = Any  # a symbol or a tensor, or a plain number beside one
flag: TypeAlias = Any  # the result of a comparison
Row: TypeAlias = tuple[real, ...]
Function = TypeVar("Function", bound=Callable[..., Any])

ON_TENSORS: dict[str, Callable[..., Any]] = {}


def primitive(on_symbols: Function) -> Function:
    name = on_symbols.__name__

    @functools.wraps(on_symbols)
    def call(*operands: Any) -> Any:
        traced = any(isinstance(operand, Symbol) for operand in operands)
        return on_symbols(*operands) if traced else ON_TENSORS[name](*operands)

    return cast(Function, call)


def recorded(operation: str, *operands: real) -> real:
    return next(operand for operand in operands if isinstance(operand, Symbol)).trace.record(operation, *operands)


def as_float32(row: Row) -> Row:
    """For checks, which torch never runs."""
    return tuple(recorded("as_float32", number) for number in row)


def with_slopes(value: real, *slopes: tuple[real, real]) -> real:
    """For the bodies of primitives: `value`, whose derivative by each x is the slope, for (x, slope) pairs."""
    return recorded("with_slopes", value, *[part for pair in slopes for part in pair])


@primitive
def smallest_normal(x: real) -> float:
    """Of the type of `x`. No processor mode flushes it to 0, and its reciprocal is finite."""
    return 2.2250738585072014e-308 if x.trace.is_double else 1.1754943508222875e-38


@primitive
def epsilon(x: real) -> float:
    """The spacing of the type of `x` at 1. It bounds rounding, and is never added to a denominator."""
    return 2.0**-52 if x.trace.is_double else 2.0**-23


@primitive
def where(condition: flag, if_true: real, if_false: real) -> real:
    return recorded("where", condition, if_true, if_false)


@primitive
def smaller(x: real, bound: real) -> real:
    """The minimum. A NaN in `x` passes through, and equal values share the gradient."""
    return recorded("smaller", x, bound)


@primitive
def larger(x: real, bound: real) -> real:
    """The maximum. A NaN in `x` passes through, and equal values share the gradient."""
    return recorded("larger", x, bound)


def by_setting(setting: real, if_set: real, otherwise: real) -> real:
    """Choose by an option that is 0 or 1. Compiled loops read it as they run."""
    if isinstance(setting, (int, float)):
        return if_set if setting else otherwise
    return where(setting != 0, if_set, otherwise)


@primitive
def indicator(condition: flag, example: real) -> real:
    """1 or 0, in the type of `example`."""
    return where(condition, 1, 0)


@primitive
def zero_like(example: real) -> real:
    return example.trace.constant(0)


def least(numbers: Sequence[real]) -> real:
    total = numbers[0]
    for number in numbers[1:]:
        total = smaller(total, number)
    return total


def greatest(numbers: Sequence[real]) -> real:
    total = numbers[0]
    for number in numbers[1:]:
        total = larger(total, number)
    return total


def summed(numbers: Sequence[real]) -> real:
    """Unlike `sum`, it does not begin with an addition to 0."""
    total = numbers[0]
    for number in numbers[1:]:
        total = total + number
    return total


def clamped(x: real, low: real, high: real) -> real:
    return smaller(larger(x, low), high)


@primitive
def raised_to(x: real, bound: real) -> real:
    """Like `larger`, but a value at the bound keeps its whole gradient. Compiled, −∞ becomes NaN, not the bound."""
    return where(x < bound, bound + (x - x), x)


@primitive
def held(x: real) -> real:
    """`x`, as a constant for gradients."""
    return recorded("held", x)


@primitive
def reciprocal(x: real) -> real:
    """1 / x for x ≥ 0, or 0 where that would overflow."""
    value = where(x < smallest_normal(x), 0, 1 / x)
    return with_slopes(value, (x, -value * value))


@primitive
def ratio(numerator: real, denominator: real, is_positive: bool = False) -> real:
    """The quotient, or 0 where the denominator, which is never negative, is 0. Knowing that it is not saves a test."""
    value = numerator / denominator
    value = value if is_positive else where(denominator != 0, value, 0)
    # In this order the gradient is scaled down before the value can scale it up.
    return with_slopes(value, (numerator - held(value) * denominator, reciprocal(denominator)))


@primitive
def excess(whole: real, part: real) -> real:
    """whole − part, which rounding must not take below 0. Unlike a clamp, this leaves the gradient alone."""
    return with_slopes(larger(whole, part) - part, (whole, 1), (part, -1))


@primitive
def square_root(x: real) -> real:
    """With a gradient of 0 at 0."""
    value = recorded("square_root", x)
    return with_slopes(value, (x, 0.5 * reciprocal(value)))


@primitive
def floor(x: real) -> real:
    return held(recorded("rounded_down", x))


@primitive
def remainder(x: real, modulus: float) -> real:
    """Exact, and with the sign of `x`."""
    return with_slopes(recorded("remainder_of", x, modulus), (x, 1))


@primitive
def cos_and_sin(radians: real) -> tuple[real, real]:
    """By the C library, so once a box and never once a pair."""
    cos, sin = recorded("cosine", radians), recorded("sine", radians)
    return with_slopes(cos, (radians, -sin)), with_slopes(sin, (radians, cos))


@primitive
def direction_angle(x: real, y: real) -> real:
    """atan2(y, x), by the C library. Only torch differentiates it."""
    return recorded("arctangent", y, x)


def compiled_once(formula: Function) -> Function:
    """For a long formula from numbers to a number or a tuple, which several measures or shapes use.

    Cython gives it a loop of its own for them all to call, which keeps the build short.
    """

    @functools.wraps(formula)
    def call(*numbers: real) -> Any:
        symbols = [number for number in numbers if isinstance(number, Symbol)]
        return symbols[0].trace.call(formula, numbers) if symbols else formula(*numbers)

    return cast(Function, call)


@primitive
def _with_gradient_of(value: real, stand_in: Callable[..., real], arguments: tuple[Any, ...]) -> real:
    return with_slopes(value, (stand_in(*arguments), 1))


def differentiated_as(stand_in: Callable[..., real]) -> Callable[[Function], Function]:
    """Let a formula bring its own derivative: the gradient of `stand_in`, whose value is ignored.

    A stand-in is usually Σ held(slope) × variable. It gives no second derivative.
    """

    def decorate(formula: Function) -> Function:
        @functools.wraps(formula)
        def call(*arguments: Any) -> real:
            return _with_gradient_of(formula(*arguments), stand_in, arguments)

        return cast(Function, call)

    return decorate
