"""Keeps all four vector units of Zen 5 busy.

There sums, minima and maxima queue for two units, while the two that multiply stand idle, and an overlap is mostly
sums, minima and maxima. 1 × y + x runs on a multiplier, and rounds exactly as x + y does, so no value changes.
"""

from fastiou._formulas.tracing.printing import computed_for
from fastiou._formulas.tracing.symbols import Symbol

# The compiler must not know the value of `one`, or it would turn these back into sums.
_AS_PRODUCT = {"add": "multiply_add(one, {1}, {0})", "subtract": "multiply_add(-one, {1}, {0})"}


def balancing_forms(result: Symbol) -> dict[int, str]:
    """By a symbol's number: the forms of as many sums as even out the load, spread evenly through the formula."""
    symbols = computed_for([result])
    sums = [symbol for symbol in symbols if symbol.operation in _AS_PRODUCT]
    on_adders = len(sums) + sum(symbol.operation in ("smaller", "larger") for symbol in symbols)
    on_multipliers = sum(symbol.operation in ("multiply", "divide") for symbol in symbols)
    count = min(len(sums), (on_adders - on_multipliers) // 2)
    chosen = [sums[place * len(sums) // count] for place in range(count)]
    return {symbol.number: _AS_PRODUCT[symbol.operation] for symbol in chosen}
