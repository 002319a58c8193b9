"""Threshold matching, targets and sampling."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import fastiou
import peers
import reference
import scenes

RULES = ["torchvision", "mmdet", "ssd", None]


@pytest.mark.parametrize("rule", RULES)
@given(
    seed=st.integers(0, 999),
    count=st.sampled_from([0, 1, 17, 700, 9000]),
    gt_count=st.sampled_from([0, 1, 5, 40]),
    kind=st.sampled_from(scenes.KINDS),
    thresholds=st.sampled_from([(0.5, 0.4), (0.7, 0.3), (0.5, 0.5), (0.0, 0.0)]),
    floor=st.sampled_from([None, 0.25]),
    masked=st.booleans(),
    prepared=st.booleans(),
)
def test_against_the_reference(rule, seed, count, gt_count, kind, thresholds, floor, masked, prepared):
    extent = 200 if count > 1000 else 20
    anchors, gts = scenes.grid_boxes(count, seed, extent=extent), scenes.grid_boxes(gt_count, seed, extent=extent)
    valid = np.random.default_rng(seed).random(count) < (0.7 if masked else 2)
    match = fastiou.match_anchors(
        fastiou.Anchors(anchors) if prepared else anchors, gts, positive=thresholds[0], negative=thresholds[1],
        low_quality=rule, low_quality_floor=floor, kind=kind, valid=valid if masked else None,
    )  # fmt: skip
    matrix, touching = fastiou.pairwise(anchors, gts, kind), fastiou.pairwise(anchors, gts) > 0
    expected = reference.match_anchors(matrix, touching, gts, *np.float32(thresholds), rule, floor or -9, valid)
    assert_array_equal(match.gt_index, expected)
    assert_array_equal(match.unmatched_gt, np.setdiff1d(np.arange(gt_count), expected))
    if reference.has_area(gts).any():
        assert_array_equal(match.overlap, matrix[:, reference.has_area(gts)].max(1))


def test_many_gts_on_shuffled_anchors():
    anchors = np.random.default_rng(0).permutation(scenes.retinanet_anchors(256, 320).boxes)
    gts = scenes.ground_truth(700, size=(256, 320), sides=(4, 40))
    matrix = fastiou.pairwise(anchors, gts)
    expected = reference.match_anchors(matrix, matrix > 0, gts, 0.5, np.float32(0.4), "ssd", 0, True)
    assert_array_equal(fastiou.match_anchors(anchors, gts, low_quality="ssd").gt_index, expected)


def real_gts(name):
    images = [boxes.astype("f") for (boxes,) in scenes.images(name, "gt_")]
    chosen = images if name.startswith("coco") else [*images[::40], max(images, key=len)]
    # Where a gt has no area or lies off the grid, the peers promote every anchor, and we promote none.
    kept = [gts[reference.has_area(gts) & (gts[:, :2] < 640).all(1)] for gts in chosen]
    return [gts for gts in kept if len(gts)]


@pytest.mark.parametrize("name", ["coco_val2014", "widerface_val"])
def test_real_boxes_against_torchvision_and_mmdet(name):
    utils, anchors = peers.detection_utils(), scenes.retinanet_anchors(640, 640)
    assigner, priors = peers.mmdet().MaxIoUAssigner(0.7, 0.3, min_pos_iou=0.3), peers.instances(priors=anchors.boxes)
    for gts in real_gts(name):
        matrix = peers.torchvision_matrix("iou")(peers.tensor(gts), priors.priors)
        assert_array_equal(fastiou.match_anchors(anchors, gts).gt_index, utils.Matcher(0.5, 0.4, True)(matrix))
        ssd = fastiou.match_anchors(anchors, gts, negative=0.5, low_quality="ssd")
        assert_array_equal(ssd.gt_index, utils.SSDMatcher(0.5)(matrix))
        rpn = fastiou.match_anchors(
            anchors, gts, positive=0.7, negative=0.3, low_quality="mmdet", low_quality_floor=0.3
        )
        expected = assigner.assign_wrt_overlaps(matrix, peers.mmdet_gts(gts).labels)
        assert_array_equal(rpn.gt_index, peers.from_mmdet(expected))


def test_crowd_regions_against_mmdet():
    anchors, assigner = scenes.retinanet_anchors(640, 640), peers.mmdet().MaxIoUAssigner(0.5, 0.4, 0.01, True, 0.5)
    crowded = [image for image in scenes.images("coco_val2014", "gt_", "iscrowd") if image[1].any()]
    assert crowded
    for boxes, crowd in crowded:
        gts, regions = boxes[~crowd].astype("f"), boxes[crowd].astype("f")
        expected = assigner.assign(
            peers.instances(priors=anchors.boxes), peers.mmdet_gts(gts), peers.mmdet_gts(regions)
        )
        match = fastiou.match_anchors(anchors, gts, low_quality="mmdet", low_quality_floor=0.01, ignore_boxes=regions)
        assert_array_equal(match.gt_index, peers.from_mmdet(expected))


def test_known_cases():
    def labels(anchors, gts, **options):
        match = fastiou.match_anchors(anchors, gts, positive=0.7, negative=0.3, **options)
        return match.gt_index.tolist(), match.unmatched_gt.tolist()

    row = [[0, 0, 10, 10], [20, 0, 30, 10], [40, 0, 50, 10]]
    for rule in RULES:
        assert labels(row, [[0, 0, 10, 9], [200, 200, 210, 210]], low_quality=rule) == ([0, -1, -1], [1])
        assert labels(row, [], low_quality=rule) == ([-1, -1, -1], [])
    anchors, gts = [[0, 0, 10, 10], [5, 0, 15, 10]], [[0, 0, 10, 10], [13, 0, 17, 10]]
    assert labels(anchors, gts) == ([0, 0], [1])
    assert labels(anchors, gts, low_quality="mmdet") == labels(anchors, gts, low_quality="ssd") == ([0, 1], [])
    assert labels(np.float32(row), [[0, 0, 10, 7]], low_quality=None)[0][0] == 0  # float32 0.7 reaches 0.7
    assert labels(row, [[0, 0, 10, 9]], ignore_boxes=[[18, 0, 45, 10]]) == ([0, -2, -1], [])
    with pytest.raises(ValueError, match="must not exceed"):
        fastiou.match_anchors(row, row, positive=0.3)


def test_float64_gts_widen_float32_anchors():
    anchors, gts = scenes.retinanet_anchors(128, 128), scenes.ground_truth(5, size=(128, 128)).astype(float) / 1.1
    match = fastiou.match_anchors(anchors, gts)
    assert_array_equal(match.overlap, fastiou.pairwise(anchors.boxes.astype(float), gts).max(1), strict=True)


def test_targets():
    anchors, gts = scenes.retinanet_anchors(256, 256), scenes.ground_truth(6, size=(256, 256))
    classes, match = np.arange(6) + 3.0, fastiou.match_anchors(anchors, gts)
    targets = fastiou.assign_targets(match, anchors, gts, classes, background=80, weights=(10, 10, 5, 5))
    positive = match.gt_index >= 0
    assert_array_equal(targets.positive, positive)
    assert targets.num_positive == positive.sum() > 6
    assert_array_equal(targets.labels, np.select([positive, match.gt_index == -1], [match.gt_index + 3, 80], -2))
    assert not targets.boxes[~positive].any()
    decoded = fastiou.decode_deltas(targets.boxes, anchors, weights=(10, 10, 5, 5))
    assert_allclose(decoded[positive], gts[match.gt_index[positive]], atol=1e-3)
    levels = targets.split(anchors.level_sizes)
    assert tuple(len(level.labels) for level in levels) == anchors.level_sizes
    assert sum(level.num_positive for level in levels) == targets.num_positive

    centres, xywh = fastiou.convert(anchors, "xyxy", "cxcywh")[:, :2], fastiou.convert(gts, "xyxy", "xywh")
    expected = fastiou.encode_distances(gts[match.gt_index], centres)[positive]
    assert_array_equal(fastiou.assign_targets(match, centres, gts, classes).boxes[positive], expected)
    assert_array_equal(
        fastiou.assign_targets(match, anchors, gts, classes, coder="distances").boxes[positive], expected
    )
    plain = fastiou.assign_targets(match, anchors, xywh, classes, coder="boxes", fmt="xywh")
    assert_allclose(plain.boxes[positive], xywh[match.gt_index[positive]], atol=1e-4)


@pytest.mark.parametrize("padding", [0, -1])
@pytest.mark.parametrize("rule", RULES)
def test_padding_never_becomes_a_target(padding, rule):
    anchors, gts = scenes.retinanet_anchors(128, 128), scenes.ground_truth(3, size=(128, 128))
    padded = np.vstack([np.full((2, 4), padding, "f"), gts])
    match, plain = (fastiou.match_anchors(anchors, boxes, low_quality=rule) for boxes in (padded, gts))
    targets = fastiou.assign_targets(match, anchors, padded, [-1, -1, 4, 5, 6])
    expected = fastiou.assign_targets(plain, anchors, gts, [4, 5, 6])
    assert_array_equal(targets.labels, expected.labels)
    assert_array_equal(targets.boxes, expected.boxes)
    assert match.unmatched_gt[:2].tolist() == [0, 1]


def test_targets_refuse_what_does_not_belong_to_the_match():
    boxes = scenes.boxes(3)
    match = fastiou.match_anchors(boxes, boxes)
    with pytest.raises(ValueError, match="padding"):
        fastiou.assign_targets(match, boxes, boxes, [0, 1, -1])
    with pytest.raises(ValueError, match="refers to gt 2"):
        fastiou.assign_targets(match, boxes, boxes[:2], [0, 1])
    with pytest.raises(ValueError, match="for 3 anchors"):
        fastiou.assign_targets(match, boxes[:2], boxes, [0, 1, 2])


@pytest.mark.parametrize(("size", "counts"), [(8, (4, 4)), (20, (6, 14)), (100, (6, 20)), (0, (0, 0))])
def test_sampling(size, counts):
    labels = np.random.default_rng(0).permutation(np.repeat([3, -1, -2], [6, 20, 9]))
    match, rng, seen = fastiou.Match(labels, labels * 0.0, labels[:0]), np.random.default_rng(1), set()
    for _ in range(100):
        positive, negative = fastiou.sample_anchors(match, size=size, rng=rng)
        assert (len(set(positive)), len(set(negative))) == counts
        assert (labels[positive] == 3).all()
        assert (labels[negative] == -1).all()
        seen |= {*positive, *negative}
    assert len(seen) == (26 if size else 0)
    assert_array_equal(*(fastiou.sample_anchors(match, size=size, rng=5).negative for _ in range(2)))


@pytest.mark.parametrize("dtype", ["f", "d"])
def test_the_coders_logarithm_and_exponential_over_their_whole_range(dtype):
    limits, rng = np.finfo(dtype), np.random.default_rng(0)
    ends = np.log([limits.smallest_subnormal, limits.max], dtype=np.longdouble).astype(float)
    powers = np.r_[
        rng.uniform(ends[0] - 3, ends[1] + 3, 5000), rng.normal(0, 1, 5000), 0, -np.inf, np.inf, np.nan
    ].astype(dtype)
    deltas, anchor = np.column_stack([0 * np.isnan(powers), powers]).astype(dtype), np.array([[-1, 1]], dtype)
    with np.errstate(all="ignore"):
        grown = fastiou.decode_deltas(deltas, anchor / 2, max_log_scale=np.inf, fmt="segment")[:, 1]
        expected = np.exp(powers.astype(np.longdouble)).astype(dtype) / 2
    assert_allclose(grown, expected, rtol=2 * limits.eps, atol=limits.smallest_subnormal)
    assert grown[-4] == 0.5

    lengths = np.r_[10 ** rng.uniform(-17, 17, 5000), rng.uniform(0.5, 2, 5000), 1].astype(dtype)
    for base in np.array([1, 1e-21 if dtype == "f" else 1e-291], dtype):
        segments = np.column_stack([0 * lengths, lengths])
        logarithms = fastiou.encode_deltas(segments, np.array([[0, base]], dtype), fmt="segment")[:, 1]
        assert_allclose(logarithms, np.log((lengths / base).astype(np.longdouble)), rtol=2 * limits.eps)
