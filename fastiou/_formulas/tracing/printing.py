"""A trace as statements that Cython, Numba and Triton all read. Each backend supplies the functions that they call."""

import collections
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from fastiou._formulas.tracing.symbols import Symbol, needed_for

_INFIX = {"add": "+", "subtract": "-", "multiply": "*", "divide": "/"}
_TESTS = {"less": "<", "at_most": "<=", "equal": "==", "unequal": "!=", "both": "&", "either": "|"}
_ONLY_FOR_GRADIENTS = ("held", "with_slopes")
_LONGEST_EXPRESSION = 100  # characters; a value that is used once stays inside its user up to this length
# In vector instructions. The C library works on one number at a time.
_SLOW_OPERATIONS = {"divide": 4, "square_root": 4} | dict.fromkeys(
    ["cosine", "sine", "arctangent", "remainder_of"], 150
)


class Code(NamedTuple):
    statements: list[str]
    results: list[str]
    numbers: list[str]
    """The variables that hold numbers."""
    flags: list[str]
    """The variables that hold truth values."""


def value_of(symbol: Symbol) -> Symbol:
    while symbol.operation in _ONLY_FOR_GRADIENTS:
        symbol = symbol.operands[0]
    return symbol


def computed_for(results: list[Symbol], through_calls: bool = True) -> list[Symbol]:
    """What must be computed for the values of the results."""

    def operands_of(symbol: Symbol) -> tuple[Symbol, ...]:
        return tuple(map(value_of, symbol.operands)) if through_calls or symbol.operation != "result" else ()

    return needed_for(list(map(value_of, results)), operands_of)


def effort(results: list[Symbol]) -> int:
    """The number of vector instructions, about."""
    return sum(
        effort(symbol.detail[0].results) if symbol.operation == "result" else _SLOW_OPERATIONS.get(symbol.operation, 1)
        for symbol in computed_for(results)
        if symbol.operands
    )


def printed(
    results: list[Symbol],
    constant_form: str,
    result_code: Callable[[Symbol], str] = str,
    forms: Mapping[Any, str] | None = None,
) -> Code:
    """`constant_form` gives a literal the working type, as a bare one would widen float32 arithmetic.

    `result_code` says where the result of a call can be read. `forms` spell some operations, or some symbols by their
    numbers, in other ways.
    """
    symbols = computed_for(results, through_calls=False)
    uses = collections.Counter(value_of(operand).number for symbol in symbols for operand in symbol.operands)
    uses.update(value_of(result).number for result in results)
    code, texts = Code([], [], [], []), dict[int, str]()
    for symbol in symbols:
        operands = [texts.get(value_of(operand).number, "") for operand in symbol.operands]
        if symbol.operation == "constant":
            texts[symbol.number] = constant_form.format(repr(symbol.detail))
            continue
        if symbol.operation == "input":
            text = symbol.detail
        elif symbol.operation == "result":
            text = result_code(symbol)
        elif forms and (form := forms.get(symbol.number) or forms.get(symbol.operation)):
            text = form.format(*operands)
        elif symbol.operation == "negate":
            text = f"(-{operands[0]})"
        elif sign := _INFIX.get(symbol.operation) or _TESTS.get(symbol.operation):
            text = f"({operands[0]} {sign} {operands[1]})"
        else:
            text = f"{symbol.operation}({', '.join(operands)})"
        if (uses[symbol.number] > 1 and not text.isidentifier()) or len(text) > _LONGEST_EXPRESSION:
            name = f"t{symbol.number}"
            code.statements.append(f"{name} = {text}")
            (code.flags if symbol.operation in _TESTS else code.numbers).append(name)
            text = name
        texts[symbol.number] = text
    code.results.extend(texts[value_of(result).number] for result in results)
    return code
