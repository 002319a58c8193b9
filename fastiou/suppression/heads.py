"""From a detection head's raw output to final detections."""

from typing import Any

import numpy as np

from fastiou._arguments import per_box
from fastiou._arguments.inputs import Inputs
from fastiou._arguments.options import KindLike, read_format, require_related, switch
from fastiou._drivers import rowwise
from fastiou._drivers.batches import Batch
from fastiou._drivers.heads import Head
from fastiou._drivers.suppression import Candidates, read_cap, read_criterion
from fastiou._runtime import torch_state
from fastiou._runtime.types import Array, Data
from fastiou.suppression.detections import Detections


@torch_state.untraced
def postprocess(
    boxes: Data[Any],
    scores: Data[Any],
    *,
    objectness: Data[Any] | None = None,
    logits: bool = False,
    only_classes: Data[Any] | None = None,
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
    out_fmt: str | None = None,
    inverted: str = "clamp",
    workers: int | None = None,
) -> Any:
    """Threshold, cap and suppress a head's output. Returns `Detections`, or a list of them for a batch.

    A YOLO head (4 + classes, N) goes in as two transposed views, `head[:4].T` and `head[4:].T`, with
    `fmt="cxcywh"`. Inverted boxes are always clamped, and non-finite boxes and scores are left out.
    Of tensors on a device, only the candidates are fetched.

    Args:
        boxes: (N, 4) or (batch, N, 4), decoded, or as wide as `fmt`'s rows.
        scores: (N, classes) or (batch, N, classes). One image of one class may be (N,).
        objectness: (N,) or (batch, N), by which each box's scores are multiplied, as in YOLOv5 and YOLOX.
        logits: The scores and the objectness each need a sigmoid first.
        only_classes: Candidates of other classes are dropped. As in ultralytics, a box whose best class is one of
            those does not fall back to its next.
        score_threshold: Only scores above it are candidates.
        multi_label: Every class above the threshold is a candidate, not only the box's best.
        class_agnostic: Boxes of different classes suppress each other.
        per_class_boxes: `boxes` has a box for each class, (N, classes, 4), as an R-CNN head gives them.
        max_candidates: Only this many of the best enter suppression.
        max_output: At most this many detections for each image.
        iou_threshold, kind, beta: As for `nms`.
        out_fmt: The format of the boxes that are returned. By default `fmt`.
        workers: The threads that share a batch. None uses as many as pay, and -1 every core.

    >>> found = fastiou.postprocess([[0, 0, 10, 10], [1, 0, 11, 10]], [[0.1, 0.9], [0.1, 0.8]])
    >>> found.scores, found.classes, found.indices
    (array([0.9]), array([1]), array([0]))
    """
    inputs = Inputs(fmt, inverted)
    criterion = read_criterion(inputs, kind, iou_threshold, beta)
    before, after = read_cap("max_candidates", max_candidates), read_cap("max_output", max_output)
    multi_label, class_agnostic = switch("multi_label", multi_label), switch("class_agnostic", class_agnostic)
    destination = inputs.fmt if out_fmt is None else read_format("out_fmt", out_fmt)
    require_related("fmt", inputs.fmt, "out_fmt", destination)
    if only_classes is not None:
        only_classes = inputs.array(only_classes, "only_classes").ravel()
        if only_classes.dtype == bool:
            raise TypeError("only_classes must be class numbers, not a mask")
        only_classes = per_box.class_ids(inputs, only_classes, "only_classes", len(only_classes), "only_classes")
    head = Head(
        inputs, score_threshold, switch("logits", logits), multi_label, switch("per_class_boxes", per_class_boxes)
    )
    shape, candidates_of = head.read(boxes, scores, objectness)

    def one_image(image: int) -> tuple[Array, ...]:
        found = candidates_of(image)
        if only_classes is not None:
            found = found.only(np.isin(found.classes, only_classes))
        prepared = inputs.predictions(found.boxes)
        usable = rowwise.usable_predictions(inputs, found.boxes, prepared, were_clamped=True)
        if usable is not None:
            found, prepared = found.only(usable), prepared[usable]
        order = per_box.best_of(found.scores, before)
        keep = Candidates(prepared, None if class_agnostic else found.classes, order).suppress(criterion, after)[0]
        kept = rowwise.converted(rowwise.chosen_boxes(inputs, found.boxes, prepared, keep), inputs.fmt, destination)
        return kept, found.scores.take(keep), found.classes.take(keep), found.rows.take(keep)

    batch = Batch(inputs, shape[0] if len(shape) == 3 else None, workers, "scores")
    return batch.records(Detections, one_image, 2.5 * shape[-2] * shape[-1])
