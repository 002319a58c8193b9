"""Anchor matching, targets and the assigners, against their peers."""

from functools import partial

import numpy as np
import pytest

import fastiou
import peers
import scenes
from race import OURS, Case, race

TABLE = "Anchor matching"


def gt_index(match):
    return match.gt_index


def anchor_scene(gt_count, anchor_count=None, variant=""):
    size = {None: (800, 1344), 49_104: (512, 512), 8732: (216, 216), 774: (64, 64)}[anchor_count]
    boxes, gts = scenes.retinanet_anchors(*size).boxes[:anchor_count], scenes.ground_truth(gt_count, size=size)
    boxes = np.random.default_rng(0).permutation(boxes) if "shuffled" in variant else boxes.copy()
    return boxes if "plain" in variant else fastiou.Anchors(boxes), gts.astype(float) if "float64" in variant else gts


def torchvision_matcher(anchors, gts):
    box_iou, matcher = peers.torchvision_matrix("iou"), peers.detection_utils().Matcher(0.5, 0.4, True)
    anchors, gts = peers.tensor(anchors), peers.tensor(gts).float()
    return lambda: matcher(box_iou(gts, anchors))


def matching(gt_count, target, anchor_count=None, variant=""):
    contenders = {
        OURS: lambda *scene: (partial(fastiou.match_anchors, *scene), gt_index),
        "torchvision": torchvision_matcher,
    }
    name = ", ".join(filter(None, [f"{anchor_count or 201_600:,} anchors", f"{gt_count} gts", variant]))
    scene, tolerance = partial(anchor_scene, gt_count, anchor_count, variant), None if "float64" in variant else 0
    return Case(TABLE, name, scene, contenders, target, tolerance=tolerance)


def our_targets(anchors, gts):
    labels = np.arange(len(gts))
    return lambda: fastiou.assign_targets(fastiou.match_anchors(anchors, gts), anchors, gts, labels).labels


def torchvision_targets(anchors, gts):
    match, coder = torchvision_matcher(anchors, gts), peers.detection_utils().BoxCoder((1.0, 1.0, 1.0, 1.0))
    anchors, gts, labels = peers.tensor(anchors), peers.tensor(gts), peers.tensor(np.arange(len(gts)))

    def targets():
        index = match()
        positive = (index >= 0).nonzero()[:, 0]
        boxes = anchors.new_zeros(anchors.shape)
        boxes[positive] = coder.encode_single(gts[index[positive]], anchors[positive])
        index[positive] = labels[index[positive]]
        return index

    return targets


def torchvision_sampler(anchors, gts):
    sampler = peers.detection_utils().BalancedPositiveNegativeSampler(256, 0.5)
    return partial(sampler, [peers.tensor(fastiou.match_anchors(anchors, gts).gt_index + 1)])


def our_sampler(anchors, gts):
    return partial(fastiou.sample_anchors, fastiou.match_anchors(anchors, gts), rng=np.random.default_rng(0))


test_thresholds = race(
    [
        *[matching(gts, target) for gts, target in [(6, 50), (40, 100), (200, 200)]],
        matching(6, 10, variant="plain array"),
        *[matching(6, 1, count) for count in (8732, 49_104)],
        *[matching(gts, 1, variant=v) for gts in (6, 40) for v in ("shuffled", "shuffled plain array", "float64 gts")],
        *[
            Case(
                TABLE,
                f"with `assign_targets`, 6 gts{size}",
                partial(anchor_scene, 6, count),
                {OURS: our_targets, "torchvision": torchvision_targets},
                target,
            )
            for count, size, target in [(None, "", 30), (774, ", 774 anchors", 1)]
        ],
        *[
            Case(
                TABLE,
                f"`sample_anchors`{size}",
                partial(anchor_scene, 6, count),
                {OURS: our_sampler, "torchvision": torchvision_sampler},
                1,
                tolerance=None,
            )
            for count, size in [(None, ""), (774, ", 774 anchors")]
        ],
    ]
)

