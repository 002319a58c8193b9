"""Soft-NMS and Matrix NMS."""

import math
from typing import Generic, NamedTuple

import numpy as np

from fastiou._arguments import per_box
from fastiou._arguments.inputs import Inputs
from fastiou._arguments.options import KindLike, choose, overlap_threshold, positive_number
from fastiou._drivers.suppression import read_candidates, read_cap
from fastiou._runtime import torch_state
from fastiou._runtime.types import Data, Out

_METHODS = {name: name for name in ("gaussian", "linear", "matrix")}
_NEGLIGIBLE = 2.0**-55  # 1 − x and exp(−x) round to 1 up to here, so no search need look for less


class Rescored(NamedTuple, Generic[Out]):
    """The int64 indices of the boxes that remain and their decayed scores, best first."""

    indices: Out
    scores: Out


@torch_state.untraced
def soft_nms(
    boxes: Data[Out],
    scores: Data[Out],
    *,
    method: str = "gaussian",
    sigma: float = 0.5,
    iou_threshold: float = 0.3,
    score_threshold: float | None = 0.001,
    classes: Data[Out] | None = None,
    kind: KindLike = "iou",
    max_output: int | None = None,
    fmt: str = "xyxy",
    inverted: str = "raise",
) -> Rescored[Out]:
    """Take the best box, decay the scores of the boxes of its class that it overlaps, and repeat.

    Tensors from any device are copied to the CPU and back, detached.

    Args:
        method: `gaussian` multiplies a score by exp(−overlap² / `sigma`) for any overlap above 0.
            `linear` multiplies it by 1 − overlap for an overlap above `iou_threshold`.
            `matrix` is Matrix NMS (Wang et al., 2020), in one pass and in the first order of scores: a box takes the
            least exp(−(overlap² − m²) / `sigma`) over the better boxes, where m is such a box's own largest overlap.
            mmdet's `sigma` of 2 is 0.5 here.
            A negative overlap leaves a score as it is.
        score_threshold: A box remains while its score is above it. Decay would raise a negative score, so
            one that this leaves in is an error.

    >>> result = fastiou.soft_nms([[0, 0, 10, 10], [1, 0, 11, 10], [30, 0, 40, 10]], [0.9, 0.8, 0.6])
    >>> result.indices, result.scores.round(2)
    (array([0, 2, 1]), array([0.9 , 0.6 , 0.21]))
    """
    inputs = Inputs(fmt, inverted)
    chosen = inputs.kind(kind)
    method = choose("method", method, _METHODS)
    sigma, threshold = (
        positive_number("sigma", sigma),
        overlap_threshold("iou_threshold", iou_threshold, chosen.measure),
    )
    found = read_candidates(inputs, boxes, scores, classes, score_threshold)
    order, floor = found.order, found.floor
    ranked = per_box.floats(found.scores[order])
    if len(order) > 0 and ranked[-1] < 0:
        raise ValueError(
            f"scores[{order[-1]}] is {ranked[-1]}, and decay would raise a negative score. "
            "Pass probabilities, or a score_threshold of at least 0."
        )
    least, most = -np.inf if floor is None else floor, read_cap("max_output", max_output)
    threshold = max(threshold, _NEGLIGIBLE) if method == "linear" else math.sqrt(sigma * _NEGLIGIBLE)
    if method == "matrix":
        penalties = inputs.kernels.matrix_penalties(
            kind=chosen,
            threshold=threshold,
            boxes=found.boxes,
            order=order,
            classes=found.ids,
            class_count=found.class_count,
        )
        by_index = np.full(len(found.boxes), -1, ranked.dtype)
        by_index[order] = ranked * np.exp(-penalties / sigma)
        indices = per_box.ranking(by_index, max(least, -1))[:most]
        return inputs.outputs(Rescored, indices, by_index[indices])
    indices, decayed = inputs.kernels.soft_suppress(
        kind=chosen,
        threshold=threshold,
        boxes=found.boxes,
        order=order,
        scores=ranked.astype(np.float64),
        classes=found.ids,
        class_count=found.class_count,
        gaussian=method == "gaussian",
        sigma=sigma,
        floor=least,
        single_precision=ranked.itemsize == 4,
        most=most,
    )
    return inputs.outputs(Rescored, indices, decayed.astype(ranked.dtype, copy=False))
