"""Adaptive training sample selection (Zhang et al., 2020)."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fastiou._arguments.inputs import Inputs
from fastiou._arguments.options import integer, require_shape, switch
from fastiou._arguments.transfers import fetched
from fastiou._drivers.batches import LabelledBatch
from fastiou._formulas.shapes.upright import UPRIGHT
from fastiou._runtime import torch_state
from fastiou._runtime.types import Array, Data, Out
from fastiou.anchors import Anchors, centre_index, checked_level_sizes
from fastiou.assign.adaptive import give_nearest, length_in_pixels, positives_and_overlaps
from fastiou.assign.match import Match


def _level_starts(anchors: Any, level_sizes: Sequence[int] | None) -> Array:
    if level_sizes is None and isinstance(anchors, Anchors):
        level_sizes = anchors._level_sizes
    if level_sizes is None and len(anchors) > 1:
        raise ValueError(
            "match_atss picks candidates on each pyramid level, and these anchors could be one level or several. "
            f"Pass level_sizes, such as [{len(anchors)}] for one level, or use grid_anchors."
        )
    sizes = checked_level_sizes([len(anchors)] if level_sizes is None else level_sizes, len(anchors))
    return np.cumsum([0, *filter(None, sizes)], dtype=np.int64)


@torch_state.untraced
def match_atss(
    anchors: Anchors | Data[Out],
    gt_boxes: Data[Out],
    *,
    gt_valid: Data[Out] | None = None,
    topk: int = 9,
    level_sizes: Sequence[int] | None = None,
    margin: float | None = None,
    nearest_fallback: bool = False,
    fmt: str = "xyxy",
    inverted: str = "raise",
    workers: int | None = None,
) -> Match[Out]:
    """Adaptive training sample selection, by mmdet's rule.

    A gt's candidates are the `topk` anchors of each level whose centres are nearest to its own. Those whose
    IoU reaches the candidates' mean plus standard deviation, and whose centre lies inside the gt, are positive.
    The highest IoU wins a clash. Tensors from any device are copied to the CPU and back, detached.

    Args:
        level_sizes: The number of anchors on each level. Needed unless the `Anchors` were built with them.
        margin: How far inside the gt a centre must lie. Left out, it is mmdet's 0.01, for anchors in pixels.
        nearest_fallback: Give each gt that got nothing the background anchor nearest to its centre.
        gt_valid, workers: For a batch, as in `match_anchors`.

    >>> anchors = fastiou.grid_anchors(image_size=(64, 64), strides=[8, 16], sizes=[32, 64], ratios=[1])
    >>> match = fastiou.match_atss(anchors, [[9, 10, 41, 43]])
    >>> np.flatnonzero(match.gt_index >= 0)
    array([27, 28, 35])
    """
    inputs, topk = Inputs(fmt, inverted), integer("topk", topk, 1)
    require_shape("match_atss", inputs.fmt, UPRIGHT)
    nearest_fallback = switch("nearest_fallback", nearest_fallback)
    anchors, gt_boxes, gt_valid = fetched(inputs, anchors, gt_boxes, gt_valid)
    batch = LabelledBatch(inputs, gt_boxes, gt_valid, workers)
    sets = batch.sets(anchors, "anchors")
    count = batch.length_of(sets, anchors, "anchors")

    def prepare(own: Any) -> tuple[Array, Any, Array, float]:
        corners, starts = inputs.checked(own, "anchors"), _level_starts(own, level_sizes)
        centres = own._centre_index(inputs.dtype) if isinstance(own, Anchors) else centre_index(corners)
        return corners, centres, starts, length_in_pixels("margin", margin, 0.01, centres, "anchor centres")

    anchors_of = batch.prepared(prepare, sets)

    def one_image(image: int) -> tuple[Array, ...]:
        (corners, centres, starts, inset), gts = anchors_of(image), batch.gts(image)
        gt_index = inputs.kernels.atss(
            iou=inputs.kind("iou"),
            anchors=corners,
            centres=centres,
            level_starts=starts,
            gts=gts.rows,
            topk=min(topk, count),
            margin=inset,
        )
        if nearest_fallback:
            give_nearest(inputs, centres, gts, gt_index, None)
        rows, overlap = positives_and_overlaps(inputs, "iou", corners, gts, gt_index)
        return gt_index, overlap, gts.renumber(gt_index, rows)

    return Match(*batch.matches(one_image, count, batch.work(count, 5, 1))[0])
