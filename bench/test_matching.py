"""One-to-one matching, against its peers."""

from functools import partial

import numpy as np
from scipy.optimize import linear_sum_assignment

import fastiou
import peers
import scenes
from race import OURS, Case, race

TABLE = "One-to-one matching"


def frames(count):
    """People in a crowd, and where they are detected a frame later."""
    tracks = scenes.boxes(count, 0, np.float64, 110 * count**0.5, (40, 120))
    return tracks, np.random.default_rng(0).permutation(scenes.jittered(tracks, 1, 0.08))


def queue(count):
    """Each box overlaps the next few, so all of them compete in one chain."""
    tracks = np.arange(count)[:, None] * [3.0, 0, 3, 0] + [0, 0, 10, 10]
    return tracks, tracks + np.array([2, 0, 2, 0])


def crowd(count):
    """Unrelated boxes, so dense that nearly all of them are connected."""
    return tuple(scenes.boxes(count, seed, np.float64, 20 * count**0.5, (40, 60)) for seed in (1, 2))


def real_frames():
    (tracks,), (found,) = scenes.images("mot20_01", "gt_")[200:202]
    return tracks.astype(float), found.astype(float)


def bytetrack(tracks, found):
    overlaps, lapjv = peers.need("cython_bbox").bbox_overlaps, peers.need("lap").lapjv
    tracks, found = tracks - [0, 0, 1, 1], found - [0, 0, 1, 1]
    return lambda: lapjv(1 - overlaps(tracks, found), extend_cost=True, cost_limit=0.7)[1], lambda cols: cols[cols >= 0]


TRACKERS = {
    OURS: lambda a, b: (partial(fastiou.match_boxes, a, b), lambda m: m.pairs[:, 1]),
    "cython_bbox + lap": bytetrack,
}


def detr_batch(queries):
    rng = np.random.default_rng(0)
    boxes = fastiou.convert(scenes.boxes(8 * queries) / 1200, "xyxy", "cxcywh").reshape(8, queries, 4)
    gts = [fastiou.convert(scenes.boxes(n, 1) / 1200, "xyxy", "cxcywh") for n in (2, 5, 5, 7, 9, 12, 17, 30)]
    return boxes, rng.normal(-3, 2, (8, queries, 92)).astype("f"), gts, [rng.integers(0, 91, len(part)) for part in gts]


def our_queries(class_cost, *scene):
    call = partial(fastiou.match_queries, *scene, class_cost=class_cost, fmt="cxcywh")
    return call, lambda matches: np.concatenate([match.pairs[:, 1] for match in matches])


def torch_queries(class_cost, boxes, logits, gts, labels):
    """Image by image and only the gts' classes, which is faster than DETR's own cost over the whole batch."""
    torch, ops = peers.need("torch"), peers.need("torchvision.ops")
    images = [list(map(peers.tensor, image)) for image in zip(boxes, logits, gts, labels, strict=True)]

    def match(boxes, logits, gts, labels):
        if class_cost == "softmax":
            cost = -logits.softmax(1)[:, labels]
        else:
            p = logits[:, labels].sigmoid()
            cost = 0.75 * p**2 * (1 - p + 1e-12).log() - 0.25 * (1 - p) ** 2 * (p + 1e-12).log()
        giou = ops.generalized_box_iou(ops.box_convert(boxes, "cxcywh", "xyxy"), ops.box_convert(gts, "cxcywh", "xyxy"))
        return linear_sum_assignment(cost + 5 * torch.cdist(boxes, gts, p=1) - 2 * giou)[1]

    return lambda: [match(*image) for image in images], np.concatenate


def evaluation_scene(count):
    gts, rng = scenes.ground_truth(max(2, count // 7)), np.random.default_rng(0)
    return scenes.jittered(gts[rng.integers(0, len(gts), count)]), rng.random(count), gts


def our_evaluation(boxes, scores, gts):
    call = partial(fastiou.match_detections, boxes, scores, gts, max_detections=None)
    return call, lambda match: match.gt_index[:, np.argsort(-scores)]


def pycocotools(boxes, scores, gts):
    zeros = np.zeros(len(gts), int)
    evaluator = peers.coco_evaluator(boxes, scores, np.zeros(len(boxes), int), gts, zeros, zeros, most=len(boxes))

    def call():
        evaluator.ious[1, 0] = evaluator.computeIoU(1, 0)
        return evaluator.evaluateImg(1, 0, [0, 1e10], len(boxes))

    return call, lambda result: result["dtMatches"] - 1


test_matching = race(
    [
        *[
            Case(TABLE, f"`match_boxes` {n:,}", partial(frames, n), TRACKERS, target)
            for n, target in [(6, 1), (30, 2), (200, 1), (2000, 20)]
        ],
        Case(TABLE, "`match_boxes`, MOT20 frames", real_frames, TRACKERS, 1),
        *[
            Case(
                TABLE,
                f"`match_queries` 8 × {n}, {cost}",
                partial(detr_batch, n),
                {OURS: partial(our_queries, cost), "torch + SciPy": partial(torch_queries, cost)},
                3,
            )
            for n in (100, 900)
            for cost in ("softmax", "focal")
        ],
        *[
            Case(
                TABLE,
                f"`match_detections` {n:,}",
                partial(evaluation_scene, n),
                {OURS: our_evaluation, "pycocotools": pycocotools},
                target,
            )
            for n, target in [(5, 1), (100, 20), (1000, 1)]
        ],
    ]
)
