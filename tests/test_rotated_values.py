"""The values of rotated boxes and quads, against exact arithmetic."""

import exact
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import fastiou
import peers
import reference
import scenes
from scenes import ROTATED_FORMATS, SHAPE_KINDS

TOLERANCE = {np.dtype("f"): 2e-6, np.dtype("d"): 1e-12}
RAD, DEG, QUAD = "cxcywh_rad", "cxcywh_deg", "xyxyxyxy"
every_kind = pytest.mark.parametrize("kind", SHAPE_KINDS)


def allowed_error(a, b, fmt):
    """Times the pair's longest side over its shortest. For quads, the larger diameter² over the smaller area."""
    if fmt != QUAD:
        sides = np.hstack([a[:, 2:4], b[:, 2:4]]).astype(float)
        return TOLERANCE[a.dtype] * sides.max(1) / sides.min(1).clip(1e-300)
    corners = np.stack([a, b]).reshape(2, -1, 4, 2).astype(float)
    diameters = ((corners[:, :, None] - corners[:, :, :, None]) ** 2).sum(-1).max(axis=(0, 2, 3))
    return TOLERANCE[a.dtype] * diameters / fastiou.area(corners, fmt=QUAD).min(0).clip(1e-305)


def assert_exact(a, b, kind, fmt):
    values, expected = fastiou.paired(a, b, kind, fmt=fmt), exact.paired(a, b, kind, fmt)
    assert values.dtype == a.dtype
    assert (abs(values - expected) <= allowed_error(a, b, fmt)).all(), (
        abs(values - expected) / allowed_error(a, b, fmt)
    ).max()
    assert ((values >= (-1 if kind in ("giou", "diou") else 0)) & (values <= 1)).all()
    return values, expected


@every_kind
@pytest.mark.parametrize("fmt", ROTATED_FORMATS)
def test_rotated_boxes(kind, fmt, dtype):
    a, b = (scenes.rotated(40, seed, dtype, 110) for seed in (1, 2))
    a[:, 4] *= 1 if fmt == RAD else 300
    values, expected = assert_exact(a, b, kind, fmt)
    assert kind != "iou" or 5 < ((values == 0) & (expected == 0)).sum() == (expected == 0).sum()
    assert (fastiou.paired(a, a, kind, fmt=fmt) == 1).all()


@every_kind
def test_quads_convex_or_not_in_either_winding(kind, dtype):
    a, b = (scenes.quads(120, seed, dtype) for seed in (1, 2))
    values, expected = assert_exact(a, b, kind, QUAD)
    assert kind != "iou" or 20 < ((values == 0) & (expected == 0)).sum() == (expected == 0).sum()
    own = scenes.quads(200, 3, dtype, convex=kind == "giou")
    assert (fastiou.paired(own, own, kind, fmt=QUAD) == 1).all()
    assert_exact(a, np.roll(a.reshape(-1, 4, 2)[:, ::-1], 1, axis=1).reshape(-1, 8), kind, QUAD)


@every_kind
def test_quads_on_a_lattice_with_repeated_and_collinear_corners(kind):
    rows = np.random.default_rng(0).integers(0, 4, (400, 8)).astype("f")
    a, b = np.split(rows[[not crosses(row) for row in rows]][:240], 2)
    assert_allclose(fastiou.paired(a, b, kind, fmt=QUAD), exact.paired(a, b, kind, QUAD), atol=2e-6)


def crosses(row):
    p, q, r, s = exact.corners(row, QUAD)
    return any(
        exact.side(a, b, c) * exact.side(a, b, d) < 0 > exact.side(c, d, a) * exact.side(c, d, b)
        for a, b, c, d in [(p, q, r, s), (q, r, s, p)]
    )


def test_a_quad_that_crosses_itself():
    for row in np.random.default_rng(0).integers(0, 5, (300, 8)):
        if crosses(row):
            with pytest.raises(ValueError, match=r"row 0.*crosses itself"):
                fastiou.area(row, fmt=QUAD)
            assert fastiou.area(row, fmt=QUAD, inverted="clamp") == exact.hull_area(exact.corners(row, QUAD))
        else:
            assert fastiou.area(row, fmt=QUAD) == abs(exact.signed_area(exact.corners(row, QUAD)))


