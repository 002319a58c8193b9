"""What the assigners share that choose each gt's positives for it: ATSS, SimOTA and task-aligned assignment."""

from typing import Any

import numpy as np

from fastiou._arguments.inputs import Inputs
from fastiou._arguments.options import finite
from fastiou._drivers import dense
from fastiou._drivers.ground_truth import GroundTruth
from fastiou._runtime.types import Array


def length_in_pixels(name: str, given: float | None, default: float, centres: Any, what: str) -> float:
    """A default in pixels would cover a whole image that is normalised."""
    if given is not None:
        return finite(name, given, 0)
    if centres.count > 1 and centres.lies_within(0, 1):
        raise ValueError(
            f"all the {what} lie within [0, 1], so they look normalised, but the default {name} is {default:g} pixels. "
            f"Pass {name} in the unit of the boxes, such as {default:g} / the image's side."
        )
    return default


def give_nearest(inputs: Inputs, centres: Any, gts: GroundTruth, gt_index: Array, usable: Array | None) -> None:
    """Only background anchors are given away, so no gt loses its own."""
    free = gt_index < 0
    wanting = np.flatnonzero(np.bincount(gt_index[~free], minlength=len(gts.rows)) == 0)
    vacant = free if usable is None else free & usable
    inputs.kernels.give_nearest(points=centres, gts=gts.rows, wanting=wanting, vacant=vacant, gt_index=gt_index)


def positives_and_overlaps(
    inputs: Inputs, kind: str, boxes: Array, gts: GroundTruth, gt_index: Array
) -> tuple[Array, Array]:
    """The positives, and each anchor's overlap with its gt."""
    rows = np.flatnonzero(gt_index >= 0)
    overlap = np.zeros(len(boxes), inputs.dtype)
    values = dense.paired_values(inputs.kind(kind), boxes.take(rows, 0), gts.rows.take(gt_index[rows], 0))
    overlap[rows] = np.maximum(values, 0)
    return rows, overlap
