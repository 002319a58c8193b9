"""What every kind of suppression starts from and ends with."""

from typing import Any, Generic, NamedTuple

from fastiou import _columns
from fastiou._inputs import Inputs
from fastiou._options import KINDS, choose, integer, overlap_threshold, positive_number
from fastiou._records import Kind
from fastiou._types import Array, Out


class Detections(NamedTuple, Generic[Out]):
    """Final detections, best first."""

    boxes: Out
    """(K, 4), in the call's `fmt`."""
    scores: Out
    classes: Out
    """int64, and all 0 where no classes were given."""
    indices: Out
    """int64: the input row that each comes from. For a merged or fused box, its best member's."""


class Candidates(NamedTuple):
    """Checked boxes, with `order` from best to worst. `ids` are dense class numbers in that order, or None."""

    corners: Array
    scores: Array
    classes: Array | None
    order: Array
    ids: Array | None
    class_count: int
    floor: float | None  # the score threshold, in the precision of the scores


class Criterion(NamedTuple):
    kind: Kind
    threshold: float
    beta: float


def ranked(kernels: Any, corners: Array, scores: Array, classes: Array | None, order: Array,
           floor: float | None = None) -> Candidates:
    ids, class_count = (None, 1) if classes is None else kernels.dense_ids(classes.take(order))
    return Candidates(corners, scores, classes, order, ids, class_count, floor)


def read_candidates(inputs: Inputs, boxes: Any, scores: Any, classes: Any, score_threshold: Any) -> Candidates:
    (corners,) = inputs.box_sets(boxes=boxes)
    values, floor = _columns.column(inputs, scores, "scores", len(corners), "boxes"), None
    if score_threshold is not None:
        floor = _columns.score_threshold("score_threshold", score_threshold, scores, values)
    if classes is not None:
        classes = _columns.class_ids(inputs, classes, "classes", len(corners), "boxes")
    return ranked(inputs.kernels, corners, values, classes, _columns.ranking(values, floor), floor)


def read_criterion(kind: str, iou_threshold: float, beta: float = 1.0) -> Criterion:
    chosen = choose("kind", kind, KINDS)
    threshold = overlap_threshold("iou_threshold", iou_threshold, chosen)
    if positive_number("beta", beta) == 1:
        return Criterion(chosen, threshold, 1.0)
    if chosen is not KINDS["diou"]:
        raise ValueError(f"beta applies only to kind='diou'; got kind={kind!r}")
    return Criterion(KINDS["iou"], threshold, float(beta))  # IoU finds the pairs that the power then decides


def read_cap(name: str, cap: int | None) -> int:
    return 2**62 if cap is None else integer(name, cap)


def suppress(kernels: Any, candidates: Candidates, criterion: Criterion, most: int = 2**62,
             algorithm: str | None = None) -> tuple[Array, Array]:
    """The kept indices, and for each rank the rank of the box that took it."""
    corners, _, _, order, ids, class_count, _ = candidates
    kind, threshold, beta = criterion
    return kernels.suppress(kind, corners, order, ids, class_count, threshold, beta, most, algorithm)
