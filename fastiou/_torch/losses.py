"""Losses on tensors: the compiled kernel under autograd on the CPU, and the shared formulas elsewhere."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from fastiou import _box_loss, _columns
from fastiou._box_loss import Settings
from fastiou._formulas import CIOU
from fastiou._inputs import Prepared
from fastiou._options import KINDS, positive_number
from fastiou._torch.boxes import saved_arrays
from fastiou._torch.first_order import first_order_only
from fastiou._torch.inputs import TensorInputs
from fastiou._torch.primitives import authors_formulas, formulas, full_formulas


def loss_by_formulas(pred: Any, target: Any, weights: Any, settings: Settings) -> Tensor:
    inputs = TensorInputs(pred, target, weights, fmt=settings.fmt, inverted=settings.inverted)
    predicted, targets = inputs.admit(pred, "pred"), inputs.admit(target, "target")
    rows = inputs.broadcast(predicted.shape[:-1], targets.shape[:-1], "pred", "target")
    inputs.require_memory(rows, lambda: 3 * saved_arrays(KINDS["ciou"]))
    predicted, targets = inputs.placed(predicted), inputs.placed(targets)
    if weights is not None:
        weights = inputs.placed(inputs.tensor(weights, "weights"))
        inputs.check(_box_loss.checked_weights, weights, "weights")
        weights = weights.reshape(_box_loss.weight_shape(tuple(weights.shape), rows))
        # Multiplying by 0 would not stop a NaN, in the loss or in the gradient.
        counted = (weights != 0).unsqueeze(-1)
        predicted, targets = torch.where(counted, predicted, 0), torch.where(counted, targets, 0)
    a, b = inputs.unchecked_corners(pred, predicted), inputs.corners(target, targets, "target")

    loss = settings.loss
    angled = loss.code == CIOU
    if angled and not loss.through_alpha:
        a, b = first_order_only(a), first_order_only(b)
    text = full_formulas if loss.through_alpha else authors_formulas if loss.unit_diagonal else formulas
    values = text.measure(loss.code, text.box_of(*text.ordered(a), angled), text.box_of(*b, angled))
    losses = text.loss_of(values, loss.logarithmic) * (1 + formulas.taint(a))
    if weights is not None:
        losses = torch.where(weights != 0, weights * losses, 0)
    if settings.reduction == "none":
        return losses
    return losses.sum() if settings.reduction == "sum" else losses.sum() / max(losses.numel(), 1)


class _CompiledLoss(torch.autograd.Function):
    """The forward pass computes the gradients too, so the backward pass only scales them."""

    @staticmethod
    def forward(ctx: Any, pred: Tensor, target: Tensor, weights: Tensor | None, settings: Settings) -> Tensor:
        sides = [
            side.numpy() if type(side) is Tensor and side.dtype is torch.float32 else side for side in (pred, target)
        ]
        _, loss, *gradients = _box_loss.evaluate(sides[0], sides[1], weights, settings, *ctx.needs_input_grad[:2])
        ctx.settings, ctx.gradients = settings, gradients
        ctx.save_for_backward(pred, target, weights)
        return torch.from_numpy(loss)

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        if torch.is_grad_enabled():  # a second derivative may follow, and needs a graph
            pred, target, weights = ctx.saved_tensors
            sides = pred.view_as(pred), target.view_as(target)  # which tells them apart, should they be one tensor
            wanted = [side for side, needed in zip(sides, ctx.needs_input_grad, strict=False) if needed]
            loss = loss_by_formulas(*sides, weights, ctx.settings)
            found = iter(torch.autograd.grad(loss, wanted, upstream, create_graph=True))
            return tuple(next(found) if needed else None for needed in ctx.needs_input_grad)
        factor = upstream.unsqueeze(-1) if upstream.ndim else upstream
        # Autograd itself sums over broadcast axes and restores each argument's dtype.
        return *[None if part is None else torch.from_numpy(part) * factor for part in ctx.gradients], None, None


def _is_plain(value: Any) -> bool:
    return isinstance(value, Tensor) and value.numel() > 0


def loss_on_cpu(pred: Any, target: Any, weights: Any, settings: Settings) -> Tensor:
    """By the kernel, unless a gradient is wanted that it does not give: by weights, or by a target in a format."""
    if not (_is_plain(pred) and _is_plain(target) and (weights is None or _is_plain(weights))):
        if isinstance(target, Prepared) or not _is_plain(pred):
            return loss_by_formulas(pred, target, weights, settings)
        inputs = TensorInputs(pred, target, weights, fmt=settings.fmt)
        pred, target = inputs.admit(pred, "pred"), inputs.admit(target, "target")
        pred, target = inputs.placed(pred), inputs.placed(target)
        weights = None if weights is None else inputs.tensor(weights, "weights")
    if (weights is not None and weights.requires_grad) or (
        target.requires_grad and (settings.fmt, settings.inverted) != ("xyxy", "raise")
    ):
        return loss_by_formulas(pred, target, weights, settings)
    return _CompiledLoss.apply(pred, target, weights, settings)


def smooth_l1_loss(
    pred: Any, target: Any, positive: Any, sigma: Any, reduction: str, check_shapes: Callable[..., None]
) -> Tensor:
    inputs = TensorInputs(pred, target, positive, sigma)
    predicted, targets = inputs.admit_rows(pred, "pred", 0), inputs.admit_rows(target, "target", 0)
    predicted, targets = inputs.placed(predicted), inputs.placed(targets)
    flags = None if positive is None else inputs.tensor(positive, "positive")
    if flags is not None:
        if flags.dtype != torch.bool:
            inputs.check(lambda _, array, name: _columns.as_flags(array, name), flags, "positive")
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
    losses = formulas.smooth_l1(predicted - targets, sigma * sigma)
    if reduction != "none":
        losses = losses.sum()
    if reduction == "per_positive":
        return losses / (max(rows, 1) if flags is None else flags.sum().clamp(min=1))
    return losses / max(size, 1) if reduction == "mean" else losses
