"""How well anchors suit a data set, and shapes that suit it better."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fastiou._arguments.data_sets import END_TO_END, FlatBoxes, is_flat
from fastiou._arguments.inputs import Inputs
from fastiou._arguments.options import KindLike, integer, overlap_threshold, require_shape
from fastiou._arguments.randomness import generator_of
from fastiou._arguments.transfers import fetched
from fastiou._drivers import dense, rowwise
from fastiou._formulas.shapes.upright import UPRIGHT
from fastiou._runtime import torch_state
from fastiou._runtime.tables import as_table
from fastiou._runtime.types import Array, Data, Out
from fastiou.anchors import Anchors, tightest_index

_MOST_STEPS = 100


class SizeBand(NamedTuple):
    """The gts whose size is at least `low` and under twice that. A size is a length, √area or ∛volume."""

    low: float
    gts: int
    recall: float
    mean_overlap: float
    mean_positives: float


@dataclass(frozen=True, eq=False, repr=False)
class AnchorReport:
    """The result of `anchor_report`. It prints as a table. Its arrays hold the images' gts end to end."""

    best_overlap: Array
    num_positive: Array
    """The anchors that reach `positive` with this gt and with no other more."""
    recall: float
    """The share of the gts whose best overlap reaches `positive`. Those without area never do."""
    by_size: list[SizeBand]

    def __repr__(self) -> str:
        rows = [(f"{band.low:g} to {2 * band.low:g}" if band.low else "0", *band[1:]) for band in self.by_size]
        total = "all", len(self.best_overlap), self.recall, _mean(self.best_overlap), _mean(self.num_positive)
        return as_table([("size", "gts", "recall", "best overlap", "positives"), *rows, total])


def _mean(values: Array) -> float:
    return float(values.mean(dtype=np.float64)) if len(values) else math.nan


@torch_state.untraced
def anchor_report(
    anchors: Anchors | Data[Any],
    gt_boxes: Data[Any],
    *,
    positive: float = 0.5,
    kind: KindLike = "iou",
    fmt: str = "xyxy",
    inverted: str = "raise",
) -> AnchorReport:
    """What `match_anchors` would give each gt without low-quality promotion, which hides a bad fit.

    `gt_boxes` holds one array an image, scaled as the network sees them.

    >>> fastiou.anchor_report([[0, 0, 16, 16]], [[[0, 0, 16, 20]], [[0, 0, 4, 4]]])
    size      gts  recall  best overlap  positives
    4 to 8      1   0.000         0.062      0.000
    16 to 32    1   1.000         0.800      1.000
    all         2   0.500         0.431      0.500
    """
    inputs = Inputs(fmt, inverted)
    chosen = inputs.kind(kind)
    positive = overlap_threshold("positive", positive, chosen.measure)
    anchors, gt_boxes = fetched(inputs, anchors, gt_boxes)
    if is_flat(gt_boxes, inputs):
        raise ValueError(
            "gt_boxes must hold one array an image, as only the gts of one image compete for anchors. "
            "For one image, pass [gt_boxes]."
        )
    admitted = inputs.one_set(inputs.admit(anchors, "anchors"), "anchors")
    truth = FlatBoxes(inputs, gt_boxes, "gt_boxes", by_image=True)
    gts = inputs.checked(truth.rows, f"gt_boxes{END_TO_END}")
    if isinstance(anchors, Anchors):
        index = anchors._index(inputs.dtype)
    else:
        index = tightest_index(inputs.checked(admitted, "anchors"), chosen.reads_aspect)

    areas = rowwise.areas_of_kernel_rows(gts)
    real = np.flatnonzero(areas)
    owners, floor = truth.image_numbers()[real], np.nextafter(inputs.dtype(positive), inputs.dtype(-np.inf))
    best, counts = np.zeros(len(gts), inputs.dtype), np.zeros(len(gts), np.int64)
    best[real], counts[real] = inputs.kernels.cover(
        kind=chosen, anchors=index, gts=gts[real], firsts=np.searchsorted(owners, owners), floor=floor
    )
    is_covered, lows = (best > floor) & (areas > 0) & (index.count > 0), np.zeros(len(gts))
    lows[real] = np.exp2((np.frexp(areas[real])[1] - 1) // inputs.fmt.shape.dimensions)
    bands = [(low, lows == low) for low in np.unique(lows).tolist()]
    by_size = [
        SizeBand(low, int(own.sum()), _mean(is_covered[own]), _mean(best[own]), _mean(counts[own]))
        for low, own in bands
    ]
    return AnchorReport(best, counts, _mean(is_covered), by_size)


def _first_shapes(inputs: Inputs, boxes: Array, count: int, generator: "np.random.Generator") -> Array:
    """k-means++: each is drawn by its squared distance from those before it."""
    chosen: list[int] = []
    distances = np.ones(len(boxes))
    for _ in range(count):
        if not distances.any():
            raise ValueError(f"gt_boxes has only {len(chosen)} different sizes with area, fewer than count={count}")
        chosen.append(generator.choice(len(boxes), p=distances / distances.sum()))
        overlaps = dense.paired_values(inputs.kind("iou"), boxes, boxes[chosen[-1:]])
        distances = np.minimum(distances, (1 - overlaps) ** 2)
    return boxes[chosen]


@torch_state.untraced
def fit_shapes(gt_boxes: Data[Out], count: int, *, rng: Any = 0, fmt: str = "xyxy", inverted: str = "raise") -> Out:
    """(count, 2) widths and heights, by rising area, from k-means on 1 − IoU with the centres aligned.

    `gt_boxes` is flat or one array an image. Those without area are left out. `rng` is as for `sample_anchors`.

    >>> fastiou.fit_shapes([[0, 0, 10, 20], [5, 5, 15, 25], [0, 0, 90, 60]], 2)
    array([[10., 20.],
           [90., 60.]])
    """
    inputs, count = Inputs(fmt, inverted), integer("count", count, 1)
    require_shape("fit_shapes", inputs.fmt, UPRIGHT)
    (gt_boxes,) = fetched(inputs, gt_boxes)
    truth = FlatBoxes(inputs, gt_boxes, "gt_boxes", by_image=not is_flat(gt_boxes, inputs))
    corners = inputs.checked(truth.rows, "gt_boxes" if truth.counts is None else f"gt_boxes{END_TO_END}")
    corners = corners[rowwise.areas_of_kernel_rows(corners) > 0]
    boxes = corners - np.tile(corners[:, :2], 2)
    if count > len(boxes):
        raise ValueError(f"gt_boxes has only {len(boxes)} boxes with area, fewer than count={count}")
    shapes = _first_shapes(inputs, boxes, count, generator_of(rng, on_tensors=inputs.device is not None))

    # A cluster's geometric mean suits IoU, which depends on ratios, but need not raise it, so the best step is kept.
    logarithms, best_fit, best_shapes, before = np.log(boxes[:, 2:].T, dtype=np.float64), -1.0, shapes, np.empty(0)
    for _ in range(_MOST_STEPS):
        owners, overlaps = dense.best_partners(inputs.kind("iou"), boxes, boxes, shapes)
        if (fit := _mean(overlaps)) > best_fit + 1e-12:
            best_fit, best_shapes = fit, shapes.copy()
        if np.array_equal(owners, before):
            break
        before, members = owners, np.bincount(owners, minlength=count)
        sums = np.column_stack([np.bincount(owners, side, count) for side in logarithms])
        shapes[members > 0, 2:] = np.exp(sums[members > 0] / members[members > 0, None])
    return inputs.output(best_shapes[np.argsort(best_shapes[:, 2] * best_shapes[:, 3], kind="stable"), 2:])
