"""From a detection head's raw output to final detections."""

from typing import Any

import numpy as np

from fastiou._arguments import per_box
from fastiou._arguments.inputs import Inputs
from fastiou._arguments.options import KindLike, switch
from fastiou._backends.cython.tables import kernels_for
from fastiou._drivers import rowwise
from fastiou._drivers.suppression import Candidates, read_cap, read_criterion
from fastiou._runtime import torch_state
from fastiou._runtime.types import Array, Data
from fastiou.suppression.detections import Detections


def _with_a_contiguous_axis(scores: Array) -> Array:
    return scores if scores.itemsize in scores.strides else np.ascontiguousarray(scores)


def _score_table(scores: Array, box_shape: tuple[int, ...], per_class_boxes: bool) -> Array:
    """(N, classes) or (batch, N, classes)."""
    rows = box_shape[:-1]
    if per_class_boxes:
        if scores.shape != rows or len(rows) not in (2, 3):
            raise ValueError(
                "with per_class_boxes, boxes and scores must have shapes (N, classes, 4) and (N, classes), or a batch "
                f"axis before both; got {box_shape} and {scores.shape}"
            )
        return scores
    if scores.shape == rows and len(rows) > 1:
        raise ValueError(
            f"boxes {box_shape} with scores {scores.shape} could be a box for each class, or a batch with one class. "
            "Pass per_class_boxes=True for the first, or scores[..., None] for the second."
        )
    if rows == (1,) and scores.ndim < 2:
        return scores.reshape(1, scores.size)
    table = scores[..., None] if scores.shape == rows else scores
    if len(rows) > 2 or table.shape[:-1] != rows:
        raise ValueError(
            "boxes and scores must have shapes (N, 4) and (N, classes), or a batch axis before both; got "
            f"{box_shape} and {scores.shape}"
        )
    return table


@torch_state.untraced
def postprocess(
    boxes: Data[Any],
    scores: Data[Any],
    *,
    score_threshold: float | None = 0.25,
    iou_threshold: float = 0.5,
    multi_label: bool = False,
    class_agnostic: bool = False,
    per_class_boxes: bool = False,
    max_candidates: int | None = 30_000,
    max_output: int | None = 300,
    kind: KindLike = "iou",
    beta: float = 1.0,
    fmt: str = "xyxy",
    inverted: str = "clamp",
) -> Any:
    """Threshold, cap and suppress a head's output. Returns `Detections`, or a list of them for a batch.

    A YOLO head (4 + classes, N) goes in as two transposed views, `head[:4].T` and `head[4:].T`, with
    `fmt="cxcywh"`. Inverted boxes are always clamped, and non-finite boxes and scores are left out.
    Tensors from any device are copied to the CPU and back, detached.

    Args:
        boxes: (N, 4) or (batch, N, 4), decoded, or as wide as `fmt`'s rows.
        scores: (N, classes) or (batch, N, classes). One image of one class may be (N,).
        score_threshold: Only scores above it are candidates.
        multi_label: Every class above the threshold is a candidate, not only the box's best.
        class_agnostic: Boxes of different classes suppress each other.
        per_class_boxes: `boxes` has a box for each class, (N, classes, 4), as an R-CNN head gives them.
        max_candidates: Only this many of the best enter suppression.
        max_output: At most this many detections for each image.
        iou_threshold, kind, beta: As for `nms`.

    >>> found = fastiou.postprocess([[0, 0, 10, 10], [1, 0, 11, 10]], [[0.1, 0.9], [0.1, 0.8]])
    >>> found.scores, found.classes, found.indices
    (array([0.9]), array([1]), array([0]))
    """
    inputs = Inputs(fmt, inverted)
    criterion = read_criterion(inputs, kind, iou_threshold, beta)
    before, after = read_cap("max_candidates", max_candidates), read_cap("max_output", max_output)
    multi_label, class_agnostic = switch("multi_label", multi_label), switch("class_agnostic", class_agnostic)
    per_class_boxes = switch("per_class_boxes", per_class_boxes)
    admitted, given = inputs.admit(boxes, "boxes"), inputs.array(scores, "scores")
    floor, shape = -np.inf, np.shape(admitted)
    if score_threshold is not None:
        floor = per_box.score_threshold("score_threshold", score_threshold, scores, given)
    table = per_box.floats(_score_table(given, shape, per_class_boxes))
    if not isinstance(admitted, np.ndarray):
        admitted = rowwise.in_call_format(inputs, inputs.numbers(admitted))

    def one_image(boxes: Any, table: Array) -> Any:
        rows, classes, values = kernels_for(table).candidates(_with_a_contiguous_axis(table), floor, multi_label)
        # Only the candidates' boxes are read: they are usually a small share of a head's.
        boxes = boxes[rows, classes] if per_class_boxes else boxes[rows]
        prepared = inputs.predictions(boxes)
        usable = rowwise.usable_predictions(inputs, boxes, prepared, were_clamped=True)
        if usable is not None:
            rows, classes, values, boxes, prepared = (part[usable] for part in (rows, classes, values, boxes, prepared))
        order = per_box.best_of(values, before)
        keep = Candidates(prepared, None if class_agnostic else classes, order).suppress(criterion, after)[0]
        kept = rowwise.chosen_boxes(inputs, boxes, prepared, keep)
        return inputs.outputs(Detections, kept, values.take(keep), classes.take(keep), rows.take(keep))

    return one_image(admitted, table) if table.ndim == 2 else list(map(one_image, admitted, table))
