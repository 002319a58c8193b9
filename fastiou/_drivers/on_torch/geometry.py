"""Rows of tensors as the geometry that formulas take. Small calls cost by the operation, so there are few."""

import functools
import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from fastiou._arguments.tensors import row_of
from fastiou._backends.cython.tables import kind_of
from fastiou._backends.torch.first_order import first_order_only
from fastiou._formulas.elementary import aspect_angle
from fastiou._formulas.losses import CIOU_GRADIENTS
from fastiou._formulas.measure import Measure
from fastiou._formulas.measures import MEASURES
from fastiou._formulas.primitives import real
from fastiou._formulas.shapes import PLAIN_FORMATS
from fastiou._formulas.shapes.description import Format, Inverted, Shape
from fastiou._formulas.shapes.intervals import Interval, product
from fastiou._formulas.shapes.upright import UPRIGHT, Box
from fastiou._runtime import torch_state

_READ_ASPECT = [name for name, row in MEASURES.items() if UPRIGHT in row.shapes and kind_of(row, UPRIGHT).reads_aspect]
_READ_ASPECT += [variant.name for variant in CIOU_GRADIENTS.values()]


class _StackedBox(Box):
    """An upright box whose ends have x and y on a first axis, so that one operation serves both."""

    def __init__(self, low: Tensor, high: Tensor, area: Tensor, aspect: Tensor | None = None) -> None:
        self.both_sides, self.area, self.stored_aspect = Interval(low, high), area, aspect

    # Few measures read these, and even a view costs a small call.
    x1 = property(lambda self: self.both_sides.low[0])
    y1 = property(lambda self: self.both_sides.low[1])
    x2 = property(lambda self: self.both_sides.high[0])
    y2 = property(lambda self: self.both_sides.high[1])

    def by_axis(self, function: Callable[[Interval, Interval], real], other: Any) -> list[real]:
        return list(function(self.both_sides, other.both_sides).unbind())


def _stacked_terms(columns: Tensor, fmt: Any, inverted: Inverted, measure: Measure) -> list[Tensor]:
    """The arguments of `_StackedBox`, from (4, ...)."""
    low, high = fmt.side(*columns.chunk(2), inverted)
    low, high = (low.flip(0), high.flip(0)) if fmt.y_first else (low, high)
    sizes = (high - low).unbind()
    return [low, high, product(sizes), *([aspect_angle(*sizes)] if measure.name in _READ_ASPECT else [])]


def _guarded(rows: Tensor, measure: Measure) -> Tensor:
    return rows if measure.has_second_derivative else first_order_only(rows)


def _padded(shape: tuple[int, ...], axes: int) -> tuple[int, ...]:
    return *[1] * (axes - len(shape)), *shape


def geometry(rows: Tensor, fmt: Format, inverted: Inverted, measure: Measure, axes: int) -> Any:
    """`axes` counts those of the result."""
    if fmt.shape is not UPRIGHT:
        return fmt.shape.geometry(fmt.prepare(row_of(_guarded(rows, measure)), inverted))
    columns = _guarded(rows, measure).reshape(_padded(rows.shape, axes + 1)).movedim(-1, 0)
    return _StackedBox(*_stacked_terms(columns, fmt, inverted, measure))


def geometries(
    a: Tensor, b: Tensor, formats: tuple[Format, Format], inverted: Inverted, measure: Measure
) -> tuple[Any, Any]:
    """Upright boxes of one format are prepared together, which also lays them out as contiguous columns."""
    axes = max(a.ndim, b.ndim) - 1
    if formats[0] is not formats[1] or formats[0].shape is not UPRIGHT:
        return geometry(a, formats[0], inverted, measure, axes), geometry(b, formats[1], inverted, measure, axes)
    columns = [rows.flatten(0, -2).t() for rows in (a, b)]
    terms = _stacked_terms(_guarded(torch.cat(columns, dim=1), measure), formats[0], inverted, measure)
    halves = [term.split_with_sizes([columns[0].shape[1], columns[1].shape[1]], -1) for term in terms]

    def own(side: int, rows: Tensor) -> _StackedBox:
        shape = _padded(rows.shape[:-1], axes)
        parts = [half[side].view(*[2] * (place < 2), *shape) for place, half in enumerate(halves)]
        # Or autograd would work through the whole matrix for a side that wants no gradient.
        return _StackedBox(*(parts if torch_state.may_be_differentiated(rows) else [part.detach() for part in parts]))

    return own(0, a), own(1, b)


@functools.cache
def saved_arrays(measure: Measure, shape: Shape, pairwise: bool) -> int:
    """How many arrays of the result's shape autograd keeps for a measure, counted on a tiny example."""
    saved = {}

    def note(tensor: Tensor) -> Tensor:
        saved[tensor.data_ptr()] = tensor
        return tensor

    with torch.enable_grad(), torch.autograd.graph.saved_tensors_hooks(note, lambda tensor: tensor):
        sizes = [(2, 1), (1, 3)] if pairwise else [(2, 3), (2, 3)]
        sides = [
            torch.ones(*size, shape.width, dtype=torch.float32, device="cpu", requires_grad=True) for size in sizes
        ]
        a, b = (geometry(rows, PLAIN_FORMATS[shape.name], Inverted.ORDER, measure, 2) for rows in sides)
        measure.of(a, b, 1.0)
    return math.ceil(sum(tensor.nbytes for tensor in saved.values() if tensor.shape[-2:] == (2, 3)) / 24)