REPORTS = [
    ((100, 50, 1e-6, 2000, 2), (110, 60, 300, 200, 10), 3.36609e-9),
    ((0, 0, 0.001, 1e5, 30), (0, 0, 50, 50, 0), 2.22063e-5),
    ((100, 100, 120, 10, 30), (135, 120, 40, 10, 30), 0.322060),
    ((100, 100, 120, 10, -30), (135, 120, 40, 10, -30), 0),
    ((100, 50, 40, 20, 3), (100, 50, 40, 20, 3.00001), 0.99999978),
    ((3000, 2000, 2000, 200, 13), (3000, 2000, 2000, 200, 13.00001), 0.99999912),
    ((100, 50, 40, 20, 2), (100, 50, 41, 20, 2), 40 / 41),
    ((20, -5, 4.2, 1.8, 12), (20, -5, 4.2, 1.8, 12), 1),
    ((100, 50, 40, 20, 12.3), (100, 50, 40, 20, 192.3), 1),
    ((100, 50, 40, 20, 12.3), (100, 50, 20, 40, 102.3), 1),
    ((5, 5, 4, 2, 0), (5, 7, 4, 2, 0), 0),
    ((100, 50, 40, 20, 17), (100, 50, 20, 20, 17), 0.5),
    ((500000, 4000000, 20, 6, 30), (500001, 4000000.5, 20, 6, 35), 0.785456),
    ((3, 3, 0, 0, 0), (40, 40, 6, 6, 20), 0),
    ((0, 0, 0.004, 0.002, 20), (0.001, 0, 0.004, 0.002, 50), 0.404398),
    ((0, 0, 100, 4, 45), (0, 0, 100, 4, -45), 1 / 49),
    ((100, 50, 1000, 0.1, 30), (150, 78.87, 1000, 0.1, 30.001), 0.821435),
    ((0, 0, 90, 35, 63), (0, 0, 90, 35, 243), 1),
]


@pytest.mark.parametrize(("a", "b", "expected"), REPORTS)
def test_inputs_that_broke_other_libraries(a, b, expected, backend):
    for first, second in [(a, b), (b, a)]:
        assert fastiou.pairwise(first, second, fmt=DEG, backend=backend) == pytest.approx(expected, rel=1e-5, abs=0)
        assert fastiou.pairwise(np.float32(first), second, fmt=DEG) == pytest.approx(
            expected, abs=2e-3 if expected else 0
        )
        assert_exact(np.float32([first]), np.float32([second]), "iou", DEG)
        quads = fastiou.convert([first, second], DEG, QUAD)
        assert fastiou.paired(*quads, fmt=QUAD) == pytest.approx(expected, abs=1e-6)


def hard_pairs(family, count, dtype):
    rng, a = np.random.default_rng(0), scenes.rotated(count, 1, float)
    a[:, 4] = np.degrees(a[:, 4])
    if family == "thin":
        a[:, 2:4] = 1000, 0.1
    if family in ("far", "tiny"):
        a[:, :4] = a[:, :4] / 10 + [4e6, 4e6, 0, 0] if family == "far" else a[:, :4] / 1e4
    b, along = a.copy(), np.stack([np.cos(np.radians(a[:, 4])), np.sin(np.radians(a[:, 4]))], axis=1)
    b[:, 4] += {"half turn": 180, "quarter turn": 90, "nudged": 1e-6}.get(family, 0)
    b[:, 2:4] = b[:, [3, 2]] if family == "quarter turn" else b[:, 2:4] * [1.5 if family == "wider" else 1, 1]
    if family in ("slid", "touching", "thin"):
        b[:, :2] += along * a[:, 2:3] * (1 if family == "touching" else rng.random((count, 1)))
    if family in ("thin", "far", "tiny"):
        b[:, 4] += rng.normal(0, 0.002 if family == "thin" else 20, count)
        b[:, :2] += rng.normal(0, 0.2, (count, 2)) * a[:, 3:4]
    return a.astype(dtype), b.astype(dtype)


FAMILIES = ["identical", "half turn", "quarter turn", "nudged", "slid", "wider", "touching", "thin", "far", "tiny"]


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("count", [12, pytest.param(400, marks=pytest.mark.slow)])
def test_the_families_on_which_peers_fail(family, count, dtype):
    a, b = hard_pairs(family, count, dtype)
    for kind in ("iou", "giou"):
        values, expected = assert_exact(a, b, kind, DEG)
        assert_allclose(values, expected, atol=1e-3)
        quads = [fastiou.convert(boxes, DEG, QUAD) for boxes in (a, b)]
        simple = [not (crosses(p) or crosses(q)) for p, q in zip(*quads, strict=True)]  # rounding folds a few far ones
        assert_allclose(*assert_exact(quads[0][simple], quads[1][simple], kind, QUAD), atol=1e-3)


@pytest.mark.parametrize("fmt", ROTATED_FORMATS)
def test_accuracy_far_from_the_origin_and_at_the_limits(fmt, dtype):
    a, b = (scenes.rotated(25, seed, float, 60) for seed in (1, 2))
    big = 1e15 if dtype is np.float32 else 1e147
    for scale, shift in [(1, 3e6), (big, 0), (1 / big, 0)]:
        moved = [
            (boxes * [scale, scale, scale, scale, 1e4] + [shift, -shift, 0, 0, 0]).astype(dtype) for boxes in (a, b)
        ]
        for kind in ("iou", "giou", "diou"):
            assert_exact(*moved, kind, fmt)
            assert_exact(*[fastiou.convert(boxes, fmt, QUAD) for boxes in moved], kind, QUAD)


