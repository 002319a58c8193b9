"""Numbers that remember how they were computed."""

import functools
from collections.abc import Callable, Sequence
from typing import Any


class Trace:
    """The operations of one routine, in an order in which they can run. A repeated operation is recorded once."""

    def __init__(self, is_double: bool, keeps_calls: bool = False) -> None:
        self.is_double, self.keeps_calls = is_double, keeps_calls
        self.symbols: dict[tuple[Any, ...], Symbol] = {}

    def record(self, operation: str, *operands: Any, detail: Any = None) -> "Symbol":
        symbols = tuple(map(self.symbol, operands))
        key = (operation, detail, *[symbol.number for symbol in symbols])
        if key not in self.symbols:
            self.symbols[key] = Symbol(self, len(self.symbols), operation, symbols, detail)
        return self.symbols[key]

    def symbol(self, number: Any) -> "Symbol":
        return number if isinstance(number, Symbol) else self.constant(number)

    def constant(self, value: float) -> "Symbol":
        return self.record("constant", detail=float(value))

    def input(self, code: str) -> "Symbol":
        """A number that the printed routine reads as `code`."""
        return self.record("input", detail=code)

    def call(self, formula: Callable[..., Any], operands: Sequence[Any]) -> Any:
        """Run a formula here, or record only that it is called. Its results are then "result" symbols."""
        if not self.keeps_calls:
            return formula(*map(self.symbol, operands))
        routine = routine_of(formula, len(operands), self.is_double)
        results = [
            self.constant(result.detail)
            if result.operation == "constant"
            else self.record("result", *operands, detail=(routine, place))
            for place, result in enumerate(routine.results)
        ]
        return results[0] if routine.is_scalar else tuple(results)


class Routine:
    """A formula that is traced on its own."""

    def __init__(self, formula: Callable[..., Any], count: int, is_double: bool) -> None:
        self.formula, trace = formula, Trace(is_double)
        self.inputs = [trace.input(f"numbers[{place} * CHUNK + i]") for place in range(count)]
        result = formula(*self.inputs)
        self.is_scalar = isinstance(result, Symbol)
        self.results: list[Symbol] = [result] if self.is_scalar else list(map(trace.symbol, result))


routine_of = functools.cache(Routine)


def _operator(operation: str, reflected: bool = False) -> Callable[["Symbol", Any], "Symbol"]:
    def method(self: "Symbol", other: Any) -> "Symbol":
        return self.trace.record(operation, *((other, self) if reflected else (self, other)))

    return method


class Symbol:
    """A number or a truth value in a trace."""

    def __init__(self, trace: Trace, number: int, operation: str, operands: tuple["Symbol", ...], detail: Any) -> None:
        self.trace, self.number, self.operation, self.operands, self.detail = trace, number, operation, operands, detail

    __add__, __radd__ = _operator("add"), _operator("add", reflected=True)
    __sub__, __rsub__ = _operator("subtract"), _operator("subtract", reflected=True)
    __mul__, __rmul__ = _operator("multiply"), _operator("multiply", reflected=True)
    __truediv__, __rtruediv__ = _operator("divide"), _operator("divide", reflected=True)
    __lt__, __gt__ = _operator("less"), _operator("less", reflected=True)
    __le__, __ge__ = _operator("at_most"), _operator("at_most", reflected=True)
    __eq__, __ne__ = _operator("equal"), _operator("unequal")  # type: ignore[assignment]
    __and__, __or__ = _operator("both"), _operator("either")

    def __neg__(self) -> "Symbol":
        return self.trace.record("negate", self)

    def __abs__(self) -> "Symbol":
        return self.trace.record("absolute", self)

    def __pow__(self, exponent: int) -> "Symbol":
        if not isinstance(exponent, int) or exponent < 1:
            raise TypeError("** takes a whole exponent from 1; use `power` or `square_root` for others")
        if exponent == 1:
            return self
        half = self ** (exponent // 2)
        return half * half * self if exponent % 2 else half * half

    def __bool__(self) -> bool:
        raise TypeError("a formula cannot branch on a coordinate; use `where`, `smaller`, `larger`, & and |")


def needed_for(results: list[Symbol], operands_of: Callable[[Symbol], tuple[Symbol, ...]]) -> list[Symbol]:
    """The results and all that they depend on, in the order of the trace."""
    found: dict[int, Symbol] = {}
    waiting = list(results)
    while waiting:
        symbol = waiting.pop()
        if symbol.number not in found:
            found[symbol.number] = symbol
            waiting += operands_of(symbol)
    return [found[number] for number in sorted(found)]
