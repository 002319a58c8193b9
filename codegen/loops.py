"""The text of each form of loop that `core/loop_types.pxi` declares."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

from codegen.balance import balancing_forms
from fastiou._formulas.measure import Measure
from fastiou._formulas.primitives import Row, real, where
from fastiou._formulas.shapes.description import Shape
from fastiou._formulas.shapes.upright import UPRIGHT
from fastiou._formulas.tracing.derivatives import gradient
from fastiou._formulas.tracing.printing import Code, computed_for, effort, printed, value_of
from fastiou._formulas.tracing.symbols import Routine, Symbol, Trace

Body = tuple[str, str]
"""A function's parameters and result type as `result name(parameters)` with `{}` for the name, and its body."""


_CONSTANT = "(<real>{})"


def _code(results: Sequence[Symbol]) -> Code:
    return printed(list(results), _CONSTANT)


def _declarations(*codes: Code) -> list[str]:
    numbers = dict.fromkeys(name for code in codes for name in code.numbers)
    flags = dict.fromkeys(name for code in codes for name in code.flags)
    return [f"cdef {kind} {', '.join(names)}" for kind, names in [("real", numbers), ("bint", flags)] if names]


def _indented(lines: Sequence[str]) -> list[str]:
    return [f"    {line}" for line in lines]


def _loop(head: str, code: Code, places: Sequence[str]) -> list[str]:
    stores = [f"{place} = {result}" for place, result in zip(places, code.results, strict=True)]
    return [head, *_indented(code.statements + stores)]


def _choice(condition: str, if_true: list[str], if_false: list[str]) -> list[str]:
    return if_true if if_true == if_false else [f"if {condition}:", *_indented(if_true), "else:", *_indented(if_false)]


def _body(lines: Sequence[str]) -> str:
    return "\n".join(_indented(lines))


def _inputs(trace: Trace, form: str, count: int) -> list[Symbol]:
    return [trace.input(form.format(place)) for place in range(count)]


def scalar_function(is_double: bool, count: int, formula: Callable[..., real]) -> Body:
    trace = Trace(is_double)
    result = formula(*_inputs(trace, "x{}", count))
    code = _code([result if isinstance(result, Symbol) else trace.constant(result)])
    parameters = ", ".join(f"real x{place}" for place in range(count))
    return f"inline real {{}}({parameters})", _body(
        [*_declarations(code), *code.statements, f"return {code.results[0]}"]
    )


_ROW_LOOP = "void {}(const real* rows, const real* references, const real* settings, Py_ssize_t count, output out)"


def _row_loop(results: Sequence[Symbol], setting_count: int) -> Body:
    code = _code(results)
    settings = [f"cdef real setting{place} = settings[{place}]" for place in range(setting_count)]
    places = [f"out[{len(results)} * i + {place}]" for place in range(len(results))]
    return _ROW_LOOP, _body([*settings, *_declarations(code), *_loop("for i in range(count):", code, places)])


def row_loop(
    is_double: bool, formula: Callable[[Row, Row, Row], Any], width: int, reference_width: int, setting_count: int
) -> tuple[Body, int, int]:
    """The loop, the width of its result (0 for one number that is not a row), and its instructions for a row."""
    trace = Trace(is_double)
    row = _inputs(trace, f"rows[{width} * i + {{}}]", width)
    reference = _inputs(trace, f"references[{reference_width} * i + {{}}]", reference_width)
    result = formula(tuple(row), tuple(reference), tuple(_inputs(trace, "setting{}", setting_count)))
    results = [result] if isinstance(result, Symbol) else [trace.symbol(number) for number in result]
    return _row_loop(results, setting_count), 0 if isinstance(result, Symbol) else len(results), effort(results)


def pullback_loop(is_double: bool, prepare: Callable[[Row], Row], width: int) -> Body:
    """Its references are columns: each row's factor, and then its slopes by the kernel row."""
    trace = Trace(is_double)
    row = _inputs(trace, f"rows[{width} * i + {{}}]", width)
    kernel_row = [trace.symbol(number) for number in prepare(tuple(row))]
    factor, *slopes = _inputs(trace, "references[{} * BAND + i]", 1 + len(kernel_row))
    by_row = gradient(list(zip(kernel_row, slopes, strict=True)), row)
    return _row_loop([where(factor == 0, 0, part * factor) for part in by_row], 0)


_LANE_LOOP = "void {}(Columns a, Columns b, real constant, output out)"
_GRADIENT_LOOP = "void {}(Columns a, Columns b, real constant, output out, output spare)"
_SPARE_CHUNKS = 128  # SPARE in `sizes.pxd`


def calls_in(results: Sequence[Symbol]) -> list[list[Symbol]]:
    """For each call of a routine, in order, those of its results that are needed."""
    calls: dict[tuple[Any, ...], list[Symbol]] = {}
    for symbol in computed_for(list(results)):
        if symbol.operation == "result":
            key = (symbol.detail[0], *[value_of(operand).number for operand in symbol.operands])
            calls.setdefault(key, []).append(symbol)
    return list(calls.values())


