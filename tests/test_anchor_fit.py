"""`anchor_report` against the matrix and `match_anchors`, and `fit_shapes` on shapes that are known."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastiou
import scenes

SCENES = {"xyxy": scenes.boxes, "grid": lambda *arguments: scenes.grid_boxes(*arguments[:3]), **scenes.SHAPE_SCENES}


@pytest.mark.parametrize("name", SCENES)
@pytest.mark.parametrize(("kind", "positive"), [("iou", 0.25), ("iou", 0), ("giou", 0.1), ("ioa", 0.5)])
def test_report(name, kind, positive, dtype):
    options = {"fmt": "xyxy" if name == "grid" else name, "kind": kind}
    anchors, images = SCENES[name](600, 0, dtype, 300), [SCENES[name](n, n, dtype, 600) for n in (30, 0, 1, 50)]
    report = fastiou.anchor_report(anchors, images, positive=positive, **options)
    gts = np.vstack(images)
    areas = fastiou.area(gts, fmt=options["fmt"])
    best = np.where(areas > 0, fastiou.pairwise(anchors, gts, **options).max(axis=0), 0)
    match = fastiou.match_anchors(anchors, images, positive=positive, negative=0, low_quality=None, **options)
    counts = [
        np.bincount(own[own >= 0], minlength=len(image)) for own, image in zip(match.gt_index, images, strict=True)
    ]
    assert_array_equal(report.best_overlap, best)
    assert_array_equal(report.num_positive, np.concatenate(counts))
    assert 0 < report.recall == np.mean((best >= dtype(positive)) & (areas > 0))
    assert sum(band.gts * band.recall for band in report.by_size) == pytest.approx(81 * report.recall)


def test_sizes_are_lengths_in_every_dimension():
    for fmt, box in [("segment", [0, 8]), ("xyxy", [0, 0, 4, 16]), ("xyzxyz", [0, 0, 0, 15, 15, 15])]:
        assert fastiou.anchor_report([box], [[box]], fmt=fmt).by_size == [(8, 1, 1, 1, 1)]


def test_nothing_and_flat_gts():
    assert "nan" in str(fastiou.anchor_report([[0, 0, 1, 1]], []))
    assert fastiou.anchor_report([], [[[0, 0, 1, 1]]]).recall == 0
    with pytest.raises(ValueError, match=r"pass \[gt_boxes\]"):
        fastiou.anchor_report([[0, 0, 1, 1]], [[0, 0, 1, 1]])


def test_fit_shapes_finds_planted_shapes(dtype):
    rng, planted = np.random.default_rng(0), np.array([[8, 10], [60, 20], [25, 70], [300, 200]])
    sizes = planted[rng.integers(0, 4, 2000)] * rng.lognormal(0, 0.05, (2000, 2))
    boxes = np.vstack([np.hstack([rng.uniform(0, 500, (2000, 2)), sizes]), np.zeros((50, 4))]).astype(dtype)
    shapes = fastiou.fit_shapes(boxes, 4, fmt="xywh")
    assert_allclose(shapes, planted, rtol=0.01)
    assert_array_equal(fastiou.fit_shapes(np.array_split(boxes, 7), 4, fmt="xywh"), shapes, strict=True)
    with pytest.raises(ValueError, match="only 1 different sizes"):
        fastiou.fit_shapes([[0, 0, 4, 4], [1, 1, 5, 5]], 2)
