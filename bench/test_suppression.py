"""NMS and its family, on clustered detections, with the sort included."""

from functools import partial

import numpy as np

import fastiou
import peers
import scenes
from race import OURS, Case, race


def powerboxes(name, boxes, scores):
    return partial(getattr(peers.need("powerboxes"), name), boxes, scores.astype(float), 0.5, 0.0)


def opencv(boxes, scores):
    return partial(peers.need("cv2").dnn.NMSBoxes, peers.xywh(boxes), scores, 0.0, 0.5)


def lsnms(boxes, scores):
    return partial(peers.need("lsnms").nms, boxes.astype(float) - boxes.min(), scores.astype(float), 0.5)


def torchvision(boxes, scores):
    return partial(peers.need("torchvision.ops").nms, peers.tensor(boxes), peers.tensor(scores), 0.5)


NMS = {
    OURS: lambda boxes, scores: partial(fastiou.nms, boxes, scores),
    "powerboxes rtree": partial(powerboxes, "rtree_nms"),
    "lsnms": lsnms,
    "powerboxes": partial(powerboxes, "nms"),
    "torchvision": torchvision,
    "OpenCV": opencv,
}


def hard_scene(count, variant):
    boxes, scores = scenes.detections(count, per_object=count if variant == "one pile" else 20)
    if variant == "no overlaps":
        corners = np.stack(np.divmod(np.arange(count), int(count**0.5)), axis=1) * 20
        boxes = np.hstack([corners, corners + 15]).astype("f")
    if variant == "one box over all":
        boxes[scores.argmax()] = [*boxes[:, :2].min(0), *boxes[:, 2:].max(0)]
    return boxes, scores


def by_class(class_count):
    def classes(boxes):
        return np.arange(len(boxes)) % class_count

    def batched(boxes, scores):
        return partial(
            peers.need("torchvision.ops").batched_nms, *map(peers.tensor, (boxes, scores, classes(boxes))), 0.5
        )

    return {
        OURS: lambda boxes, scores: partial(fastiou.nms, boxes, scores, classes=classes(boxes)),
        "torchvision": batched,
    }


def grouping(function, translate):
    """No peer returns the groups this fast, so the rivals do plain NMS."""
    return {**NMS, OURS: lambda boxes, scores: (partial(function, boxes, scores, kind="iou"), translate)}


def real_tiles():
    return scenes.images("raw_prenms_tiled", "det_", "score")[0]


test_nms = race(
    [
        *[
            Case("`nms`", f"{count:,} boxes", partial(scenes.detections, count), NMS, target)
            for count, target in [(10, 1), (100, 1), (1000, 3), (10_000, 10), (100_000, 10)]
        ],
        *[
            Case("`nms`", f"20,000, {v}", partial(hard_scene, 20_000, v), NMS, 1)
            for v in ("one pile", "no overlaps", "one box over all")
        ],
        *[
            Case("`nms`", f"20,000 in {n:,} classes", partial(scenes.detections, 20_000), by_class(n), 1)
            for n in (80, 5000)
        ],
        Case("`nms`", "3,510 real, from tiles", real_tiles, NMS, 1),
        *[
            Case(
                "`nms`",
                f"`{function.__name__}` {count:,}",
                partial(scenes.detections, count),
                grouping(function, translate),
                1,
            )
            for function, translate in [
                (fastiou.nms_groups, lambda r: r.keep),
                (fastiou.merge_boxes, lambda r: r.indices),
            ]
            for count in (100, 10_000)
        ],
    ]
)


def whole_pixels(count):
    boxes, scores = scenes.detections(count)
    return boxes.round(), scores


def opencv_soft(boxes, scores):
    dnn = peers.need("cv2").dnn
    arguments = peers.xywh(boxes).astype(np.int32), scores, 0.001, 0.3, 0, 0.5, dnn.SoftNMSMethod_SOFTNMS_GAUSSIAN
    return partial(dnn.softNMSBoxes, *arguments), lambda result: result[0]


