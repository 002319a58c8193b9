"""SimOTA (Ge et al., 2021)."""

from typing import Any

import numpy as np

from fastiou._arguments import per_box
from fastiou._arguments.inputs import Inputs
from fastiou._arguments.options import finite, integer, require_shape
from fastiou._formulas.shapes.upright import UPRIGHT
from fastiou._runtime import torch_state
from fastiou._runtime.types import Array, Data, Out
from fastiou.assign.adaptive import positives_and_overlaps
from fastiou.assign.match import Match
from fastiou.assign.predictions import Image, Predictions
from fastiou.grids import Points


@torch_state.untraced
def match_simota(
    points: Points | Data[Out],
    pred_boxes: Data[Out],
    pred_scores: Data[Out],
    gt_boxes: Data[Out],
    gt_labels: Data[Out],
    *,
    gt_valid: Data[Out] | None = None,
    strides: Data[Out] | None = None,
    center_radius: float = 2.5,
    topk: int = 10,
    iou_weight: float = 3.0,
    nearest_fallback: bool = False,
    fmt: str = "xyxy",
    inverted: str = "raise",
    workers: int | None = None,
) -> Match[Out]:
    """YOLOX's SimOTA, by mmdet's rule.

    Each gt takes its k cheapest points, where k is the sum of its `topk` largest IoUs. The cost is the class
    cross-entropy − `iou_weight` × ln IoU, plus 1e5 unless the point lies both in the gt and within
    `center_radius` strides of its centre. The cheapest gt wins a clash. Predicted boxes are clamped, and
    non-finite predictions are never chosen. Of scores on a device, only the gts' classes are fetched.

    Args:
        points: From `grid_points`, or (N, 2) in pixels together with `strides`: (N,), or (N, 2) for x and y.
        pred_boxes: (N, 4), decoded.
        pred_scores: (N, classes) probabilities. For YOLOX, √(σ(class) × σ(objectness)).
        nearest_fallback: Give each gt that got nothing the background point nearest to its centre.
        gt_valid, workers: For a batch, as in `match_anchors`.

    >>> points = fastiou.grid_points(image_size=(8, 16), strides=[8])
    >>> boxes = [[0, 0, 8, 8], [8, 0, 16, 8]]
    >>> fastiou.match_simota(points, boxes, [[0.9], [0.2]], [[1, 0, 8, 8]], [0]).gt_index
    array([ 0, -1])
    """
    inputs, topk = Inputs(fmt, inverted), integer("topk", topk, 1)
    require_shape("match_simota", inputs.fmt, UPRIGHT)
    radius, weight = finite("center_radius", center_radius, 0), finite("iou_weight", iou_weight, 0)
    if strides is None and not isinstance(points, Points):
        raise TypeError("match_simota needs strides, one for each point, unless the points come from grid_points")
    given = points.strides if strides is None and isinstance(points, Points) else strides
    head = Predictions(inputs, points, pred_boxes, pred_scores, gt_boxes, gt_labels, gt_valid, workers, given)
    batch, count = head.batch, head.count

    def along_both_axes(own: Any) -> Array:
        steps = inputs.array(own, "strides")
        by_axis = steps.T if steps.shape == (count, 2) else [steps, steps]
        columns = [per_box.non_negative(inputs, part, "strides", count, "points") for part in by_axis]
        return np.column_stack(columns).astype(inputs.dtype)

    strides_of = batch.prepared(along_both_axes, batch.shared_columns(head.strides, "strides", count, widest=2))

    def one_image(number: int) -> tuple[Array, ...]:
        image, steps = Image(head, number), strides_of(number)
        gt_index = image.assign(
            inputs.kernels.SimOTA,
            "iou",
            nearest_fallback,
            lambda kernel: kernel.assign(
                strides=steps,
                radius=radius,
                topk=min(topk, count),
                iou_weight=weight,
                background_costs=image.scores.background_costs,
            ),
        )
        rows, overlap = positives_and_overlaps(inputs, "iou", image.boxes, image.gts, gt_index)
        return gt_index, overlap, image.gts.renumber(gt_index, rows)

    return Match(*batch.matches(one_image, count, batch.work(count, 100 + 2 * head.classes, 10))[0])
