"""`best_match` and `overlapping_pairs` equal what the matrix gives."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fastiou
import peers
import scenes
from scenes import KINDS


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
