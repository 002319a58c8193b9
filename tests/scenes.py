"""Seeded scenes, and the real boxes in the folder that FASTIOU_DATA names."""

import functools
import itertools
import os
from pathlib import Path

import numpy as np
import pytest

import fastiou

KINDS = ["iou", "giou", "diou", "ciou", "eiou", "siou", "ioa", "ios"]
NWD = fastiou.NWD(12.8)
SHAPE_KINDS = ["iou", "giou", "diou", "ioa", "ios"]
ROTATED_FORMATS = ["cxcywh_rad", "cxcywh_deg", "cxcywh_deg_ccw", "xywh_deg_ccw"]
FORMATS = ["xyxy", "xywh", "cxcywh", "yxyx", "xyxy_inclusive"]


def boxes(count, seed=0, dtype=np.float32, extent=1000, sides=(10, 200)):
    rng = np.random.default_rng([seed, count])
    corner = rng.uniform(0, extent, (count, 2))
    return np.hstack([corner, corner + rng.uniform(*sides, (count, 2))]).astype(dtype)


def grid_boxes(count, seed=0, dtype=np.float32, extent=12):
    """On a coarse lattice, so that ties, duplicates, touching sides and zero areas are common."""
    rng = np.random.default_rng([seed, count])
    corner = rng.integers(0, extent, (count, 2))
    return np.hstack([corner, corner + rng.integers(0, 6, (count, 2))]).astype(dtype)


def jittered(originals, seed=0, share=0.1):
    """Each corner moves by about `share` of the box's size."""
    sizes = np.tile(originals[:, 2:] - originals[:, :2], 2)
    noise = np.random.default_rng(seed).normal(0, share, originals.shape).clip(-0.45, 0.45)
    return (originals + sizes * noise).astype(originals.dtype)


