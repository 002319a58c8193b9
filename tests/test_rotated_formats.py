"""The rotated formats and coders, each against the library that it comes from."""

import math
import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastiou
import peers
import scenes
from scenes import ROTATED_FORMATS
from test_rotated_values import DEG, QUAD, RAD

ANGLE = math.atan2(3, 4)
ONE_BOX = {
    RAD: [100, 50, 50, 20, -ANGLE],
    DEG: [100, 50, 50, 20, -math.degrees(ANGLE)],
    "cxcywh_deg_ccw": [100, 50, 50, 20, math.degrees(ANGLE)],
    "xywh_deg_ccw": [74, 57, 50, 20, math.degrees(ANGLE)],
    QUAD: [74, 57, 114, 27, 126, 43, 86, 73],
}
A, B = scenes.rotated(60, 1, float, 150), scenes.rotated(60, 2, float, 150)


@pytest.mark.parametrize("source", ONE_BOX)
def test_one_box_in_every_format(source):
    for destination, expected in ONE_BOX.items():
        assert_allclose(fastiou.convert(ONE_BOX[source], source, destination), [expected], atol=1e-12)
    for fmt in scenes.FORMATS:
        assert_allclose(fastiou.convert(ONE_BOX[source], source, fmt), fastiou.convert([74, 27, 126, 73], "xyxy", fmt))
        upright = fastiou.convert(fastiou.convert([110, 40, 40, 30], "cxcywh", fmt), fmt, source)
        assert fastiou.paired(ONE_BOX[source], upright, fmt=source) == pytest.approx(0.375)  # 0.234 with the wrong sign
    assert fastiou.area(ONE_BOX[source], fmt=source) == 1000


def test_conversions_are_exact_where_they_can_be():
    assert fastiou.convert([5, 5, 4, 2, 450], DEG, QUAD).tolist() == [[6, 3, 6, 7, 4, 7, 4, 3]]
    assert fastiou.convert([1, 2, 3, 4, 33.3], DEG, "cxcywh_deg_ccw").tolist() == [[1, 2, 3, 4, -33.3]]
    assert fastiou.convert([[0, 0], [2, 0], [2, 6], [0, 6]], QUAD, DEG).tolist() == [[1, 3, 6, 2, -90]]
    assert fastiou.convert([3, 3] * 4, QUAD, RAD).tolist() == [[3, 3, 0, 0, 0]]


def test_a_quad_becomes_its_smallest_rectangle(dtype):
    quads, cv2 = scenes.quads(300, dtype=dtype), peers.need("cv2")
    boxes = fastiou.convert(quads, QUAD, DEG)
    expected = [math.prod(cv2.minAreaRect(np.float32(quad).reshape(4, 2))[1]) for quad in quads]
    assert_allclose(fastiou.area(boxes, fmt=DEG), expected, rtol=1e-4)
    assert_allclose(fastiou.paired(quads, fastiou.convert(boxes, DEG, QUAD), "ioa", fmt=QUAD), 1, atol=1e-4)
    assert ((boxes[:, 2] >= boxes[:, 3]) & (boxes[:, 4] >= -90) & (boxes[:, 4] < 90)).all()


@pytest.mark.parametrize("name", ["CXCYWHR", "XYWHR"])
def test_torchvision_s_formats(name):
    ops, tv_tensors = peers.need("torchvision.ops"), peers.need("torchvision.tv_tensors")
    a, b = (peers.tensor(np.float32(boxes * [1, 1, 1, 1, 57])) for boxes in (A, B))
    tagged = tv_tensors.BoundingBoxes(a, format=name, canvas_size=(99, 99))
    assert_allclose(fastiou.pairwise(tagged, b, fmt=tagged.format), ops.box_iou(a, b, name.lower()), atol=1e-4)
    corners = fastiou.convert(tagged, tagged.format, tv_tensors.BoundingBoxFormat.XYXYXYXY)
    assert_allclose(corners, ops.box_convert(a, name.lower(), "xyxyxyxy"), atol=1e-3)
    with pytest.raises(ValueError, match=f"format {name}"):
        fastiou.area(tagged, fmt=DEG)
    with pytest.raises(ValueError, match=r"opposite meanings.*cxcywh_rad.*xywh_deg_ccw"):
        fastiou.area(a, fmt=name.lower())


