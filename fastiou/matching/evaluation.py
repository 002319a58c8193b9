"""COCO's matching of detections to gts."""

import math
from collections.abc import Sequence
from typing import Generic, NamedTuple

import numpy as np

from fastiou._arguments import per_box
from fastiou._arguments.classes import comparable
from fastiou._arguments.options import KindLike, integer, items_of, number
from fastiou._backends.cython import common
from fastiou._drivers import evaluation
from fastiou._runtime import torch_state
from fastiou._runtime.types import Array, Data, Out


class _Verdicts(NamedTuple, Generic[Out]):
    gt_index: Out
    """int64: the gt that the detection took, or −1."""
    ignored: Out
    """bool: the detection counts as neither a true nor a false positive."""


class DetectionMatch(_Verdicts[Out]):
    """Unpacks as `gt_index` and `ignored`, both (thresholds, detections), with detections in the caller's order."""

    gt_counted: Out
    """(G,) bool: the gts that recall is a share of."""


@torch_state.untraced
def match_detections(
    boxes: Data[Out],
    scores: Data[Out],
    gt_boxes: Data[Out],
    *,
    kind: KindLike = "iou",
    thresholds: Sequence[float] | Array | float | None = None,
    classes: Data[Out] | None = None,
    gt_classes: Data[Out] | None = None,
    gt_crowd: Data[Out] | None = None,
    gt_ignore: Data[Out] | None = None,
    gt_areas: Data[Out] | None = None,
    area_range: Sequence[float] | None = None,
    max_detections: int | None = 100,
    fmt: str = "xyxy",
    inverted: str = "raise",
) -> DetectionMatch[Out]:
    """Match one image's detections to its gts at several IoU thresholds, as pycocotools does, in float64.

    By falling score, each detection takes the free gt of its class with the highest IoU ≥ the threshold.
    As in pycocotools, the **later** gt wins a tie. Only where there is none does it take an ignored gt, and
    is then ignored itself. Tensors from any device are copied to the CPU and back, detached.

    Args:
        kind: The overlap with gts that are not crowds.
        thresholds: By default 0.50, 0.55, …, 0.95.
        classes, gt_classes: Given together, they keep classes apart. Numbers or text.
        gt_crowd: A mask of crowd regions. They are ignored gts that take any number of detections, by the
            share of the detection that they cover.
        gt_ignore: A mask of gts that are ignored, such as VOC's difficult ones. Each takes one detection.
        area_range: (least, most). Gts outside it are ignored, and so are unmatched detections outside it.
        gt_areas: The annotated areas, for `area_range`. By default those of the boxes.
        max_detections: For each class, the detections after this many are ignored.

    >>> fastiou.match_detections([[0, 0, 10, 6]], [0.9], [[0, 0, 10, 10]], thresholds=[0.5, 0.75]).gt_index
    array([[ 0],
           [-1]])
    """
    inputs = evaluation.in_float64(fmt, inverted)
    chosen = inputs.kind(kind)
    levels = evaluation.COCO_THRESHOLDS if thresholds is None else evaluation.read_thresholds(thresholds, chosen)
    if (classes is None) != (gt_classes is None):
        raise ValueError("give both classes and gt_classes, or neither")
    least, largest = 0.0, math.inf
    if area_range is not None:
        least, largest = (number("area_range", bound) for bound in items_of("area_range", area_range, 2))
        if least > largest:
            raise ValueError(f"area_range must be (least, most); got {area_range}")
    found = inputs.one_set(inputs.admit(boxes, "boxes"), "boxes")
    truth = inputs.one_set(inputs.admit(gt_boxes, "gt_boxes"), "gt_boxes")
    contest = evaluation.Contest(inputs, found, truth, gt_crowd, gt_ignore, gt_areas, [(least, largest)])
    count, gt_count = len(found), len(truth)
    order = per_box.ranking(per_box.column(inputs, scores, "scores", count, "boxes"))
    most = count if max_detections is None else integer("max_detections", max_detections)
    labels = np.zeros(count + gt_count, np.int64)
    if classes is not None:
        columns = (classes, "classes", count, "boxes"), (gt_classes, "gt_classes", gt_count, "gt_boxes")
        labels = comparable(inputs, *columns)[1]

    taken = contest.match(chosen, levels, order, *common.dense_ids(labels), most, as_voc=False)
    # A slot of -1 and a gt index of -1 each reach what is appended.
    table = np.empty((len(levels), len(taken.gt_index) + 1), np.int64)
    table[:, :-1], table[:, -1] = taken.gt_index[:, 0].T, -1
    gt_index = table.take(taken.slots, axis=1)
    ignored = np.concatenate([contest.gt_ignored[0], [False]]).take(gt_index)
    if most < count:
        ignored |= taken.ranks >= most
    if area_range is not None:
        ignored |= (gt_index < 0) & ((contest.areas < least) | (contest.areas > largest))
    result: DetectionMatch[Out] = inputs.outputs(DetectionMatch, gt_index, ignored)
    result.gt_counted = inputs.output(~contest.gt_ignored[0])
    return result
