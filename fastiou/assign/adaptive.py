"""Assigners that choose each gt's positives for it: ATSS, SimOTA and task-aligned assignment."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar

import numpy as np

from fastiou._arguments import per_box
from fastiou._arguments.inputs import Inputs
from fastiou._arguments.named_fields import POINT_FIELDS
from fastiou._arguments.options import finite, integer, require_shape, switch
from fastiou._drivers import dense, rowwise
from fastiou._formulas.shapes.rotated import ROTATED
from fastiou._formulas.shapes.upright import UPRIGHT
from fastiou._runtime import torch_state
from fastiou._runtime.types import Array, Data, Out
from fastiou.anchors import Anchors, centre_index, checked_level_sizes
from fastiou.assign.match import BACKGROUND, GroundTruth, Match
from fastiou.grids import Points, coordinates

if TYPE_CHECKING:
    from fastiou._backends.cython.interface import Scene

Assigner = TypeVar("Assigner", bound="Scene")


class SoftMatch(NamedTuple, Generic[Out]):
    """The fields of a `Match`, and soft class targets."""

    gt_index: Out
    overlap: Out
    unmatched_gt: Out
    class_targets: Out
    """(N, classes): nonzero only at a positive's class."""


def _length_in_pixels(name: str, given: float | None, default: float, centres: Any, what: str) -> float:
    """A default in pixels would cover a whole image that is normalised."""
    if given is not None:
        return finite(name, given, 0)
    if centres.count > 1 and centres.lies_within(0, 1):
        raise ValueError(
            f"all the {what} lie within [0, 1], so they look normalised, but the default {name} is {default:g} pixels. "
            f"Pass {name} in the unit of the boxes, such as {default:g} / the image's side."
        )
    return default


def _give_nearest(inputs: Inputs, centres: Any, gts: GroundTruth, gt_index: Array, usable: Array | None) -> None:
    """Only background anchors are given away, so no gt loses its own."""
    free = gt_index < 0
    wanting = np.flatnonzero(np.bincount(gt_index[~free], minlength=len(gts.rows)) == 0)
    vacant = free if usable is None else free & usable
    inputs.kernels.give_nearest(points=centres, gts=gts.rows, wanting=wanting, vacant=vacant, gt_index=gt_index)


def _overlaps(inputs: Inputs, kind: str, boxes: Array, gts: GroundTruth, gt_index: Array) -> tuple[Array, Array]:
    """The positives, and each anchor's overlap with its gt."""
    rows = np.flatnonzero(gt_index >= 0)
    overlap = np.zeros(len(boxes), inputs.dtype)
    values = dense.paired_values(inputs.kind(kind), boxes.take(rows, 0), gts.rows.take(gt_index[rows], 0))
    overlap[rows] = np.maximum(values, 0)
    return rows, overlap


@torch_state.untraced
def match_atss(
    anchors: Anchors | Data[Out],
    gt_boxes: Data[Out],
    *,
    topk: int = 9,
    level_sizes: Sequence[int] | None = None,
    margin: float | None = None,
    nearest_fallback: bool = False,
    fmt: str = "xyxy",
    inverted: str = "raise",
) -> Match[Out]:
    """Adaptive training sample selection, by mmdet's rule.

    A gt's candidates are the `topk` anchors of each level whose centres are nearest to its own. Those whose
    IoU reaches the candidates' mean plus standard deviation, and whose centre lies inside the gt, are positive.
    The highest IoU wins a clash. Tensors from any device are copied to the CPU and back, detached.

    Args:
        level_sizes: The number of anchors on each level. Needed unless the `Anchors` were built with them.
        margin: How far inside the gt a centre must lie. Left out, it is mmdet's 0.01, for anchors in pixels.
        nearest_fallback: Give each gt that got nothing the background anchor nearest to its centre.

    >>> anchors = fastiou.grid_anchors(image_size=(64, 64), strides=[8, 16], sizes=[32, 64], ratios=[1])
    >>> match = fastiou.match_atss(anchors, [[9, 10, 41, 43]])
    >>> np.flatnonzero(match.gt_index >= 0)
    array([27, 28, 35])
    """
    inputs, topk = Inputs(fmt, inverted), integer("topk", topk, 1)
    require_shape("match_atss", inputs.fmt, UPRIGHT)
    corners, gt_corners = inputs.box_sets(anchors=anchors, gt_boxes=gt_boxes)
    if isinstance(anchors, Anchors):
        centres = anchors._centre_index(inputs.dtype)
        level_sizes = anchors._level_sizes if level_sizes is None else level_sizes
    else:
        centres = centre_index(corners)
    if level_sizes is None:
        if len(corners) > 1:
            raise ValueError(
                "match_atss picks candidates on each pyramid level, and these anchors could be one level or several. "
                f"Pass level_sizes, such as [{len(corners)}] for one level, or use grid_anchors."
            )
        level_sizes = [len(corners)]
    margin = _length_in_pixels("margin", margin, 0.01, centres, "anchor centres")
    sizes, gts = checked_level_sizes(level_sizes, len(corners)), GroundTruth(gt_corners)
    starts = np.cumsum([0, *filter(None, sizes)], dtype=np.int64)
    gt_index = inputs.kernels.atss(
        iou=inputs.kind("iou"),
        anchors=corners,
        centres=centres,
        level_starts=starts,
        gts=gts.rows,
        topk=min(topk, len(corners)),
        margin=margin,
    )
    if switch("nearest_fallback", nearest_fallback):
        _give_nearest(inputs, centres, gts, gt_index, None)
    return gts.result(inputs, gt_index, _overlaps(inputs, "iou", corners, gts, gt_index)[1])


