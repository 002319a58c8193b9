"""From a match to the arrays that a loss takes."""

from collections.abc import Sequence
from typing import Any, Generic, NamedTuple

import numpy as np

from fastiou._arguments import per_box
from fastiou._arguments.coder_options import CoderOptions, MmrotateOptions
from fastiou._arguments.images import first_shape
from fastiou._arguments.inputs import Inputs
from fastiou._arguments.options import choose, integer, items_of, number
from fastiou._arguments.transfers import fetched
from fastiou._drivers import rowwise
from fastiou._drivers.batches import LabelledBatch
from fastiou._formulas.shapes import FORMATS, XYXY
from fastiou._formulas.shapes.quad import QUAD
from fastiou._formulas.shapes.rotated import ROTATED
from fastiou._formulas.shapes.upright import UPRIGHT
from fastiou._runtime import torch_state
from fastiou._runtime.types import Array, Data, Out
from fastiou.anchors import Anchors, checked_level_sizes
from fastiou.assign.match import BACKGROUND, gt_index_of, read_gt_index
from fastiou.grids import Points, coordinates

_CODERS = {"deltas": "encode_deltas", "distances": "encode_distances", "boxes": None}


class Targets(NamedTuple, Generic[Out]):
    """What each anchor is to predict. For a batch, the arrays gain a leading axis, and `num_positive` is the total."""

    labels: Out
    """(N,) int64: the gt's label, the background value, or `IGNORED`."""
    boxes: Out
    """(N, 4), or as wide as the shape's rows: the encoded gt of each positive, and 0 elsewhere."""
    positive: Out
    """(N,) bool."""
    num_positive: int

    def split(self, level_sizes: Sequence[int]) -> "list[Targets[Out]]":
        """One `Targets` for each level, as views. Pass the `level_sizes` of the anchors or points."""
        arrays: Any = self[:3]
        parts, start = [], 0
        for size in checked_level_sizes(level_sizes, arrays[0].shape[-1]):
            level = slice(start, start + size)
            labels, boxes, positive = arrays[0][..., level], arrays[1][..., level, :], arrays[2][..., level]
            parts.append(Targets(labels, boxes, positive, int(positive.sum())))
            start += size
        return parts


def _labels(gt_index: Array, rows: Array, matched: Array, classes: Array, background: int) -> Array:
    """`rows` are the positives, and `matched` their gts."""
    if matched.max(initial=-1) >= len(classes) or matched.min(initial=0) < 0:
        raise ValueError(f"match refers to gt {matched.max()}, but gt_boxes has {len(classes)} rows")
    if classes.min(initial=0) < 0:
        in_use = np.bincount(matched, minlength=len(classes)) > 0
        per_box.refuse("gt_labels", classes, in_use & (classes < 0), "not be negative for a matched gt (mask padding)")
    labels = gt_index.astype(np.int64)
    if background != BACKGROUND:
        if (classes[matched] == background).any():
            raise ValueError(
                f"a matched gt has the label {background}, which is also background, so the two could not be told "
                "apart. Shift gt_labels, or pass another background."
            )
        np.copyto(labels, background, where=gt_index == BACKGROUND)
    labels[rows] = classes[matched]
    return labels


def _coding(inputs: Inputs, coder: str | None, on_points: bool, weights: Sequence[float] | None) -> str | None:
    """The encoding function's name, or None for the gts themselves."""
    usual = "boxes" if inputs.fmt.shape is QUAD else "distances" if on_points else "deltas"
    chosen = choose("coder", usual if coder is None else coder, _CODERS)
    if on_points and chosen == _CODERS["deltas"]:
        raise ValueError("coder='deltas' needs anchor boxes; got points")
    if (
        chosen != _CODERS["deltas"]
        and weights is not None
        and any(number("weights", w) != 1 for w in items_of("weights", weights))
    ):
        raise ValueError("weights apply only to coder='deltas'; leave them out, or pass anchor boxes and that coder")
    return chosen


