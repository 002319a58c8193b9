"""Overlaps, formats and coders on tensors."""

from typing import Any

import torch
from torch import Tensor

from fastiou import _columns, _threads
from fastiou._codings import ENCODE_DELTAS, ENCODE_DISTANCES
from fastiou._options import KINDS, MAY_SWAP, USES_NUMBA, choose
from fastiou._records import Box, Coder, Format, Kind, Row
from fastiou._torch.first_order import first_order_only
from fastiou._torch.inputs import TensorInputs, joined, row_of
from fastiou._torch.primitives import codings, formulas


def _two_sets(boxes_a: Any, boxes_b: Any, kind: Kind, fmt: str, inverted: str) -> tuple[TensorInputs, Box, Box]:
    inputs = TensorInputs(boxes_a, boxes_b, fmt=fmt, inverted=inverted)
    first, second = inputs.admit(boxes_a, "boxes_a"), inputs.admit(boxes_b, "boxes_b")
    a, b = inputs.corners(boxes_a, first, "boxes_a"), inputs.corners(boxes_b, second, "boxes_b")
    if kind.angled:
        a, b = first_order_only(a), first_order_only(b)
    return inputs, formulas.box_of(*a, kind.angled), formulas.box_of(*b, kind.angled)


def _read_options(kind: str, backend: str, workers: int | None) -> Kind:
    """`backend` and `workers` have no effect here, but a wrong one is still an error."""
    choose("backend", backend, USES_NUMBA)
    if workers is not None and workers != -1:
        _threads.thread_count(workers, 0)
    return choose("kind", kind, KINDS)


def _with_axis(box: Box, axis: int) -> Box:
    return Box(*[part.unsqueeze(axis) if isinstance(part, Tensor) else part for part in box])


def pairwise(
    boxes_a: Any, boxes_b: Any, kind: str, fmt: str, inverted: str, order: str, out: Any, backend: str, workers: Any
) -> Tensor:
    chosen, any_order = _read_options(kind, backend, workers), choose("order", order, MAY_SWAP)
    if out is not None:
        raise ValueError("out cannot be used with gradients, off the CPU, or under torch.compile")
    inputs, a, b = _two_sets(boxes_a, boxes_b, chosen, fmt, inverted)
    cells = a.area.shape[-1] * b.area.shape[-1]
    inputs.broadcast(a.area.shape[:-1], b.area.shape[:-1], "boxes_a", "boxes_b", cells)
    result = formulas.measure(chosen.code, _with_axis(a, -1), _with_axis(b, -2))
    return result if any_order else result.contiguous()


def paired(boxes_a: Any, boxes_b: Any, kind: str, fmt: str, inverted: str, backend: str, workers: Any) -> Tensor:
    chosen = _read_options(kind, backend, workers)
    inputs, a, b = _two_sets(boxes_a, boxes_b, chosen, fmt, inverted)
    inputs.broadcast(a.area.shape, b.area.shape, "boxes_a", "boxes_b")
    return formulas.measure(chosen.code, a, b)


def convert(boxes: Any, source: Format, destination: Format) -> Tensor:
    inputs = TensorInputs(boxes)
    rows = inputs.placed(inputs.admit(boxes, "boxes"))
    return rows.clone() if source == destination else joined(codings.converted(source, destination, row_of(rows)))


def area(boxes: Any, fmt: str, inverted: str) -> Tensor:
    inputs = TensorInputs(boxes, fmt=fmt, inverted=inverted)
    return formulas.box_of(*inputs.corners(boxes, inputs.admit(boxes, "boxes"), "boxes"), False).area


def clip(boxes: Any, fmt: str, clamp: bool, limits: tuple[float, ...]) -> Tensor:
    inputs = TensorInputs(boxes, fmt=fmt)
    read = codings.to_clamped_corners if clamp else codings.to_corners
    corners = read(inputs.fmt, row_of(inputs.placed(inputs.admit(boxes, "boxes"))))
    return joined(codings.from_corners(inputs.fmt, codings.bounded(corners, Row(0, 0, 0, 0), Row(*limits))))


def code(
    coder: Coder, weights: Row, fmt: str, inverted: str, given: Any, reference: Any, name: str, reference_name: str
) -> Tensor:
    inputs, on_points = TensorInputs(given, reference, fmt=fmt, inverted=inverted), reference_name == "points"
    rows, bases = inputs.admit(given, name), inputs.admit(reference, reference_name, 2 if on_points else 4)
    inputs.broadcast(rows.shape[:-1], bases.shape[:-1], name, reference_name)
    encoding = coder.code in (ENCODE_DELTAS, ENCODE_DISTANCES)
    row = inputs.corners(given, rows, name) if encoding else row_of(inputs.placed(rows))
    if on_points:
        if encoding:
            inputs.check(_columns.points, bases, reference_name)
        base = row_of(torch.cat([inputs.placed(bases)] * 2, -1))
    elif encoding:
        base = inputs.corners(reference, bases, reference_name)
    else:
        base = inputs.unchecked_corners(reference, bases)
    return joined(codings.coded(coder, inputs.fmt, weights, row, base))
