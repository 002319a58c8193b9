"""NMS and its family."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import fastiou
import peers
import reference
import scenes
from fastiou._arguments.inputs import Inputs
from fastiou._drivers.suppression import read_candidates, read_criterion

seeds, counts = st.integers(0, 999), st.sampled_from([0, 1, 2, 9, 150])


def tied_scene(seed, count, class_count):
    rng = np.random.default_rng(seed)
    return scenes.grid_boxes(count, seed, float), rng.integers(-3, 9, count) / 8, rng.integers(0, class_count, count)


def by_algorithm(algorithm, boxes, scores, classes, kind, threshold, beta=1.0, most=2**62):
    found = read_candidates(Inputs(), boxes, scores, classes, None)
    return found.suppress(read_criterion(Inputs(), kind, threshold, beta), most, algorithm)


@pytest.mark.parametrize("kind", scenes.KINDS)
@given(seeds, counts, st.sampled_from([1, 3, 50]), st.sampled_from([-0.25, 0, 0.25, 0.5, 1]))
def test_nms_groups_and_merging_against_the_reference(kind, seed, count, class_count, threshold):
    boxes, scores, classes = tied_scene(seed, count, class_count)
    threshold = threshold if kind in ("giou", "diou", "ciou", "eiou", "siou") else abs(threshold)
    keep, group = reference.nms_groups(fastiou.pairwise(boxes, boxes, kind), scores, threshold, classes)
    options = {"classes": classes * 1000.0 - 7, "kind": kind}
    assert fastiou.nms(boxes, scores, threshold, **options).tolist() == keep
    assert fastiou.nms(boxes, scores, threshold, max_output=5, **options).tolist() == keep[:5]
    passing = [i for i in keep if scores[i] > 0.25]
    assert fastiou.nms(boxes, scores, threshold, score_threshold=0.25, **options).tolist() == passing
    assert_array_equal(fastiou.nms_groups(boxes, scores, threshold, **options).group, group)
    indexed, taken_by = by_algorithm("index", boxes, scores, classes, kind, threshold)
    assert indexed.tolist() == keep
    assert_array_equal(taken_by, by_algorithm("scan", boxes, scores, classes, kind, threshold)[1])
    merged = fastiou.merge_boxes(boxes, scores, threshold, **options)
    assert merged.boxes.tolist() == [[*boxes[group == i, :2].min(0), *boxes[group == i, 2:].max(0)] for i in keep]
    assert_array_equal(merged.scores, scores[keep])


@pytest.mark.parametrize("beta", [0.6, 3.0])
@pytest.mark.parametrize("threshold", [0.45, -0.2])
def test_diou_nms_with_an_exponent(beta, threshold):
    boxes, scores = scenes.detections(400, dtype=float)
    iou = reference.pairwise(boxes, boxes)
    matrix = iou - (iou - reference.pairwise(boxes, boxes, "diou")) ** beta
    keep = reference.nms_groups(matrix, scores, threshold, np.zeros(400))[0]
    assert fastiou.nms(boxes, scores, threshold, kind="diou", beta=beta).tolist() == keep
    assert by_algorithm("index", boxes, scores, None, "diou", threshold, beta)[0].tolist() == keep


@pytest.mark.parametrize("class_count", [1, 3, 5000])
def test_the_switch_to_the_index_never_shows(class_count, dtype):
    boxes, scores = scenes.detections(20_000, per_object=4, dtype=dtype)
    boxes[77], classes = [-1e6, -1e6, 1e6, 1e6], np.arange(20_000) % class_count
    expected = by_algorithm("scan", boxes, scores, classes, "iou", 0.5)[0]
    assert_array_equal(fastiou.nms(boxes, scores, classes=classes), expected)
    assert_array_equal(fastiou.nms(boxes, scores, classes=classes, max_output=2000), expected[:2000])
    assert_array_equal(by_algorithm("index", boxes, scores, classes, "iou", 0.5)[0], expected)


@pytest.mark.parametrize("prefix", ["haar_", "hog_", "blazeface_"])
@pytest.mark.parametrize("threshold", [0.3, 0.5, 0.7])
def test_raw_detector_output_against_torchvision(prefix, threshold):
    nms = peers.need("torchvision.ops").nms
    for boxes, scores in scenes.images("raw_prenms", prefix, "score") + scenes.images(
        "raw_prenms_tiled", "det_", "score"
    ):
        expected = nms(peers.tensor(boxes), peers.tensor(scores), float(np.float32(threshold)))
        assert_array_equal(fastiou.nms(boxes, scores, threshold, inverted="clamp"), expected)


def test_known_cases():
    def nms(*arguments, **options):
        return fastiou.nms(*arguments, **options).tolist()

    assert nms([[i / 4, 0, 100 + i / 4, 100] for i in range(60)], [0.5 if i % 3 else 0.25 for i in range(60)]) == [1]
    assert nms([[0, 0, 6, 4], [2, 0, 8, 4]], [2, 1]) == [0, 1]
    apart = [[0, 0, 4, 4], [4, 0, 8, 4], [20, 20, 24, 24]]
    assert nms(apart, [3, 2, 1], 0) == [0, 1, 2]
    assert nms([[0.1, 0.1, 0.2, 0.2], [0.11, 0.1, 0.21, 0.2]], [2, 1]) == [0]
    assert nms(apart[:2], [-0.5, -1.5]) == [0, 1]
    assert nms([[0, 0, 10, 10], [-11, -11, -1, -1]], [2, 1], classes=[0, 1]) == [0, 1]
    assert nms(apart, [0.05, 0.6, 0.9], score_threshold=0.3) == [2, 1]
    assert nms(apart, [-np.inf, -0.0, 0.0], score_threshold=-1) == [1, 2]
    assert nms(apart, [1, 2, 3], max_output=0) == []
    for narrow in (np.float16, np.float32):
        assert nms(apart, narrow([0.3, 0.6, 0.1]), score_threshold=0.3) == [1]
    soft = fastiou.soft_nms([[0, 0, 10, 10], [1, 0, 11, 10], [30, 0, 40, 10]], [0.9, 0.8, 0.6])
    assert soft.indices.tolist() == [0, 2, 1]
    assert_allclose(soft.scores, [0.9, 0.6, 0.209719], atol=1e-6)


@pytest.mark.parametrize("base", [np.float64(1), np.float64(-1), np.int64(2**62), np.uint64(2**63), np.longdouble(1)])
def test_scores_are_never_narrowed(base):
    steps = np.random.default_rng(0).integers(0, 3000, 2000)
    scores = base + steps.astype(base.dtype) * (
        np.finfo(base.dtype).eps if base.dtype.kind == "f" else base.dtype.type(1)
    )
    assert_array_equal(fastiou.nms(np.zeros((2000, 4), "f"), scores), np.argsort(-steps, kind="stable"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scores": [1, 2]}, r"scores must hold one value for each of the 3 rows of boxes; got shape \(2,\)"),
        ({"scores": [1, np.nan, 2]}, r"scores\[1\] is nan"),
        ({"scores": [1, 2, -np.inf]}, r"scores\[2\] is -inf"),
        ({"classes": [0, 1]}, "classes must hold one value"),
        ({"classes": [0, 0.5, 1]}, r"whole numbers.*classes\[1\] is 0.5"),
        ({"iou_threshold": 50}, r"iou_threshold must lie in \[0, 1\]; got 50"),
        ({"iou_threshold": -0.1}, "iou_threshold"),
        ({"score_threshold": np.nan}, "score_threshold"),
        ({"beta": 0.6}, "only to kind='diou'"),
        ({"max_output": -1}, "max_output"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(ValueError, match=message):
        fastiou.nms(scenes.boxes(3), **{"scores": [1, 2, 3], **options})


@pytest.mark.parametrize("method", ["linear", "gaussian"])
@given(
    seeds, counts, st.sampled_from([1, 4]), st.sampled_from([0, 0.001, 0.3]), st.sampled_from(["iou", "ioa", "diou"])
)
def test_soft_nms_against_the_reference(method, seed, count, class_count, floor, kind):
    boxes, scores, classes = tied_scene(seed, count, class_count)
    boxes = scenes.jittered(boxes, seed)  # products of exact ratios tie, or not, by the last bit of exp
    indices, decayed = reference.soft_nms(
        fastiou.pairwise(boxes, boxes, kind), scores, classes, method, 0.4, 0.3, floor
    )
    options = {"method": method, "sigma": 0.4, "classes": classes, "score_threshold": floor, "kind": kind}
    result = fastiou.soft_nms(boxes, scores, **options)
    assert_allclose(result.scores, decayed)
    assert sorted(result.indices.tolist()) == sorted(indices)
    assert_array_equal(fastiou.soft_nms(boxes, scores, max_output=3, **options).indices, result.indices[:3])


@pytest.mark.parametrize("method", ["linear", "gaussian"])
def test_soft_nms_against_opencv(method):
    dnn, (boxes, scores) = peers.need("cv2").dnn, scenes.detections(600)
    boxes, code = boxes.round(), getattr(dnn, f"SoftNMSMethod_SOFTNMS_{method.upper()}")
    decayed, keep = dnn.softNMSBoxes(peers.xywh(boxes).astype(int), scores, 0.001, 0.3, 0, 0.5, code)
    result = fastiou.soft_nms(boxes, scores, method=method)
    assert_array_equal(result.indices, keep)
    assert_allclose(result.scores, decayed, rtol=1e-4)


def test_soft_nms_takes_a_negative_threshold_and_raises_no_score():
    boxes, scores = scenes.detections(80, dtype=float)
    below, at = (fastiou.soft_nms(boxes, scores, method="linear", kind="giou", iou_threshold=t) for t in (-0.5, 0))
    assert_array_equal(below.scores, at.scores)
    assert (below.scores <= scores[below.indices]).all()


def test_merged_scores_are_floats():
    assert_array_equal(fastiou.merge_boxes([[0, 0, 1, 1]], [90]).scores, np.array([90.0]), strict=True)


@pytest.mark.parametrize("multi_label", [False, True])
def test_postprocess_with_a_box_for_each_class(multi_label):
    boxes, scores = scenes.detections(120)
    table = scores.reshape(40, 3)
    wanted = np.flatnonzero((scores > 0.25) & (multi_label | (table == table.max(1, keepdims=True)).ravel()))
    keep = wanted[fastiou.nms(boxes[wanted], scores[wanted], classes=wanted % 3)]
    options = {"per_class_boxes": True, "multi_label": multi_label}
    single = fastiou.postprocess(boxes.reshape(40, 3, 4), table, **options)
    for found in (single, *fastiou.postprocess(boxes.reshape(1, 40, 3, 4), table[None], **options)):
        for part, expected in zip(found, (boxes[keep], scores[keep], keep % 3, keep // 3), strict=True):
            assert_array_equal(part, expected)


def test_soft_nms_refuses_scores_that_decay_would_raise():
    with pytest.raises(ValueError, match="negative score"):
        fastiou.soft_nms(scenes.boxes(2), [0.5, -0.5], score_threshold=None)


@pytest.mark.parametrize("rule", ["avg", "max", "box_and_model_avg", "absent_model_aware_avg"])
def test_fusion_against_ensemble_boxes(rule):
    boxes, scores = scenes.detections(300, per_object=5, dtype=float)
    parts = [np.split(x, [80, 200]) for x in (boxes + 100, scores, np.arange(300) % 2)]
    expected = peers.need("ensemble_boxes").weighted_boxes_fusion(
        [part / 2000 for part in parts[0]], *parts[1:], weights=[2, 1.1, 0.7], skip_box_thr=0.1, conf_type=rule
    )
    fused = fastiou.fuse_boxes(*parts, weights=[2, 1.1, 0.7], score_threshold=0.1, score_rule=rule)
    twin = fastiou.best_match(fused.boxes / 2000, expected[0]).index
    assert sorted(twin) == list(range(len(expected[0])))
    assert_allclose(fused.boxes / 2000, expected[0][twin], atol=1e-6)
    assert_array_equal(fused.classes, expected[2][twin])
    capped = ~np.isclose(fused.scores, expected[1][twin], rtol=1e-5)
    assert capped.sum() == (2 if rule == "avg" else 0)
    assert (fused.scores[capped] < expected[1][twin][capped]).all()
    assert np.isin(fused.scores[capped], scores).all()


@pytest.mark.parametrize("rule", ["avg", "max", "box_and_model_avg", "absent_model_aware_avg"])
def test_a_fused_score_never_exceeds_its_best_member_s(rule):
    box = [0, 0, 10, 10]
    (score,) = fastiou.fuse_boxes([[box, box], []], [[0.9, 0.9], []], weights=[3, 1], score_rule=rule).scores
    assert score == 0.9 if rule in ("avg", "max") else score < 0.9


@given(seeds, st.sampled_from([0, 1, 30]))
def test_fusion_against_the_reference(seed, count):
    boxes, scores = scenes.detections(count, seed, 5, float)
    classes = np.arange(count) % 2
    fused = fastiou.fuse_boxes(*(np.array_split(x, 3) for x in (boxes, scores * scores, classes)))
    expected = reference.fuse(boxes, scores * scores, classes, 0.55, 3)
    assert_allclose(fused.scores, [score for score, _ in expected])
    for score, box in expected:
        assert np.isclose(fused.boxes[np.isclose(fused.scores, score)], box).all(axis=1).any()


@given(seeds, counts, st.booleans(), st.booleans(), st.sampled_from([7, None]), st.sampled_from("CF"))
def test_postprocess_against_the_reference(seed, count, multi_label, agnostic, cap, order):
    boxes, scores = scenes.grid_boxes(count, seed), np.random.default_rng(seed).integers(0, 9, (count, 5)) / 8
    rows, classes = np.nonzero(scores > 0.5) if multi_label else (np.arange(count), scores.argmax(1))
    values = scores[rows, classes]
    best = [i for i in np.argsort(-values, kind="stable") if values[i] > 0.5][:cap]
    rows, classes, values = rows[best], classes[best], values[best]
    matrix = fastiou.pairwise(boxes[rows], boxes[rows])
    keep = reference.nms_groups(matrix, values, 0.25, classes * (not agnostic))[0][:20]
    found = fastiou.postprocess(
        boxes, np.asarray(scores, order=order), score_threshold=0.5, iou_threshold=0.25, multi_label=multi_label,
        class_agnostic=agnostic, max_candidates=cap, max_output=20,
    )  # fmt: skip
    for part, expected in zip(found, (boxes[rows], values, classes, rows), strict=True):
        assert_array_equal(part, expected[keep])


@pytest.mark.parametrize(("threshold", "multi_label"), [(0.25, False), (0.001, True)])
def test_postprocess_against_ultralytics(threshold, multi_label):
    heads = np.stack([scenes.yolo_head(seed) for seed in range(2)])
    expected = peers.ultralytics("utils.nms").non_max_suppression(
        peers.tensor(heads.astype(float)), threshold, 0.7, multi_label=multi_label, max_time_img=1e6
    )
    views = heads.swapaxes(1, 2)
    options = {"score_threshold": threshold, "iou_threshold": 0.7, "multi_label": multi_label, "fmt": "cxcywh"}
    for found, rows in zip(fastiou.postprocess(views[..., :4], views[..., 4:], **options), expected, strict=True):
        ours = np.column_stack([fastiou.convert(found.boxes, "cxcywh", "xyxy"), found.scores, found.classes])
        assert_allclose(ours, rows, atol=1e-3)


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("multi_label", [False, True])
def test_postprocess_survives_bad_predictions(order, multi_label):
    boxes = [[0, 0, np.nan, 4], [9, 9, 5, 12], [20, 20, 24, 24], [30, 30, 34, 34], [0, 0, -np.inf, 4]]
    scores = np.array([[0.9, 0], [0.8, 0], [np.inf, 0.7], [np.nan, 0], [0.9, 0]], order=order)
    found = fastiou.postprocess(boxes, scores, multi_label=multi_label)
    assert found.boxes.tolist() == [[9, 9, 9, 12], [20, 20, 24, 24]]
    assert found.classes.tolist() == [0, 1]


def test_one_model_or_one_box_on_its_own():
    with pytest.raises(ValueError, match="one array for each model"):
        fastiou.fuse_boxes(*scenes.detections(5))
    files = [np.array([0, 0, 10, 10, 0.75]), np.array([2, 0, 12, 10, 0.25])]  # as `np.loadtxt` reads one row
    fused = fastiou.fuse_boxes([rows[..., :4] for rows in files], [rows[..., 4] for rows in files], ["cat", "cat"])
    assert (fused.boxes.tolist(), fused.scores.tolist()) == ([[0.5, 0, 10.5, 10]], [0.5])
    assert fastiou.postprocess([0, 0, 4, 4], [-2, -1], score_threshold=None).classes.tolist() == [1]
