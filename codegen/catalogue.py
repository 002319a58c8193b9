"""Which loops are written, and the words under which `fastiou._backends.cython` finds them.

The hot ones go into the kernels of each instruction set. The rest are compiled once for each float width.
"""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

from codegen import loops
from fastiou._formulas import losses
from fastiou._formulas.coders import CODERS
from fastiou._formulas.coders.aligned import clipped
from fastiou._formulas.measure import Measure
from fastiou._formulas.measures import MEASURES
from fastiou._formulas.primitives import Row, real, where
from fastiou._formulas.shapes import FORMATS, XYXY, rotated, upright
from fastiou._formulas.shapes.conversions import are_related, converted
from fastiou._formulas.shapes.description import Format, Inverted, Shape
from fastiou._formulas.shapes.polygons import Point
from fastiou._formulas.shapes.rotated import ROTATED, Rectangle
from fastiou._formulas.shapes.upright import UPRIGHT, box_of
from fastiou._formulas.tracing.derivatives import gradient
from fastiou._formulas.tracing.printing import computed_for, effort
from fastiou._formulas.tracing.symbols import Routine, Symbol


def cost_of(instructions: int) -> int:
    """In the units of `fastiou._runtime.threads`."""
    return max(2, round(instructions / 7))


class Module:
    """The text of one module's functions, in which equal ones are written once, and of its tables."""

    def __init__(self, is_double: bool, is_hot: bool) -> None:
        self.is_double, self.is_hot = is_double, is_hot
        self.names: dict[loops.Body, str] = {}
        self.routines: set[Routine] = set()
        self.functions: list[str] = []
        self.entries = ["LOOPS = {}"]

    def define(self, name: str, body: loops.Body, reuses: bool = True) -> str:
        if not reuses or body not in self.names:
            self.names[body] = name.replace(" ", "_")
            self.functions.append(f"cdef {body[0].format(self.names[body])} noexcept nogil:\n{body[1]}")
        return self.names[body]

    def add_scalar(self, name: str, count: int, formula: Callable[..., real]) -> None:
        self.define(name, loops.scalar_function(self.is_double, count, formula), reuses=False)

    def define_lanes(self, name: str, results: list[Symbol]) -> str:
        for first, *_ in loops.calls_in(results):
            if (routine := first.detail[0]) not in self.routines:
                self.routines.add(routine)
                self.define(loops.routine_name(routine), loops.routine_loop(routine), reuses=False)
        return self.define(name, loops.lane_loop(results))

    def add_loop(
        self, name: str, function: str, widths: tuple[int, int, int] = (0, 0, 0), instructions: int = 0
    ) -> None:
        """The widths are those of a row, its reference and its result."""
        # Each number must also be moved, and the portable loops have vectors a quarter as wide at best.
        cost = cost_of(instructions * (1 if self.is_hot else 4)) + sum(widths)
        self.entries.append(
            f"list_loop({tuple(name.split())!r}, <void*>{function}, {', '.join(map(str, widths))}, {cost})"
        )

    def add_rows(
        self,
        name: str,
        formula: Callable[[Row, Row, Row], Any],
        width: int,
        reference_width: int = 0,
        settings: int = 0,
    ) -> None:
        body, result_width, instructions = loops.row_loop(self.is_double, formula, width, reference_width, settings)
        self.add_loop(name, self.define(name, body), (width, reference_width, result_width), instructions)

    def add_mapping(self, name: str, formula: Callable[[Row], Any], width: int) -> None:
        self.add_rows(name, lambda row, reference, settings: formula(row), width)

    def text(self) -> str:
        listing = (
            "cdef list_loop(tuple key, void* function, int width, int reference_width, int result_width, int cost):\n"
            "    LOOPS[key] = new_loop(function, width, reference_width, result_width, cost)"
        )
        return "\n\n\n".join([*self.functions, listing, "\n".join(self.entries)]) + "\n"


def _slope(formula: Callable[[Symbol], Symbol], x: Symbol) -> Symbol:
    return gradient([(formula(x), x.trace.constant(1))], [x])[0]


def _add_scalars(module: Module) -> None:
    """The formulas that kernels call directly."""
    module.add_scalar("upright_limit", 0, lambda: UPRIGHT.limits[module.is_double])
    module.add_scalar("upright_area", 4, lambda *corners: box_of(corners).area)
    module.add_scalar("upright_aspect", 4, lambda *corners: box_of(corners).aspect)
    module.add_scalar(
        "rotated_depth", 10, lambda x, y, *placement: Rectangle(0, 0, 0, 0, 0, *placement).depth_of(Point(x, y))
    )
    for name, logarithmic in [("plain_loss", False), ("log_loss", True)]:
        module.add_scalar(name, 1, partial(losses.loss_of, logarithmic=logarithmic))
        module.add_scalar(f"{name}_slope", 1, partial(_slope, partial(losses.loss_of, logarithmic=logarithmic)))


