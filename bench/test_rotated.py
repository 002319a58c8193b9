"""Rotated boxes and quads against their peers."""

from functools import partial

import numpy as np
import pytest

import fastiou
import peers
import scenes
from race import OURS, Case, race
from rivals import convex_hull_giou, in_degrees
from test_losses import forward_and_backward

RAD, QUAD, TABLE = "cxcywh_rad", "xyxyxyxy", "Rotated boxes and quads"
SPREADS = {"all overlap": {"extent": 44, "sides": (60, 160)}, "1.3% overlap": {}}


def two_sets(height, width, spread):
    return scenes.rotated(height, 1, **SPREADS[spread]), scenes.rotated(width, 2, **SPREADS[spread])


def two_sets_of_quads(*arguments):
    return [fastiou.convert(boxes, RAD, QUAD) for boxes in two_sets(*arguments)]


def ours(kind, fmt):
    return lambda a, b: partial(fastiou.pairwise, a, b, kind, fmt=fmt)


def powerboxes(a, b):
    return partial(peers.need("powerboxes").rotated_iou_distance, in_degrees(a), in_degrees(b)), lambda d: 1 - d


def torchvision(a, b):
    tensors = [peers.tensor(fastiou.convert(boxes, RAD, "cxcywh_deg_ccw")) for boxes in (a, b)]
    return partial(peers.need("torchvision.ops").box_iou, *tensors, fmt="cxcywhr")


def opencv_loop(a, b):
    intersect = peers.need("cv2").intersectConvexConvex
    areas = fastiou.area(a, fmt=QUAD)[:, None] + fastiou.area(b, fmt=QUAD)
    a, b = list(a.reshape(-1, 4, 2)), list(b.reshape(-1, 4, 2))

    def matrix():
        shared = np.array([[intersect(first, second)[0] for second in b] for first in a])
        return shared / (areas - shared)

    return matrix


def shapely_giou(a, b):
    a, b = (peers.need("shapely").polygons(quads.reshape(-1, 4, 2)) for quads in (a, b))
    return partial(convex_hull_giou, a, b)


def probiou(a, b):
    return partial(peers.ultralytics("utils.metrics").batch_probiou, peers.tensor(a), peers.tensor(b))


def iou_case(height, width, spread, target):
    contenders = {OURS: ours("iou", RAD), "powerboxes": powerboxes, "torchvision": torchvision}
    scene = partial(two_sets, height, width, spread)
    return Case(TABLE, f"iou {height:,} × {width:,}, {spread}", scene, contenders, target)


test_matrices = race(
    [
        iou_case(1000, 1000, "all overlap", 40),
        iou_case(1000, 1000, "1.3% overlap", 8),
        iou_case(100, 20_000, "1.3% overlap", 8),
        *[iou_case(count, count, spread, target) for count, target in [(8, 2), (64, 5)] for spread in SPREADS],
        *[iou_case(*shape, "1.3% overlap", 1) for shape in [(1, 1), (37, 211), (30_011, 3)]],
        Case(
            TABLE,
            "quad iou 300 × 300, all overlap",
            partial(two_sets_of_quads, 300, 300, "all overlap"),
            {OURS: ours("iou", QUAD), "OpenCV loop": opencv_loop},
            80,
        ),
        *[
            Case(
                TABLE,
                f"quad giou 100 × 100, {spread}",
                partial(two_sets_of_quads, 100, 100, spread),
                {OURS: ours("giou", QUAD), "Shapely": shapely_giou},
                100,
            )
            for spread in SPREADS
        ],
        *[
            Case(
                TABLE,
                f"probiou 1,000 × 1,000, {spread}",
                partial(two_sets, 1000, 1000, spread),
                {OURS: ours("probiou", RAD), "ultralytics": probiou},
                10,
                tolerance=1e-3,
            )
            for spread in SPREADS
        ],
    ]
)


def rtree_nms(boxes, scores):
    call = partial(peers.need("powerboxes").rtree_rotated_nms, in_degrees(boxes), scores.astype(float), 0.5, 0.0)
    try:
        call()
    except BaseException as panic:  # a Rust panic is no `Exception`
        pytest.skip(f"powerboxes' rotated NMS on {len(boxes):,} boxes panics: {panic}")
    return call


test_nms = race(
    Case(
        TABLE,
        f"`nms` {count:,}",
        partial(scenes.rotated_detections, count),
        {OURS: lambda *scene: partial(fastiou.nms, *scene, fmt=RAD), "powerboxes rtree": rtree_nms},
        target,
    )
    for count, target in [(20, 1), (1000, 5), (10_000, 5), (100_000, 5)]
)


def near_pairs(count):
    target = scenes.rotated(count, extent=100)
    return target + np.random.default_rng(0).normal(0, [3, 3, 2, 2, 0.2], target.shape).astype("f"), target


def oriented_det(*scene):
    overlap = peers.need("oriented_det.ops.diff_iou_rotated").diff_iou_rotated_2d
    return forward_and_backward(lambda a, b, reduction: (1 - overlap(a[None], b[None])).sum(), *scene)


test_loss = race(
    Case(
        TABLE,
        f"iou loss, forward and backward, {count:,} pairs",
        partial(near_pairs, count),
        {
            OURS: partial(forward_and_backward, partial(fastiou.box_loss, kind="iou", fmt=RAD)),
            "oriented-det": oriented_det,
        },
        target,
        tolerance=0.01,
    )
    for count, target in [(1000, 15), (100_000, 40)]
)


def anchors_and_gts():
    anchors = fastiou.convert(scenes.retinanet_anchors().boxes, "xyxy", RAD)
    gts = fastiou.convert(scenes.ground_truth(40), "xyxy", RAD)
    gts[:, 4] = np.random.default_rng(0).uniform(-np.pi, np.pi, 40)
    return anchors, gts


def match(anchors, gts, prepared):
    anchors = fastiou.Anchors(anchors, fmt=RAD) if prepared else anchors
    return partial(fastiou.match_anchors, anchors, gts, positive=0.5, negative=0.4, fmt=RAD), lambda m: m.gt_index


def torchvision_matcher(anchors, gts):
    matrix, matcher = torchvision(gts, anchors), peers.detection_utils().Matcher(0.5, 0.4, True)
    return lambda: matcher(matrix())


test_matching = race(
    Case(
        TABLE,
        f"`match_anchors` 201,600 × 40, {name}",
        anchors_and_gts,
        {OURS: partial(match, prepared=prepared), "torchvision": torchvision_matcher},
        100,
        tolerance=None,  # anchors that lie wholly inside a gt tie for its best, and rounding picks among them
    )
    for name, prepared in [("`Anchors`", True), ("a plain array", False)]
)
