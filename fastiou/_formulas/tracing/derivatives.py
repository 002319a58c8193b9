"""Gradients by reverse accumulation, with the tie rules of torch."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from fastiou._formulas.primitives import where
from fastiou._formulas.tracing.symbols import Symbol, needed_for


def _shared(upstream: Symbol, x: Symbol, other: Symbol) -> Any:
    """The part of `larger(x, other)`'s gradient that goes to `x`. Equal values share it."""
    return where(x > other, upstream, where(x == other, 0.5 * upstream, 0))


def _times(upstream: Symbol, slope: Symbol) -> Symbol:
    if upstream.operation == "constant" and upstream.detail == 1:
        return slope
    return upstream if slope.operation == "constant" and slope.detail == 1 else upstream * slope


@functools.cache
def _gradient_formula(formula: Callable[..., Symbol]) -> Callable[..., list[Symbol]]:
    def slopes(*numbers: Symbol) -> list[Symbol]:
        return gradient([(formula(*numbers), numbers[0].trace.constant(1))], numbers)

    slopes.__name__ = f"{formula.__name__}_gradient"
    return slopes


def _through_call(upstream: Symbol, result: Symbol, *operands: Symbol) -> list[Any]:
    """The gradient of a routine of one number is a routine too."""
    slopes = result.trace.call(_gradient_formula(result.detail[0].formula), operands)
    return [None if slope.operation == "constant" and slope.detail == 0 else upstream * slope for slope in slopes]


# From the gradient by a result, the result and its operands: the gradient by each operand, or None.
_RULES: dict[str, Callable[..., Sequence[Any]]] = {
    "add": lambda g, result, x, y: (g, g),
    "subtract": lambda g, result, x, y: (g, -g),
    "multiply": lambda g, result, x, y: (_times(g, y), _times(g, x)),
    "divide": lambda g, result, x, y: (g / y, -(g / y) * result),
    "negate": lambda g, result, x: (-g,),
    "absolute": lambda g, result, x: (where(x > 0, g, where(x < 0, -g, 0)),),
    "where": lambda g, result, condition, x, y: (None, where(condition, g, 0), where(condition, 0, g)),
    "smaller": lambda g, result, x, y: (_shared(g, y, x), _shared(g, x, y)),
    "larger": lambda g, result, x, y: (_shared(g, x, y), _shared(g, y, x)),
    "result": _through_call,
    "held": lambda g, result, x: (None,),
    "with_slopes": lambda g, result, value, *pairs: (
        None,
        *[part for slope in pairs[1::2] for part in (_times(g, slope), None)],
    ),
}


def gradient(results: Sequence[tuple[Symbol, Symbol]], by: Sequence[Symbol]) -> list[Symbol]:
    """The gradient of Σ weight × result, for (result, weight) pairs."""
    symbols = needed_for([result for result, _ in results], lambda symbol: symbol.operands)
    varying = {symbol.number for symbol in by}
    for symbol in symbols:
        if symbol.operation != "held" and any(operand.number in varying for operand in symbol.operands):
            varying.add(symbol.number)

    totals: dict[int, Symbol] = {}

    def add(symbol: Symbol, part: Symbol | None) -> None:
        if part is not None and symbol.number in varying:
            totals[symbol.number] = totals[symbol.number] + part if symbol.number in totals else part

    for result, weight in results:
        add(result, weight)
    for symbol in reversed(symbols):
        if symbol.number in totals and symbol.operands:
            parts = _RULES[symbol.operation](totals[symbol.number], symbol, *symbol.operands)
            for operand, part in zip(symbol.operands, parts, strict=True):
                add(operand, part)
    return [totals.get(symbol.number, symbol.trace.constant(0)) for symbol in by]