class _Predictions:
    """The checked arguments of an assigner that reads predictions."""

    def __init__(self, inputs: Inputs, points: Any, boxes: Any, scores: Any, gt_boxes: Any, gt_labels: Any) -> None:
        self.inputs = inputs
        xy = inputs.one_set(inputs.admit_rows(coordinates(points), "points", 2, POINT_FIELDS), "points")
        boxes = inputs.one_set(inputs.admit(boxes, "pred_boxes"), "pred_boxes")
        self.gts = GroundTruth(inputs.box_sets(gt_boxes=gt_boxes)[0])
        self.centres, self.boxes = centre_index(per_box.points(inputs, xy, "points")), inputs.predictions(boxes)
        self.scores = per_box.floats(inputs.array(scores, "pred_scores"))
        if self.scores.shape == (0,):
            self.scores = self.scores.reshape(0, 0)
        if self.scores.ndim != 2 or not len(xy) == len(self.boxes) == len(self.scores):
            raise ValueError(
                f"points, pred_boxes and pred_scores must have shapes (N, 2), (N, {inputs.fmt.width}) and "
                f"(N, classes); got {xy.shape}, {np.shape(boxes)} and {self.scores.shape}"
            )
        classes = self.scores.shape[1] if len(xy) else 2**63
        self.labels = per_box.label_indices(
            inputs, gt_labels, "gt_labels", self.gts.count, "gt_boxes", self.gts.indices, classes
        )
        usable = rowwise.usable_predictions(inputs, boxes, self.boxes, were_clamped=True)
        self.usable = np.ones(len(xy), bool) if usable is None else usable
        if usable is not None:
            self.boxes = np.where(self.usable[:, None], self.boxes, inputs.dtype(0))
        # As unsigned integers, the floats in [0, 1] are the smallest, so one pass clears the usual case.
        bits = f"u{self.scores.itemsize}"
        if self.scores.view(bits).max(initial=0) > np.ones(1, self.scores.dtype).view(bits)[0]:
            is_finite = np.isfinite(self.scores)
            outside = is_finite & ((self.scores < 0) | (self.scores > 1))
            per_box.refuse("pred_scores", self.scores, outside, "be probabilities in [0, 1], not logits")
            self.usable &= is_finite.all(axis=1)

    def assign(
        self, assigner: type[Assigner], kind: str, nearest_fallback: bool, run: Callable[[Assigner], Array]
    ) -> Array:
        nearest_fallback = switch("nearest_fallback", nearest_fallback)
        if len(self.boxes) == 0 or len(self.labels) == 0:
            return np.full(len(self.boxes), BACKGROUND, np.int64)
        scene = assigner(
            kind=self.inputs.kind(kind),
            points=self.centres,
            predicted=self.boxes,
            scores=self.scores,
            usable=self.usable,
            gts=self.gts.rows,
            labels=self.labels,
        )
        gt_index = run(scene)
        if nearest_fallback:
            _give_nearest(self.inputs, self.centres, self.gts, gt_index, self.usable)
        return gt_index


