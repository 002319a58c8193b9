"""`best_match` and `overlapping_pairs` equal what the matrix gives."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fastiou
import peers
import scenes
from fastiou._backends import cython
from scenes import KINDS
from test_suppression import by_algorithm


def mixed(count, seed):
    boxes = scenes.boxes(count, seed, float, sides=(1, 30))
    boxes[::7, 2:] += 300
    boxes[-1] = [-1e7, -1e7, 1e7, 1e7]
    return boxes


SCENES = {
    "plain": scenes.boxes,
    "ties": scenes.grid_boxes,
    "mixed": mixed,
    "far away": lambda count, seed: scenes.boxes(count, seed, float, sides=(1, 60)) + 1e13,
}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("scene", ["plain", "ties"])
def test_best_match(kind, scene, dtype, backend):
    for height, width in [(1, 1), (3, 2500), (64, 64), (129, 5), (1100, 450)]:
        a, b = SCENES[scene](height, 1, dtype), SCENES[scene](width, 2, dtype)
        matrix = fastiou.pairwise(a, b, kind)
        for boxes, workers in [(a, None), (fastiou.Anchors(a), 1 if backend == "numba" and kind != "ioa" else 3)]:
            index, value = fastiou.best_match(boxes, b, kind, backend=backend, workers=workers)
            assert_array_equal(index, matrix.argmax(1).astype(np.int64), strict=True)
            assert_array_equal(value, matrix.max(1), strict=True)


def test_best_match_of_nothing(backend):
    index, value = fastiou.best_match(scenes.boxes(2), [], backend=backend)
    assert (index.tolist(), value.tolist()) == ([-1, -1], [0, 0])
    assert fastiou.best_match([], scenes.boxes(500), backend=backend).index.shape == (0,)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("scene", SCENES)
@pytest.mark.parametrize("threshold", [0, 0.25, -0.3])
@pytest.mark.parametrize("count", [1, 40, 1100])
def test_overlapping_pairs(kind, scene, threshold, count):
    a, b = SCENES[scene](count, 1), SCENES[scene](300, 2)
    for others in (b, None):
        matrix = fastiou.pairwise(a, a if others is None else b, kind)
        wanted = matrix > threshold
        if others is None:
            wanted = wanted & ~np.eye(count, dtype=bool) if kind == "ioa" else np.triu(wanted, 1)
        for boxes in (a, fastiou.Anchors(a)):
            rows, cols, values = fastiou.overlapping_pairs(boxes, others, kind, threshold=threshold)
            assert np.array_equal(np.stack([rows, cols]), np.nonzero(wanted))
            assert np.array_equal(values, matrix[wanted])


def test_overlapping_pairs_of_nothing():
    for pairs in (fastiou.overlapping_pairs([]), fastiou.overlapping_pairs(scenes.boxes(900), [])):
        assert [part.shape for part in pairs] == [(0,)] * 3


def test_overlapping_pairs_against_shapely():
    shapely, boxes = peers.need("shapely"), scenes.boxes(40_000, 0, float, 20_000)
    polygons = shapely.box(*boxes.T)
    rows, cols = shapely.STRtree(polygons).query(polygons)
    pairs = fastiou.overlapping_pairs(boxes)
    assert_array_equal(pairs.rows * len(boxes) + pairs.cols, np.sort((rows * len(boxes) + cols)[rows < cols]))


def awkward_scenes():
    boxes, rng = scenes.boxes(20_000, dtype=float, extent=10_000), np.random.default_rng(0)
    x, y = np.divmod(rng.permutation(20_000), 128)
    yield "even", boxes
    yield "far-off outliers", np.vstack([boxes, boxes[:30] + 10.0 ** np.arange(5, 35)[:, None]])
    yield "two distant clusters", boxes + 1e12 * (np.arange(20_000) % 2)[:, None]
    yield "a lattice", np.column_stack([x, y, x + 1, y + 1]) * 70.0
    yield "a pile amid a few", np.where((np.arange(20_000) % 200 == 0)[:, None], boxes, boxes[1])
    yield "slivers", np.where((np.arange(20_000) % 2 == 0)[:, None], boxes, boxes[:, [0, 1, 2, 1]] + [0, 0, 0, 1e-9])
    yield "a few huge boxes", boxes + [0, 0, 5000, 5000] * (np.arange(20_000) % 100 == 0)[:, None]


@pytest.mark.parametrize(("name", "boxes"), awkward_scenes(), ids=lambda value: value if isinstance(value, str) else "")
def test_the_order_keeps_neighbours_together(name, boxes):
    order = cython.float64.spatial_order(boxes)
    assert_array_equal(np.sort(order), np.arange(len(boxes)))
    leaves = boxes[order[:20_000]].reshape(-1, 16, 4)
    sides = leaves[..., 2:].max(1) - leaves[..., :2].min(1)
    assert np.percentile(sides.max(1), 95) < 1500  # 16 boxes need about 400, and any 16 would span 9,000


@pytest.mark.parametrize("threshold", [0.02, 0.5, 0.75, 0.999999])
@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1, 3e6), (1e-21, 0), (1e14, 0)])
@pytest.mark.parametrize("kind", ["iou", "ciou", "ios"])
def test_looking_only_at_the_middle_of_a_box_misses_nothing(threshold, scale, shift, kind):
    boxes, scores = scenes.detections(1500)
    boxes = ((np.round(boxes / 8) * 8 + shift) * scale).astype(np.float32)
    by_scan, by_index = (by_algorithm(name, boxes, scores, None, kind, threshold) for name in ("scan", "index"))
    assert_array_equal(by_index[1], by_scan[1])