def routine_name(routine: Routine) -> str:
    return routine.formula.__name__.strip("_")


def routine_loop(routine: Routine) -> Body:
    code, places = _code(routine.results), [f"out[{place} * CHUNK + i]" for place in range(len(routine.results))]
    lines = [*_declarations(code), *_loop("for i in range(CHUNK):", code, places)]
    return "void {}(const real* numbers, output out)", _body(lines)


def lane_loop(results: Sequence[Symbol]) -> Body:
    """A loop for the operands of each routine, its call, and a last loop. Each repeats the little that it needs."""
    calls, lines, codes = calls_in(results), [], []
    arrays = {symbol.number: f"results{number}" for number, call in enumerate(calls) for symbol in call}

    def add_loop(symbols: Sequence[Symbol], place: str) -> None:
        codes.append(
            printed(list(symbols), _CONSTANT, lambda result: f"{arrays[result.number]}[{result.detail[1]} * CHUNK + i]")
        )
        lines.extend(_loop("for i in range(CHUNK):", codes[-1], [place.format(k) for k in range(len(symbols))]))

    sizes = {"operands": max(len(call[0].operands) for call in calls)} if calls else {}
    for first, *_ in calls:
        routine, array = first.detail[0], arrays[first.number]
        sizes[array] = len(routine.results)
        add_loop(first.operands, "operands[{} * CHUNK + i]")
        lines.append(f"{routine_name(routine)}(operands, {array})")
    add_loop(results, "out[{} * BAND + i]")
    lines = [*_declarations(*codes), *lines]
    if len(results) == 1:
        return _LANE_LOOP, _body([*[f"cdef real {name}[{size} * CHUNK]" for name, size in sizes.items()], *lines])
    # A gradient's arrays would overflow a small stack.
    starts = list(itertools.accumulate(sizes.values(), initial=0))
    if starts[-1] > _SPARE_CHUNKS:
        raise ValueError("a gradient needs more scratch memory than SPARE")
    storage = [f"cdef real* {name} = spare + {start} * CHUNK" for name, start in zip(sizes, starts, strict=False)]
    return _GRADIENT_LOOP, _body([*storage, *lines])


def lane_value(is_double: bool, measure: Measure, shape: Shape) -> list[Symbol]:
    trace = Trace(is_double, keeps_calls=True)
    a, b = (_inputs(trace, f"{side}.data[{{}} * {side}.pitch + i]", len(shape.fields)) for side in "ab")
    return [measure.of(shape.stored(*a), shape.stored(*b), trace.input("constant"))]


def lane_value_and_slopes(is_double: bool, measure: Measure, shape: Shape) -> list[Symbol]:
    trace = Trace(is_double, keeps_calls=True)
    a, b = (_inputs(trace, f"{side}.data[{{}} * {side}.pitch + i]", shape.kernel_width) for side in "ab")
    value = measure.of(shape.geometry(tuple(a)), shape.geometry(tuple(b)), trace.input("constant"))
    return [value, *gradient([(value, trace.constant(1))], a)]


_BLOCK_LOOP = (
    "void {}(Columns rows, Py_ssize_t height, Columns columns, Py_ssize_t width, real constant, output out, "
    "Py_ssize_t pitch)"
)


def block_loop(is_double: bool, measure: Measure, shape: Shape, mirrored: bool) -> Body:
    """An upright row with area gets a loop of its own, which need not test its denominators."""
    trace, fields = Trace(is_double), range(len(shape.fields))
    row = shape.stored(*_inputs(trace, "row{}", len(fields)))
    column = shape.stored(*_inputs(trace, "columns.data[{} * columns.pitch + j]", len(fields)))
    values = []
    for is_solid in (False, shape is UPRIGHT):
        row.solid = is_solid
        values.append(measure.of(*((column, row) if mirrored else (row, column)), trace.input("constant")))
    codes = [_code(values[:1]), _code(values[1:]), printed(values[1:], _CONSTANT, forms=balancing_forms(values[1]))]
    general, usual, balanced = (_loop("for j in range(width):", code, ["out[i * pitch + j]"]) for code in codes)
    lines = _choice("is_balanced", balanced, usual)
    if usual != general:
        lines = _choice(f"{row.area.detail} >= SMALLEST", lines, general)
    loads = [f"row{field} = rows.data[{field} * rows.pitch + i]" for field in fields]
    declarations = [
        "cdef bint is_balanced = HAS_IDLE_MULTIPLIERS != 0",
        f"cdef real one = ONE, {', '.join(f'row{field}' for field in fields)}",
        *_declarations(*codes),
    ]
    return _BLOCK_LOOP, _body([*declarations, "for i in range(height):", *_indented(loads + lines)])
