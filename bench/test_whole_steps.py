"""Batches, evaluation, and whole steps of real programs with the recipes of `examples/` swapped in."""

import tracemalloc
from functools import partial

import numpy as np

import fastiou
import peers
import programs
import scenes
from race import OURS, Case, race

TABLE = "Batches and evaluation"
COCO_LIKE = (np.random.default_rng(0).geometric(1 / 7.3, 16)).tolist()  # gts in each image
CROWDED = [100] * 16


def head_batch():
    images = [scenes.head_predictions(max(COCO_LIKE), seed) for seed in range(16)]
    boxes, scores, gts, labels = (np.stack([image[field] for image in images]) for field in range(1, 5))
    valid = np.arange(max(COCO_LIKE)) < np.array(COCO_LIKE)[:, None]
    return images[0][0], boxes, scores, gts * valid[..., None], labels, valid


def our_assigner(points, *arrays):
    *scene, valid = map(peers.tensor, (points.xy, *arrays))
    return partial(fastiou.match_task_aligned, *scene, gt_valid=valid), lambda match: match.class_targets


def ultralytics_assigner(points, boxes, scores, gts, labels, valid):
    assigner = peers.ultralytics("utils.tal").TaskAlignedAssigner(10, 80, alpha=0.5, beta=6.0)
    arrays = scores, boxes, points.xy, labels[..., None], gts, valid[..., None].astype("f")
    return partial(assigner, *map(peers.tensor, arrays)), lambda result: result[2]


ANCHORS = scenes.retinanet_anchors(640, 640)
# Functions of the points, the predicted boxes and scores, the gts and their labels, and options.
BATCHED = {
    "match_anchors": lambda points, boxes, scores, gts, labels, **k: fastiou.match_anchors(ANCHORS, gts, **k),
    "match_atss": lambda points, boxes, scores, gts, labels, **k: fastiou.match_atss(ANCHORS, gts, **k),
    "match_simota": fastiou.match_simota,
    "match_task_aligned": fastiou.match_task_aligned,
    "assign_targets": lambda points, boxes, scores, gts, labels, **k: fastiou.assign_targets(
        np.where(boxes[..., 0] % 50 < 1, 0, -1), points, gts, labels, **k
    ),
    "postprocess": lambda points, boxes, scores, gts, labels, **k: fastiou.postprocess(
        boxes, scores, score_threshold=0.2999, **k
    ),
}


def by_image(points, boxes, scores, gts, labels, valid):
    return (
        points,
        boxes,
        scores,
        *[[own[mask] for own, mask in zip(part, valid, strict=True)] for part in (gts, labels)],
    )


def loop(function, *scene):
    points, *parts = by_image(*scene)
    return lambda: [function(points, *image, workers=1) for image in zip(*parts, strict=True)]


def hotcoco(data):
    library, results = peers.need("hotcoco"), peers.coco_results(data)
    truth = library.COCO(peers.coco_labels(data))

    def evaluate():
        evaluator = library.COCOeval(truth, truth.loadRes(results), "bbox")
        evaluator.evaluate(), evaluator.accumulate(), evaluator.summarize()
        return evaluator.stats

    return evaluate


def our_precision(data):
    return partial(fastiou.average_precision, **data, fmt="xywh"), lambda result: result.stats


def report_scene(images=10_000):
    ends = np.random.default_rng(0).geometric(1 / 7.3, images).cumsum()
    return scenes.retinanet_anchors(), np.split(scenes.ground_truth(ends[-1]), ends[:-1])


def match_each(anchors, images):
    def call():
        for gts in images:
            fastiou.match_anchors(anchors, gts)

    return call


