"""The generated loops, found by what they were generated from."""

import functools
import importlib
from typing import TYPE_CHECKING

from fastiou._backends.cython import float32, float64
from fastiou._backends.cython.common import Kind, Loop, Reader
from fastiou._formulas.measure import Measure
from fastiou._formulas.measures import MEASURES
from fastiou._formulas.shapes import FORMATS, SHAPES, XYXY
from fastiou._formulas.shapes.description import Format, Inverted, Shape
from fastiou._runtime.types import Array

if TYPE_CHECKING:
    from fastiou._backends.cython.interface import Kernels

# Each of these tables has float32's first, so that `is_double` indexes it.
KERNELS = (float32, float64)
LOOPS: list[dict[tuple[str, ...], Loop]] = [
    importlib.import_module(f"{__package__}.portable_{name}").LOOPS | kernels.LOOPS
    for name, kernels in [("float32", float32), ("float64", float64)]
]


def kernels_for(array: Array) -> "Kernels":
    return KERNELS[array.itemsize == 8]


@functools.lru_cache(maxsize=256)
def kind_of(measure: Measure, shape: Shape, constant: float = 0.0) -> Kind:
    facts = float32.MEASURE_FACTS.get(f"{shape.name} {measure.name}")
    if facts is None:
        raise ImportError(f"the kernels were built before {measure.name} was added; run `pip install -e .` again")
    code, cost, reads_aspect = facts
    return Kind(
        measure,
        shape,
        constant,
        code=code,
        cost=cost,
        reads_aspect=reads_aspect,
        is_symmetric=measure.symmetric and shape.is_aligned,
    )


KINDS = {
    shape: {name: kind_of(row, shape) for name, row in MEASURES.items() if shape in row.shapes and not row.constant}
    for shape in SHAPES
}
"""For each shape, the measures that have no constant."""


def _reader(fmt: Format, is_double: bool) -> Reader:
    loops = LOOPS[is_double]
    return Reader(
        keeping=loops["prepare", fmt.name, Inverted.KEEP.name],
        clamping=loops["prepare", fmt.name, Inverted.CLAMP.name],
        ordering=loops["prepare", fmt.name, Inverted.ORDER.name],
        faults=loops.get(("faults", fmt.name)),
        pullback=loops["pullback", fmt.name],
        area=loops["area", fmt.name],
        kinds=KINDS[fmt.shape],
        is_corners=fmt is XYXY,
        has_sizes=bool(fmt.sizes),
        limit=fmt.shape.limits[is_double],
    )


READERS = [{fmt: _reader(fmt, is_double) for fmt in FORMATS.values()} for is_double in (False, True)]
