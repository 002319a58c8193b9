"""The text of each kernel, around the traced formulas.

Boxes come as a pointer and strides, in any dtype. Offsets are int64, so a result may pass 2³¹ cells. Nothing can be
checked without stalling the device, so an inverted side counts as 0.
"""

import functools
import hashlib
import linecache
import textwrap
from typing import Any, NamedTuple

import triton
import triton.language as tl

from fastiou._backends.triton.arithmetic import code_of
from fastiou._formulas.losses import loss_of
from fastiou._formulas.measure import Measure
from fastiou._formulas.primitives import Row, summed, where
from fastiou._formulas.shapes.description import Format, Inverted, Shape
from fastiou._formulas.tracing.derivatives import gradient
from fastiou._formulas.tracing.symbols import Symbol, Trace


class Job(NamedTuple):
    """What a kernel computes. A format of None stands for rows that `preparing` has made."""

    measure: Measure
    constant: float
    shape: Shape
    a: Format | None
    b: Format | None
    is_double: bool


_PREPARING = """
def preparing(a, a_row, a_field, out, count, ROWS: tl.constexpr):
    i = tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS)
    a_rows, a_mask = a + i * a_row, i < count
    {statements}
"""
_ROWWISE = """
def rowwise(a, a_row, a_field, b, b_row, b_field, weights, weights_row, out, by_a, by_b, count, ROWS: tl.constexpr):
    i = tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS)
    a_rows, b_rows = a + i * a_row, b + i * b_row
    a_mask = i < count
    b_mask = a_mask
    {statements}
"""
_BAND = """
    program = tl.program_id(0).to(tl.int64)
    bands = (height + ROWS - 1) // ROWS
    image, part = program // parts // bands, program % parts
    i = program // parts % bands * ROWS + tl.arange(0, ROWS)[:, None]
    a_rows, a_mask = a + image * a_image + i * a_row, i < height
"""
_MATRIX_ARGUMENTS = "a, a_image, a_row, a_field, b, b_image, b_row, b_field, height, width, parts"
_MATRIX = f"""
def matrix({_MATRIX_ARGUMENTS}, out, ROWS: tl.constexpr, COLUMNS: tl.constexpr):{_BAND}
    j = part * COLUMNS + tl.arange(0, COLUMNS)[None, :]
    b_rows, b_mask = b + image * b_image + j * b_row, j < width
    {{statements}}
    tl.store(out + (image * height + i) * width + j, value, mask=a_mask & b_mask)
"""
# A program takes a band of rows through every `parts`-th tile of columns. NaN counts as infinity, so it wins.
_BEST = f"""
def best({_MATRIX_ARGUMENTS}, out, partners, ROWS: tl.constexpr, COLUMNS: tl.constexpr):{_BAND}
    highest, which = tl.full((ROWS, COLUMNS), -float("inf"), REAL), tl.full((ROWS, COLUMNS), 0, tl.int64)
    first = part * COLUMNS
    while first < width:
        j = first + tl.arange(0, COLUMNS)[None, :]
        b_rows, b_mask = b + image * b_image + j * b_row, j < width
        {{statements}}
        value = tl.where(value == value, value, float("inf"))
        is_better = (value > highest) & b_mask
        highest, which = tl.where(is_better, value, highest), tl.where(is_better, j, which)
        first += parts * COLUMNS
    peak = tl.max(highest, 1)[:, None]
    place = (image * height + i) * parts + part
    tl.store(partners + place, tl.min(tl.where(highest == peak, which, width), 1)[:, None], mask=a_mask)
    tl.store(out + place, peak, mask=a_mask)
"""


