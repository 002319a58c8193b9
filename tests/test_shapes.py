"""Every function that takes other shapes equals what their matrix gives, on every backend."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastiou
import reference
import scenes
from fastiou._arguments.inputs import Inputs
from fastiou._drivers.suppression import read_candidates, read_criterion
from test_matching import assert_optimal

SCENES = scenes.SHAPE_SCENES
CASES = [(fmt, kind) for fmt in SCENES for kind in scenes.SHAPE_KINDS] + [("cxcywh_rad", "probiou")]
every_case = pytest.mark.parametrize(("fmt", "kind"), CASES)
every_shape = pytest.mark.parametrize("fmt", SCENES)


@every_case
def test_a_value_depends_on_nothing_but_its_pair(fmt, kind, dtype):
    for height, width, extent in [(1, 1, 50), (33, 31, 50), (300, 5, 200), (40, 1100, 150), (40, 1100, 2000)]:
        a, b = SCENES[fmt](height, 1, dtype, extent), SCENES[fmt](width, 2, dtype, extent)
        expected = fastiou.paired(a[:, None], b, kind, fmt=fmt)
        for options in ({}, {"order": "C"}, {"workers": 3}):
            assert_array_equal(fastiou.pairwise(a, b, kind, fmt=fmt, **options), expected, strict=True)
        assert_array_equal(fastiou.pairwise(np.asfortranarray(a), b[None, ::-1], kind, fmt=fmt)[0, :, ::-1], expected)
        best = fastiou.best_match(a, b, kind, fmt=fmt)
        assert_array_equal(best, (expected.argmax(1), expected.max(1)))


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["numba"], indirect=True)
@pytest.mark.parametrize(
    ("fmt", "kind", "dtype"),
    [(fmt, kind, "fd"[kind == "diou"]) for fmt, kind in CASES if kind != "ios"],
)
def test_numba_gives_the_same_bits(fmt, kind, dtype, backend):
    for extent in (100, 1000):
        a, b = SCENES[fmt](500, 1, dtype, extent), SCENES[fmt](450, 2, dtype, extent)
        options = {"fmt": fmt, "backend": backend, "workers": 1}
        expected = fastiou.pairwise(a, b, kind, fmt=fmt)
        assert_array_equal(fastiou.pairwise(a, b, kind, **options), expected)
        if kind in ("iou", "ioa"):
            assert_array_equal(fastiou.pairwise(a, b[:7], kind, **options), expected[:, :7])
            assert_array_equal(fastiou.paired(a, b[3], kind, **options), expected[:, 3])
            assert_array_equal(fastiou.best_match(a, b, kind, **options), (expected.argmax(1), expected.max(1)))


@every_case
@pytest.mark.parametrize("threshold", [0, 0.1, 0.3])
def test_searches_and_suppression(fmt, kind, threshold):
    a, b = SCENES[fmt](420, 1, np.float32, 400), SCENES[fmt](250, 2, np.float32, 400)
    threshold = -threshold if kind == "giou" else threshold
    matrix, own = fastiou.pairwise(a, b, kind, fmt=fmt), fastiou.pairwise(a, a, kind, fmt=fmt)
    scores, classes, options = (
        np.random.default_rng(0).random(len(a)),
        np.arange(len(a)) % 2,
        {"fmt": fmt, "kind": kind},
    )

    assert (matrix > threshold).any()
    pairs = fastiou.overlapping_pairs(a, b, threshold=threshold, **options)
    assert_array_equal(pairs, (*np.nonzero(matrix > threshold), matrix[matrix > threshold]))
    wanted = (own > threshold) & ~np.eye(len(a), dtype=bool) if kind == "ioa" else np.triu(own > threshold, 1)
    assert_array_equal(fastiou.overlapping_pairs(a, threshold=threshold, **options), (*np.nonzero(wanted), own[wanted]))
    assert_optimal(
        fastiou.match_boxes(a, b, threshold=threshold, **options), matrix.astype(float) - np.float32(threshold)
    )

    keep, group = reference.nms_groups(own, scores, threshold, classes)
    assert_array_equal(fastiou.nms_groups(a, scores, threshold, classes=classes, **options).group, group)
    inputs = Inputs(fmt)
    found = read_candidates(inputs, a, scores, classes, None)
    assert found.suppress(read_criterion(inputs, kind, threshold), algorithm="index")[0].tolist() == keep
    table = np.eye(2)[classes] * scores[:, None]
    head = fastiou.postprocess(a, table, score_threshold=0, iou_threshold=threshold, max_output=None, **options)
    assert (head.indices.tolist(), head.boxes.tolist()) == (keep, a[keep].tolist())


@every_case
def test_soft_nms_and_anchors(fmt, kind):
    a, b = SCENES[fmt](150, 1, float, 250), SCENES[fmt](9, 2, float, 400)
    anchors = fastiou.Anchors(a, fmt=fmt)
    scores, options = np.random.default_rng(0).random(len(a)), {"fmt": fmt, "kind": kind}
    expected = reference.soft_nms(fastiou.pairwise(a, a, **options), scores, [0] * len(a), "gaussian", 0.5, 0, 0.001)
    assert_allclose(fastiou.soft_nms(a, scores, **options), expected)

    matrix, touching = fastiou.pairwise(anchors, b, **options), fastiou.pairwise(anchors, b, fmt=fmt) > 0
    gts = np.tile([0, 0, 1, 1], (len(b), 1))  # the reference asks only whether they have area
    for rule in ("torchvision", "mmdet", "ssd"):
        labels = reference.match_anchors(matrix, touching | (matrix > 0), gts, 0.3, 0.2, rule, -np.inf, scores > 0.1)
        match = fastiou.match_anchors(
            anchors, b, positive=0.3, negative=0.2, low_quality=rule, valid=scores > 0.1, **options
        )
        assert_array_equal(match.gt_index, labels)
    targets = fastiou.assign_targets(match, anchors, b, np.arange(9), coder="boxes", fmt=fmt)
    assert_array_equal(targets.boxes[targets.positive], b[labels[labels >= 0]])


@pytest.mark.parametrize("fmt", [fmt for fmt in SCENES if fmt != "xyxyxyxy"])
def test_targets_decode_to_their_gts(fmt):
    anchors, gts = SCENES[fmt](300, 1, float, 100), SCENES[fmt](5, 2, float, 100)
    options = {"fmt": fmt, **({"rule": "mmrotate", "angle_range": "le90"} if fmt in scenes.ROTATED_FORMATS else {})}
    match = fastiou.match_anchors(anchors, gts, fmt=fmt)
    targets = fastiou.assign_targets(match, anchors, gts, np.arange(5), **options)
    decoded = fastiou.decode_deltas(targets.boxes, anchors, **options)[targets.positive]
    assert targets.num_positive >= 4
    assert_allclose(fastiou.paired(decoded, gts[match.gt_index[targets.positive]], fmt=fmt), 1)


@every_shape
@pytest.mark.parametrize("kind", ["iou", "giou"])
def test_match_detections(fmt, kind):
    found, gts, crowd = SCENES[fmt](90, 1, float, 150), SCENES[fmt](30, 2, float, 150), np.arange(30) % 9 == 0
    values = np.where(crowd, fastiou.pairwise(found, gts, "ioa", fmt=fmt), fastiou.pairwise(found, gts, kind, fmt=fmt))
    expected, free = [], np.ones(30, bool)
    for row in values:
        rank = np.where((row >= 0.1) & (free | crowd), row + 2 * ~crowd, -1)
        expected.append(29 - rank[::-1].argmax() if rank.max() > 0 else -1)
        free[expected[-1]] &= expected[-1] < 0
    match = fastiou.match_detections(found, -np.arange(90), gts, kind=kind, thresholds=0.1, gt_crowd=crowd, fmt=fmt)
    assert match.gt_index.tolist() == [expected]


@every_shape
def test_nothing_and_broken_predictions(fmt):
    boxes = SCENES[fmt](4, 1, float, 5000)
    assert fastiou.pairwise([], boxes, fmt=fmt).shape == (0, 4)
    assert fastiou.postprocess([], [], fmt=fmt).boxes.shape == (0, boxes.shape[1])
    assert fastiou.match_anchors(boxes, [], fmt=fmt).gt_index.tolist() == [-1] * 4
    for column in range(boxes.shape[1]):
        broken = boxes.copy()
        broken[1, column] = np.nan
        assert fastiou.postprocess(broken, [4, 3, 2, 1], fmt=fmt).indices.tolist() == [0, 2, 3]
        assert fastiou.match_boxes(broken, boxes, fmt=fmt).unmatched_a.tolist() == [1]
        assert np.isnan(fastiou.box_loss(broken, boxes, fmt=fmt)).tolist() == [False, True, False, False]
        with pytest.raises(ValueError, match=r"row 1.*NaN"):
            fastiou.nms(broken, [4, 3, 2, 1], fmt=fmt)
