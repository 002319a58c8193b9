"""Task-aligned assignment (Feng et al., 2021)."""

from typing import Generic, NamedTuple

import numpy as np

from fastiou._arguments.inputs import Inputs
from fastiou._arguments.options import finite, integer, require_shape
from fastiou._drivers import rowwise
from fastiou._formulas.shapes.rotated import ROTATED
from fastiou._formulas.shapes.upright import UPRIGHT
from fastiou._runtime import torch_state
from fastiou._runtime.types import Array, Data, Out
from fastiou.assign.adaptive import length_in_pixels, positives_and_overlaps
from fastiou.assign.match import BACKGROUND
from fastiou.assign.predictions import Image, Predictions
from fastiou.grids import Points


class SoftMatch(NamedTuple, Generic[Out]):
    """The fields of a `Match`, and soft class targets."""

    gt_index: Out
    overlap: Out
    unmatched_gt: Out
    class_targets: Out
    """(N, classes), after any batch axis: nonzero only at a positive's class."""


def _beyond_best(gts: Array, metrics: Array, most: int) -> Array:
    """The places of all but each gt's `most` highest metrics."""
    order = np.lexsort((-metrics, gts))
    return order[np.arange(len(order)) - np.searchsorted(gts[order], gts[order]) >= most]


@torch_state.untraced
def match_task_aligned(
    points: Points | Data[Out],
    pred_boxes: Data[Out],
    pred_scores: Data[Out],
    gt_boxes: Data[Out],
    gt_labels: Data[Out],
    *,
    gt_valid: Data[Out] | None = None,
    topk: int = 10,
    final_topk: int | None = None,
    alpha: float = 0.5,
    beta: float = 6.0,
    min_size: float | None = None,
    nearest_fallback: bool = False,
    fmt: str = "xyxy",
    inverted: str = "raise",
    workers: int | None = None,
) -> SoftMatch[Out]:
    """Task-aligned assignment, by the rule and the settings that ultralytics trains with.

    Each gt takes the `topk` points inside it with the highest score^`alpha` × CIoU^`beta`, with CIoU clamped
    at 0. The highest CIoU wins a clash. Predicted boxes are clamped, and non-finite predictions are never
    chosen. Rotated boxes use ProbIoU, and a point on a gt's edge is inside. Of scores on a device, only the
    gts' classes are fetched.

    Args:
        points: From `grid_points`, or (N, 2) in pixels.
        pred_boxes: (N, 4), or (N, 5) in a rotated `fmt`, decoded.
        pred_scores: (N, classes) probabilities.
        final_topk: Once clashes are settled, each gt keeps only this many of its best. It is ultralytics' `topk2`,
            which is 1 for a one-to-one head.
        min_size: For the inside test only, shorter gt sides are widened to this. Left out, it is 16, for points
            in pixels. ultralytics 8.4.190 uses its second stride, and 8.3 uses 0.
        nearest_fallback: Give each gt that got nothing the background point nearest to its centre.
        gt_valid, workers: For a batch, as in `match_anchors`.

    >>> boxes = [[0, 0, 20, 20], [20, 0, 40, 20]]
    >>> match = fastiou.match_task_aligned([[10, 10], [30, 10]], boxes, [[0.9], [0.2]], [[0, 0, 20, 20]], [0])
    >>> match.gt_index, match.class_targets.round(3).tolist()
    (array([ 0, -1]), [[1.0], [0.0]])
    """
    inputs, alpha, beta = Inputs(fmt, inverted), finite("alpha", alpha, 0), finite("beta", beta, 0)
    require_shape("match_task_aligned", inputs.fmt, UPRIGHT, ROTATED)
    topk, most = integer("topk", topk, 1), None if final_topk is None else integer("final_topk", final_topk, 1)
    head = Predictions(inputs, points, pred_boxes, pred_scores, gt_boxes, gt_labels, gt_valid, workers)
    batch, count, kind = head.batch, head.count, "ciou" if inputs.fmt.shape is UPRIGHT else "probiou"

    def one_image(number: int) -> tuple[Array, ...]:
        image = Image(head, number)
        least_side = length_in_pixels("min_size", min_size, 16.0, image.centres, "points")
        regions = rowwise.mapped(("widened", inputs.fmt.shape.name), image.gts.rows, (least_side,))
        gt_index = image.assign(
            inputs.kernels.TaskAligned,
            kind,
            nearest_fallback,
            lambda kernel: kernel.assign(regions=regions, topk=min(topk, count), alpha=alpha, beta=beta),
        )
        rows, overlap = positives_and_overlaps(inputs, kind, image.boxes, image.gts, gt_index)
        matched, overlaps = gt_index[rows], overlap[rows].astype(np.float64)
        metrics = image.scores.table[rows, image.columns[matched]].astype(np.float64) ** alpha * overlaps**beta
        if most is not None and most != topk:  # as in ultralytics, where a won clash may then add to a gt's `topk`
            cut = _beyond_best(matched, metrics, most)
            gt_index[rows[cut]], overlap[rows[cut]] = BACKGROUND, 0
            rows, matched, overlaps, metrics = (np.delete(part, cut) for part in (rows, matched, overlaps, metrics))

        # Rescale each gt's metrics, so that its best point's target is its best overlap.
        best_metric, best_overlap = np.zeros((2, len(image.labels)))
        np.maximum.at(best_metric, matched, metrics)
        np.maximum.at(best_overlap, matched, overlaps)
        targets = (metrics * (best_overlap / (best_metric + 1e-9))[matched]).astype(inputs.dtype)
        return gt_index, overlap, image.gts.renumber(gt_index, rows), rows, image.labels[matched], targets

    fields, targets = batch.matches(one_image, count, batch.work(count, 50 + 2 * head.classes, 6))
    return SoftMatch._make([*fields, batch.scattered((count, head.classes), targets, by_cell=True)])
