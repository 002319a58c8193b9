"""DETR's set matching."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fastiou._arguments import per_box
from fastiou._arguments.inputs import Inputs
from fastiou._arguments.options import (
    choose,
    finite,
    is_sequence,
    items_of,
    number,
    per_image,
    positive_number,
    require_shape,
)
from fastiou._arguments.transfers import fetched
from fastiou._backends.cython import common
from fastiou._drivers.batches import LabelledBatch
from fastiou._drivers.ground_truth import GroundTruth
from fastiou._formulas.shapes.upright import UPRIGHT
from fastiou._runtime import imports, machine, torch_state
from fastiou._runtime.types import Array, Data, Out
from fastiou.matching.tracks import Matches


class _Cost(NamedTuple):
    focal: bool
    alpha: float
    gamma: float
    class_weight: float
    l1_weight: float
    giou_weight: float

    def of_classes(self, logits: Array, labels: Array) -> Array:
        """Shape (gts, queries), and NaN for a query whose logits give no probabilities."""
        chosen = logits.T[labels]
        if self.focal:
            probability = 1 / (1 + np.exp(-chosen))
            hit = self.alpha * (1 - probability) ** self.gamma * np.log(probability + 1e-12)
            miss = (1 - self.alpha) * probability**self.gamma * np.log(1 - probability + 1e-12)
            return self.class_weight * (miss - hit) + 0 * chosen
        totals = np.exp(logits).sum(axis=1)
        if not (totals.min() > 1e-20 and totals.max() < 1e30):  # only then is the usual shift worth a pass
            peaks = logits.max(axis=1)
            chosen, totals = chosen - peaks, np.exp(logits - peaks[:, None]).sum(axis=1)
        return np.exp(chosen) * (-self.class_weight / totals)


def _match_image(
    inputs: Inputs, cost: _Cost, queries: Array, logits: Array, gts: GroundTruth, labels: Array, size: Any
) -> Array:
    """Each query's gt, or -1."""
    partners = np.full(len(queries), -1, np.int64)
    if len(queries) == 0 or len(labels) == 0:
        return partners
    machine.require_memory(len(queries) * len(labels) * 48, "The costs of one image", "Use fewer queries or gts.")
    costs = np.ascontiguousarray(cost.of_classes(logits, labels), inputs.dtype)
    height, width = size
    inputs.kernels.add_query_costs(
        giou=inputs.kind("giou"),
        costs=costs,
        queries=queries,
        gts=gts.rows,
        x_weight=cost.l1_weight / width,
        y_weight=cost.l1_weight / height,
        giou_weight=cost.giou_weight,
    )
    usable = np.isfinite(costs).all(axis=0)
    sound_boxes = inputs.kernels.usable_corners(queries)
    candidates = np.flatnonzero(usable if sound_boxes is None else usable & sound_boxes)
    solve = imports.load("scipy.optimize").linear_sum_assignment
    rows, cols = solve(costs if len(candidates) == len(queries) else costs[:, candidates])
    partners[candidates[cols]] = rows if gts.indices is None else gts.indices[rows]
    return partners


def _require_normalised(gts: GroundTruth) -> None:
    if len(gts.rows) > 0 and (largest := np.abs(gts.rows).max()) > 2:
        raise ValueError(
            f"gt_boxes reaches {largest:g}, so it looks like pixels, but without image_size the L1 cost takes boxes "
            "as normalised. Pass image_size=(height, width), or (1, 1) if they are normalised."
        )