def ensemble_soft(boxes, scores):
    kernel = peers.need("ensemble_boxes.ensemble_boxes_nms").cpu_soft_nms_float

    def call():
        decayed = scores.astype(float)  # it works in place
        kernel(boxes.astype(float), decayed, 0.3, 0.5, 0.001, 2)
        return decayed[decayed > 0.001]

    return call


SOFT = {
    OURS: lambda *scene: (partial(fastiou.soft_nms, *scene), lambda r: r.scores),
    "OpenCV": opencv_soft,
    "ensemble-boxes": ensemble_soft,
}


def dense_matrix_nms(boxes, scores):
    torch, ops = peers.need("torch"), peers.need("torchvision.ops")
    boxes, scores = peers.tensor(boxes), peers.tensor(scores)

    def call():
        ranked, order = scores.sort(descending=True)
        squares = ops.box_iou(boxes[order], boxes[order]).triu(1) ** 2
        decayed = ranked * torch.exp(-2 * (squares - squares.amax(0)[:, None]).amax(0))
        return decayed[decayed > 0.001].sort(descending=True).values

    return call


MATRIX_NMS = {
    OURS: lambda *scene: (partial(fastiou.soft_nms, *scene, method="matrix"), lambda r: r.scores),
    "torchvision's matrix": dense_matrix_nms,
}


def models(count):
    boxes, scores = scenes.detections(count, per_object=3, dtype=float)
    boxes = (boxes - boxes.min()) / np.ptp(boxes)
    return [np.array_split(part, 3) for part in (boxes, scores, (boxes[:, 0] * 10).astype(int))]


FUSION = {
    OURS: lambda *scene: (partial(fastiou.fuse_boxes, *scene), lambda r: r.scores),
    "ensemble-boxes": lambda *scene: (
        partial(peers.need("ensemble_boxes").weighted_boxes_fusion, *scene),
        lambda r: r[1],
    ),
}


def one_head(anchors):
    return [scenes.yolo_head(anchors=anchors)]


def our_postprocess(threshold, head):
    call = partial(
        fastiou.postprocess, head[:4].T, head[4:].T, score_threshold=threshold, iou_threshold=0.7, fmt="cxcywh"
    )
    return call, lambda found: found.scores


def torchvision_postprocess(threshold, head):
    ops, head = peers.need("torchvision.ops"), peers.tensor(head)

    def call():
        rows = head.T[head[4:].amax(0) > threshold]
        scores, classes = rows[:, 4:].max(1)
        boxes = ops.box_convert(rows[:, :4], "cxcywh", "xyxy")
        keep = ops.batched_nms(boxes, scores, classes, 0.7)[:300]
        return boxes[keep], scores[keep], classes[keep]

    return call, lambda found: found[1]


TABLE = "Soft-NMS, fusion and `postprocess`"
test_family = race(
    [
        *[
            Case(TABLE, f"`soft_nms` {n:,}", partial(whole_pixels, n), SOFT, target)
            for n, target in [(100, 1), (1000, 5), (10_000, 5)]
        ],
        *[Case(TABLE, f"Matrix NMS {n:,}", partial(scenes.detections, n), MATRIX_NMS, 1) for n in (100, 3000)],
        *[
            Case(TABLE, f"`fuse_boxes` {n:,}", partial(models, n), FUSION, target)
            for n, target in [(30, 1), (300, 20), (3000, 20)]
        ],
        *[
            Case(
                TABLE,
                f"`postprocess` 84 × {anchors:,} at {t}",
                partial(one_head, anchors),
                {OURS: partial(our_postprocess, t), "torchvision": partial(torchvision_postprocess, t)},
                target,
            )
            for anchors, target in [(525, 1), (8400, 5), (33_600, 1)]
            for t in (0.25, 0.001)
        ],
    ]
)
