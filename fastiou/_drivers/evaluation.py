"""Detections and gts, of one image or a whole data set, read and matched for evaluation."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fastiou._arguments import per_box
from fastiou._arguments.inputs import Inputs
from fastiou._arguments.options import is_sequence, items_of, overlap_threshold
from fastiou._backends.cython.common import Kind
from fastiou._drivers import rowwise, sparse
from fastiou._formulas.shapes.upright import UPRIGHT
from fastiou._runtime import machine
from fastiou._runtime.types import Array

COCO_THRESHOLDS = np.linspace(0.5, 0.95, 10)  # to the bit as pycocotools has them


def in_float64(fmt: str, inverted: str) -> Inputs:
    inputs = Inputs(fmt, inverted)
    inputs.admit_rows(COCO_THRESHOLDS, "thresholds", 0)
    return inputs


def read_thresholds(thresholds: Any, kind: Kind) -> Array:
    given = items_of("thresholds", thresholds) if is_sequence(thresholds) else [thresholds]
    return np.array([overlap_threshold("thresholds", level, kind.measure) for level in given])


class Taken(NamedTuple):
    """What the detections took."""

    ranks: Array
    """Of each detection's score within its group."""
    slots: Array
    """Each detection's row in `gt_index`, or -1 for one that took no gt at all."""
    gt_index: Array
    """(slots, area ranges, thresholds), with -1 for none."""


class Contest:
    """Admitted detections and gts, with what comes with the gts, and the area ranges to judge them in."""

    def __init__(
        self,
        inputs: Inputs,
        boxes: Any,
        gt_boxes: Any,
        gt_crowd: Any,
        gt_ignore: Any,
        gt_areas: Any,
        area_ranges: Sequence[Sequence[float]],
        suffix: str = "",
    ) -> None:
        self.inputs, self.area_ranges = inputs, area_ranges
        self.rows, self.gts = inputs.checked(boxes, f"boxes{suffix}"), inputs.checked(gt_boxes, f"gt_boxes{suffix}")
        self.areas, self.gt_areas = rowwise.areas(inputs, boxes), rowwise.areas(inputs, gt_boxes)
        count = len(self.gts)
        self.crowd, unwanted = (
            np.zeros(count, bool) if mask is None else per_box.mask(inputs, mask, name, count, "gt_boxes")
            for mask, name in [(gt_crowd, "gt_crowd"), (gt_ignore, "gt_ignore")]
        )
        labelled = self.gt_areas
        if gt_areas is not None:
            labelled = per_box.non_negative(inputs, gt_areas, "gt_areas", count, "gt_boxes")
        self.gt_ignored = (unwanted | self.crowd)[None].repeat(len(area_ranges), axis=0)
        for number, (least, most) in enumerate(area_ranges):
            if least > 0 or most < math.inf:
                self.gt_ignored[number] |= (labelled < least) | (labelled > most)

    def match(
        self, kind: Kind, thresholds: Array, order: Array, groups: Array, group_count: int, most: int, as_voc: bool
    ) -> Taken:
        """`groups` has the detections' and then the gts'. In `order`, each group's detections come best first."""
        inputs, count = self.inputs, len(self.rows)
        size = len(thresholds) * (len(self.area_ranges) * (4 * count + len(self.gts)) + 14 * count)
        machine.require_memory(size, "A result this large", "Pass fewer thresholds.")
        is_upright = inputs.fmt.shape is UPRIGHT  # pycocotools takes their areas from the given sizes
        by_group, gt_areas = groups[count:] if group_count > 1 else None, self.gt_areas if is_upright else None
        return Taken._make(
            inputs.kernels.match_greedily(
                kind=kind,
                ioa=inputs.kind("ioa"),
                detections=self.rows,
                areas=self.areas if is_upright else None,
                order=order,
                groups=groups[:count],
                group_count=group_count,
                gts=sparse.index_for(kind, self.gts, count, by_group, group_count, gt_areas),
                gt_groups=groups[count:],
                crowd=self.crowd,
                ignored=self.gt_ignored,
                thresholds=np.minimum(thresholds, 1 - 1e-10),
                most=most,
                as_voc=as_voc,
            )
        )