@torch_state.untraced
def match_queries(
    pred_boxes: Data[Out],
    pred_logits: Data[Out],
    gt_boxes: Sequence[Data[Out]] | Data[Out],
    gt_labels: Sequence[Data[Out]] | Data[Out],
    *,
    gt_valid: Data[Out] | None = None,
    class_cost: str = "softmax",
    class_weight: float = 1.0,
    l1_weight: float = 5.0,
    giou_weight: float = 2.0,
    alpha: float = 0.25,
    gamma: float = 2.0,
    image_size: Sequence[Any] | Array | None = None,
    fmt: str = "xyxy",
    inverted: str = "raise",
    workers: int | None = None,
) -> list[Matches[Out]]:
    """Match each image's queries to its gts at the least class + L1 + GIoU cost. Pairs are (query, gt).

    DETR's own boxes need `fmt="cxcywh"`. Predicted boxes are clamped, and a query whose box or cost is not
    finite stays unmatched. Tensors from any device are copied to the CPU and back, detached.

    Args:
        pred_boxes: (batch, queries, 4).
        pred_logits: (batch, queries, classes), raw.
        gt_boxes, gt_labels: One (G, 4) and one (G,) for each image, where G may differ, or padded arrays.
        class_cost: `softmax` (DETR), or `focal` with `alpha` and `gamma` (Deformable DETR and DINO, which
            use `class_weight=2`).
        image_size: (height, width), for all images or for each. The L1 distance of (cx, cy, w, h) is taken
            after dividing by it. Leave it out only for boxes normalised to [0, 1].
        gt_valid, workers: For a batch, as in `match_anchors`.

    >>> queries, logits = [[[0, 0, 0.2, 0.2], [0.5, 0.5, 0.9, 0.9]]], [[[0, 0], [0, 0]]]
    >>> fastiou.match_queries(queries, logits, [[[0.5, 0.5, 1, 1]]], [[0]])[0].pairs
    array([[1, 0]])
    """
    inputs = Inputs(fmt, inverted)
    require_shape("match_queries", inputs.fmt, UPRIGHT)
    cost = _Cost(
        choose("class_cost", class_cost, {"softmax": False, "focal": True}),
        number("alpha", alpha, 0, 1),
        finite("gamma", gamma, 0),
        finite("class_weight", class_weight, 0),
        finite("l1_weight", l1_weight, 0),
        finite("giou_weight", giou_weight, 0),
    )
    given = pred_boxes, pred_logits, gt_boxes, gt_labels, gt_valid, image_size
    pred_boxes, pred_logits, gt_boxes, gt_labels, gt_valid, image_size = fetched(inputs, *given)
    boxes, logits = inputs.admit(pred_boxes, "pred_boxes"), per_box.floats(inputs.array(pred_logits, "pred_logits"))
    if np.ndim(boxes) != 3 or logits.ndim != 3 or boxes.shape[:2] != logits.shape[:2]:
        raise ValueError(
            "pred_boxes and pred_logits must have shapes (batch, queries, 4) and (batch, queries, classes); got "
            f"{np.shape(boxes)} and {logits.shape}. For one image, add a batch axis."
        )
    per_image("gt_boxes", gt_boxes, len(boxes), "image")
    if len(boxes) == 0:
        return []
    batch = LabelledBatch(inputs, gt_boxes, gt_valid, workers)
    batch.require_size("pred_boxes", len(boxes))
    labels_of, queries = batch.columns(gt_labels, "gt_labels"), inputs.predictions(boxes)
    sizes: Any = (1, 1) if image_size is None else image_size
    if not any(map(is_sequence, items_of("image_size", sizes))):
        sizes = [sizes] * len(boxes)
    sizes = items_of("image_size", sizes, len(boxes))

    def one_image(image: int) -> tuple[Array, ...]:
        gts, size = (
            batch.gts(image),
            [positive_number("image_size", side) for side in items_of("image_size", sizes[image], 2)],
        )
        if image_size is None:
            _require_normalised(gts)
        labels = gts.label_indices(inputs, labels_of[image], logits.shape[2])
        with np.errstate(all="ignore"):  # a diverged query is left out, not warned about
            partners = _match_image(inputs, cost, queries[image], logits[image], gts, labels, size)
        pairs, idle, missed = common.pairs_and_leftovers(partners, gts.count)
        return pairs, idle, missed if gts.valid is None else missed[gts.valid[missed]]

    return batch.records(Matches, one_image, batch.work(logits.shape[1], 10 * logits.shape[2], 100))
