"""Weighted boxes fusion."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fastiou._arguments import per_box
from fastiou._arguments.classes import comparable
from fastiou._arguments.inputs import Inputs
from fastiou._arguments.options import choose, items_of, number, per_image, positive_number, require_shape
from fastiou._drivers import rowwise
from fastiou._drivers.suppression import Candidates
from fastiou._formulas.shapes.upright import UPRIGHT
from fastiou._runtime import torch_state
from fastiou._runtime.types import Array, Data, Out
from fastiou.suppression.detections import Detections

_SCORE_RULES = {rule: rule for rule in ("avg", "max", "box_and_model_avg", "absent_model_aware_avg")}


def _cluster_scores(rule: str, cluster: Array, first: Array, scores: Array, model: Array, weights: Array) -> Array:
    """`cluster`, the weighted `scores` and `model` are by member, best first. `first` is each cluster's best."""
    if rule == "max":
        return scores[first] / weights.max()
    totals = np.bincount(cluster, scores)
    if rule == "avg":
        members = np.bincount(cluster)
        return totals / members * np.minimum(members, len(weights)) / weights.sum()
    member_weight = np.bincount(cluster, weights[model])
    seen_in, seen_model = np.divmod(np.unique(cluster * len(weights) + model), len(weights))
    present_weight = np.bincount(seen_in, weights[seen_model])
    if rule == "box_and_model_avg":
        return totals / member_weight * present_weight / weights.sum()
    return totals / (member_weight + (weights.sum() - present_weight))


@torch_state.untraced
def fuse_boxes(
    boxes: Sequence[Data[Out]] | Data[Out],
    scores: Sequence[Data[Out]] | Data[Out],
    classes: Sequence[Data[Out]] | Data[Out] | None = None,
    *,
    weights: Sequence[float] | None = None,
    iou_threshold: float = 0.55,
    score_threshold: float | None = None,
    score_rule: str = "avg",
    fmt: str = "xyxy",
    inverted: str = "raise",
) -> Detections[Out]:
    """Fuse several models' detections of one image (Solovyev et al., 2021), in any unit of length.

    By falling score × model weight, each box joins the cluster of its class whose fused box it overlaps most,
    if that IoU is above `iou_threshold`. A fused box is the mean of its members under those weighted scores.
    `indices` counts through the models' boxes end to end. Tensors from any device are copied to the CPU and
    back, detached.

    Args:
        boxes, scores, classes: One array for each model. Scores must not be negative.
        weights: One for each model.
        score_threshold: Only raw scores above it take part.
        score_rule: `avg` is the members' mean, lowered where there are fewer members than models. The others
            are `max`, `box_and_model_avg` and `absent_model_aware_avg`, as in ensemble-boxes.
            No fused score exceeds its best member's.

    >>> fused = fastiou.fuse_boxes([[[0, 0, 10, 10]], [[2, 0, 12, 10]]], [[0.75], [0.25]])
    >>> fused.boxes, fused.scores
    (array([[ 0.5,  0. , 10.5, 10. ]]), array([0.5]))
    """
    inputs, rule = Inputs(fmt, inverted), choose("score_rule", score_rule, _SCORE_RULES)
    require_shape("fuse_boxes", inputs.fmt, UPRIGHT)
    threshold = number("iou_threshold", iou_threshold, 0, 1)
    sets = inputs.box_sets(**{f"boxes[{i}]": part for i, part in enumerate(per_image("boxes", boxes, None, "model"))})
    if not sets:
        raise ValueError("boxes must hold one array for each model, and at least one model")
    given: Any = [1] * len(sets) if weights is None else items_of("weights", weights, len(sets))
    model_weights = np.array([positive_number("weights", weight) for weight in given])

    raw, passing, dtypes = [], [], []
    for i, part in enumerate(items_of("scores", scores, len(sets))):
        name, owner = f"scores[{i}]", f"boxes[{i}]"
        values = per_box.column(inputs, part, name, len(sets[i]), owner)
        taking_part = np.ones(len(values), bool)
        if score_threshold is not None:
            taking_part = ~(values <= per_box.score_threshold("score_threshold", score_threshold, part, values))
        raw.append(per_box.non_negative(inputs, np.where(taking_part, values, 0), name, len(values), owner))
        passing.append(taking_part)
        dtypes += [per_box.floats(values).dtype] if len(values) else []
    corners, model = np.concatenate(sets), np.repeat(np.arange(len(sets)), [len(part) for part in sets])
    labels = np.zeros(len(corners), np.int64)
    if classes is not None:
        parts = enumerate(items_of("classes", classes, len(sets)))
        labels = comparable(inputs, *[(part, f"classes[{i}]", len(sets[i]), f"boxes[{i}]") for i, part in parts])[0]

    unweighted, kernels = np.concatenate(raw), inputs.kernels
    weighted = unweighted * model_weights[model]
    order = per_box.ranking(np.where(np.concatenate(passing), weighted, -1), -1)
    candidates = Candidates(corners, labels, order)
    cluster, first, fused = kernels.fuse(
        iou=inputs.kind("iou"),
        threshold=threshold,
        boxes=corners.take(order, 0),
        weights=weighted[order],
        classes=candidates.ids,
        class_count=candidates.class_count,
    )
    totals = _cluster_scores(rule, cluster, first, weighted[order], model[order], model_weights)
    # Several boxes from one heavy model would lift the mean above all of them.
    ceilings = np.zeros(len(first))
    np.maximum.at(ceilings, cluster, unweighted[order])
    totals = np.minimum(totals, ceilings).astype(np.result_type(*dtypes) if dtypes else inputs.dtype)
    best = per_box.ranking(totals)
    leaders = order[first[best]]
    return inputs.outputs(
        Detections, rowwise.in_call_format(inputs, fused.take(best, 0)), totals[best], labels[leaders], leaders
    )
