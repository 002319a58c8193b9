"""Every measure keeps the promises of its description, and every search finds all that NWD reaches."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import fastiou
import peers
import reference
import scenes
from fastiou._arguments.options import MeasureWithConstant
from fastiou._formulas.measures import MEASURES
from fastiou._formulas.shapes.upright import UPRIGHT
from fastiou._formulas.tracing.symbols import Trace
from scenes import NWD
from test_matching import assert_optimal
from test_suppression import by_algorithm

TOLERANCE = {np.float32: 2e-6, np.float64: 1e-12}


def tiny(count, seed, dtype=float, shift=0):
    """Few of these overlap, and some are points."""
    boxes = scenes.boxes(count, seed, float, 25 * count**0.5, (1, 5)) + shift
    boxes[::17, 2:] = boxes[::17, :2]
    return boxes.astype(dtype)


@pytest.mark.parametrize("name", [name for name, measure in MEASURES.items() if UPRIGHT in measure.shapes])
def test_a_description_is_true(name, dtype):
    measure = MEASURES[name]
    kind = MeasureWithConstant(name, 3.0) if measure.constant else name
    boxes = np.vstack([scenes.boxes(150, 1, dtype, 60, (1, 30)), scenes.grid_boxes(150, 2, dtype, 40)])
    values = fastiou.pairwise(boxes, boxes, kind)
    assert measure.lowest <= values.min() <= values.max() <= 1
    assert np.array_equal(values, values.T) == measure.symmetric
    gaps = np.maximum(boxes[:, None, :2] - boxes[:, 2:], boxes[:, :2] - boxes[:, None, 2:])
    assert (values[(gaps >= 0).any(-1)] == 0).all() == measure.zero_when_apart
    for threshold in (0, 0.01, 0.3, 0.9):
        margin, growth = measure.reach(threshold, 3.0)
        within = (gaps < margin + growth * (boxes[:, None, 2:] - boxes[:, None, :2])).all(-1)
        assert within[values > threshold].all()


def test_known_values():
    a, b = [0, 0, 10, 6], [4, 2, 12, 12]
    for kind, expected in [("eiou", -0.018798), ("siou", 0.114419), (NWD, 0.651871)]:
        assert fastiou.paired(a, b, kind) == pytest.approx(expected, abs=1e-6)


def test_eiou_and_siou_against_peers():
    a, b = scenes.boxes(200, 1, extent=100), scenes.boxes(200, 2, extent=100)
    assert_allclose(fastiou.pairwise(a, b, "eiou"), peers.need("fastbbox").efficient_iou(a, b), atol=1e-5)
    peers.mmdet()
    siou_loss = peers.need("mmdet.models.losses.iou_loss").siou_loss
    expected = siou_loss(peers.tensor(a.astype(float)), peers.tensor(b.astype(float)), reduction="none", neg_gamma=True)
    assert_allclose(fastiou.box_loss(a, b, "siou"), expected, atol=1e-5)


@pytest.mark.parametrize("kind", [NWD], ids=str)
def test_nwd_values(kind, dtype, backend):
    a, b = tiny(300, 1, dtype), tiny(70, 2, dtype)
    values = fastiou.pairwise(a, b, kind, backend=backend)
    assert_allclose(values, reference.pairwise(a, b, kind), atol=TOLERANCE[dtype], rtol=0)
    assert_allclose(values, reference.pairwise(a, b, kind), atol=1e-30, rtol=50 * TOLERANCE[dtype])
    assert_array_equal(values, fastiou.paired(a[:, None], b, kind))
    assert_array_equal(fastiou.best_match(a, b, kind, backend=backend).index, values.argmax(1))
    assert (fastiou.paired(a, a, kind) == 1).all()
    assert not fastiou.box_loss_and_grad(a, a, kind).grad.any()
    if backend == "numba":
        assert fastiou.jit.nwd(a[1], b[1], kind.scale) == values[1, 1]


def test_nwd_needs_its_scale():
    with pytest.raises(ValueError, match=r"fastiou\.NWD\(scale\)"):
        fastiou.box_loss([], [], "NWD")
    with pytest.raises(ValueError, match="scale must be above 0"):
        fastiou.NWD(0)
    assert (repr(NWD), {fastiou.NWD(12.8)}) == ("NWD(12.8)", {NWD})


@pytest.mark.parametrize("threshold", [0, 0.02, 0.4, 1])
@pytest.mark.parametrize("shift", [0, 3e6])
def test_every_search_reaches_as_far_as_nwd(threshold, shift, dtype):
    a, b = tiny(700, 1, dtype, shift), tiny(600, 2, dtype, shift)
    matrix, own = fastiou.pairwise(a, b, NWD), fastiou.pairwise(a, a, NWD)
    scores, classes = np.random.default_rng(0).random(len(a)), np.arange(len(a)) % 2
    assert ((matrix > 0.4) & (fastiou.pairwise(a, b) == 0)).sum() > 100

    assert_array_equal(fastiou.overlapping_pairs(a, b, NWD, threshold=threshold)[:2], np.nonzero(matrix > threshold))
    pairs = fastiou.overlapping_pairs(fastiou.Anchors(a), None, NWD, threshold=threshold)
    assert_array_equal(pairs[:2], np.nonzero(np.triu(own > threshold, 1)))
    assert_array_equal(fastiou.best_match(fastiou.Anchors(a), b, NWD).value, matrix.max(1))
    assert_optimal(fastiou.match_boxes(a, b, NWD, threshold=threshold), matrix.astype(float) - dtype(threshold))
    keep = reference.nms_groups(own, scores, threshold, classes)[0]
    for algorithm in ("scan", "index", None):
        assert by_algorithm(algorithm, a, scores, classes, NWD, threshold)[0].tolist() == keep
    for rule in ("torchvision", "mmdet", "ssd"):
        limits = {"positive": max(threshold, 0.5), "negative": threshold}
        expected = reference.match_anchors(
            matrix, matrix > 0, b, *limits.values(), rule, -np.inf, np.ones(len(a), bool)
        )
        match = fastiou.match_anchors(fastiou.Anchors(a), b, kind=NWD, low_quality=rule, **limits)
        assert_array_equal(match.gt_index, expected)


@pytest.mark.parametrize("method", ["gaussian", "linear"])
def test_soft_nms_reaches_as_far_as_nwd(method):
    boxes, scores, kind = tiny(400, 1), np.random.default_rng(0).random(400), fastiou.NWD(5)
    expected = reference.soft_nms(fastiou.pairwise(boxes, boxes, kind), scores, [0] * 400, method, 0.5, 0, 0.001)
    assert_allclose(fastiou.soft_nms(boxes, scores, method=method, kind=kind, iou_threshold=0), expected, rtol=1e-13)


@given(st.integers(0, 999), st.sampled_from([0, 1, 9, 300]), st.sampled_from(["iou", "ioa", "giou", NWD]))
def test_matrix_nms_against_the_reference(seed, count, kind):
    (boxes, scores), classes = scenes.detections(count, seed, 5, float), np.arange(count) % 2
    expected = reference.matrix_nms(fastiou.pairwise(boxes, boxes, kind), scores, classes, 0.4)
    result = fastiou.soft_nms(
        boxes, scores, method="matrix", sigma=0.4, classes=classes, kind=kind, score_threshold=0.1
    )
    assert_array_equal(result.indices, np.argsort(-expected, kind="stable")[: (expected > 0.1).sum()])
    assert_allclose(result.scores, expected[result.indices])


def test_matrix_nms_against_mmdet(torch):
    boxes, scores = scenes.grid_boxes(60, 1, int) + np.array([0, 0, 1, 1]), np.random.default_rng(0).random(60)
    masks = torch.zeros(60, 20, 20)
    for mask, (x1, y1, x2, y2) in zip(masks, boxes, strict=True):
        mask[y1:y2, x1:x2] = 1
    peers.mmdet()
    matrix_nms = peers.need("mmdet.models.layers").mask_matrix_nms
    expected, _, _, indices = matrix_nms(masks, torch.arange(60) % 2, torch.tensor(scores), kernel="gaussian", sigma=2)
    result = fastiou.soft_nms(boxes, scores, method="matrix", classes=np.arange(60) % 2, max_output=40)
    assert_array_equal(result.indices, indices[:40])
    assert_allclose(result.scores, expected[:40], rtol=1e-6)


def test_a_formula_that_cannot_be_traced_is_an_error():
    x = Trace(is_double=False).input("x")
    for formula in (lambda: max(x, 0), lambda: math.sqrt(x), lambda: x**0.5, lambda: x if x > 0 else 0):
        with pytest.raises(TypeError):
            formula()
