"""One-to-one matching."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy.optimize import linear_sum_assignment

import fastiou
import peers
import scenes


def assert_optimal(matches, gains):
    rows, cols = matches.pairs.T
    assert matches.pairs.dtype == np.int64
    assert sorted([*rows, *matches.unmatched_a]) == list(range(gains.shape[0]))
    assert sorted([*cols, *matches.unmatched_b]) == list(range(gains.shape[1]))
    assert (gains[rows, cols] > 0).all()
    best = gains.clip(0)[linear_sum_assignment(gains.clip(0), maximize=True)].sum()
    assert gains[rows, cols].sum() == pytest.approx(best, abs=1e-6)


@pytest.mark.parametrize("kind", scenes.KINDS)
@given(
    st.integers(0, 999), *[st.sampled_from([0, 1, 8, 300])] * 2, st.sampled_from([-0.2, 0, 0.3]), *[st.booleans()] * 2
)
def test_match_boxes_is_optimal(kind, seed, height, width, threshold, with_classes, with_scores):
    a, b = scenes.grid_boxes(height, seed, float, 30), scenes.grid_boxes(width, seed + 1, float, 30)
    threshold = threshold if kind in ("giou", "diou", "ciou", "eiou", "siou") else abs(threshold)
    options, values = {}, fastiou.pairwise(a, b, kind)
    if with_scores:
        options["scores_b"] = np.random.default_rng(seed).random(width)
        values = np.minimum(values, values * options["scores_b"])
    if with_classes:
        options |= {"classes_a": np.arange(height) % 2, "classes_b": np.arange(width) % 3}
        values = np.where(options["classes_a"][:, None] == options["classes_b"], values, -9)
    assert_optimal(fastiou.match_boxes(a, b, kind, threshold=threshold, **options), values - threshold)


def test_one_large_sparse_component():
    a, b = (scenes.boxes(2500, seed, float, 1500, (40, 80)) for seed in (1, 2))
    assert_optimal(fastiou.match_boxes(a, b, threshold=0.05), fastiou.pairwise(a, b) - 0.05)


@pytest.mark.parametrize("shift", [2, 1.5, 1.4999])
def test_a_queue_and_a_pile_of_near_ties(shift):
    queue = np.arange(400)[:, None] * [3.0, 0, 3, 0] + [0, 0, 10, 10]
    pile = scenes.boxes(800, 0, float, 5, (40, 45))
    for a, b in [
        (queue, queue + np.array([shift, 0, shift, 0])),
        (pile[:400], pile[300:]),
        (queue[[0] * 99], queue[[1] * 70]),
    ]:
        assert_optimal(fastiou.match_boxes(a, b), fastiou.pairwise(a, b) - 0.3)


def test_scores_above_one_lift_a_pair_over_the_threshold():
    assert fastiou.match_boxes([0, 0, 10, 10], [0, 0, 10, 1], scores_b=[4]).pairs.tolist() == [[0, 0]]


@pytest.mark.parametrize("threshold", [0.2, 0.5])
def test_real_frames_against_lap(threshold):
    lap, frames = peers.need("lap"), scenes.images("mot15_frcnn", "det_")
    for (a,), (b,) in itertools.pairwise(frames):
        if len(a) and len(b):
            partners = lap.lapjv(1.0 - fastiou.pairwise(a, b), extend_cost=True, cost_limit=1 - threshold)[1]
            expected = [[row, col] for row, col in enumerate(partners) if col >= 0]
            assert fastiou.match_boxes(a, b, threshold=threshold).pairs.tolist() == expected


def test_broken_predictions_stay_unmatched():
    tracks = [[70, 75, 45, 40], [50, 50, 60, 70], [np.nan] * 4]
    matches = fastiou.match_boxes(tracks, [[51, 50, 61, 70]] * 3, "giou", threshold=-1)
    assert (matches.pairs[:, 0].tolist(), matches.unmatched_a.tolist()) == ([1], [0, 2])
    with pytest.raises(ValueError, match="boxes_b row 0"):
        fastiou.match_boxes(tracks[1:], tracks)


@pytest.mark.parametrize("class_cost", ["softmax", "focal"])
def test_match_queries_against_mmdet(class_cost):
    costs = [
        {"type": "mmdet.FocalLossCost" if class_cost == "focal" else "mmdet.ClassificationCost", "weight": 2.0},
        {"type": "mmdet.BBoxL1Cost", "weight": 5.0, "box_format": "xywh"},
        {"type": "mmdet.IoUCost", "iou_mode": "giou", "weight": 2.0},
    ]
    assigner, rng = peers.mmdet().HungarianAssigner(costs), np.random.default_rng(0)
    boxes, logits = scenes.boxes(400, extent=600).reshape(4, 100, 4), rng.normal(0, 2, (4, 100, 20)).astype("f")
    logits[1] += 100 * (class_cost == "softmax")  # too large for exp without the usual shift
    gts, sizes = [scenes.boxes(n, 1, extent=600) for n in (0, 1, 30, 120)], [(600, 800 + 99 * i) for i in range(4)]
    labels = [rng.integers(0, 20, len(part)) for part in gts]
    matches = fastiou.match_queries(boxes, logits, gts, labels, class_cost=class_cost, class_weight=2, image_size=sizes)
    for i, match in enumerate(matches):
        predictions = peers.instances(bboxes=boxes[i], scores=logits[i])
        expected = peers.from_mmdet(
            assigner.assign(predictions, peers.mmdet_gts(gts[i], labels[i]), {"img_shape": sizes[i]})
        )
        assert match.pairs.tolist() == [[query, gt] for query, gt in enumerate(expected) if gt >= 0]


@pytest.mark.parametrize("class_cost", ["softmax", "focal"])
def test_match_queries_passes_over_bad_queries_and_padding(class_cost):
    boxes = np.array([[[0, 0, np.nan, 1], [0, 0, 1, 1], [0.5, 0.5, 0.4, 0.9], [0, 0, 0.6, 0.6]]])
    logits = np.array([[[0, 0], [np.nan, 0], [0, 0], [0, 0]]])
    gts = [[[0, 0, 0, 0], [0, 0, 0.7, 0.7], [0.5, 0.5, 1, 1]]]
    (match,) = fastiou.match_queries(boxes, logits, gts, [[-1, 0, 1]], class_cost=class_cost)
    assert (match.pairs.tolist(), match.unmatched_b.tolist()) == ([[2, 2], [3, 1]], [0])


def assert_as_pycocotools(boxes, scores, classes, gts, gt_classes, crowd, area_range=(0, 1e10), most=100):
    gt_index, ignored = np.full((10, len(boxes)), -1), np.ones((10, len(boxes)), bool)
    for result in filter(
        None, peers.coco_evaluator(boxes, scores, classes, gts, gt_classes, crowd, area_range, most).evalImgs
    ):
        columns = np.array(result["dtIds"], int) - 1
        gt_index[:, columns], ignored[:, columns] = result["dtMatches"] - 1, result["dtIgnore"]
    match = fastiou.match_detections(
        boxes, scores, gts, classes=classes, gt_classes=gt_classes, gt_crowd=crowd, area_range=area_range,
        max_detections=most,
    )  # fmt: skip
    assert_array_equal(match.gt_index, gt_index)
    assert_array_equal(match.ignored, ignored)


@given(
    st.integers(0, 999),
    st.sampled_from([(0, 1e10), (4, 12)]),
    st.sampled_from([100, 10]),
    st.sampled_from([0, 30, 300]),
)
def test_match_detections_against_pycocotools_with_ties(seed, area_range, most, gt_count):
    rng, boxes, gts = (
        np.random.default_rng(seed),
        scenes.grid_boxes(70, seed, extent=4),
        scenes.grid_boxes(gt_count, seed, extent=4),
    )
    gt_fields = rng.integers(0, 2, gt_count), rng.random(gt_count) < 0.1
    assert_as_pycocotools(boxes, rng.integers(0, 5, 70), rng.integers(0, 2, 70), gts, *gt_fields, area_range, most)


def test_match_detections_against_pycocotools_on_real_boxes():
    truth = scenes.images("coco_val2017_detr", "gt_", "class", "iscrowd")
    for found, gts in zip(scenes.images("coco_val2017_detr", "det_", "score", "class"), truth, strict=True):
        assert_as_pycocotools(*found, *gts)


def test_match_detections_ties_and_edges():
    box, far = [0, 0, 4, 4], [9, 9, 12, 12]
    assert fastiou.match_detections([box] * 3, [1, 2, 1], [box] * 2, thresholds=1).gt_index.tolist() == [[0, 1, -1]]
    assert fastiou.match_detections([far], [1], [box], thresholds=[0, 0.1]).gt_index.tolist() == [[0], [-1]]
    assert fastiou.match_detections([], [], [box]).gt_index.shape == (10, 0)


def test_areas_are_width_times_height_as_in_pycocotools():
    found, truth = np.array([[1.37, 428.7, 160, 55]]), np.array([[1.37, 428.7, 160, 110]])
    assert fastiou.match_detections(found, [0.9], truth, fmt="xywh", thresholds=0.5).gt_index == 0
    box = [[0.3, 0.3, 32, 32]]
    assert not fastiou.match_detections(box, [0.9], box, fmt="xywh", area_range=(1024, 9216)).ignored.any()
    assert fastiou.area(box, fmt="xywh") == 1024
    mask, rng = peers.need("pycocotools.mask"), np.random.default_rng(0)
    for box in rng.uniform(1, 500, (200, 1, 4)).round(2):
        half = box * [1, 1, 1, 0.5]
        matched = fastiou.match_detections(half, [1], box, fmt="xywh", thresholds=0.5).gt_index == 0
        assert matched == (mask.iou(half, box, [0]) >= 0.5)