def _add_measure(module: Module, measure: Measure, shape: Shape, code: int) -> None:
    name, results = f"{shape.name} {measure.name}", loops.lane_value(module.is_double, measure, shape)
    inputs = " ".join(symbol.detail for symbol in computed_for(results) if symbol.operation == "input")
    fields_read = sum(1 << field for field in set(map(int, re.findall(r"data\[(\d+)", inputs))))
    lanes, blocks = module.define_lanes(f"{name} lanes", results), ["NULL", "NULL"]
    if shape.is_aligned:
        blocks = [module.define(f"{name} block", loops.block_loop(module.is_double, measure, shape, False))] * 2
        if not measure.symmetric:
            blocks[1] = module.define(f"{name} mirrored", loops.block_loop(module.is_double, measure, shape, True))
    reads_aspect = any(name == "stored_aspect" and fields_read >> place & 1 for place, name in enumerate(shape.fields))
    module.entries += [
        f"MEASURE_LOOPS[{code}] = MeasureLoops({lanes}, {', '.join(blocks)}, {len(shape.fields)}, {fields_read})",
        f"MEASURE_FACTS[{name!r}] = {code, cost_of(effort(results)), reads_aspect}",
    ]


def _is_distorted(fmt: Format, row: Row) -> real:
    """1 where float32 would distort the row. One beyond float32's limit is refused later, with its own advice."""
    distorted = fmt.is_distorted(row)
    for place in fmt.lengths:
        distorted = distorted & (abs(row[place]) <= fmt.shape.limits[False])
    return where(distorted, 1, 0)


def _is_faulty(fmt: Format, row: Row, refuses_inverted: Symbol) -> real:
    """1 for a number that is not finite or past the limit, or an inverted box if those are refused."""
    limit, sound = (
        fmt.shape.limits[refuses_inverted.trace.is_double],
        where(fmt.is_inverted(row), refuses_inverted, 0) == 0,
    )
    for place, number in enumerate(row):
        sound = sound & (abs(number) <= limit if place in fmt.lengths else number - number == 0)
    return where(sound, 0, 1)


def _add_format(hot: Module, cool: Module, fmt: Format) -> None:
    own = hot if fmt.shape is UPRIGHT else cool
    for inverted in Inverted:
        own.add_mapping(f"prepare {fmt.name} {inverted.name}", partial(fmt.prepare, inverted=inverted), fmt.width)
    pullback = loops.pullback_loop(own.is_double, partial(fmt.prepare, inverted=Inverted.ORDER), fmt.width)
    own.add_loop(f"pullback {fmt.name}", own.define(f"pullback {fmt.name}", pullback))
    own.add_mapping(f"area {fmt.name}", fmt.area, fmt.width)
    if cool.is_double:
        cool.add_mapping(f"distorted {fmt.name}", partial(_is_distorted, fmt), fmt.width)
    for destination in FORMATS.values():
        if destination is not fmt and are_related(fmt, destination):
            module = own if XYXY in (fmt, destination) and destination.shape is UPRIGHT else cool
            name = f"convert {fmt.name} {destination.name}"
            module.add_mapping(name, partial(converted, source=fmt, destination=destination), fmt.width)
    if fmt.shape is UPRIGHT:
        hot.add_rows(f"clip {fmt.name}", lambda box, _, size: fmt.from_plain(clipped(box, *size)), 4, settings=2)
    else:
        cool.add_rows(f"faults {fmt.name}", lambda row, _, strict: _is_faulty(fmt, row, *strict), fmt.width, settings=1)
        cool.add_mapping(f"clamped {fmt.name}", partial(fmt.repaired, inverted=Inverted.CLAMP), fmt.width)


def generated(is_double: bool) -> tuple[str, str]:
    """The text for the kernels of each instruction set, and for the portable module."""
    hot, cool = Module(is_double, is_hot=True), Module(is_double, is_hot=False)
    _add_scalars(hot)
    pairs = [(measure, shape) for measure in MEASURES.values() for shape in measure.shapes]
    hot.entries += [f"cdef MeasureLoops MEASURE_LOOPS[{len(pairs)}]", "MEASURE_FACTS = {}"]
    for code, (measure, shape) in enumerate(pairs):
        _add_measure(hot, measure, shape, code)
    for measure in losses.DIFFERENTIATED:
        for shape in measure.shapes:
            module = hot if shape in (UPRIGHT, ROTATED) else cool
            name = f"gradient {shape.name} {measure.name}"
            module.add_loop(name, module.define_lanes(name, loops.lane_value_and_slopes(is_double, measure, shape)))
    for fmt in FORMATS.values():
        _add_format(hot, cool, fmt)
    for coder in CODERS:
        module, width = hot if coder.shape is UPRIGHT else cool, coder.shape.width
        name = f"{coder.function} {coder.shape.name} {coder.rule}"
        module.add_rows(name, coder.formula, width, 2 if coder.on_points else width, coder.setting_count)
    for shape, widened in [(UPRIGHT, upright.widened), (ROTATED, rotated.widened)]:
        formula = partial(lambda widened, row, _, least_side: widened(row, *least_side), widened)
        cool.add_rows(f"widened {shape.name}", formula, shape.kernel_width, settings=1)
    hot.add_rows("smooth_l1", lambda a, b, square: losses.smooth_l1(a[0] - b[0], square[0]), 1, 1, settings=1)
    return hot.text(), cool.text()
