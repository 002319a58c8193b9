"""Threshold matching, as in RetinaNet, Faster R-CNN and SSD."""

import math
from functools import partial
from typing import Any

import numpy as np

from fastiou._arguments import per_box
from fastiou._arguments.inputs import Inputs
from fastiou._arguments.options import KindLike, choose, number, overlap_threshold
from fastiou._arguments.transfers import fetched
from fastiou._backends.cython.common import Kind
from fastiou._drivers import dense
from fastiou._drivers.batches import LabelledBatch
from fastiou._runtime import threads, torch_state
from fastiou._runtime.types import Array, Data, Out
from fastiou.anchors import Anchors, tightest_index
from fastiou.assign.match import BACKGROUND, IGNORED, Match

_RULES = {rule: rule for rule in (None, "torchvision", "mmdet", "ssd")}
_WORK_PER_ANCHOR = 12
_SORT_FROM_GTS = 180  # from here, sorting a plain array costs less than matching it unsorted might


class _Anchors:
    """Checked anchors, which are indexed when an image first needs it."""

    def __init__(self, inputs: Inputs, admitted: Any) -> None:
        self.inputs, self.admitted, self.rows = inputs, admitted, inputs.checked(admitted, "anchors")
        self.indexes: dict[bool, Any] = {}

    def index(self, kind: Kind, gt_count: int) -> Any:
        if isinstance(self.admitted, Anchors):
            return self.admitted._index(self.inputs.dtype)
        sorts = gt_count >= _SORT_FROM_GTS
        if sorts not in self.indexes:
            build: Any = tightest_index if sorts else self.inputs.kernels.Index
            self.indexes[sorts] = build(self.rows, kind.reads_aspect, workers=self.inputs.workers)
        return self.indexes[sorts]


@torch_state.untraced
def match_anchors(
    anchors: Anchors | Data[Out],
    gt_boxes: Data[Out],
    *,
    gt_valid: Data[Out] | None = None,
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
    workers: int | None = None,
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
        gt_valid: A mask of the gts that are not padding. The others may hold even NaN. A batch of gts is padded,
            (B, G, 4), or a list of (G, 4). Anchors, `ignore_boxes` and `valid` are then shared, or one for each image.
        workers: The threads that share a batch, or one image's anchors. None uses as many as pay, and -1 every core.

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
    anchors, gt_boxes, gt_valid, ignore_boxes, valid = fetched(inputs, anchors, gt_boxes, gt_valid, ignore_boxes, valid)
    batch = LabelledBatch(inputs, gt_boxes, gt_valid, workers)
    sets = batch.sets(anchors, "anchors")
    regions = None if ignore_boxes is None else batch.sets(ignore_boxes, "ignore_boxes")
    count = batch.length_of(sets, anchors, "anchors")
    masks, anchors_of = batch.shared_columns(valid, "valid", count), batch.prepared(partial(_Anchors, inputs), sets)

    per_pair = (0.1 if chosen.zero_when_apart else 1) * chosen.cost

    def one_image(image: int) -> tuple[Array, ...]:
        own, gts = anchors_of(image), batch.gts(image)
        usable = None if valid is None else per_box.mask(inputs, masks[image], "valid", count, "anchors")
        crowds = None if regions is None else inputs.checked(regions[image], "ignore_boxes")
        if crowds is not None and len(crowds) > 0 and len(gts.rows) > 0:
            clear = dense.best_partners(inputs.kind("ioa"), own.admitted, own.rows, crowds)[1] <= ignore_threshold
            usable = clear if usable is None else usable & clear
        is_matched = np.zeros(gts.count, bool)
        if len(gts.rows) == 0:
            gt_index, overlap = np.full(count, BACKGROUND, np.int64), np.zeros(count, inputs.dtype)
            if usable is not None:
                np.copyto(gt_index, IGNORED, where=~usable)
        else:
            gt_index, overlap = inputs.kernels.match_thresholds(
                kind=chosen,
                iou=inputs.kind("iou"),
                anchors=own.index(chosen, len(gts.rows)),
                gts=gts.rows,
                numbers=gts.indices,
                is_matched=is_matched,
                usable=usable,
                positive=positive,
                negative=negative,
                low_quality=rule,
                floor=floor,
                threads=threads.thread_count(inputs.workers, count * (_WORK_PER_ANCHOR + per_pair * len(gts.rows))),
            )
        return gt_index, overlap, gts.left_over(is_matched)

    return Match(*batch.matches(one_image, count, batch.work(count, _WORK_PER_ANCHOR, per_pair))[0])