def detections(count, seed=0, per_object=20, dtype=np.float32):
    """Clusters of boxes around objects, at the same density for any count, and distinct scores."""
    rng, objects = np.random.default_rng(seed), max(1, count // per_object)
    centres = boxes(objects, seed, dtype, extent=120 * objects**0.5, sides=(20, 120))
    scores = ((rng.permutation(count) + 1) / (count + 1)).astype(dtype)
    return jittered(centres[rng.integers(0, objects, count)], seed, 0.08), scores


def rotated(count, seed=0, dtype=np.float32, extent=1024, sides=(10, 100)):
    """In `cxcywh_rad`. By default 1.3% of the pairs overlap."""
    rng = np.random.default_rng([seed, count])
    parts = rng.uniform(0, extent, (count, 2)), rng.uniform(*sides, (count, 2)), rng.uniform(-np.pi, np.pi, (count, 1))
    return np.hstack(parts).astype(dtype)


def quads(count, seed=0, dtype=np.float32, extent=100, convex=False):
    """A corner in each quadrant about a centre, so simple, in either winding and from any first corner."""
    rng = np.random.default_rng([seed, count])
    angles = (np.arange(4) + rng.uniform(0.05, 0.95, (count, 4)) + rng.uniform(0, 4, (count, 1))) * np.pi / 2
    angles *= rng.choice([-1, 1], (count, 1))
    radii = rng.uniform(20, 60, (count, 1)) if convex else rng.uniform(5, 60, (count, 4))
    corners = np.stack([np.cos(angles), np.sin(angles)], axis=-1) * radii[..., None]
    return (corners + rng.uniform(0, extent, (count, 1, 2))).reshape(count, 8).astype(dtype)


def rotated_detections(count, seed=0, dtype=np.float32):
    """Twenty jittered proposals an object, at the same density for any count."""
    rng, objects = np.random.default_rng(seed), max(1, count // 20)
    chosen = rotated(objects, seed, float, 120 * objects**0.5, (20, 100))[rng.integers(0, objects, count)]
    noise = rng.normal(0, 0.06, chosen.shape) * np.hstack([chosen[:, 2:4], chosen[:, 2:4], np.ones((count, 1))])
    return (chosen + noise).astype(dtype), ((rng.permutation(count) + 1) / (count + 1)).astype(dtype)


def cuboids(count, seed=0, dtype=np.float32, extent=400):
    """In `xyzxyz`, and a third as deep as they are spread in x and y."""
    rng = np.random.default_rng([seed, count])
    corner = rng.uniform(0, extent, (count, 3)) * [1, 1, 1 / 3]
    return np.hstack([corner, corner + rng.uniform(10, 100, (count, 3))]).astype(dtype)


def yawed(count, seed=0, dtype=np.float32, extent=1024, sides=(10, 100)):
    """In `lidar`, on nearly level ground."""
    (x, y, length, width, yaw), rng = rotated(count, seed, float, extent, sides).T, np.random.default_rng(seed)
    z, height = rng.uniform(0, 10, count), rng.uniform(10, 40, count)
    return np.stack([x, y, z, length, width, height, 3 * yaw], axis=1).astype(dtype)


def segments(count, seed=0, dtype=np.float32, extent=1000):
    """Spread over extent² / 25, so that about as many pairs overlap as among boxes."""
    return boxes(count, seed, dtype, extent**2 / 25, (10, 100))[:, ::2].copy()


def proposals(objects, count, seed=0):
    """Jittered copies of some segments or cuboids, and distinct scores."""
    rng = np.random.default_rng(seed)
    chosen, axes = objects[rng.integers(0, len(objects), count)], objects.shape[1] // 2
    noise = rng.normal(0, 0.06, chosen.shape) * np.tile(chosen[:, axes:] - chosen[:, :axes], 2)
    return (chosen + noise).astype(objects.dtype), ((rng.permutation(count) + 1) / (count + 1)).astype(objects.dtype)


def in_format(scene, source, fmt):
    return lambda *arguments: fastiou.convert(scene(*arguments), source, fmt)


# By format: a function of (count, seed, dtype, extent).
SHAPE_SCENES = {
    "cxcywh_rad": rotated,
    "xywh_deg_ccw": in_format(rotated, "cxcywh_rad", "xywh_deg_ccw"),
    "xyxyxyxy": quads,
    "xyzxyz": cuboids,
    "cxcyczwhd": in_format(cuboids, "xyzxyz", "cxcyczwhd"),
    "lidar": yawed,
    "kitti": in_format(yawed, "lidar", "kitti"),
    "segment": segments,
}
RELATED = {
    **dict.fromkeys(["cxcywh_rad", "xywh_deg_ccw", "xyxyxyxy"], ("cxcywh_deg", "xywh_deg_ccw", "xyxyxyxy", "xywh")),
    **dict.fromkeys(["xyzxyz", "cxcyczwhd", "lidar", "kitti"], ("xyzwhd", "lidar_bottom", "kitti")),
    "segment": ("segment_centred",),
}


@functools.cache
def retinanet_anchors(height=800, width=1344):
    sizes = [[int(size * 2 ** (step / 3)) for step in range(3)] for size in (32, 64, 128, 256, 512)]
    return fastiou.grid_anchors(image_size=(height, width), strides=[8, 16, 32, 64, 128], sizes=sizes)


def ground_truth(count, seed=0, size=(800, 1344), sides=(12, 400)):
    """Boxes inside an image, with sizes spread evenly on a logarithmic scale."""
    rng = np.random.default_rng([seed, count])
    extent = np.exp(rng.uniform(*np.log(sides), (count, 1)) + rng.normal(0, 0.25, (count, 2)))
    extent = np.minimum(extent, np.array(size[::-1]) * 0.95)
    corner = rng.random((count, 2)) * (size[::-1] - extent)
    return np.hstack([corner, corner + extent]).astype(np.float32)


def head_predictions(gt_count, seed=0, side=640, classes=80, sides=(24, 300)):
    """A half-trained anchor-free head: (points, boxes, scores, gts, labels)."""
    rng = np.random.default_rng(seed)
    points = fastiou.grid_points(image_size=(side, side), strides=[8, 16, 32])
    gts = ground_truth(gt_count, seed, (side, side), sides)
    reach = rng.uniform(1, 5, (len(points.xy), 4)) * points.strides[:, None]
    predicted = fastiou.decode_distances(reach.astype(np.float32), points)
    owner, overlap = fastiou.best_match(predicted, gts)
    predicted = np.where(overlap[:, None] > 0.2, (predicted + jittered(gts[owner], seed)) / 2, predicted)
    scores = rng.uniform(0.001, 0.3, (len(predicted), classes)).astype(np.float32)
    return points, predicted, scores, gts, rng.integers(0, classes, gt_count)


def yolo_head(seed=0, classes=80, anchors=8400):
    """(4 + classes, anchors) in cxcywh: a few hundred confident boxes over a floor of low scores."""
    rng = np.random.default_rng(seed)
    head = np.empty((4 + classes, anchors), np.float32)
    found, objects = boxes(anchors, seed, extent=600, sides=(16, 120)), ground_truth(20, seed, (640, 640))
    head[4:] = 1 / (1 + np.exp(-rng.normal(-12, 2, (classes, anchors))))
    confident, owner = rng.choice(anchors, anchors // 28, replace=False), rng.integers(0, 20, anchors // 28)
    found[confident] = jittered(objects[owner], seed, 0.05)
    head[4 + owner % classes, confident] = rng.uniform(0.05, 0.95, len(owner))
    head[:4] = fastiou.convert(found, "xyxy", "cxcywh").T
    return head


@functools.cache
def real(name):
    folder = os.environ.get("FASTIOU_DATA")
    if not folder:
        pytest.skip("FASTIOU_DATA is not set")
    return dict(np.load(Path(folder, name + ".npz")))


def images(name, prefix, *fields, first="boxes"):
    """For each image, its boxes and the other fields asked for."""
    data = real(name)
    return [
        tuple(data[prefix + field][start:stop] for field in (first, *fields))
        for start, stop in itertools.pairwise(data[prefix + "offsets"])
    ]


def data_set(image_count, seed=0, per_image=100, class_count=80, ties=False):
    """The flat arguments of `average_precision`, in `xywh`. About a third of the detections lie near a gt."""
    rng = np.random.default_rng(seed)
    gt_images = np.repeat(np.arange(image_count), rng.geometric(1 / 8.3, image_count) - 1)
    gts = ground_truth(len(gt_images), seed, (480, 640), (8, 300)).astype(float)
    gt_classes, images = rng.integers(0, class_count, len(gts)), np.repeat(np.arange(image_count), per_image)
    first, last = (np.searchsorted(gt_images, images, side) for side in ("left", "right"))
    is_near, owners = (
        (last > first) & (rng.random(len(images)) < 0.35),
        rng.integers(first, np.maximum(last, first + 1)),
    )
    found, classes = (
        ground_truth(len(images), seed + 1, (480, 640)).astype(float),
        rng.integers(0, class_count, len(images)),
    )
    found[is_near], classes[is_near] = jittered(gts[owners[is_near]], seed), gt_classes[owners[is_near]]
    scores = rng.random(len(images)) * np.where(is_near, 1, 0.5)
    if ties:
        found, gts, scores = (found / 8).round() * 8, (gts / 8).round() * 8, scores.round(1)
    found, gts = (fastiou.convert(rows, "xyxy", "xywh") for rows in (found, gts))
    return {
        **{"boxes": found, "scores": scores, "images": images, "classes": classes},
        **{"gt_boxes": gts, "gt_images": gt_images, "gt_classes": gt_classes},
        **{"gt_crowd": rng.random(len(gts)) < 0.02 + ties / 10, "gt_areas": 0.7 * gts[:, 2] * gts[:, 3]},
    }
