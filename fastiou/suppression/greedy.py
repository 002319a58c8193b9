"""Greedy suppression, and the groups that it forms."""

from typing import Generic, NamedTuple

from fastiou._arguments.options import KindLike
from fastiou._drivers import suppression
from fastiou._runtime.types import Data, Out
from fastiou.suppression.detections import Detections


class Groups(NamedTuple, Generic[Out]):
    """Both are int64."""

    keep: Out
    """As `nms` returns it."""
    group: Out
    """(N,): the kept box that took each box, itself if it was kept, or −1 if its score was too low."""


def nms(
    boxes: Data[Out],
    scores: Data[Out],
    iou_threshold: float = 0.5,
    *,
    classes: Data[Out] | None = None,
    kind: KindLike = "iou",
    beta: float = 1.0,
    score_threshold: float | None = None,
    max_output: int | None = None,
    fmt: str = "xyxy",
    inverted: str = "raise",
    workers: int | None = None,
) -> Out:
    """The int64 indices of the boxes that greedy suppression keeps, best first.

    A box is dropped if its overlap with a better kept box is above `iou_threshold`. The lowest index wins among
    equal scores. Tensors from any device are copied to the CPU and back, detached.

    Args:
        classes: Whole numbers or text. Boxes of different classes never suppress each other.
        kind: Any kind of `pairwise`. With `ioa`, the overlap is the share of the worse box that is covered.
        beta: With `diou`, the overlap is IoU − (ρ²/c²)^beta, as in DIoU-NMS.
        score_threshold: Only scores above it take part.
        max_output: Stop once this many are kept.
        workers: The threads that build the index and share the classes. None uses as many as pay, and -1 every core.

    >>> fastiou.nms([[0, 0, 10, 10], [1, 0, 11, 10], [30, 0, 40, 10]], [0.8, 0.9, 0.6])
    array([1, 2])
    """
    return suppression.nms(
        boxes, scores, iou_threshold, classes, kind, beta, score_threshold, max_output, fmt, inverted, workers
    )


def nms_groups(
    boxes: Data[Out],
    scores: Data[Out],
    iou_threshold: float = 0.5,
    *,
    classes: Data[Out] | None = None,
    kind: KindLike = "iou",
    beta: float = 1.0,
    score_threshold: float | None = None,
    fmt: str = "xyxy",
    inverted: str = "raise",
    workers: int | None = None,
) -> Groups[Out]:
    """`nms`, and which kept box took each suppressed one: the best of those that overlap it enough.

    Tensors from any device are copied to the CPU and back, detached.

    >>> fastiou.nms_groups([[0, 0, 10, 10], [1, 0, 11, 10], [30, 0, 40, 10]], [0.8, 0.9, 0.6])
    Groups(keep=array([1, 2]), group=array([1, 1, 2]))
    """
    return suppression.nms_groups(
        Groups, boxes, scores, iou_threshold, classes, kind, beta, score_threshold, fmt, inverted, workers
    )


def merge_boxes(
    boxes: Data[Out],
    scores: Data[Out],
    iou_threshold: float = 0.5,
    *,
    classes: Data[Out] | None = None,
    kind: KindLike = "ios",
    score_threshold: float | None = None,
    fmt: str = "xyxy",
    inverted: str = "raise",
    workers: int | None = None,
) -> Detections[Out]:
    """Join the pieces that sliced inference finds: each of `nms_groups` becomes its hull, with its best score.

    Tensors from any device are copied to the CPU and back, detached.

    >>> fastiou.merge_boxes([[0, 0, 10, 10], [7, 0, 12, 10]], [0.9, 0.7]).boxes
    array([[ 0.,  0., 12., 10.]])
    """
    return suppression.merge_boxes(
        Detections, boxes, scores, iou_threshold, classes, kind, score_threshold, fmt, inverted, workers
    )
