"""Overlaps on tensors."""

import functools
import math
from typing import Any

import torch
from torch import Tensor

from fastiou._arguments.broadcasting import broadcast_shape
from fastiou._arguments.options import MAY_SWAP, USES_NUMBA, checked_workers, choose, read_measure
from fastiou._arguments.tensors import TensorInputs, row_of
from fastiou._backends.torch.first_order import first_order_only
from fastiou._formulas.measure import Measure
from fastiou._formulas.shapes import PLAIN_FORMATS
from fastiou._formulas.shapes.description import Format, Inverted, Shape


def geometry(rows: Tensor, fmt: Format, inverted: Inverted, measure: Measure) -> Any:
    if not measure.has_second_derivative:
        rows = first_order_only(rows)
    return fmt.shape.geometry(fmt.prepare(row_of(rows), inverted))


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
        a, b = (geometry(rows, PLAIN_FORMATS[shape.name], Inverted.ORDER, measure) for rows in sides)
        measure.of(a, b, 1.0)
    return math.ceil(sum(tensor.itemsize for tensor in saved.values() if tensor.shape == (2, 3)) / 4)


def _overlaps(
    boxes_a: Any, boxes_b: Any, kind: Any, fmt: str, inverted: str, backend: str, workers: Any, pairwise: bool
) -> Tensor:
    """`backend` and `workers` have no effect here, but a wrong one is still an error."""
    choose("backend", backend, USES_NUMBA)
    checked_workers(workers)
    inputs = TensorInputs(boxes_a, boxes_b, fmt=fmt, inverted=inverted)
    measure, constant = read_measure(kind, inputs.fmt.shape)
    first, second = inputs.admit(boxes_a, "boxes_a"), inputs.admit(boxes_b, "boxes_b")
    a, b = inputs.checked(boxes_a, first, "boxes_a"), inputs.checked(boxes_b, second, "boxes_b")
    if pairwise:
        shape = (*broadcast_shape(a.shape[:-2], b.shape[:-2], "boxes_a", "boxes_b"), a.shape[-2], b.shape[-2])
        a, b = a.unsqueeze(-2), b.unsqueeze(-3)
    else:
        shape = broadcast_shape(a.shape[:-1], b.shape[:-1], "boxes_a", "boxes_b")
    inputs.require_memory(shape, lambda: saved_arrays(measure, inputs.fmt.shape, pairwise))
    return measure.of(
        geometry(a, inputs.format_of(boxes_a), inputs.inverted, measure),
        geometry(b, inputs.format_of(boxes_b), inputs.inverted, measure),
        constant,
    )


def pairwise(
    boxes_a: Any, boxes_b: Any, kind: Any, fmt: str, inverted: str, order: str, out: Any, backend: str, workers: Any
) -> Tensor:
    any_order = choose("order", order, MAY_SWAP)
    if out is not None:
        raise ValueError("out cannot be used with gradients, off the CPU, or under torch.compile")
    result = _overlaps(boxes_a, boxes_b, kind, fmt, inverted, backend, workers, pairwise=True)
    return result if any_order else result.contiguous()


def paired(boxes_a: Any, boxes_b: Any, kind: Any, fmt: str, inverted: str, backend: str, workers: Any) -> Tensor:
    return _overlaps(boxes_a, boxes_b, kind, fmt, inverted, backend, workers, pairwise=False)
