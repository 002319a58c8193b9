"""Cuboids, yawed cuboids and segments against their peers, and their searches at ten times the size."""

from functools import partial

import numpy as np
import pytest

import fastiou
import peers
import scenes
import test_suppression
from race import OURS, Case, race
from rivals import convex_hull_giou, in_degrees
from test_rotated import SPREADS, ours

TABLE, FOOTPRINT = "3D boxes and segments", [0, 1, 3, 4, 6]


def two_sets(scene, count, **options):
    return lambda: (scene(count, 1, **options), scene(count, 2, **options))


def monai(name):
    return lambda a, b: partial(getattr(peers.need("monai.data.box_utils"), name), peers.tensor(a), peers.tensor(b))


def shared_heights(a, b):
    """Of `lidar` boxes, and negative where they are apart."""
    (a_z, a_half), (b_z, b_half) = ((rows[2], rows[5] / 2) for rows in (a.T[..., None], b.T))
    return np.minimum(a_z + a_half, b_z + b_half) - np.maximum(a_z - a_half, b_z - b_half)


def powerboxes_with_heights(a, b):
    distance, bases = peers.need("powerboxes").rotated_iou_distance, [in_degrees(rows[:, FOOTPRINT]) for rows in (a, b)]

    def matrix():
        flat, (area_a, area_b) = 1 - distance(*bases), (rows[:, 3] * rows[:, 4] for rows in (a, b))
        shared = flat * (area_a[:, None] + area_b) / (1 + flat) * shared_heights(a, b).clip(0)
        return shared / ((area_a * a[:, 5])[:, None] + area_b * b[:, 5] - shared)

    return matrix


def numpy_segments(a, b):
    def matrix():
        (a_start, a_end), (b_start, b_end) = a.T[..., None], np.ascontiguousarray(b.T)
        shared = np.maximum(np.minimum(a_end, b_end) - np.maximum(a_start, b_start), 0)
        return shared / ((a_end - a_start) + (b_end - b_start) - shared)

    return matrix


def matrix(name, scene, kind, fmt, rivals, target):
    return Case(TABLE, name, scene, {OURS: ours(kind, fmt), **rivals}, target)


test_matrices = race(
    case
    for count, large in [(1000, True), (9, False)]
    for case in [
        *[
            matrix(
                f"cuboid {kind} {count:,} × {count:,}",
                two_sets(scenes.cuboids, count),
                kind,
                "xyzxyz",
                {"MONAI": monai(f"box_{kind}")},
                20 if large else 1,
            )
            for kind in ("iou", "giou")
        ],
        *[
            matrix(
                f"yawed iou {count:,} × {count:,}, {spread}",
                two_sets(scenes.yawed, count, **SPREADS[spread]),
                "iou",
                "lidar",
                {"powerboxes and NumPy": powerboxes_with_heights},
                target if large else 1,
            )
            for spread, target in zip(SPREADS, (30, 10), strict=True)
        ],
        matrix(
            f"segment iou {count:,} × {count:,}",
            two_sets(scenes.segments, count, extent=100),
            "iou",
            "segment",
            {"NumPy": numpy_segments},
            10 if large else 1,
        ),
    ]
)


def lesions(count):
    return scenes.proposals(scenes.cuboids(count // 20, extent=150 * (count / 20) ** (1 / 3)), count)


def stacked_lesions(count):
    objects = scenes.cuboids(count // 20, extent=50)
    objects[:, 2::3] += np.arange(len(objects))[:, None] * 40
    return scenes.proposals(objects, count)


def lidar_scene(count):
    footprints, scores = scenes.rotated_detections(count)
    return np.insert(footprints, [2, 4], [0, 20], axis=1), scores


def video(count):
    return scenes.proposals(scenes.segments(count // 20, extent=(200 * count) ** 0.5), count)


def monai_nms(boxes, scores):
    return partial(peers.need("monai.data.box_utils").non_max_suppression, *map(peers.tensor, (boxes, scores)), 0.5)


def nms_3d(boxes, scores):
    call = partial(peers.need("nms_3d").nms_3d, peers.tensor(np.column_stack([scores, boxes])), 0.5)
    return call, lambda kept: np.argsort(scores)[np.searchsorted(np.sort(scores), kept[:, 0])]


def at_height_one(rival):
    return lambda segments, scores: rival(np.insert(segments, [1, 2], [0, 1], axis=1), scores)


def nms(fmt):
    return lambda boxes, scores: partial(fastiou.nms, boxes, scores, fmt=fmt)


CUBOID_NMS = {OURS: nms("xyzxyz"), "MONAI": monai_nms, "nms-3d": nms_3d}
SEGMENT_NMS = {name: at_height_one(test_suppression.NMS[name]) for name in ("powerboxes rtree", "lsnms")}
test_nms = race(
    [
        *[Case(TABLE, f"cuboid `nms` {n:,}", partial(lesions, n), CUBOID_NMS, 30) for n in (1000, 10_000)],
        *[
            Case(TABLE, f"segment `nms` {n:,}", partial(video, n), {OURS: nms("segment"), **SEGMENT_NMS, **extra}, 4)
            for n, extra in [(10_000, {"torchvision": at_height_one(test_suppression.torchvision)}), (100_000, {})]
        ],
    ]
)


def kitti_frame():
    """The first frame with the median number of labels, and the tracker's boxes for it."""
    found, labels = (scenes.images("kitti_3d", side, first="boxes3d") for side in ("det_", "gt_"))
    counts = [len(boxes) for (boxes,) in labels]
    frame = counts.index(int(np.median(counts)))
    return found[frame][0], labels[frame][0]


def shapely_and_scipy(a, b):
    shapely, solve = peers.need("shapely"), peers.need("scipy.optimize").linear_sum_assignment
    a, b = (fastiou.convert(boxes.astype(float), "kitti", "lidar") for boxes in (a, b))
    corners = [fastiou.convert(rows[:, FOOTPRINT], "cxcywh_rad", "xyxyxyxy").reshape(-1, 4, 2) for rows in (a, b)]

    def match():
        shared = shared_heights(a, b)
        heights = a[:, 5:6], b[:, 5], shared.clip(0), a[:, 5:6] + b[:, 5] - shared
        values = convex_hull_giou(*map(shapely.polygons, corners), heights)
        pairs = np.column_stack(solve(values, maximize=True))
        return pairs[values[tuple(pairs.T)] > -0.2]

    return match


def match_boxes(a, b):
    return partial(fastiou.match_boxes, a, b, kind="giou", threshold=-0.2, fmt="kitti"), lambda match: match.pairs


test_tracking = race(
    [
        Case(
            TABLE,
            "a KITTI frame, `match_boxes` by giou",
            kitti_frame,
            {OURS: match_boxes, "Shapely and SciPy": shapely_and_scipy},
            50,
        )
    ]
)


@pytest.mark.parametrize(("scene", "fmt"), [(stacked_lesions, "xyzxyz"), (lidar_scene, "lidar"), (video, "segment")])
def test_growth(results, quick_time, scene, fmt):
    calls = {"nms": fastiou.nms, "overlapping_pairs": lambda boxes, _, fmt: fastiou.overlapping_pairs(boxes, fmt=fmt)}
    for name, call in calls.items():
        small, large = (quick_time(partial(call, *scene(count), fmt=fmt)) for count in (20_000, 200_000))
        title = f"`{name}`, {scene.__name__.replace('_', ' ')}: time for 200,000 over time for 20,000"
        results.note(title, large / small, "×", 20)