test_batches = race(
    [
        Case(
            TABLE,
            "`match_task_aligned`, 16 images as tensors",
            head_batch,
            {OURS: our_assigner, "ultralytics": ultralytics_assigner},
            20,
            rounds=15,
        ),
        *[
            Case(
                TABLE,
                f"`{name}`, 16 images on one thread",
                head_batch,
                {
                    OURS: lambda *scene, f=function: partial(f, *by_image(*scene), workers=1),
                    "fastiou in a loop": partial(loop, function),
                },
                1,
                tolerance=None,
            )
            for name, function in BATCHED.items()
        ],
        *[
            Case(
                TABLE,
                f"`average_precision`, {images:,} images of 100 detections",
                lambda images=images: [scenes.data_set(images)],
                {OURS: our_precision, "hotcoco": hotcoco},
                target,
                rounds=7,
                tolerance=1e-9,
            )
            for images, target in [(5000, 3), (20, 1)]
        ],
        Case(
            TABLE,
            "`anchor_report`, 10,000 images and 201,600 anchors",
            report_scene,
            {
                OURS: lambda *scene: partial(fastiou.anchor_report, *scene),
                "fastiou's `match_anchors` on each": match_each,
            },
            1,
            tolerance=None,
        ),
    ]
)


def scipy_kmeans(gts):
    """YOLOv5's autoanchor begins with this, on Euclidean distances and with its 30 restarts."""
    sizes = gts[:, 2:] - gts[:, :2]
    return partial(peers.need("scipy.cluster.vq").kmeans, sizes / sizes.std(0), 9, iter=30), lambda result: result[0]


test_fit_shapes = race(
    Case(
        TABLE,
        f"`fit_shapes`, {count:,} gts",
        lambda count=count: [scenes.ground_truth(count)],
        {OURS: lambda gts: partial(fastiou.fit_shapes, gts, 9), "SciPy's k-means": scipy_kmeans},
        1,
        rounds=3,
        tolerance=None,
    )
    for count in (300, 30_000)
)


def test_anchor_report_s_memory(results):
    for images in (10_000, 100_000):
        anchors, gts = report_scene(images)
        tracemalloc.start()
        fastiou.anchor_report(anchors, gts)
        results.note(
            f"`anchor_report`'s peak memory, {images:,} images", tracemalloc.get_traced_memory()[1] / 1e6, " MB"
        )
        tracemalloc.stop()


def swap(name, program, **options):
    """Their results are compared in `tests/test_recipes.py`."""
    contenders = {title: partial(program, swapped=title == OURS, **options) for title in (OURS, "as it is")}
    return Case("Whole steps of real programs", name, tuple, contenders, rounds=7, tolerance=None)


def validation_nms(swapped):
    head = peers.tensor(np.stack([scenes.yolo_head(seed) for seed in range(16)]))
    if swapped:
        return partial(programs.recipes("in_ultralytics").non_max_suppression, head)
    original = peers.ultralytics("utils.nms").non_max_suppression
    return lambda: original(head.clone(), 0.001, 0.7, multi_label=True, max_time_img=60)  # it works in place


test_programs = race(
    [
        *[
            swap(
                f"{model}'s loss, forward and backward, 8 images, {scene}",
                partial(programs.yolo_step, model, counts[:8], side=640),
            )
            for model in ("yolov8n", "yolo26n", "yolov8n-obb")
            for scene, counts in [("COCO-like", COCO_LIKE), ("100 gts each", CROWDED)]
        ],
        *[
            swap(
                f"yolov8n with its network, 2 images, {scene}",
                partial(programs.yolo_step, "yolov8n", counts[:2], side=640, whole=True),
            )
            for scene, counts in [("COCO-like", COCO_LIKE), ("100 gts each", CROWDED)]
        ],
        *[
            swap(
                f"Faster R-CNN on ResNet-18, 1 image, {count} gts",
                partial(programs.faster_rcnn_step, [count], side=512),
            )
            for count in (7, 700)
        ],
        swap("ultralytics' validation NMS, 16 images", validation_nms),
        *[
            swap(
                f"ultralytics' ByteTrack, 40 frames of {count}",
                lambda swapped, count=count: programs.bytetrack(programs.walkers(count), swapped),
            )
            for count in (25, 500)
        ],
    ]
)
