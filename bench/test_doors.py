"""Every way in, against our own plain float32 call on the same boxes."""

import importlib.util
from functools import partial

import numpy as np
import pytest

import fastiou
import peers
import scenes
from race import OURS, Case, race
from test_matching import detr_batch
from test_overlap import two_sets

# name: (how the boxes arrive, options, the allowed cost on large matrices)
DOORS = {
    "`dets[:, :4]`": (lambda x: np.concatenate([x, x[..., :2]], axis=-1)[..., :4], {}, 1.5),
    "Fortran order": (np.asfortranarray, {}, 1.5),
    **{fmt: (partial(fastiou.convert, src="xyxy", dst=fmt), {"fmt": fmt}, 1.5) for fmt in scenes.FORMATS[1:]},
    "tensors": (peers.tensor, {}, 1.3),
    "float64": (lambda x: x.astype(np.float64), {}, 3),
    "int32": (lambda x: x.astype(np.int32), {}, 0),
    "lists": (np.ndarray.tolist, {}, 0),
}
MATRIX_DOORS = {
    **DOORS,
    "Numba": (np.asarray, {"backend": "numba"}, 1.5),
    '`order="C"`': (np.asarray, {"order": "C"}, 2.5),
}


def pairwise(kind, door, options, a, b):
    return partial(fastiou.pairwise, door(a), door(b), kind, **options)


test_matrix_doors = race(
    Case(
        "Ways into `pairwise`",
        f"{kind} {n:,} × {m:,}, {name}",
        partial(two_sets, n, m),
        {OURS: partial(pairwise, kind, door, options), "plain call": partial(pairwise, kind, np.asarray, {})},
        allowance=allowance if n > 100 else 0,
        tolerance=None,
    )
    for kind, n, m in [("iou", 13, 11), ("iou", 150_001, 7), ("ciou", 1700, 1300)]
    for name, (door, options, allowance) in MATRIX_DOORS.items()
)


def batch_scene():
    return scenes.boxes(256 * 30, 1).reshape(256, 30, 4), scenes.boxes(256 * 9, 2).reshape(256, 9, 4)


test_batches = race(
    [
        Case(
            "Ways into `pairwise`",
            "256 images of 30 × 9, batched",
            batch_scene,
            {
                OURS: partial(pairwise, "iou", np.asarray, {}),
                "a loop of calls": lambda a, b: lambda: list(map(fastiou.pairwise, a, b)),
            },
            allowance=1,
        )
    ]
)


def calls(count):
    """Each public function that takes boxes: (the function, its box arguments, its other arguments)."""
    boxes, scores = scenes.detections(count)
    others, gts, labels = scenes.jittered(boxes), boxes[:7], np.arange(7)
    centres, table = (boxes[:, :2] + boxes[:, 2:]) / 2, np.tile(scores[:, None], 8)
    head = {"points": centres, "pred_scores": table, "gt_labels": labels}
    match, logits = fastiou.match_anchors(boxes, gts), detr_batch(1)[1][:1].repeat(count, axis=1)
    grid = {"shapes": [[(30, 60), (90, 90)]], "image_size": (640, 640), "strides": [8]}
    return {
        "paired": ({"boxes_a": boxes, "boxes_b": others}, {"kind": "ciou"}),
        "best_match": ({"boxes_a": boxes, "boxes_b": gts}, {}),
        "overlapping_pairs": ({"boxes_a": boxes}, {}),
        "area": ({"boxes": boxes}, {}),
        "clip": ({"boxes": boxes}, {"width": 500, "height": 500}),
        "encode_deltas": ({"boxes": boxes, "anchors": others}, {}),
        "decode_deltas": ({"anchors": boxes}, {"deltas": others / 1e4}),
        "encode_distances": ({"boxes": boxes}, {"points": centres}),
        "match_anchors": ({"anchors": boxes, "gt_boxes": gts}, {}),
        "assign_targets": ({"anchors": boxes, "gt_boxes": gts}, {"match": match, "gt_labels": labels}),
        "match_atss": ({"anchors": boxes, "gt_boxes": gts}, {"level_sizes": [count]}),
        "match_simota": ({"pred_boxes": boxes, "gt_boxes": gts}, {**head, "strides": np.full(count, 8)}),
        "match_task_aligned": ({"pred_boxes": boxes, "gt_boxes": gts}, head),
        "match_shapes": ({"gt_boxes": boxes}, grid),
        "match_boxes": ({"boxes_a": boxes, "boxes_b": others}, {"threshold": 0.8}),
        "match_queries": (
            {"pred_boxes": boxes[None], "gt_boxes": gts[None]},
            {"pred_logits": logits, "gt_labels": [labels], "image_size": (640, 640)},
        ),
        "match_detections": ({"boxes": boxes, "gt_boxes": gts}, {"scores": scores}),
        **{name: ({"boxes": boxes}, {"scores": scores}) for name in ("nms", "nms_groups", "merge_boxes", "soft_nms")},
        "fuse_boxes": ({"boxes": boxes[None]}, {"scores": [scores]}),
        "postprocess": ({"boxes": boxes}, {"scores": table}),
        "box_loss": ({"pred": boxes, "target": others}, {}),
        "box_loss_and_grad": ({"pred": boxes, "target": others}, {}),
    }


@pytest.mark.parametrize("name", calls(20))
def test_every_function(results, quick_time, name):
    """One row of the table of costs: this function through each door, small and large."""
    for count in (23, 20_011):
        boxes, others = calls(count)[name]
        times = {}
        for label, (door, options, _) in {"plain": (np.asarray, {}, 0), **DOORS}.items():
            if label != "tensors" or importlib.util.find_spec("torch"):
                arguments = {key: door(value) for key, value in boxes.items()}
                times[label] = quick_time(partial(getattr(fastiou, name), **arguments, **others, **options))
        results.doors[f"`{name}` {count:,}"] = times