def _compiled(frame: str, results: dict[str, Symbol]) -> Any:
    """`results` maps the text that uses each, with `{}` in its place."""
    code, is_double = code_of(list(results.values())), next(iter(results.values())).trace.is_double
    lines = code.statements + [use.format(text) for use, text in zip(results, code.results, strict=True)]
    before, after = frame.lstrip().split("{statements}")
    indent = before[before.rindex("\n") + 1 :]
    source = before + textwrap.indent("\n".join(lines), indent).lstrip() + after
    source = source.replace("REAL", "tl.float64" if is_double else "tl.float32")
    # Triton reads a kernel's text back through `inspect`.
    file = f"<fastiou {hashlib.sha256(source.encode()).hexdigest()[:16]}>"
    linecache.cache[file] = len(source), None, source.splitlines(keepends=True), file
    namespace = {"tl": tl, "__name__": __name__}
    exec(compile(source, file, "exec"), namespace)
    return triton.jit(namespace[source.removeprefix("def ").partition("(")[0]])


def _loaded(trace: Trace, side: str, width: int) -> Row:
    form = "tl.load({0}_rows + {1} * tl.cast({0}_field, tl.int64), mask={0}_mask, other=0).to(REAL)"
    return tuple(trace.input(form.format(side, field)) for field in range(width))


def _geometry(trace: Trace, side: str, shape: Shape, fmt: Format | None, inverted: Inverted = Inverted.CLAMP) -> Any:
    if fmt is None:
        return shape.stored(*_loaded(trace, side, len(shape.fields)))
    return shape.geometry(fmt.prepare(_loaded(trace, side, fmt.width), inverted))


def _value(job: Job, trace: Trace, first: Inverted = Inverted.CLAMP) -> Symbol:
    a, b = _geometry(trace, "a", job.shape, job.a, first), _geometry(trace, "b", job.shape, job.b)
    return job.measure.of(a, b, trace.constant(job.constant))


@functools.cache
def preparing(fmt: Format, is_double: bool) -> Any:
    """Each box's fields, into columns."""
    trace, store = Trace(is_double), "tl.store(out + {} * tl.cast(count, tl.int64) + i, {{}}, mask=a_mask)"
    box = _geometry(trace, "a", fmt.shape, fmt)
    fields = [trace.symbol(getattr(box, name.removeprefix("stored_"))) for name in fmt.shape.fields]
    return _compiled(_PREPARING, {store.format(place): field for place, field in enumerate(fields)})


@functools.cache
def matrix(job: Job) -> Any:
    return _compiled(_MATRIX, {"value = {}": _value(job, Trace(job.is_double))})


@functools.cache
def best(job: Job) -> Any:
    return _compiled(_BEST, {"value = {}": _value(job, Trace(job.is_double))})


@functools.cache
def rowwise(job: Job, result: str, is_weighted: bool, by_a: bool, by_b: bool) -> Any:
    """Row i against row i: the `value`, the `loss` or the `log_loss`, and its gradients by the rows as given."""
    assert job.a is not None
    assert job.b is not None
    trace = Trace(job.is_double)
    rows = {"a": _loaded(trace, "a", job.a.width), "b": _loaded(trace, "b", job.b.width)}
    value, factor = _value(job, trace, Inverted.CLAMP if result == "value" else Inverted.ORDER), trace.constant(1)
    if result != "value":
        # NaN for a prediction that is not finite: mixed-precision scalers must see an overflow in the loss.
        value, factor = loss_of(value, result == "log_loss"), 1 + summed([number - number for number in rows["a"]])
    weight = trace.input("tl.load(weights + i * weights_row, mask=a_mask, other=0).to(REAL)")

    def weighted(number: Symbol) -> Symbol:
        return where(weight == 0, 0, weight * (number * factor)) if is_weighted else number * factor

    results = {"tl.store(out + i, {}, mask=a_mask)": weighted(value)}
    for side in "a" * by_a + "b" * by_b:
        for field, slope in enumerate(gradient([(value, trace.constant(1))], rows[side])):
            results[f"tl.store(by_{side} + {len(rows[side])} * i + {field}, {{}}, mask=a_mask)"] = weighted(slope)
    return _compiled(_ROWWISE, results)