@pytest.mark.parametrize("name", ["dota_quads", "icdar15_quads"])
def test_real_quads(name):
    truth, found = (scenes.images(name, prefix, first="quads") for prefix in ("gt_", "det_"))
    pairs = []
    for (gts,), (detections,) in zip(truth, found, strict=True):
        rows, cols, _ = fastiou.overlapping_pairs(gts, detections, fmt=QUAD)
        pairs.append(np.stack([gts[rows], detections[cols]]).reshape(2, -1, 8))
        assert (fastiou.paired(gts, gts, fmt=QUAD) == 1).all()
    for kind in ("iou", "giou"):
        assert_exact(*np.concatenate(pairs, axis=1)[:, ::12], kind, QUAD)


def test_probiou(dtype):
    a, b = (scenes.rotated(3000, seed, dtype, 150) for seed in (1, 2))
    b[:1000] = a[:1000] * np.random.default_rng(0).normal(1, 1e-4, (1000, 5))
    values = fastiou.paired(a, b, "probiou", fmt=RAD)
    # The published form cancels for near-equal boxes, even in long double.
    assert (abs(values - exact.probiou(a, b)) <= allowed_error(a, b, RAD) + 1e-11 * (np.arange(3000) < 1000)).all()
    assert (fastiou.paired(a, a, "probiou", fmt=RAD) == 1).all()
    assert not fastiou.pairwise(a * np.array([1, 1, 1, 0, 1], dtype), a[:9], "probiou", fmt=RAD).any()
    theirs = peers.ultralytics("utils.metrics").probiou(peers.tensor(a[1000:]), peers.tensor(b[1000:]))
    assert_allclose(values[1000:], theirs.ravel(), atol=1e-4)


def test_known_values():
    box, other = (100, 50, 50, 20, -36.8699), (120, 35, 50, 20, 0)
    for kind, expected in [("iou", 0.193288), ("giou", -0.027158), ("diou", 0.090237)]:
        assert fastiou.paired(box, other, kind, fmt=DEG) == pytest.approx(expected, abs=1e-6)
    assert fastiou.paired(box, (110, 40, 40, 30, 0), "probiou", fmt=DEG) == pytest.approx(0.511246, abs=1e-6)


@pytest.mark.parametrize("kind", [*SHAPE_KINDS, "probiou"])
@given(st.integers(0, 999), st.floats(-7, 7), st.floats(-1e4, 1e4), st.integers(-30, 30))
def test_turning_moving_or_scaling_a_scene_changes_no_value(kind, seed, turn, shift, power):
    a = scenes.rotated(12, seed, float, 100)
    expected = fastiou.pairwise(a, a, kind, fmt=RAD)
    centres = (a[:, 0] + 1j * a[:, 1]) * np.exp(1j * turn) + shift
    moved = np.column_stack([centres.real, centres.imag, a[:, 2:4], a[:, 4] + turn])
    assert_allclose(fastiou.pairwise(moved, moved, kind, fmt=RAD), expected, atol=1e-10)
    scaled = a * [*[2.0**power] * 4, 1]
    assert_array_equal(fastiou.pairwise(scaled, scaled, kind, fmt=RAD), expected)
    if kind != "ioa":
        assert_allclose(expected, expected.T, atol=1e-11)
    if kind != "probiou":
        quads = fastiou.convert(moved, RAD, QUAD)
        assert_allclose(fastiou.pairwise(quads, quads, kind, fmt=QUAD), expected, atol=1e-10)


@pytest.mark.parametrize("fmt", [*ROTATED_FORMATS, QUAD])
@pytest.mark.parametrize("kind", ["iou", "ioa", "ios"])
def test_an_angle_of_zero_gives_the_upright_value(kind, fmt):
    boxes = scenes.grid_boxes(200)
    turned, expected = fastiou.convert(boxes, "xyxy", fmt), fastiou.pairwise(boxes, boxes, kind)
    values = fastiou.pairwise(turned, turned, kind, fmt=fmt)
    assert_allclose(values, expected, atol=2e-6)
    assert_array_equal(values == 0, expected == 0)


@pytest.mark.slow
def test_nms_and_giou_on_dota_detections():
    for quads, scores in scenes.images("dota_quads", "det_", "score", first="quads"):
        boxes = fastiou.convert(quads, QUAD, RAD)
        hulls, matrix = fastiou.convert(boxes, RAD, "xyxy"), np.zeros((len(boxes),) * 2)
        rows, cols = np.nonzero(np.triu(reference.pairwise(hulls, hulls) > 0, 1))
        matrix[rows, cols] = matrix[cols, rows] = exact.paired(boxes[rows], boxes[cols], "iou", RAD)
        keep = reference.nms_groups(matrix, scores, 0.3, np.zeros(len(boxes)))[0]
        assert fastiou.nms(boxes, scores, 0.3, fmt=RAD).tolist() == keep
        rows, cols = rows[::20], cols[::20]
        giou = fastiou.pairwise(boxes, boxes, "giou", fmt=RAD)[rows, cols]
        assert_allclose(giou, exact.paired(boxes[rows], boxes[cols], "giou", RAD), atol=1e-5)
