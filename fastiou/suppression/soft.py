"""Soft-NMS."""

from typing import Generic, NamedTuple

import numpy as np

from fastiou import _columns, _tensors
from fastiou._candidates import read_candidates, read_cap
from fastiou._inputs import Inputs
from fastiou._options import KINDS, choose, overlap_threshold, positive_number
from fastiou._types import Data, Out


class Rescored(NamedTuple, Generic[Out]):
    """The int64 indices of the boxes that remain and their decayed scores, best first."""

    indices: Out
    scores: Out


@_tensors.untraced
def soft_nms(
    boxes: Data[Out],
    scores: Data[Out],
    *,
    method: str = "gaussian",
    sigma: float = 0.5,
    iou_threshold: float = 0.3,
    score_threshold: float | None = 0.001,
    classes: Data[Out] | None = None,
    kind: str = "iou",
    max_output: int | None = None,
    fmt: str = "xyxy",
    inverted: str = "raise",
) -> Rescored[Out]:
    """Take the best box, decay the scores of the boxes of its class that it overlaps, and repeat.

    Tensors from any device are copied to the CPU and back, detached.

    Args:
        method: `gaussian` multiplies a score by exp(−overlap² / `sigma`) for any overlap above 0.
            `linear` multiplies it by 1 − overlap for an overlap above `iou_threshold`.
            A negative overlap leaves a score as it is.
        score_threshold: A box remains while its score is above it. Decay would raise a negative score, so
            one that this leaves in is an error.

    >>> result = fastiou.soft_nms([[0, 0, 10, 10], [1, 0, 11, 10], [30, 0, 40, 10]], [0.9, 0.8, 0.6])
    >>> result.indices, result.scores.round(2)
    (array([0, 2, 1]), array([0.9 , 0.6 , 0.21]))
    """
    inputs, chosen = Inputs(fmt, inverted), choose("kind", kind, KINDS)
    gaussian = choose("method", method, {"gaussian": True, "linear": False})
    sigma, threshold = positive_number("sigma", sigma), overlap_threshold("iou_threshold", iou_threshold, chosen)
    found = read_candidates(inputs, boxes, scores, classes, score_threshold)
    order, floor = found.order, found.floor
    ranked = _columns.floats(found.scores[order])
    if len(order) > 0 and ranked[-1] < 0:
        raise ValueError(
            f"scores[{order[-1]}] is {ranked[-1]}, and decay would raise a negative score. "
            "Pass probabilities, or a score_threshold of at least 0."
        )
    indices, decayed = inputs.kernels.soft_suppress(
        chosen,
        found.corners,
        order,
        ranked.astype(np.float64),
        found.ids,
        found.class_count,
        gaussian,
        0 if gaussian else max(threshold, 0),
        sigma,
        -np.inf if floor is None else floor,
        ranked.itemsize == 4,
        read_cap("max_output", max_output),
    )
    return inputs.outputs(Rescored, indices, decayed.astype(ranked.dtype, copy=False))
