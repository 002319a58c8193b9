"""Overlaps, formats and coders on tensors."""

import functools
import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from fastiou import _columns, _tensors, _threads
from fastiou._codings import ENCODE_DELTAS, ENCODE_DISTANCES
from fastiou._named_fields import CODED_FIELDS, POINT_FIELDS
from fastiou._options import KINDS, MAY_SWAP, USES_NUMBA, choose, coder_with, items_of, positive_number
from fastiou._records import Box, Format, Kind, Row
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


@functools.cache
def saved_arrays(kind: Kind) -> int:
    """How many arrays of the result's shape autograd keeps for a measure, counted on a tiny example."""
    saved = {}

    def note(tensor: Tensor) -> Tensor:
        saved[tensor.data_ptr()] = tensor
        return tensor

    with torch.enable_grad(), torch.autograd.graph.saved_tensors_hooks(note, lambda tensor: tensor):
        a, b = (torch.ones(*shape, 4, requires_grad=True, device="cpu") for shape in [(2, 1), (1, 3)])
        formulas.measure(kind.code, formulas.box_of(*row_of(a), kind.angled), formulas.box_of(*row_of(b), kind.angled))
    return math.ceil(sum(tensor.itemsize for tensor in saved.values() if tensor.shape == (2, 3)) / a.itemsize)


def pairwise(
    boxes_a: Any, boxes_b: Any, kind: str, fmt: str, inverted: str, order: str, out: Any, backend: str, workers: Any
) -> Tensor:
    chosen, any_order = _read_options(kind, backend, workers), choose("order", order, MAY_SWAP)
    if out is not None:
        raise ValueError("out cannot be used with gradients, off the CPU, or under torch.compile")
    inputs, a, b = _two_sets(boxes_a, boxes_b, chosen, fmt, inverted)
    batch = inputs.broadcast(a.area.shape[:-1], b.area.shape[:-1], "boxes_a", "boxes_b")
    inputs.require_memory((*batch, a.area.shape[-1], b.area.shape[-1]), lambda: saved_arrays(chosen))
    result = formulas.measure(chosen.code, _with_axis(a, -1), _with_axis(b, -2))
    return result if any_order else result.contiguous()


def paired(boxes_a: Any, boxes_b: Any, kind: str, fmt: str, inverted: str, backend: str, workers: Any) -> Tensor:
    chosen = _read_options(kind, backend, workers)
    inputs, a, b = _two_sets(boxes_a, boxes_b, chosen, fmt, inverted)
    inputs.require_memory(
        inputs.broadcast(a.area.shape, b.area.shape, "boxes_a", "boxes_b"), lambda: saved_arrays(chosen)
    )
    return formulas.measure(chosen.code, a, b)


def convert(boxes: Any, fmt: str, source: Format, destination: Format) -> Tensor:
    inputs = TensorInputs(boxes, fmt=fmt)
    row = row_of(inputs.placed(inputs.admit(boxes, "boxes")))
    return joined(row if source == destination else codings.converted(source, destination, row))


def area(boxes: Any, fmt: str, inverted: str) -> Tensor:
    inputs = TensorInputs(boxes, fmt=fmt, inverted=inverted)
    rows = inputs.admit(boxes, "boxes")
    corners = inputs.corners(boxes, rows, "boxes")
    return (
        codings.area_of_sizes(row_of(inputs.placed(rows)))
        if inputs.fmt.sized
        else formulas.box_of(*corners, False).area
    )


def clip(boxes: Any, fmt: str, clamp: bool, width: Any, height: Any) -> Tensor:
    inputs = TensorInputs(boxes, width, height, fmt=fmt)
    read = codings.to_clamped_corners if clamp else codings.to_corners
    corners = read(inputs.format_of(boxes), row_of(inputs.placed(inputs.admit(boxes, "boxes"))))
    limits = (inputs.number("width", width, 0), inputs.number("height", height, 0)) * 2
    return joined(codings.from_corners(inputs.fmt, codings.bounded(corners, Row(0, 0, 0, 0), Row(*limits))))


def code(
    code: int,
    weights: Any,
    bound: Any,
    fmt: str,
    inverted: str,
    given: Any,
    reference: Any,
    name: str,
    reference_name: str,
) -> Tensor:
    inputs, on_points = (
        TensorInputs(given, reference, weights, bound, fmt=fmt, inverted=inverted),
        reference_name == "points",
    )
    encoding = code in (ENCODE_DELTAS, ENCODE_DISTANCES)
    rows = inputs.admit(given, name) if encoding else inputs.admit_rows(given, name, 4, CODED_FIELDS[name])
    bases = inputs.admit_rows(reference, "points", 2, POINT_FIELDS) if on_points else inputs.admit(reference, "anchors")
    inputs.require_memory((*inputs.broadcast(rows.shape[:-1], bases.shape[:-1], name, reference_name), 4), lambda: 0)
    coder = coder_with(code, bound, inputs.number)
    if isinstance(weights, np.ndarray):
        weights = inputs.tensor(weights, "weights") if _tensors.is_compiling() else weights.tolist()
    parts = weights.unbind() if isinstance(weights, Tensor) else weights
    weights = Row(*[inputs.number("weights", part, check=positive_number) for part in items_of("weights", parts, 4)])
    row = inputs.corners(given, rows, name) if encoding else row_of(inputs.placed(rows))
    if on_points:
        if encoding:
            inputs.check(_columns.points, bases, reference_name)
        base = row_of(torch.cat([inputs.placed(bases)] * 2, -1))
    elif encoding:
        base = inputs.corners(reference, bases, reference_name)
    else:
        read = codings.to_clamped_corners if inputs.clamp else codings.to_corners
        base = read(inputs.format_of(reference), row_of(inputs.placed(bases)))
    return joined(codings.coded(coder, inputs.fmt, weights, row, base))
