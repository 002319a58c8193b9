"""Box-regression losses, for NumPy and for PyTorch training on any device."""

import math
from typing import Any, NamedTuple

import numpy as np

from fastiou._arguments import per_box
from fastiou._arguments.inputs import Inputs
from fastiou._arguments.loss_options import REDUCTIONS, read_loss_options
from fastiou._arguments.options import KindLike, choose, positive_number
from fastiou._drivers import rowwise, torch_drivers, triton_drivers
from fastiou._drivers.losses import evaluate
from fastiou._formulas.shapes.quad import QUAD
from fastiou._runtime import torch_state
from fastiou._runtime.types import Array, Data, Out

_SMOOTH_L1_REDUCTIONS = {**REDUCTIONS, "per_positive": "per_positive"}

_USES_TRITON = {"auto": False, "triton": True}


class LossAndGrad(NamedTuple):
    """A loss, and its gradient by `pred`."""

    loss: Any
    grad: Array


def box_loss(
    pred: Data[Out],
    target: Data[Out],
    kind: KindLike | None = None,
    *,
    reduction: str = "none",
    weights: Data[Out] | float | None = None,
    ciou_gradient: str = "constant_alpha",
    fmt: str = "xyxy",
    inverted: str = "raise",
    backend: str = "auto",
    workers: int | None = None,
) -> Out:
    """1 − overlap for each row of `pred` and `target`, whose leading axes broadcast.

    Differentiable in `pred`, `target` and `weights`. A prediction's corners are put in order first, and one
    that is not finite gives a NaN loss. `inverted` applies to the targets.

    Args:
        kind: `iou`, `giou`, `diou`, `ciou`, `eiou`, `siou`, `NWD(scale)`, or `log_iou` for −ln max(IoU, 1e-6),
            or `probiou` for rotated boxes. By default `ciou` for upright boxes, and `diou` for the others.
        reduction: `none`, `sum`, or `mean` over all rows whatever their weights. The mean of nothing is 0.
        weights: One for each row. A row of weight 0 adds nothing to the loss or a gradient, whatever it holds.
        ciou_gradient: All give the same loss. `constant_alpha` holds α constant, as torchvision does.
            `authors` also replaces 1 / (w² + h²) by 1, for boxes normalised to [0, 1]. `full` is the true
            derivative, and the only one of the three that has a second derivative.
        backend: `auto`, or `triton` for one fused kernel on GPU tensors.
        workers: The threads of the CPU kernel. None uses as many as pay, and -1 every core.

    >>> fastiou.box_loss([[0, 0, 4, 4]], [[0, 0, 4, 2]], "iou")
    array([0.5])
    """
    options = read_loss_options(kind, ciou_gradient, reduction, fmt, inverted, workers)
    if choose("backend", backend, _USES_TRITON):
        return triton_drivers().box_loss(pred, target, weights, options)
    if torch_state.needs_torch(pred, target, weights):
        tensors = torch_state.tensors_among(pred, target, weights)
        if torch_state.is_opaque(tensors) or torch_state.has_tangent(tensors) or torch_state.is_transforming():
            return torch_drivers().loss_by_formulas(pred, target, weights, options)
        return torch_drivers().loss_on_cpu(pred, target, weights, options)
    inputs, loss, _, _ = evaluate(pred, target, weights, options, by_pred=False, by_target=False)
    return inputs.output(loss[()])


