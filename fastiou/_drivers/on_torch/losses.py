"""Losses on tensors: by the compiled kernel on the CPU, and by the formulas elsewhere."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor

from fastiou._arguments import per_box
from fastiou._arguments.broadcasting import broadcast_shape
from fastiou._arguments.inputs import CheckedBoxes
from fastiou._arguments.loss_options import LossOptions, weight_shape
from fastiou._arguments.options import positive_number
from fastiou._arguments.tensors import TensorInputs
from fastiou._drivers.losses import checked_weights
from fastiou._drivers.on_torch.compiled import CompiledLoss
from fastiou._drivers.on_torch.geometry import geometry, saved_arrays
from fastiou._formulas.losses import loss_of, smooth_l1
from fastiou._formulas.shapes.description import Inverted
from fastiou._runtime import torch_state

_TORCH_REDUCTIONS: dict[str, Any] = {"none": 0, "mean": 1, "sum": 2}


def reduced(losses: Tensor, reduction: str) -> Tensor:
    if reduction == "none":
        return losses
    return losses.sum() if reduction == "sum" else losses.sum() / max(losses.numel(), 1)


def loss_by_formulas(pred: Any, target: Any, weights: Any, options: LossOptions) -> Tensor:
    inputs, measure = (
        TensorInputs(pred, target, weights, fmt=options.fmt, inverted=options.inverted),
        options.differentiated,
    )
    predicted, targets = inputs.admit(pred, "pred"), inputs.admit(target, "target")
    rows = broadcast_shape(predicted.shape[:-1], targets.shape[:-1], "pred", "target")
    inputs.require_memory(rows, lambda: saved_arrays(measure, inputs.fmt.shape, False))
    predicted, targets = inputs.placed(predicted), inputs.placed(targets)
    if weights is not None:
        weights = inputs.placed(inputs.tensor(weights, "weights"))
        inputs.check(checked_weights, weights, "weights")
        weights = weights.reshape(weight_shape(tuple(weights.shape), rows))
        # Multiplying by 0 would not stop a NaN, in the loss or in the gradient.
        counted = (weights != 0).unsqueeze(-1)
        predicted, targets = torch.where(counted, predicted, 0), torch.where(counted, targets, 0)
    targets, axes = inputs.checked(target, targets, "target"), len(rows)
    a = geometry(predicted, inputs.format_of(pred), Inverted.ORDER, measure, axes)
    b = geometry(targets, inputs.format_of(target), inputs.inverted, measure, axes)
    # 1 for a finite prediction and otherwise NaN: mixed-precision scalers must see an overflow in the loss.
    taint = 1 + (predicted.detach() - predicted.detach()).sum(-1)
    losses = loss_of(measure.of(a, b, options.constant), options.logarithmic) * taint
    if weights is not None:
        losses = torch.where(weights != 0, weights * losses, 0)
    return reduced(losses, options.reduction)


def _is_plain(value: Any) -> bool:
    return isinstance(value, Tensor) and value.numel() > 0


def loss_on_cpu(pred: Any, target: Any, weights: Any, options: LossOptions) -> Tensor:
    """By the kernel, unless a gradient is wanted that it does not give: such as by the weights."""
    are_rows = _is_plain(pred) and _is_plain(target) and pred.shape[-1:] != (2,) != target.shape[-1:]  # not corners
    if not (are_rows and (weights is None or _is_plain(weights))):
        if isinstance(target, CheckedBoxes) or not _is_plain(pred):
            return loss_by_formulas(pred, target, weights, options)
        inputs = TensorInputs(pred, target, weights, fmt=options.fmt)
        pred, target = inputs.admit(pred, "pred"), inputs.admit(target, "target")
        pred, target = inputs.placed(pred), inputs.placed(target)
        weights = None if weights is None else inputs.tensor(weights, "weights")
    if (weights is not None and weights.requires_grad) or (
        target.requires_grad and (options.inverted != "raise" or not options.measure.symmetric)
    ):
        return loss_by_formulas(pred, target, weights, options)
    return CompiledLoss.apply(pred, target, weights, options, partial(loss_by_formulas, options=options))


def _torch_smooth_l1(pred: Tensor, target: Tensor, sigma: float, reduction: str) -> Tensor:
    """The one-pass operation that `torch.nn.functional.smooth_l1_loss` calls, without its broadcasting."""
    return torch._C._nn.smooth_l1_loss(pred, target, _TORCH_REDUCTIONS[reduction], 1 / sigma**2)


def _are_alike(pred: Any, target: Any) -> bool:
    """Two tensors that need no reading."""
    return (
        type(pred) is type(target) is Tensor
        and pred.dtype is target.dtype is torch.float32
        and pred.shape == target.shape
        and pred.device == target.device
        and pred.numel() > 0
    )


def smooth_l1_loss(
    pred: Any, target: Any, positive: Any, sigma: Any, reduction: str, check_shapes: Callable[..., None]
) -> Tensor:
    is_usual = positive is None and type(sigma) is float and reduction != "per_positive"
    if is_usual and not torch_state.is_traced() and _are_alike(pred, target):
        return _torch_smooth_l1(pred, target, positive_number("sigma", sigma), reduction)
    inputs = TensorInputs(pred, target, positive, sigma)
    predicted, targets = inputs.admit_rows(pred, "pred", 0), inputs.admit_rows(target, "target", 0)
    predicted, targets = inputs.placed(predicted), inputs.placed(targets)
    flags = None if positive is None else inputs.tensor(positive, "positive")
    if flags is not None:
        if flags.dtype != torch.bool:
            inputs.check(lambda _, array, name: per_box.as_flags(array, name), flags, "positive")
        flags = inputs.placed(flags, torch.bool)
    if predicted.numel() == targets.numel() == 0:
        targets = targets.reshape(predicted.shape)
    check_shapes(tuple(predicted.shape), tuple(targets.shape), None if flags is None else tuple(flags.shape))
    size, rows = predicted.numel(), math.prod(predicted.shape[:-1])
    if flags is not None and reduction != "none" and not inputs.opaque:
        chosen = flags.reshape(-1).clone().nonzero()[:, 0]  # a copy, as `nonzero` counts first and then fills
        table = rows, predicted.shape[-1] if predicted.ndim else 1
        predicted, targets = (side.reshape(table).index_select(0, chosen) for side in (predicted, targets))
    elif flags is not None:
        predicted, targets = (torch.where(flags.unsqueeze(-1), side, 0) for side in (predicted, targets))
    sigma = inputs.number("sigma", sigma, check=positive_number)
    if torch_state.is_traced() or isinstance(sigma, Tensor):  # torch's own is one pass, but takes only a constant
        losses = smooth_l1(predicted - targets, sigma * sigma)
        losses = losses if reduction == "none" else losses.sum()
    else:
        losses = _torch_smooth_l1(predicted, targets, sigma, "none" if reduction == "none" else "sum")
    if reduction == "per_positive":
        return losses / (max(rows, 1) if flags is None else flags.sum().clamp(min=1))
    return losses / max(size, 1) if reduction == "mean" else losses