STRIDES = [8, 16, 32, 64, 128]


def grid(side):
    return {"image_size": (side, side), "strides": STRIDES}


def mmdet_anchors(side):
    generator = peers.mmdet().AnchorGenerator(STRIDES, [0.5, 1.0, 2.0], [8])
    return partial(generator.grid_priors, [(side // s,) * 2 for s in STRIDES], device="cpu"), np.vstack


def mmdet_points(side):
    generator = peers.mmdet().MlvlPointGenerator(STRIDES)
    return partial(generator.grid_priors, [(side // s,) * 2 for s in STRIDES], device="cpu"), np.vstack


def our_anchors(side):
    return partial(fastiou.grid_anchors, **grid(side), sizes=[8 * s for s in STRIDES], style="mmdet")


def our_points(side):
    return partial(fastiou.grid_points, **grid(side)), lambda points: points.xy


test_grids = race(
    Case("Set-up, once a run", f"{name}, {side} px", partial(tuple, [side]), {OURS: ours, "mmdet": theirs})
    for name, ours, theirs in [
        ("`grid_anchors` with its index", our_anchors, mmdet_anchors),
        ("`grid_points`", our_points, mmdet_points),
    ]
    for side in (128, 1024)
)


def atss_scene(gt_count):
    anchors = fastiou.grid_anchors(image_size=(800, 1344), strides=STRIDES, sizes=[8 * s for s in STRIDES], ratios=[1])
    return anchors, scenes.ground_truth(gt_count, sides=(12, 400) if gt_count < 100 else (8, 60))


def head_scene(gt_count):
    return scenes.head_predictions(gt_count, sides=(24, 300) if gt_count < 100 else (8, 60))


def mmdet_atss(anchors, gts):
    assign = peers.mmdet().ATSSAssigner(9).assign
    return partial(
        assign, peers.instances(priors=anchors), list(anchors.level_sizes), peers.mmdet_gts(gts)
    ), peers.from_mmdet


def mmdet_simota(points, boxes, scores, gts, labels):
    assign, priors = peers.mmdet().SimOTAAssigner().assign, np.column_stack([points.xy, points.strides, points.strides])
    return partial(
        assign, peers.instances(priors=priors, bboxes=boxes, scores=scores), peers.mmdet_gts(gts, labels)
    ), peers.from_mmdet


def ultralytics(points, *rest):
    return peers.task_aligned(points.xy, *rest), lambda result: result[2][0]


ASSIGNERS = {
    "match_atss": (atss_scene, 12, 30, gt_index, {"mmdet": mmdet_atss}),
    "match_simota": (head_scene, 20, 20, gt_index, {"mmdet": mmdet_simota}),
    "match_task_aligned": (head_scene, 20, 20, lambda match: match.class_targets, {"ultralytics": ultralytics}),
}


def ours(name, translate, *scene):
    return partial(getattr(fastiou, name), *scene), translate


test_assigners = race(
    [
        Case(
            "Assigners",
            f"`{name}`, {count} gts",
            partial(scene, count),
            {OURS: partial(ours, name, translate), **rivals},
            target if count == usual else 1,
        )
        for name, (scene, usual, target, translate, rivals) in ASSIGNERS.items()
        for count in (usual, 700)
    ]
)


SHAPES = np.reshape([10, 13, 16, 30, 33, 23, 30, 61, 62, 45, 59, 119, 116, 90, 156, 198, 373, 326], (3, 3, 2))


@pytest.mark.parametrize("gt_count", [20, 700])
def test_shapes(benchmark, results, gt_count):
    """No library offers this step on its own, so it has no rival."""
    gts = scenes.ground_truth(gt_count, size=(640, 640))
    benchmark(fastiou.match_shapes, SHAPES, gts, image_size=(640, 640), strides=STRIDES[:3], rule="ratio")
    if benchmark.stats:
        results.note(f"`match_shapes`, {gt_count} gts (no peer)", benchmark.stats.stats.median * 1e3, " ms")