def test_the_formats_of_opencv_powerboxes_ultralytics_and_supervision():
    a, b = (fastiou.convert(boxes, RAD, DEG) for boxes in (A, B))
    corners, others, expected = (
        fastiou.convert(a, DEG, QUAD),
        fastiou.convert(b, DEG, QUAD),
        fastiou.pairwise(A, B, fmt=RAD),
    )
    points = [peers.need("cv2").boxPoints((box[:2], box[2:4], box[4])) for box in a]
    assert_allclose(fastiou.paired(points, corners, fmt=QUAD), 1, atol=1e-4)
    assert_allclose(fastiou.paired(peers.ultralytics("utils.ops").xywhr2xyxyxyxy(A), corners, fmt=QUAD), 1)
    assert_allclose(1 - peers.need("powerboxes").rotated_iou_distance(a, b), expected, atol=1e-9)
    theirs = peers.need("supervision").oriented_box_iou_batch(corners.reshape(-1, 4, 2), others.reshape(-1, 4, 2))
    assert_allclose(theirs, expected, atol=1e-3)


def test_named_columns():
    frame = peers.need("pandas").DataFrame
    assert fastiou.area(frame([[30, 1, 2, 4, 5]], columns=["angle", "cx", "cy", "w", "h"]), fmt=DEG) == 20
    by_axis = frame([[0, 4, 4, 0, 0, 0, 2, 2]], columns=["x0", "x1", "x2", "x3", "y0", "y1", "y2", "y3"])
    assert fastiou.area(by_axis, fmt=QUAD) == 8