@torch_state.untraced
def match_simota(
    points: Points | Data[Out],
    pred_boxes: Data[Out],
    pred_scores: Data[Out],
    gt_boxes: Data[Out],
    gt_labels: Data[Out],
    *,
    strides: Data[Out] | None = None,
    center_radius: float = 2.5,
    topk: int = 10,
    iou_weight: float = 3.0,
    nearest_fallback: bool = False,
    fmt: str = "xyxy",
    inverted: str = "raise",
) -> Match[Out]:
    """YOLOX's SimOTA, by mmdet's rule.

    Each gt takes its k cheapest points, where k is the sum of its `topk` largest IoUs. The cost is the class
    cross-entropy − `iou_weight` × ln IoU, plus 1e5 unless the point lies both in the gt and within
    `center_radius` strides of its centre. The cheapest gt wins a clash. Predicted boxes are clamped, and
    non-finite predictions are never chosen. Tensors from any device are copied to the CPU and back, detached.

    Args:
        points: From `grid_points`, or (N, 2) in pixels together with `strides`: (N,), or (N, 2) for x and y.
        pred_boxes: (N, 4), decoded.
        pred_scores: (N, classes) probabilities. For YOLOX, √(σ(class) × σ(objectness)).
        nearest_fallback: Give each gt that got nothing the background point nearest to its centre.

    >>> points = fastiou.grid_points(image_size=(8, 16), strides=[8])
    >>> boxes = [[0, 0, 8, 8], [8, 0, 16, 8]]
    >>> fastiou.match_simota(points, boxes, [[0.9], [0.2]], [[1, 0, 8, 8]], [0]).gt_index
    array([ 0, -1])
    """
    inputs = Inputs(fmt, inverted)
    require_shape("match_simota", inputs.fmt, UPRIGHT)
    scene = _Predictions(inputs, points, pred_boxes, pred_scores, gt_boxes, gt_labels)
    if strides is None and not isinstance(points, Points):
        raise TypeError("match_simota needs strides, one for each point, unless the points come from grid_points")
    given: Any = points.strides if strides is None and isinstance(points, Points) else strides
    given, count = inputs.array(given, "strides"), len(scene.boxes)
    by_axis = given.T if given.shape == (count, 2) else [given, given]
    steps = np.column_stack([per_box.non_negative(inputs, part, "strides", count, "points") for part in by_axis])
    radius, weight = finite("center_radius", center_radius, 0), finite("iou_weight", iou_weight, 0)
    steps, topk = steps.astype(inputs.dtype), min(integer("topk", topk, 1), count)
    gt_index = scene.assign(
        inputs.kernels.SimOTA,
        "iou",
        nearest_fallback,
        lambda kernel: kernel.assign(strides=steps, radius=radius, topk=topk, iou_weight=weight),
    )
    return scene.gts.result(inputs, gt_index, _overlaps(inputs, "iou", scene.boxes, scene.gts, gt_index)[1])


@torch_state.untraced
def match_task_aligned(
    points: Points | Data[Out],
    pred_boxes: Data[Out],
    pred_scores: Data[Out],
    gt_boxes: Data[Out],
    gt_labels: Data[Out],
    *,
    topk: int = 10,
    alpha: float = 0.5,
    beta: float = 6.0,
    min_size: float | None = None,
    nearest_fallback: bool = False,
    fmt: str = "xyxy",
    inverted: str = "raise",
) -> SoftMatch[Out]:
    """Task-aligned assignment, by the rule and the settings that ultralytics trains with.

    Each gt takes the `topk` points inside it with the highest score^`alpha` × CIoU^`beta`, with CIoU clamped
    at 0. The highest CIoU wins a clash. Predicted boxes are clamped, and non-finite predictions are never
    chosen. Rotated boxes use ProbIoU, and a point on a gt's edge is inside. Tensors from any device are copied to
    the CPU and back, detached.

    Args:
        points: From `grid_points`, or (N, 2) in pixels.
        pred_boxes: (N, 4), or (N, 5) in a rotated `fmt`, decoded.
        pred_scores: (N, classes) probabilities.
        min_size: For the inside test only, shorter gt sides are widened to this. Left out, it is 16, for points
            in pixels. ultralytics 8.4.190 uses its second stride, and 8.3 uses 0.
        nearest_fallback: Give each gt that got nothing the background point nearest to its centre.

    >>> boxes = [[0, 0, 20, 20], [20, 0, 40, 20]]
    >>> match = fastiou.match_task_aligned([[10, 10], [30, 10]], boxes, [[0.9], [0.2]], [[0, 0, 20, 20]], [0])
    >>> match.gt_index, match.class_targets.round(3).tolist()
    (array([ 0, -1]), [[1.0], [0.0]])
    """
    inputs, alpha, beta = Inputs(fmt, inverted), finite("alpha", alpha, 0), finite("beta", beta, 0)
    require_shape("match_task_aligned", inputs.fmt, UPRIGHT, ROTATED)
    scene = _Predictions(inputs, points, pred_boxes, pred_scores, gt_boxes, gt_labels)
    min_size = _length_in_pixels("min_size", min_size, 16.0, scene.centres, "points")
    topk = min(integer("topk", topk, 1), len(scene.boxes))
    kind = "ciou" if inputs.fmt.shape is UPRIGHT else "probiou"
    regions = rowwise.mapped(("widened", inputs.fmt.shape.name), scene.gts.rows, (min_size,))
    gt_index = scene.assign(
        inputs.kernels.TaskAligned,
        kind,
        nearest_fallback,
        lambda kernel: kernel.assign(regions=regions, topk=topk, alpha=alpha, beta=beta),
    )
    rows, overlap = _overlaps(inputs, kind, scene.boxes, scene.gts, gt_index)

    # Rescale each gt's metrics, so that its best point's target is its best overlap.
    matched, overlaps = gt_index[rows], overlap[rows].astype(np.float64)
    labels = scene.labels[matched]
    metrics = scene.scores[rows, labels].astype(np.float64) ** alpha * overlaps**beta
    best_metric, best_overlap = np.zeros((2, len(scene.labels)))
    np.maximum.at(best_metric, matched, metrics)
    np.maximum.at(best_overlap, matched, overlaps)
    class_targets = np.zeros(scene.scores.shape, inputs.dtype)
    class_targets[rows, labels] = metrics * (best_overlap / (best_metric + 1e-9))[matched]
    return scene.gts.result(inputs, gt_index, overlap, class_targets, record=SoftMatch)
