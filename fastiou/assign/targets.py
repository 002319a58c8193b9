"""From a match to the arrays that a loss takes."""

import sys
from collections.abc import Sequence
from typing import Any, Generic, NamedTuple

import numpy as np

from fastiou._arguments import per_box
from fastiou._arguments.coder_options import CoderOptions, MmrotateOptions
from fastiou._arguments.inputs import Inputs
from fastiou._arguments.named_fields import POINT_FIELDS
from fastiou._arguments.options import choose, integer, items_of, number
from fastiou._drivers import rowwise
from fastiou._formulas.shapes import FORMATS, XYXY
from fastiou._formulas.shapes.quad import QUAD
from fastiou._formulas.shapes.rotated import ROTATED
from fastiou._formulas.shapes.upright import UPRIGHT
from fastiou._runtime import torch_state
from fastiou._runtime.types import Data, Out
from fastiou.anchors import Anchors, checked_level_sizes
from fastiou.assign.match import BACKGROUND, read_gt_index
from fastiou.grids import Points, coordinates

_CODERS = {"deltas": "encode_deltas", "distances": "encode_distances", "boxes": None}


class Targets(NamedTuple, Generic[Out]):
    """What each anchor is to predict."""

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
        for size in checked_level_sizes(level_sizes, len(arrays[0])):
            labels, boxes, positive = (array[start : start + size] for array in arrays)
            parts.append(Targets(labels, boxes, positive, int(positive.sum())))
            start += size
        return parts


class Sample(NamedTuple, Generic[Out]):
    """The ascending int64 indices of the anchors drawn."""

    positive: Out
    negative: Out


@torch_state.untraced
def assign_targets(
    match: tuple[Data[Out], ...],
    anchors: Anchors | Points | Data[Out],
    gt_boxes: Data[Out],
    gt_labels: Data[Out],
    *,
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

    >>> anchors, gts = [[0, 0, 10, 10], [20, 0, 30, 10]], [[1, 0, 11, 10]]
    >>> targets = fastiou.assign_targets(fastiou.match_anchors(anchors, gts), anchors, gts, [7])
    >>> targets.labels, targets.boxes[0], targets.num_positive
    (array([ 7, -1]), array([0.1, 0. , 0. , 0. ]), 1)
    """
    inputs = Inputs(fmt, inverted)
    background = integer("background", background, -(2**63))
    gt_index = read_gt_index(inputs, match)
    given = coordinates(anchors)
    on_points = isinstance(anchors, Points)
    if not isinstance(anchors, (Anchors, Points)) and inputs.fmt.shape in (UPRIGHT, ROTATED):
        on_points = inputs.array(given, "anchors").shape[-1:] == (2,)
    admitted = inputs.admit_rows(given, "anchors", 2, POINT_FIELDS) if on_points else inputs.admit(given, "anchors")
    inputs.one_set(admitted, "anchors")
    truth = inputs.one_set(inputs.admit(gt_boxes, "gt_boxes"), "gt_boxes")
    gts = rowwise.plain_boxes(inputs, truth, "gt_boxes")
    references = (
        per_box.points(inputs, admitted, "anchors") if on_points else rowwise.plain_boxes(inputs, admitted, "anchors")
    )
    classes = per_box.class_ids(inputs, gt_labels, "gt_labels", len(gts), "gt_boxes")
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
    if len(gt_index) != len(references):
        raise ValueError(f"match is for {len(gt_index)} anchors, but anchors has {len(references)} rows")

    positive = gt_index >= 0
    rows = np.flatnonzero(positive)
    matched = gt_index[rows]
    if matched.max(initial=-1) >= len(gts) or matched.min(initial=0) < 0:
        raise ValueError(f"match refers to gt {matched.max()}, but gt_boxes has {len(gts)} rows")
    if classes.min(initial=0) < 0:
        in_use = np.bincount(matched, minlength=len(gts)) > 0
        per_box.refuse(
            "gt_labels", classes, in_use & (classes < 0), "not be negative for a matched gt (drop padding first)"
        )
    labels = gt_index.astype(np.int64)
    if background != BACKGROUND:
        if (classes[matched] == background).any():
            raise ValueError(
                f"a matched gt has the label {background}, which is also background, so the two could not be told "
                "apart. Shift gt_labels, or pass another background."
            )
        np.copyto(labels, background, where=gt_index == BACKGROUND)
    labels[rows] = classes[matched]

    mmrotate = MmrotateOptions(angle_range, norm_factor, edge_swap, proj_xy)
    if chosen is None:
        encoded = rowwise.chosen_boxes(inputs, truth, gts, matched)
    else:
        options, bases = CoderOptions(chosen, weights, None, rule, mmrotate), references.take(rows, 0)
        encoder = options.coder(inputs.fmt)
        if encoder.on_points and not on_points:
            centred = rowwise.converted(bases, XYXY, FORMATS["cxcywh"]) if encoder.shape is UPRIGHT else bases
            bases = centred[:, :2].copy()
        encoded = rowwise.coded(
            encoder, gts.take(matched, 0), bases, options.settings(encoder), ("gt_boxes", "anchors")
        )
    boxes = np.zeros((len(gt_index), encoded.shape[1]), inputs.dtype)
    boxes[rows] = encoded
    return Targets(inputs.output(labels), inputs.output(boxes), inputs.output(positive), len(rows))


def _generator(rng: Any, on_tensors: bool) -> "np.random.Generator":
    torch: Any = sys.modules.get("torch")
    if on_tensors if rng is None else isinstance(rng, getattr(torch, "Generator", ())):
        rng = torch.randint(2**62, (2,), generator=rng, device="cpu" if rng is None else rng.device).tolist()
    elif rng is not None and not isinstance(rng, np.random.Generator):
        rng = integer("rng, unless it is a Generator,", rng)
    return np.random.default_rng(rng)


@torch_state.untraced
def sample_anchors(
    match: tuple[Data[Out], ...],
    *,
    size: int = 256,
    positive_fraction: float = 0.5,
    rng: Any = None,
) -> Sample[Out]:
    """Draw up to ⌊size × positive_fraction⌋ positives, and background anchors to make up `size`.

    `rng` is a seed, or a `Generator` of NumPy or torch. With None, a match of tensors draws from torch's global
    generator, which `torch.manual_seed` fixes, and a match of arrays takes fresh entropy from the system. Either
    way, loader workers draw differently. Tensors from any device are copied to the CPU and back.

    >>> match = fastiou.match_anchors([[0, 0, 10, 10], [20, 0, 30, 10]], [[0, 0, 10, 9]])
    >>> fastiou.sample_anchors(match, size=2, rng=0)
    Sample(positive=array([0]), negative=array([1]))
    """
    inputs, size = Inputs(), integer("size", size)
    most_positives = int(size * number("positive_fraction", positive_fraction, 0, 1))
    gt_index = read_gt_index(inputs, match)
    generator = _generator(rng, on_tensors=inputs.device is not None)

    def draw(population: int, most: int) -> Any:
        return np.sort(generator.choice(population, min(population, most), replace=False, shuffle=False))

    # Nearly every anchor is background, so the others are listed, and the draw steps over them.
    others = np.flatnonzero(gt_index != BACKGROUND)
    positives = others[gt_index[others] >= 0]
    positives = positives[draw(len(positives), most_positives)]
    ranks = draw(len(gt_index) - len(others), size - len(positives))
    negatives = ranks + np.searchsorted(others - np.arange(len(others)), ranks, side="right")
    return inputs.outputs(Sample, positives, negatives)