@torch_state.untraced
def assign_targets(
    match: tuple[Data[Out], ...] | Data[Out],
    anchors: Anchors | Points | Data[Out],
    gt_boxes: Data[Out],
    gt_labels: Data[Out],
    *,
    gt_valid: Data[Out] | None = None,
    coder: str | None = None,
    weights: Sequence[float] | None = None,
    background: int = BACKGROUND,
    rule: str | None = None,
    angle_range: str = "oc",
    norm_factor: float | None = None,
    edge_swap: bool = False,
    proj_xy: bool = False,
    fmt: str = "xyxy",
    inverted: str = "raise",
    workers: int | None = None,
) -> Targets[Out]:
    """Class labels and encoded boxes for every anchor, from any assigner's `Match`.

    Tensors from any device are copied to the CPU and back, detached.

    Args:
        anchors: The anchors or the points (N, 2) that were matched. With quads, points must be `Points`.
        gt_labels: (G,) whole numbers. A matched gt's must not be negative, which would mark padding.
        coder: `deltas` (the default for anchors), `distances` (the default for points; from an anchor's
            centre), or `boxes` for the gt itself in `fmt`, as IoU losses want it. Quads have only `boxes`.
        weights, rule, angle_range, norm_factor, edge_swap, proj_xy: As for `encode_deltas`.
        background: The label of background anchors, such as 0 or the number of classes. No matched gt may have it.
        gt_valid, workers: For a batch, as in `match_anchors`.

    >>> anchors, gts = [[0, 0, 10, 10], [20, 0, 30, 10]], [[1, 0, 11, 10]]
    >>> targets = fastiou.assign_targets(fastiou.match_anchors(anchors, gts), anchors, gts, [7])
    >>> targets.labels, targets.boxes[0], targets.num_positive
    (array([ 7, -1]), array([0.1, 0. , 0. , 0. ]), 1)
    """
    inputs, background = Inputs(fmt, inverted), integer("background", background, -(2**63))
    given = gt_index_of(match), coordinates(anchors), gt_boxes, gt_labels, gt_valid
    gt_index, references, gt_boxes, gt_labels, gt_valid = fetched(inputs, *given)
    indices, on_points = read_gt_index(inputs, gt_index), isinstance(anchors, Points)
    if not on_points and inputs.fmt.shape in (UPRIGHT, ROTATED):
        on_points = first_shape(references)[-1:] == (2,)
    batch = LabelledBatch(inputs, gt_boxes, gt_valid, workers)
    sets, labels_of = batch.sets(references, "anchors", on_points), batch.columns(gt_labels, "gt_labels")
    count, chosen = batch.length_of(sets, references, "anchors"), _coding(inputs, coder, on_points, weights)
    batch.require_size("match", None if indices.ndim == 1 else len(indices))
    if indices.shape[-1] != count:
        raise ValueError(f"match is for {indices.shape[-1]} anchors, but anchors has {count} rows")
    read = per_box.points if on_points else rowwise.plain_boxes
    references_of, indices = (
        batch.prepared(lambda own: read(inputs, own, "anchors"), sets),
        indices.reshape(batch.count, count),
    )
    if chosen is not None:
        mmrotate = MmrotateOptions(angle_range, norm_factor, edge_swap, proj_xy)
        options = CoderOptions(chosen, weights, None, rule, mmrotate)
        encoder = options.coder(inputs.fmt)
        settings = options.settings(encoder)

    def encoded(truth: Any, matched: Array, bases: Array) -> Array:
        gts = rowwise.plain_boxes(inputs, truth, "gt_boxes")
        if chosen is None:
            return rowwise.chosen_boxes(inputs, truth, gts, matched)
        if encoder.on_points and not on_points:
            centred = rowwise.converted(bases, XYXY, FORMATS["cxcywh"]) if encoder.shape is UPRIGHT else bases
            bases = centred[:, :2].copy()
        return rowwise.coded(encoder, gts.take(matched, 0), bases, settings, ("gt_boxes", "anchors"))

    def one_image(image: int) -> tuple[Array, ...]:
        gts, positive = batch.gts(image), indices[image] >= 0
        classes = per_box.class_ids(inputs, gts.unmasked(inputs, labels_of[image]), "gt_labels", gts.count, "gt_boxes")
        rows = np.flatnonzero(positive)
        matched = indices[image][rows]
        labels = _labels(indices[image], rows, matched, classes, background)
        if gts.valid is not None and not gts.valid[matched].all():
            raise ValueError("match refers to a gt that gt_valid masks. Give the assigner the same gt_valid.")
        return labels, positive, rows, encoded(gts.admitted, matched, references_of(image).take(rows, 0))

    (labels, positive), parts = batch.run(one_image, 8 * count, [(count, np.int64), (count, bool)])
    boxes = batch.scattered((count, inputs.fmt.width), parts)
    return Targets(inputs.output(labels), boxes, inputs.output(positive), sum(len(rows) for rows, _ in parts))
