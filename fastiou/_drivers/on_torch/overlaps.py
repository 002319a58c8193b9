"""Overlaps on tensors."""

from functools import partial
from typing import Any

import torch
from torch import Tensor

from fastiou._arguments.broadcasting import broadcast_shape
from fastiou._arguments.options import CLAMPS, MAY_SWAP, USES_NUMBA, checked_workers, choose, read_format, read_measure
from fastiou._arguments.tensors import TensorInputs
from fastiou._drivers.on_torch.compiled import CompiledMatrix
from fastiou._drivers.on_torch.geometry import geometries, saved_arrays
from fastiou._runtime import torch_state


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
    formats = inputs.format_of(boxes_a), inputs.format_of(boxes_b)
    return measure.of(*geometries(a, b, formats, inputs.inverted, measure), constant)


def _suits_kernels(a: Any, b: Any, kind: Any, fmt: str, inverted: str) -> bool:
    """One matrix on the CPU, of a measure whose gradient is compiled."""
    if not (type(a) is type(b) is Tensor) or torch_state.is_opaque([a, b]) or torch_state.has_tangent([a, b]):
        return False
    own = read_format("fmt", fmt)
    return (
        a.shape[1:] == b.shape[1:] == (own.width,)
        and a.dtype is b.dtype
        and a.dtype in (torch.float32, torch.float64)
        and not torch_state.is_transforming()
        and not choose("inverted", inverted, CLAMPS)
        and read_measure(kind, own.shape)[0].is_loss
    )


def pairwise(
    boxes_a: Any, boxes_b: Any, kind: Any, fmt: str, inverted: str, order: str, out: Any, backend: str, workers: Any
) -> Tensor:
    any_order = choose("order", order, MAY_SWAP)
    if out is not None:
        raise ValueError("out cannot be used with gradients, off the CPU, or under torch.compile")
    if _suits_kernels(boxes_a, boxes_b, kind, fmt, inverted):
        choose("backend", backend, USES_NUMBA)
        formulas = partial(
            _overlaps, kind=kind, fmt=fmt, inverted=inverted, backend=backend, workers=None, pairwise=True
        )
        return CompiledMatrix.apply(boxes_a.clone(), boxes_b.clone(), (kind, fmt, workers), formulas)
    result = _overlaps(boxes_a, boxes_b, kind, fmt, inverted, backend, workers, pairwise=True)
    return result if any_order else result.contiguous()


def paired(boxes_a: Any, boxes_b: Any, kind: Any, fmt: str, inverted: str, backend: str, workers: Any) -> Tensor:
    return _overlaps(boxes_a, boxes_b, kind, fmt, inverted, backend, workers, pairwise=False)