def test_lists_far_from_the_origin_are_not_narrowed():
    small, large = [500000.2, 5400000.2, 0.2, 0.1, 0.3], np.float32([500000.5, 5400000.5, 1, 1, 0])
    assert fastiou.paired(small, large, "ioa", fmt=RAD) == pytest.approx(1)
    assert fastiou.paired(fastiou.convert(small, RAD, QUAD).tolist(), np.float32([0] * 8), fmt=QUAD).dtype == float
    assert fastiou.paired(A.tolist(), np.float32(B), fmt=RAD).dtype == np.float32


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fastiou.pairwise(A, B), "rotated boxes, pass fmt='cxcywh_rad' or 'cxcywh_deg'"),
        (lambda: fastiou.area(np.ones((3, 4, 2))), "fmt='xyxyxyxy'"),
        (lambda: fastiou.area([0, 0, -1, 1, 0], fmt=RAD), "row 0.*negative width"),
        (lambda: fastiou.area([0, 0, 1, 1, np.inf], fmt=DEG, inverted="clamp"), "infinite"),
        (lambda: fastiou.pairwise(A, B, "ciou", fmt=RAD), "not defined for rotated.*'probiou'"),
        (lambda: fastiou.pairwise([], [], "probiou"), "not defined for upright"),
        (lambda: fastiou.match_anchors(fastiou.Anchors([0, 0, 1, 1]), A, fmt=RAD), "upright Anchors.*convert"),
        (lambda: fastiou.merge_boxes(A, A[:, 0], fmt=RAD), "merge_boxes supports only upright"),
        (lambda: fastiou.clip(A, width=1, height=1, fmt=RAD), "clip supports only upright"),
        (lambda: fastiou.encode_deltas(A, B, fmt=RAD), "rule='detectron2' or 'mmrotate'"),
        (lambda: fastiou.encode_deltas(A, B, fmt=RAD, rule="detectron2", proj_xy=True), "only to rule='mmrotate'"),
        (lambda: fastiou.encode_deltas([], [], rule="mmrotate"), "rule applies only"),
        (lambda: fastiou.encode_deltas([], [], fmt=QUAD), "encode_deltas supports only"),
    ],
)
def test_errors(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_rotated_anchors_and_their_pickle():
    anchors = fastiou.Anchors(ONE_BOX["xywh_deg_ccw"], fmt="xywh_deg_ccw", level_sizes=[1])
    stored = Path(__file__).with_name("anchors-0.2-rotated.pickle").read_bytes()
    for own in (anchors, fastiou.Anchors(anchors), pickle.loads(stored), pickle.loads(pickle.dumps(anchors))):
        assert_allclose(own.boxes, [ONE_BOX[RAD]])
        assert repr(own) == "<Anchors: 1 float64 rotated boxes, level_sizes=(1,)>"
        assert fastiou.pairwise(own, ONE_BOX[DEG], fmt=DEG) == pytest.approx(1)


@pytest.mark.parametrize("fmt", ROTATED_FORMATS)
def test_detectron2_s_deltas(fmt):
    """Its boxes are `cxcywh_deg_ccw`, and it wraps Δθ to ±180° and stores radians."""
    a, b, weights = *(fastiou.convert(boxes, RAD, "cxcywh_deg_ccw") for boxes in (A, B)), (10, 10, 5, 5, 2)
    turn = np.radians((a[:, 4:] - b[:, 4:] + 180) % 360 - 180)
    expected = np.hstack([(a[:, :2] - b[:, :2]) / b[:, 2:4], np.log(a[:, 2:4] / b[:, 2:4]), turn]) * weights
    boxes, anchors = fastiou.convert(A, RAD, fmt), fastiou.convert(B, RAD, fmt)
    options = {"rule": "detectron2", "weights": weights, "fmt": fmt}
    assert_allclose(fastiou.encode_deltas(boxes, anchors, **options), expected, atol=1e-11)
    assert_allclose(fastiou.decode_deltas(expected, anchors, **options), boxes, atol=1e-10)


@pytest.mark.parametrize("angle_range", ["oc", "le90", "le135"])
@pytest.mark.parametrize("options", [{}, {"norm_factor": 2, "edge_swap": True}, {"proj_xy": True}])
def test_mmrotate_s_deltas(angle_range, options):
    coder, options = peers.mmrotate_coder(), {"angle_range": angle_range, **options}
    stds, ours = (0.1, 0.1, 0.2, 0.2, 0.1), {"rule": "mmrotate", "weights": (10, 10, 5, 5, 10), "fmt": RAD, **options}
    deltas = fastiou.encode_deltas(A, B, **ours)
    assert_allclose(deltas, coder.bbox2delta(peers.tensor(B), peers.tensor(A), stds=stds, **options), atol=1e-4)
    deltas[::7, 2:4] = 99, -99
    expected = coder.delta2bbox(peers.tensor(B), peers.tensor(deltas), stds=stds, **options)
    assert_allclose(fastiou.decode_deltas(deltas, B, **ours), expected, atol=1e-9)


def test_ultralytics_distances():
    tal, (boxes, points) = peers.ultralytics("utils.tal"), map(peers.tensor, (A, B[:, :2]))
    distances = fastiou.encode_distances(fastiou.convert(A, RAD, DEG), B[:, :2], fmt=DEG)
    assert_allclose(distances, np.hstack([tal.rbox2dist(boxes[:, :4], points, boxes[:, 4:]), A[:, 4:]]), atol=1e-12)
    assert_allclose(fastiou.decode_distances(distances, B[:, :2], fmt=RAD), A, atol=1e-12)
    capped = fastiou.encode_distances(A, B[:, :2], max_distance=14.99, fmt=RAD)
    assert_array_equal(capped[:, 4], A[:, 4])
    assert_allclose(capped[:, :4], tal.rbox2dist(boxes[:, :4], points, boxes[:, 4:], reg_max=15), atol=1e-12)


@pytest.mark.parametrize("sides", [(4, 30), (24, 200)])
def test_ultralytics_assigner(sides):
    points, boxes, scores, gts, labels = scenes.head_predictions(25, side=320, classes=5, sides=sides)
    boxes, gts = (fastiou.convert(rows, "xyxy", RAD) for rows in (boxes, gts))
    rng = np.random.default_rng(0)
    boxes[:, 4], gts[:, 4] = rng.normal(0, 0.5, len(boxes)), rng.uniform(-1, 1, len(gts))
    *_, targets, _, owners = peers.task_aligned(points.xy, boxes, scores, gts, labels, "RotatedTaskAlignedAssigner")()
    match, taught = fastiou.match_task_aligned(points, boxes, scores, gts, labels, fmt=RAD), targets[0].amax(1) > 1e-6
    assert taught.sum() > 50
    assert_allclose(match.class_targets, targets[0], atol=1e-4)
    assert_array_equal(match.gt_index[taught], owners[0][taught])
