"""The compiled path of the box losses and of a matrix's gradient, for arrays and for CPU tensors alike."""

import math
from typing import Any

import numpy as np

from fastiou._arguments import per_box
from fastiou._arguments.broadcasting import broadcast_shape
from fastiou._arguments.inputs import Inputs
from fastiou._arguments.loss_options import LossOptions, weight_shape
from fastiou._backends.cython.tables import KINDS, LOOPS, kind_of
from fastiou._runtime import machine
from fastiou._runtime.types import Array


def checked_weights(inputs: Inputs, given: Array, name: str) -> Array:
    """NaN passes through to the loss, because weights are often computed from the predictions."""
    weights = inputs.numbers(given)
    per_box.refuse(name, given, np.isinf(weights), "be finite")
    return weights


def _spread(rows: Array, leading: tuple[int, ...]) -> Array:
    return (
        rows if rows.shape[:-1] == leading else np.ascontiguousarray(np.broadcast_to(rows, (*leading, rows.shape[-1])))
    )


def evaluate(
    pred: Any, target: Any, weights: Any, options: LossOptions, by_pred: bool, by_target: bool
) -> tuple[Inputs, Any, Any, Any]:
    """The inputs, the loss, and the gradients that were asked for, each with the rows of the loss."""
    inputs = Inputs(options.fmt, options.inverted, options.workers)
    pred, target, shape = inputs.admit(pred, "pred"), inputs.admit(target, "target"), inputs.fmt.shape
    predicted = inputs.numbers(pred)
    rows, target_rows = predicted.shape[:-1], (target if type(target) is np.ndarray else target._boxes).shape[:-1]
    if broadcasts := rows != target_rows:
        rows = broadcast_shape(rows, target_rows, "pred", "target")
        size = math.prod(rows) * 4 * shape.kernel_width * predicted.itemsize
        machine.require_memory(size, f"Broadcasting to {rows} rows", "Check the shapes, or work in parts.")
    if weights is not None:
        weights = checked_weights(inputs, inputs.array(weights, "weights"), "weights")
        weights = _spread(weights.reshape((*weight_shape(weights.shape, rows), 1)), rows)
        if isinstance(target, np.ndarray) and not weights.all():  # rows of weight 0 may hold anything
            target = np.where(weights != 0, target, target.dtype.type(0))

    measure, kernel_targets = options.measure, inputs.checked(target, "target")
    given_targets = inputs.numbers(target) if by_target else None
    if broadcasts:
        predicted, kernel_targets = _spread(predicted, rows), _spread(kernel_targets, rows)
        given_targets = None if given_targets is None else _spread(given_targets, rows)
    reduction = options.reduction
    loss, by_predicted, by_targets = inputs.kernels.box_losses(
        kind=kind_of(measure, shape, options.constant) if measure.constant else KINDS[shape][measure.name],
        gradient=LOOPS[predicted.itemsize == 8]["gradient", shape.name, options.differentiated.name],
        logarithmic=options.logarithmic,
        pred=predicted,
        reader=inputs.reader(pred),
        targets=kernel_targets,
        given_targets=given_targets,
        weights=weights,
        scale_of_sum=None if reduction == "none" else 1 if reduction == "sum" else 1 / max(math.prod(rows), 1),
        by_pred=by_pred,
        workers=inputs.workers,
    )
    return inputs, loss, by_predicted, by_targets


def matrix_gradient(inputs: Inputs, kind: Any, boxes: Any, others: Any, weights: Array) -> Any:
    """Of Σ weights × `pairwise(boxes, others)`, by `boxes`."""
    boxes, others, chosen = inputs.admit(boxes, "boxes_a"), inputs.admit(others, "boxes_b"), inputs.kind(kind)
    gradient = inputs.kernels.matrix_gradient(
        kind=chosen,
        gradient=LOOPS[weights.itemsize == 8]["gradient", chosen.shape.name, chosen.measure.name],
        reader=inputs.reader(),
        given=inputs.numbers(boxes),
        rows=inputs.unchecked(boxes),
        columns=inputs.unchecked(others),
        weights=weights,
        workers=inputs.workers,
    )
    return inputs.output(gradient)