@torch_state.untraced
def box_loss_and_grad(
    pred: Data[Any],
    target: Data[Any],
    kind: KindLike | None = None,
    *,
    reduction: str = "none",
    weights: Data[Any] | float | None = None,
    ciou_gradient: str = "constant_alpha",
    fmt: str = "xyxy",
    inverted: str = "raise",
    workers: int | None = None,
) -> LossAndGrad:
    """`box_loss` for NumPy, with its analytic gradient by `pred`, in `pred`'s shape and `fmt`.

    With `reduction="none"` the gradient is that of the sum, so each row has its own loss's. Tensors are
    read as plain numbers, and give detached tensors.

    >>> fastiou.box_loss_and_grad([[0, 0, 4, 4]], [[1, 1, 3, 3]], "iou")
    LossAndGrad(loss=array([0.75]), grad=array([[-0.0625, -0.0625,  0.0625,  0.0625]]))
    """
    options = read_loss_options(kind, ciou_gradient, reduction, fmt, inverted, workers)
    inputs, loss, grad, _ = evaluate(pred, target, weights, options, by_pred=True, by_target=False)
    shape = np.shape(inputs.admit(pred, "pred"))
    if grad.shape != shape:  # a prediction that was broadcast collects the gradient of every row that it served
        padded = (1,) * (grad.ndim - len(shape)) + shape
        grad = grad.sum(axis=tuple(axis for axis, size in enumerate(padded) if size == 1)).reshape(shape)
    if inputs.fmt.shape is QUAD and inputs.array(pred, "pred").shape[-2:] == (4, 2):
        grad = grad.reshape(*shape[:-1], 4, 2)
    return inputs.outputs(LossAndGrad, loss[()], grad)


def _check_smooth_l1_shapes(pred: tuple[int, ...], target: tuple[int, ...], positive: tuple[int, ...] | None) -> None:
    if pred != target:
        raise ValueError(f"pred and target must have the same shape; got {pred} and {target}")
    if positive is not None and positive != pred[:-1]:
        raise ValueError(f"positive must hold one flag for each row, shape {pred[:-1]}; got shape {positive}")


def smooth_l1_loss(
    pred: Data[Out],
    target: Data[Out],
    *,
    sigma: float = 1.0,
    positive: Data[Out] | None = None,
    reduction: str = "none",
) -> Out:
    """0.5 (σx)² where |x| < 1/σ², and |x| − 0.5/σ² elsewhere, for each x in `pred - target`. Differentiable.

    Args:
        sigma: torch's `beta` is 1 / σ².
        positive: A mask of rows, such as `Targets.positive`. The other rows count as 0, whatever they hold.
        reduction: `none`, `sum`, `mean` over all numbers, or `per_positive`: the sum divided by the number of
            positive rows (of all rows, without a mask), or by 1 if there are none.

    >>> fastiou.smooth_l1_loss([[0.5, 3.0]], [[0, 0]])
    array([[0.125, 2.5  ]])
    """
    reduction = choose("reduction", reduction, _SMOOTH_L1_REDUCTIONS)
    if torch_state.needs_torch(pred, target, sigma):
        return torch_drivers().smooth_l1_loss(pred, target, positive, sigma, reduction, _check_smooth_l1_shapes)
    inputs, sigma = Inputs(), positive_number("sigma", sigma)
    predicted, targets = inputs.admit_rows(pred, "pred", 0), inputs.admit_rows(target, "target", 0)
    predicted, targets = inputs.numbers(predicted), inputs.numbers(targets)
    if predicted.size == targets.size == 0:
        targets = targets.reshape(predicted.shape)
    flags = None if positive is None else per_box.as_flags(inputs.array(positive, "positive"), "positive")
    _check_smooth_l1_shapes(predicted.shape, targets.shape, None if flags is None else flags.shape)
    shape, rows = predicted.shape, math.prod(predicted.shape[:-1])
    if flags is not None:
        chosen = np.flatnonzero(flags)
        table = rows, shape[-1] if shape else 1
        predicted, targets, rows = predicted.reshape(table)[chosen], targets.reshape(table)[chosen], len(chosen)
    losses = rowwise.mapped(("smooth_l1",), predicted[..., None], (sigma * sigma,), targets[..., None])
    if reduction != "none":
        divisor = {"sum": 1, "mean": math.prod(shape), "per_positive": rows}[reduction]
        return inputs.output(inputs.dtype(losses.sum(dtype=np.float64) / max(divisor, 1)))
    if flags is not None:
        losses, values = np.zeros(shape, inputs.dtype), losses
        losses.reshape(table)[chosen] = values
    return inputs.output(losses)
