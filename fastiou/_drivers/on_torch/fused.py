"""`backend="triton"`: from the arguments to the operators."""

import math
from typing import Any

import torch
from torch import Tensor

from fastiou._arguments.broadcasting import broadcast_shape
from fastiou._arguments.loss_options import LossOptions, weight_shape
from fastiou._arguments.messages import NEEDS_GPU_TENSORS
from fastiou._arguments.options import MAY_SWAP, checked_workers, choose, read_measure
from fastiou._arguments.tensors import TensorInputs
from fastiou._drivers.losses import checked_weights
from fastiou._drivers.on_torch import operators  # noqa: F401  (registers them)
from fastiou._drivers.on_torch.losses import reduced
from fastiou._runtime import torch_state

_READ_AS_THEY_ARE = (torch.float16, torch.bfloat16, torch.float32, torch.float64)


class _Sides:
    """Two sets of boxes on the device. The kernels widen floats themselves."""

    def __init__(self, named: dict[str, Any], fmt: str, inverted: str, *others: Any) -> None:
        tensors = torch_state.tensors_among(*named.values(), *others)
        if not tensors:
            raise ValueError(NEEDS_GPU_TENSORS)
        if not torch_state.is_compiling() and torch_state.has_tangent(tensors):
            raise ValueError("backend='triton' has no forward-mode gradients. Leave backend out for those.")
        self.inputs = inputs = TensorInputs(*tensors, fmt=fmt, inverted=inverted)
        self.named, self.formats = named, [inputs.format_of(value).name for value in named.values()]
        self.a, self.b = map(self.placed, [inputs.admit(value, name) for name, value in named.items()])

    def placed(self, tensor: Tensor) -> Tensor:
        is_ready = tensor.device == self.inputs.device and tensor.dtype in _READ_AS_THEY_ARE
        return tensor if is_ready else self.inputs.placed(tensor)

    def check(self, name: str, rows: Tensor) -> None:
        """Only under Triton's interpreter can values be read."""
        if not self.inputs.opaque:
            self.inputs.checked(self.named[name], rows, name)

    def job(self, measure: str, constant: float) -> tuple[Any, ...]:
        return measure, constant, *self.formats, self.inputs.dtype

    def rowwise(self, job: tuple[Any, ...], result: str, weights: Tensor | None) -> Tensor:
        rows = broadcast_shape(self.a.shape[:-1], self.b.shape[:-1], *self.named)
        count = math.prod(rows)
        a, b = (side.expand(*rows, -1).reshape(count, side.shape[-1]) for side in (self.a, self.b))
        weights = None if weights is None else weights.detach().expand(rows).reshape(count)
        wanted = torch_state.wants_gradient([a]), torch_state.wants_gradient([b])
        return torch.ops.fastiou.rowwise(a, b, *job, result, weights, *wanted)[0].view(rows)


def _overlap_sides(boxes_a: Any, boxes_b: Any, kind: Any, fmt: str, inverted: str, workers: Any) -> tuple[_Sides, Any]:
    checked_workers(workers)
    sides = _Sides({"boxes_a": boxes_a, "boxes_b": boxes_b}, fmt, inverted)
    measure, constant = read_measure(kind, sides.inputs.fmt.shape)
    sides.check("boxes_a", sides.a)
    sides.check("boxes_b", sides.b)
    return sides, sides.job(measure.name, constant)


def pairwise(
    boxes_a: Any, boxes_b: Any, kind: Any, fmt: str, inverted: str, order: str, out: Any, workers: Any
) -> Tensor:
    choose("order", order, MAY_SWAP)
    if out is not None:
        raise ValueError("out cannot be used with backend='triton'")
    sides, job = _overlap_sides(boxes_a, boxes_b, kind, fmt, inverted, workers)
    if torch_state.wants_gradient([sides.a, sides.b]):
        raise ValueError(
            "backend='triton' gives no gradients through a matrix. Detach the boxes, use paired on the pairs that "
            "matter, or leave backend out."
        )
    broadcast_shape(sides.a.shape[:-2], sides.b.shape[:-2], "boxes_a", "boxes_b")
    return torch.ops.fastiou.pairwise(sides.a, sides.b, *job)


def paired(boxes_a: Any, boxes_b: Any, kind: Any, fmt: str, inverted: str, workers: Any) -> Tensor:
    sides, job = _overlap_sides(boxes_a, boxes_b, kind, fmt, inverted, workers)
    return sides.rowwise(job, "value", None)


def best_match(boxes_a: Any, boxes_b: Any, kind: Any, fmt: str, inverted: str, workers: Any) -> tuple[Tensor, Tensor]:
    sides, job = _overlap_sides(boxes_a, boxes_b, kind, fmt, inverted, workers)
    broadcast_shape(sides.a.shape[:-2], sides.b.shape[:-2], "boxes_a", "boxes_b")
    return torch.ops.fastiou.best_match(sides.a.detach(), sides.b.detach(), *job)


def box_loss(pred: Any, target: Any, weights: Any, options: LossOptions) -> Tensor:
    sides = _Sides({"pred": pred, "target": target}, options.fmt, options.inverted, weights)
    job, result = (
        sides.job(options.differentiated.name, options.constant),
        "log_loss" if options.logarithmic else "loss",
    )
    if weights is None:
        sides.check("target", sides.b)
        return reduced(sides.rowwise(job, result, None), options.reduction)
    weights = sides.placed(sides.inputs.tensor(weights, "weights"))
    sides.inputs.check(checked_weights, weights, "weights")
    rows = broadcast_shape(sides.a.shape[:-1], sides.b.shape[:-1], "pred", "target")
    weights = weights.reshape(weight_shape(tuple(weights.shape), rows))
    if not sides.inputs.opaque:
        sides.check("target", sides.b.where((weights != 0).unsqueeze(-1), 0))
    if not torch_state.wants_gradient([weights]):
        return reduced(sides.rowwise(job, result, weights), options.reduction)
    weights = sides.inputs.placed(weights)
    return reduced(weights * sides.rowwise(job, result, (weights != 0).to(weights.dtype)), options.reduction)
