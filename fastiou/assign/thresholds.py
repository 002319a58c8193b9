"""Threshold matching, as in RetinaNet, Faster R-CNN and SSD."""

import math
from typing import Any

import numpy as np

from fastiou._arguments import per_box
from fastiou._arguments.inputs import Inputs
from fastiou._arguments.options import KindLike, choose, number, overlap_threshold
from fastiou._drivers import dense
from fastiou._runtime import torch_state
from fastiou._runtime.types import Array, Data, Out
from fastiou.anchors import Anchors, tightest_index
from fastiou.assign.match import BACKGROUND, IGNORED, GroundTruth, Match

_RULES = {rule: rule for rule in (None, "torchvision", "mmdet", "ssd")}
_SORT_FROM_GTS = 600  # from here, sorting a plain array costs less than matching it unsorted might


@torch_state.untraced
def match_anchors(
    anchors: Anchors | Data[Out],
    gt_boxes: Data[Out],
    *,
    positive: float = 0.5,
    negative: float = 0.4,
    low_quality: str | None = "torchvision",
    low_quality_floor: float | None = None,
    ignore_boxes: Data[Out] | None = None,
    ignore_threshold: float = 0.5,
    valid: Data[Out] | None = None,
    kind: KindLike = "iou",
    fmt: str = "xyxy",
    inverted: str = "raise",
) -> Match[Out]:
    """Match anchors (N, 4) to gts (G, 4) by their best overlap, without the N × G matrix.

    An anchor is positive at an overlap ≥ `positive`, background below `negative`, and ignored in between.
    Tensors from any device are copied to the CPU and back, detached.

    Args:
        low_quality: How each gt's best anchors are promoted, whatever their overlap.
            `torchvision`: all that tie for best, each to its own best gt.
            `mmdet`: all that tie for best, to this gt; the highest gt wins a clash.
            `ssd`: the first of them, to this gt; the highest gt wins a clash.
            None: no promotion. A gt that overlaps no anchor never promotes one.
        low_quality_floor: The least overlap that is promoted (mmdet's `min_pos_iou`).
        ignore_boxes: Crowd regions. An anchor is ignored where one covers more than `ignore_threshold` of it.
            As in mmdet, they have no effect in an image without gts.
        valid: A mask (N,). The other anchors are ignored, and are no gt's best anchor.

    >>> fastiou.match_anchors([[0, 0, 10, 10], [20, 0, 30, 10]], [[0, 0, 10, 9], [50, 50, 60, 60]])
    Match(gt_index=array([ 0, -1]), overlap=array([0.9, 0. ]), unmatched_gt=array([1]))
    """
    inputs = Inputs(fmt, inverted)
    chosen = inputs.kind(kind)
    positive, negative = (
        overlap_threshold("positive", positive, chosen.measure),
        overlap_threshold("negative", negative, chosen.measure),
    )
    if negative > positive:
        raise ValueError(f"negative ({negative}) must not exceed positive ({positive})")
    rule = choose("low_quality", low_quality, _RULES)
    floor = -math.inf
    if low_quality_floor is not None:
        floor = overlap_threshold("low_quality_floor", low_quality_floor, chosen.measure)
    ignore_threshold = number("ignore_threshold", ignore_threshold, 0, 1)
    optional: dict[str, Any] = {} if ignore_boxes is None else {"ignore_boxes": ignore_boxes}
    corners, gt_corners, *regions = inputs.box_sets(anchors=anchors, gt_boxes=gt_boxes, **optional)
    kernels, gts = inputs.kernels, GroundTruth(gt_corners)

    usable: Array | None = None if valid is None else per_box.mask(inputs, valid, "valid", len(corners), "anchors")
    if regions and len(regions[0]) > 0 and len(gts.rows) > 0:
        source = anchors if isinstance(anchors, Anchors) else corners
        clear = dense.best_partners(inputs.kind("ioa"), source, corners, regions[0])[1] <= ignore_threshold
        usable = clear if usable is None else usable & clear

    if len(gts.rows) == 0:
        gt_index, overlap = np.full(len(corners), BACKGROUND, np.int64), np.zeros(len(corners), inputs.dtype)
    else:
        if isinstance(anchors, Anchors):
            index = anchors._index(inputs.dtype)
        elif len(gts.rows) >= _SORT_FROM_GTS:
            index = tightest_index(corners, chosen.reads_aspect)
        else:
            index = kernels.Index(corners, chosen.reads_aspect)
        gt_index, overlap = kernels.match_thresholds(
            kind=chosen,
            iou=inputs.kind("iou"),
            anchors=index,
            gts=gts.rows,
            usable=usable,
            positive=positive,
            negative=negative,
            low_quality=rule,
            floor=floor,
        )
    if usable is not None:
        np.copyto(gt_index, IGNORED, where=~usable)
    return gts.result(inputs, gt_index, overlap)
