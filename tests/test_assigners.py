"""ATSS, SimOTA, task-aligned assignment and YOLO's shape matching."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import fastiou
import peers
import reference
import scenes

seeds, gt_counts = st.integers(0, 999), st.sampled_from([1, 4, 40])


def atss_anchors(height, width):
    strides = [8, 16, 32, 64, 128]
    sizes = [8 * stride for stride in strides]
    return fastiou.grid_anchors(image_size=(height, width), strides=strides, sizes=sizes, ratios=[1], style="mmdet")


@given(seeds, gt_counts, st.sampled_from([2, 9, 500]), st.booleans())
def test_atss_against_the_reference(seed, gt_count, topk, whole_pixels):
    anchors, gts = atss_anchors(160, 224), scenes.ground_truth(gt_count, seed, (160, 224), (4, 150)).astype(float)
    gts = gts.round() if whole_pixels else gts  # ties at the k-th distance
    expected = reference.atss(anchors.boxes.astype(float), anchors.level_sizes, gts, topk)
    assert_array_equal(fastiou.match_atss(anchors, gts, topk=topk).gt_index, expected)
    plain = fastiou.match_atss(anchors.boxes, gts, topk=topk, level_sizes=[0, *anchors.level_sizes])
    assert_array_equal(plain.gt_index, expected)
    assert_array_equal(plain.overlap, np.where(expected >= 0, fastiou.paired(anchors, gts[expected]), 0))


@given(seeds, gt_counts, st.sampled_from([0.5, 1.5, 2.5]), st.sampled_from([(2, 10), (8, 100)]))
def test_simota_and_task_aligned_against_the_reference(seed, gt_count, radius, sides):
    points, boxes, scores, gts, labels = scenes.head_predictions(gt_count, seed, 128, 3, sides)
    boxes, scores, gts = boxes.astype(float), np.asfortranarray(scores, float), gts.astype(float)
    scores[::11, 0], scores[::13, 1], boxes[::5] = 0, 1, boxes[::5] + 500
    match = fastiou.match_simota(points, boxes, scores, gts, labels, center_radius=radius)
    assert_array_equal(match.gt_index, reference.simota(points.xy, points.strides, boxes, scores, gts, labels, radius))
    match = fastiou.match_task_aligned(points, boxes, scores, gts, labels)
    assert_array_equal(match.gt_index, reference.task_aligned(points.xy, boxes, scores, gts, labels, 10))


@given(seeds, st.sampled_from([0, 0.5, 20]), st.sampled_from([0, 0.5, 2]), st.sampled_from([0, 1, 6]), st.booleans())
def test_the_weights_and_exponents_that_pruning_depends_on(seed, iou_weight, alpha, beta, many):
    points, boxes, scores, gts, labels = scenes.head_predictions(6, seed, 96, 3)
    boxes, scores, gts, topk = boxes.astype(float), scores.astype(float), gts.astype(float), 10**9 if many else 5
    scene = boxes, scores, gts, labels
    match = fastiou.match_simota(points, *scene, iou_weight=iou_weight, topk=topk)
    assert_array_equal(match.gt_index, reference.simota(points.xy, points.strides, *scene, 2.5, iou_weight, topk))
    match = fastiou.match_task_aligned(points, *scene, alpha=alpha, beta=beta, topk=topk)
    assert_array_equal(match.gt_index, reference.task_aligned(points.xy, *scene, topk, alpha, beta))


@given(seeds)
def test_simota_gives_a_tie_in_cost_to_the_lowest_index(seed):
    points, boxes, _, gts, labels = scenes.head_predictions(4, seed, 96, 3)
    scores = np.random.default_rng(seed).integers(1, 8, (len(boxes), 3)) / 8
    scene = boxes.astype(float), scores, gts.astype(float), labels
    match = fastiou.match_simota(points, *scene, iou_weight=0)
    assert_array_equal(match.gt_index, reference.simota(points.xy, points.strides, *scene, 2.5, 0))


def test_simota_with_other_strides_down_than_across():
    points = fastiou.grid_points(image_size=(96, 96), strides=[(8, 32)])
    boxes, gts = np.hstack([points.xy - 30, points.xy + 30]).astype(float), np.array([[5.0, 5, 90, 90]])
    scene = boxes, np.random.default_rng(0).random((len(boxes), 1)), gts, np.array([0])
    assert points.strides.tolist() == [[8, 32]] * 36
    expected = reference.simota(points.xy, points.strides, *scene, 1.5)
    assert_array_equal(fastiou.match_simota(points, *scene, center_radius=1.5).gt_index, expected)
    assert (expected != reference.simota(points.xy, points.strides[:, 0], *scene, 1.5)).any()


def test_atss_candidates_of_equal_overlap_reach_their_own_mean(dtype):
    anchors = fastiou.grid_anchors(image_size=(256, 256), strides=[8], sizes=[64], ratios=[1])
    for right in np.arange(110.1, 111.9, 0.1):
        assert (fastiou.match_atss(anchors, np.array([[100, 100, right, 120]], dtype)).gt_index >= 0).sum() == 2


@pytest.mark.parametrize("seed", range(6))
def test_atss_and_simota_against_mmdet(seed):
    mmdet, anchors, gts = peers.mmdet(), atss_anchors(800, 1344), scenes.ground_truth(30, seed)
    priors = peers.instances(priors=anchors.boxes)
    expected = mmdet.ATSSAssigner(9).assign(priors, list(anchors.level_sizes), peers.mmdet_gts(gts))
    assert_array_equal(fastiou.match_atss(anchors, gts).gt_index, peers.from_mmdet(expected))

    points, boxes, scores, gts, labels = scene = scenes.head_predictions(20, seed)
    priors = np.column_stack([points.xy, points.strides, points.strides])
    predictions = peers.instances(priors=priors, bboxes=boxes, scores=scores)
    expected = mmdet.SimOTAAssigner().assign(predictions, peers.mmdet_gts(gts, labels))
    assert_array_equal(fastiou.match_simota(*scene).gt_index, peers.from_mmdet(expected))


@pytest.mark.parametrize("seed", range(6))
def test_task_aligned_against_ultralytics(seed):
    points, *rest = scenes.head_predictions(20, seed)
    _, _, soft, foreground, index = (part[0].numpy() for part in peers.task_aligned(points.xy, *rest)())
    match = fastiou.match_task_aligned(points, *rest)
    decided = (soft.sum(1) > 0) | (match.overlap > 0)  # a metric of 0 is a tie, which torch breaks by accident
    assert decided.sum() > 100
    assert_array_equal(match.gt_index[decided], np.where(foreground, index, -1)[decided])
    assert_allclose(match.class_targets, soft, atol=1e-5)


def assigners(gts, side=64, spoil=None, **options):
    points = fastiou.grid_points(image_size=(64, 64), strides=[8])
    xy = points.xy[: side * side // 64]
    anchors = np.hstack([xy - 8, xy + 8])
    boxes, scores, labels = anchors.copy(), np.full((len(xy), 2), 0.5, "f"), np.zeros(len(gts), int)
    if spoil:
        spoil(boxes, scores)
    return anchors, [
        fastiou.match_simota(xy, boxes, scores, gts, labels, strides=points.strides[: len(xy)], **options),
        fastiou.match_task_aligned(xy, boxes, scores, gts, labels, min_size=0, **options),
        fastiou.match_atss(anchors, gts, level_sizes=[len(anchors)], **options),
    ]


def test_a_gt_that_holds_no_centre_is_reported_or_given_the_nearest():
    gts = [[20, 10, 20, 40], [13, 5, 19, 60], [13, 5, 19, 60]]
    for match in assigners(gts)[1]:
        assert_array_equal(match.unmatched_gt, np.setdiff1d([0, 1, 2], match.gt_index))
        assert 2 in match.unmatched_gt
    anchors, matches = assigners(gts, nearest_fallback=True)
    for match in matches:
        assert match.unmatched_gt.tolist() == [0]
        assert np.isfinite(fastiou.assign_targets(match, anchors, gts, [0, 0, 0]).boxes).all()
    assert np.flatnonzero(matches[2].gt_index >= 0).tolist() == [33, 34]


@pytest.mark.parametrize("fallback", [False, True])
@pytest.mark.parametrize(("gts", "side"), [([], 64), ([[0, 0, 9, 9]], 0), ([[0, 0, 9, 9]], 8), ([], 0)])
def test_nothing_and_too_few_are_ordinary(gts, side, fallback):
    anchors, matches = assigners(gts, side, nearest_fallback=fallback)
    for match in matches:
        assert match.gt_index.shape == match.overlap.shape == (len(anchors),)
        assert_array_equal(match.unmatched_gt, np.setdiff1d(np.arange(len(gts)), match.gt_index))


def test_bad_predictions_are_never_chosen():
    def spoil(boxes, scores):
        boxes[0::4, 0], boxes[1::4, 2], scores[2::4, 1], boxes[3::8, 2] = np.nan, -np.inf, np.nan, -50

    for match in assigners([[3, 3, 50, 50]], spoil=spoil, nearest_fallback=True)[1][:2]:
        assert set(np.flatnonzero(match.gt_index >= 0) % 4) == {3}
        assert all(np.isfinite(part).all() for part in match)
    with pytest.raises(ValueError, match="not logits"):
        assigners([[3, 3, 50, 50]], spoil=lambda boxes, scores: scores.fill(-2))
    with pytest.raises(ValueError, match=r"gt_labels\[0\] is 2"):
        fastiou.match_task_aligned([[1, 1]], [[0, 0, 2, 2]], [[0.5, 0.5]], [[0, 0, 2, 2]], [2])


SHAPES, STRIDES = [[(10, 13), (16, 30), (33, 23)], [(30, 61), (62, 45)], [(116, 90)]], [8, 16, 32]


def slow_shape_match(gts, rule):
    places = {}
    flat = [(level, i, size) for level, sizes in enumerate(SHAPES) for i, size in enumerate(sizes)]
    for gt, (x, y, w, h) in enumerate(fastiou.convert(gts, "xyxy", "cxcywh")):
        if rule == "iou":
            chosen = [max(flat, key=lambda shape: reference.paired([0, 0, w, h], [0, 0, *shape[2]], "iou"))]
        else:
            chosen = [s for s in flat if w * h and max(w / s[2][0], s[2][0] / w, h / s[2][1], s[2][1] / h) < 4]
        for level, i, _ in chosen if w * h else []:
            u, v, columns, rows = (value / STRIDES[level] for value in (x, y, 128, 96))
            steps = [(0, 0)]
            if rule == "ratio":
                steps += [(-1, 0)] * bool(u % 1 < 0.5 and u > 1) + [(0, -1)] * bool(v % 1 < 0.5 and v > 1)
                steps += [(1, 0)] * bool(u % 1 > 0.5 and columns - u > 1) + [(0, 1)] * bool(
                    v % 1 > 0.5 and rows - v > 1
                )
            for dx, dy in steps:
                place = level, i, int(v) + dy, int(u) + dx
                places[place if rule == "iou" else (gt, *place)] = (gt, *place)
    return sorted(places.values())


@pytest.mark.parametrize("rule", ["iou", "ratio"])
@given(seeds, st.sampled_from([0, 1, 60]))
def test_shapes_against_the_reference(rule, seed, count):
    gts = scenes.ground_truth(count, seed, (96, 128), (1, 90)).astype(float).round()
    match = fastiou.match_shapes(SHAPES, gts, image_size=(96, 128), strides=STRIDES, rule=rule)
    assert list(zip(*match[:5], strict=True)) == slow_shape_match(gts, rule)
    assert_array_equal(match.unmatched_gt, np.setdiff1d(np.arange(count), match.gt_index))


def test_shapes_at_a_border_go_by_the_caller_s_own_numbers():
    gts = np.float32([[16, 16, side, 40] for side in np.arange(40, 159, 0.7)] + [[16.3, 16.3, 160, 40]])
    grid = {"image_size": (64, 64), "strides": [8], "neighbours": False}
    match = fastiou.match_shapes([[(40, 40)]], gts, rule="ratio", fmt="cxcywh", **grid)
    assert (set(match.row), set(match.column), match.unmatched_gt.tolist()) == ({2}, {2}, [len(gts) - 1])
