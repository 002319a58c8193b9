"""Traced formulas as functions that compiled code can call."""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fastiou._backends.numba import inlined
from fastiou._formulas.primitives import real
from fastiou._formulas.tracing.printing import printed
from fastiou._formulas.tracing.symbols import Trace


class Function(NamedTuple):
    source: str
    compiled: Any


@functools.cache
def _arithmetic(is_double: bool) -> dict[str, Any]:
    """The names that printed code uses."""
    number: Any
    bits: Any
    number, bits = (np.float64, np.uint64) if is_double else (np.float32, np.uint32)
    mantissa = np.finfo(number).nmant
    shift, offset = bits(mantissa), number(2.0**mantissa).view(bits)
    functions = {
        "where": lambda condition, if_true, if_false: if_true if condition else if_false,
        "smaller": lambda x, bound: bound if bound < x else x,
        "larger": lambda x, bound: bound if bound > x else x,
        "as_float32": lambda x: number(np.float32(x)),
        "low_bits_as_exponent": lambda x: bits(number(x).view(bits) << shift).view(number),
        "exponent_as_low_bits": lambda x: bits(number(x).view(bits) >> shift | offset).view(number),
    }
    return {"real": number, "absolute": abs, "square_root": math.sqrt} | {
        name: inlined(function) for name, function in functions.items()
    }


def from_source(source: str, names: dict[str, Any]) -> Function:
    """The source defines `function`."""
    namespace = {"__name__": __name__, **names}
    exec(source, namespace)
    return Function(source, inlined(namespace["function"]))


def traced(formula: Callable[..., real], widths: tuple[int, ...], is_double: bool) -> Function:
    """A function of tuples of these widths."""
    trace, parameters = Trace(is_double), [f"row{place}" for place in range(len(widths))]
    rows = [tuple(trace.input(f"{name}[{i}]") for i in range(n)) for name, n in zip(parameters, widths, strict=True)]
    code = printed([formula(*rows)], "real({})")
    lines = [f"def function({', '.join(parameters)}):", *code.statements, f"return {code.results[0]}"]
    return from_source("\n    ".join(lines), _arithmetic(is_double))
