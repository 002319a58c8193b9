"""Every way in, against our own plain float32 call on the same boxes."""

import importlib.util
from functools import partial

import numpy as np
import pytest

import fastiou
import peers
import scenes
from race import OURS, Case, race
from rivals import read_and_fill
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


test_tall_side = race(
    Case(
        "IoU 200,000 × 8, against reading the input and filling the result",
        name,
        lambda door=door: [door(boxes) for boxes in two_sets(200_000, 8)],
        {
            OURS: lambda a, b, options=options: partial(fastiou.pairwise, a, b, **options),
            "read and fill": read_and_fill,
        },
        allowance=1.5,
        tolerance=None,
    )
    for name, (door, options, _) in [("xyxy", (np.asarray, {}, 0)), *list(DOORS.items())[:6]]
)


def test_small_calls_on_tensors(results, quick_time):
    boxes, scores = scenes.detections(12)
    for name, arguments in {
        "pairwise": (boxes, boxes),
        "paired": (boxes, boxes),
        "nms": (boxes, scores),
        "area": (boxes,),
    }.items():
        function = getattr(fastiou, name)
        extra = quick_time(partial(function, *map(peers.tensor, arguments))) - quick_time(partial(function, *arguments))
        results.note(f"`{name}` on 12 boxes: CPU tensors, less arrays", extra * 1e6, " µs", 2)
    torch, tensor = peers.need("torch"), peers.tensor(boxes)
    floor = 2 * quick_time(tensor.numpy) + quick_time(partial(torch.from_numpy, boxes))
    results.note("torch's own `numpy()` twice and `from_numpy` once", floor * 1e6, " µs")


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


def costs(quick_time, function, boxes, others, doors):
    """One row of a table of costs. The first door is the plain call."""
    times = {}
    for label, (door, options, _) in doors.items():
        if label != "tensors" or importlib.util.find_spec("torch"):
            arguments = {key: door(value) for key, value in boxes.items()}
            times[label] = quick_time(partial(function, **arguments, **others | options))
    return times


@pytest.mark.parametrize("name", calls(20))
def test_every_function(results, quick_time, name):
    for count in (23, 20_011):
        row = costs(quick_time, getattr(fastiou, name), *calls(count)[name], {"plain": (np.asarray, {}, 0), **DOORS})
        results.doors["the other functions"][f"`{name}` {count:,}"] = row


# For each shape: its first format, and another.
SHAPES = {
    "cxcywh_rad": "xywh_deg_ccw",
    "xyxyxyxy": "xyxyxyxy",
    "xyzxyz": "cxcyczwhd",
    "lidar": "kitti",
    "segment": "segment_centred",
}


def shape_calls(fmt, count):
    extent = 40 * count**0.5
    boxes, others = (scenes.SHAPE_SCENES[fmt](count, seed, np.float32, extent) for seed in (1, 2))
    scores, gts, rule = scenes.detections(count)[1], others[:7], {"rule": "mmrotate"} if fmt == "cxcywh_rad" else {}
    related = scenes.RELATED[fmt][0]
    batch = {"anchors": boxes, "gt_boxes": others[:20].reshape(4, 5, -1)}
    found = {
        "`pairwise` × 7": (fastiou.pairwise, {"boxes_a": boxes, "boxes_b": gts}, {}),
        "`pairwise` × 7, giou": (fastiou.pairwise, {"boxes_a": boxes, "boxes_b": gts}, {"kind": "giou"}),
        "`paired`": (fastiou.paired, {"boxes_a": boxes, "boxes_b": others}, {}),
        "`best_match` × 7": (fastiou.best_match, {"boxes_a": boxes, "boxes_b": gts}, {}),
        "`overlapping_pairs`": (fastiou.overlapping_pairs, {"boxes_a": boxes}, {}),
        "`area`": (fastiou.area, {"boxes": boxes}, {}),
        "`convert`": (lambda boxes, fmt: fastiou.convert(boxes, fmt, related), {"boxes": boxes}, {}),
        "`nms`": (fastiou.nms, {"boxes": boxes}, {"scores": scores}),
        "`match_anchors` × a batch of 4 × 5": (fastiou.match_anchors, batch, {}),
        "`box_loss_and_grad`": (fastiou.box_loss_and_grad, {"pred": boxes, "target": others}, {}),
    }
    if fmt != "xyxyxyxy":
        found["`encode_deltas`"] = fastiou.encode_deltas, {"boxes": boxes, "anchors": others}, rule
        found["`decode_deltas`"] = fastiou.decode_deltas, {"anchors": boxes}, {"deltas": others / 1e4, **rule}
    return found


@pytest.mark.parametrize("fmt", SHAPES)
def test_every_shape(results, quick_time, fmt):
    doors = {
        "plain": (np.asarray, {}, 0),
        "another format": (partial(fastiou.convert, src=fmt, dst=SHAPES[fmt]), {"fmt": SHAPES[fmt]}, 0),
        "a slice": (lambda x: np.concatenate([x, x[..., :2]], axis=-1)[..., :-2], {}, 0),
        **{label: DOORS[label] for label in ("Fortran order", "tensors", "float64")},
    }
    for count in (23, 20_011):
        for name, (function, boxes, others) in shape_calls(fmt, count).items():
            row = costs(quick_time, function, boxes, {"fmt": fmt, **others}, doors)
            results.doors["the other shapes"][f"`{fmt}` {count:,}: {name}"] = row


@pytest.mark.parametrize("kind", ["eiou", "siou", scenes.NWD], ids=str)
def test_every_measure(results, quick_time, kind):
    for count in (23, 20_011):
        boxes = calls(count)["best_match"][0]
        row = costs(quick_time, fastiou.pairwise, boxes, {"kind": kind}, {"plain": (np.asarray, {}, 0), **DOORS})
        results.doors["the other functions"][f"`pairwise` {count:,} × 7, {kind}"] = row
