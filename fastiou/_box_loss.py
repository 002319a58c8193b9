"""The compiled path of the box losses, for arrays and for CPU tensors alike."""

from typing import Any, NamedTuple

import numpy as np

from fastiou import _columns, _machine
from fastiou._formulas import CIOU, DIOU, GIOU, IOU
from fastiou._inputs import Inputs, broadcast_shape
from fastiou._options import choose
from fastiou._records import Loss
from fastiou._types import Array

LOSSES = {
    "iou": Loss(IOU),
    "giou": Loss(GIOU),
    "diou": Loss(DIOU),
    "ciou": Loss(CIOU),
    "log_iou": Loss(IOU, logarithmic=True),
}
CIOU_GRADIENTS = {
    "constant_alpha": LOSSES["ciou"],
    "authors": Loss(CIOU, unit_diagonal=True),
    "full": Loss(CIOU, through_alpha=True),
}
REDUCTIONS = {name: name for name in ("none", "sum", "mean")}


class Settings(NamedTuple):
    loss: Loss
    reduction: str
    fmt: str
    inverted: str


def read_settings(kind: str, ciou_gradient: str, reduction: str, fmt: str, inverted: str) -> Settings:
    loss, variant = choose("kind", kind, LOSSES), choose("ciou_gradient", ciou_gradient, CIOU_GRADIENTS)
    return Settings(variant if loss.code == CIOU else loss, choose("reduction", reduction, REDUCTIONS), fmt, inverted)


def weight_shape(given: tuple[int, ...], rows: tuple[int, ...]) -> tuple[int, ...]:
    """The shape to view weights in: one for each row, with a last axis of 1 tolerated, or broadcast to that."""
    shape = given[:-1] if len(given) == len(rows) + 1 and given[-1] == 1 else given
    if len(shape) > len(rows) or any(n not in (1, m) for n, m in zip(shape[::-1], rows[::-1], strict=False)):
        raise ValueError(f"weights must hold one value for each row, shape {rows}; got shape {given}")
    return shape


def checked_weights(inputs: Inputs, given: Array, name: str) -> Array:
    """NaN passes through to the loss, because weights are often computed from the predictions."""
    weights = inputs.numbers(given)
    _columns.refuse(name, given, np.isinf(weights), "be finite")
    return weights


def _spread(rows: Array, shape: tuple[int, ...]) -> Array:
    return rows if rows.shape == shape else np.ascontiguousarray(np.broadcast_to(rows, shape))


def evaluate(
    pred: Any, target: Any, weights: Any, settings: Settings, by_pred: bool, by_target: bool
) -> tuple[Inputs, Any, Any, Any]:
    """The door, the loss, and the gradients (..., 4) asked for: by `pred` in `fmt`, by `target` in corners."""
    inputs = Inputs(settings.fmt, settings.inverted)
    pred, target = inputs.admit(pred, "pred"), inputs.admit(target, "target")
    predicted = inputs.unchecked_corners(pred)
    rows = broadcast_shape(
        predicted.shape[:-1], (target if type(target) is np.ndarray else target.boxes).shape[:-1], "pred", "target"
    )
    if rows != predicted.shape[:-1]:
        size = int(np.prod(rows, dtype=object)) * 16 * predicted.itemsize
        _machine.require_memory(size, f"Broadcasting to {rows} rows", "Check the shapes, or work in parts.")
    if weights is not None:
        weights = checked_weights(inputs, inputs.array(weights, "weights"), "weights")
        weights = _spread(weights.reshape(weight_shape(weights.shape, rows)), rows)
        if isinstance(target, np.ndarray) and not weights.all():  # rows of weight 0 may hold anything
            target = np.where((weights != 0)[..., None], target, target.dtype.type(0))
    predicted, targets = _spread(predicted, (*rows, 4)), _spread(inputs.corners(target, "target"), (*rows, 4))

    scale = None if settings.reduction == "none" else 4 / max(predicted.size, 4) if settings.reduction == "mean" else 1
    loss, pred_gradient, target_gradient = inputs.kernels.box_losses(
        settings.loss, inputs.fmt, predicted, targets, weights, scale, by_pred, by_target
    )
    return inputs, loss, pred_gradient, target_gradient
