"""COCO's matching of detections to gts."""

from collections.abc import Sequence
from typing import Generic, NamedTuple

import numpy as np

from fastiou._arguments import per_box
from fastiou._arguments.classes import comparable
from fastiou._arguments.inputs import Inputs
from fastiou._arguments.options import KindLike, integer, is_sequence, items_of, number, overlap_threshold
from fastiou._backends.cython import common
from fastiou._drivers import rowwise, sparse
from fastiou._formulas.shapes.upright import UPRIGHT
from fastiou._runtime import machine, torch_state
from fastiou._runtime.types import Array, Data, Out
from fastiou.assign.match import BACKGROUND, IGNORED

_COCO_THRESHOLDS = np.linspace(0.5, 0.95, 10)  # to the bit as pycocotools has them


class DetectionMatch(NamedTuple, Generic[Out]):
    """Both are (thresholds, detections), with detections in the caller's order."""

    gt_index: Out
    """int64: the gt that the detection took, or −1."""
    ignored: Out
    """bool: the detection counts as neither a true nor a false positive."""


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
        area_range: (least, most). Gts outside it are ignored, and so are unmatched detections outside it.
        gt_areas: The annotated areas, for `area_range`. By default those of the boxes.
        max_detections: For each class, the detections after this many are ignored.

    >>> fastiou.match_detections([[0, 0, 10, 6]], [0.9], [[0, 0, 10, 10]], thresholds=[0.5, 0.75]).gt_index
    array([[ 0],
           [-1]])
    """
    inputs = Inputs(fmt, inverted)
    inputs.admit_rows(_COCO_THRESHOLDS, "thresholds", 0)  # makes the working dtype float64
    chosen, levels = inputs.kind(kind), _COCO_THRESHOLDS
    if thresholds is not None:
        given = items_of("thresholds", thresholds) if is_sequence(thresholds) else [thresholds]
        levels = np.array([min(overlap_threshold("thresholds", level, chosen.measure), 1 - 1e-10) for level in given])
    if (classes is None) != (gt_classes is None):
        raise ValueError("give both classes and gt_classes, or neither")
    found = inputs.one_set(inputs.admit(boxes, "boxes"), "boxes")
    truth = inputs.one_set(inputs.admit(gt_boxes, "gt_boxes"), "gt_boxes")
    detections, gts = inputs.checked(found, "boxes"), inputs.checked(truth, "gt_boxes")
    own_areas, gt_box_areas = rowwise.areas(inputs, found), rowwise.areas(inputs, truth)
    count, gt_count = len(detections), len(gts)
    order = per_box.ranking(per_box.column(inputs, scores, "scores", count, "boxes"))
    most = count if max_detections is None else integer("max_detections", max_detections)
    labels = np.zeros(count + gt_count, np.int64)
    if classes is not None:
        columns = (classes, "classes", count, "boxes"), (gt_classes, "gt_classes", gt_count, "gt_boxes")
        labels = comparable(inputs, *columns)[1]
    ids, class_count = common.dense_ids(labels)
    crowd = np.zeros(gt_count, bool)
    if gt_crowd is not None:
        crowd = per_box.mask(inputs, gt_crowd, "gt_crowd", gt_count, "gt_boxes")

    areas = None if gt_areas is None else per_box.non_negative(inputs, gt_areas, "gt_areas", gt_count, "gt_boxes")
    gt_ignored, out_of_range = crowd, None
    if area_range is not None:
        least, largest = (number("area_range", bound) for bound in items_of("area_range", area_range, 2))
        if least > largest:
            raise ValueError(f"area_range must be (least, most); got {area_range}")
        areas = gt_box_areas if areas is None else areas
        gt_ignored = crowd | (areas < least) | (areas > largest)
        out_of_range = (own_areas < least) | (own_areas > largest)

    machine.require_memory(len(levels) * (18 * count + gt_count), "A result this large", "Pass fewer thresholds.")
    is_upright = inputs.fmt.shape is UPRIGHT  # pycocotools takes their areas from the given sizes
    gt_index = inputs.kernels.match_greedily(
        kind=chosen,
        ioa=inputs.kind("ioa"),
        detections=detections,
        areas=own_areas if is_upright else None,
        order=order,
        classes=ids[:count],
        class_count=class_count,
        gts=sparse.index_for(chosen, gts, count, areas=gt_box_areas if is_upright else None),
        gt_classes=ids[count:],
        crowd=crowd,
        ignored=gt_ignored,
        thresholds=levels,
        most=most,
    )
    verdicts = np.zeros(gt_count + 2, bool)  # by gt index, with the two negative ones counted from the end
    verdicts[:gt_count], verdicts[IGNORED] = gt_ignored, True
    ignored = verdicts[gt_index]
    if out_of_range is not None:
        ignored |= (gt_index == BACKGROUND) & out_of_range
    return inputs.outputs(DetectionMatch, np.maximum(gt_index, BACKGROUND), ignored)
