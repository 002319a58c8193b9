"""The recipes, and the options that real programs need, each against that program."""

import itertools
import types

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastiou
import peers
import programs
import scenes


@pytest.mark.slow
@pytest.mark.parametrize("name", ["yolov8n", "yolo26n", "yolov8n-obb"])
@pytest.mark.parametrize("gt_counts", [(3, 0, 20), (0, 0)])
def test_ultralytics_losses(torch, name, gt_counts):
    theirs, ours = (programs.yolo_step(name, gt_counts, swapped)() for swapped in (False, True))
    assert (theirs[0] > 0).all() == any(gt_counts)
    torch.testing.assert_close(ours, theirs, rtol=2e-4, atol=1e-5)


@pytest.mark.slow
def test_faster_rcnn(torch):
    theirs, ours = (programs.faster_rcnn_step((0, 4, 30), swapped)() for swapped in (False, True))
    torch.testing.assert_close(ours, theirs, atol=0, rtol=0)


def test_bytetrack():
    theirs, ours = (programs.bytetrack(programs.walkers(), swapped)() for swapped in (False, True))
    assert len(theirs) > 500
    assert_array_equal(ours, theirs)


@pytest.mark.parametrize("options", [{"multi_label": True}, {"multi_label": False, "classes": [0, 3, 17]}])
def test_ultralytics_validation_nms(torch, options):
    head = torch.tensor(np.stack([scenes.yolo_head(seed, anchors=2100) for seed in range(3)]))
    theirs = peers.ultralytics("utils.nms").non_max_suppression(head.clone(), 0.001, 0.7, max_time_img=60, **options)
    assert min(map(len, theirs)) > 3
    torch.testing.assert_close(programs.recipes("in_ultralytics").non_max_suppression(head, **options), theirs)


@pytest.mark.parametrize("final_topk", [1, 3, 7])
def test_final_topk(final_topk):
    points, boxes, scores, gts, labels = scenes.head_predictions(30, side=320, classes=5)
    run = peers.task_aligned(points.xy, boxes, scores, gts, labels)
    run.func.topk, run.func.topk2 = 7, final_topk
    match = fastiou.match_task_aligned(points, boxes, scores, gts, labels, topk=7, final_topk=final_topk)
    assert_allclose(match.class_targets, run()[2][0], atol=1e-5)
    assert not match.overlap[match.gt_index < 0].any()


@pytest.mark.parametrize("fraction", [0.25, 0.3])
def test_hard_negatives_give_ssd_s_loss(torch, fraction):
    anchors, gts = scenes.boxes(900, extent=200, sides=(20, 80)), [scenes.boxes(n, 1, extent=200) for n in (0, 2, 7)]
    match = fastiou.match_anchors(anchors, gts, positive=0.5, negative=0.5, low_quality="ssd")
    labels = fastiou.assign_targets(match, anchors, gts, [[1] * len(own) for own in gts], background=0).labels
    logits = torch.randn(3, 900, 2, generator=torch.Generator().manual_seed(0))
    losses = torch.nn.functional.cross_entropy(logits.mT, torch.tensor(labels), reduction="none")
    samples = fastiou.sample_anchors(match.gt_index, size=None, positive_fraction=fraction, losses=losses)
    total = sum(own[torch.cat(sample)].sum() for own, sample in zip(losses, samples, strict=True))

    coder = peers.detection_utils().BoxCoder((1, 1, 1, 1))
    expected = peers.need("torchvision.models.detection").ssd.SSD.compute_loss(
        types.SimpleNamespace(box_coder=coder, neg_to_pos_ratio=(1 - fraction) / fraction),
        [{"boxes": torch.tensor(own), "labels": torch.ones(len(own), dtype=int)} for own in gts],
        {"bbox_regression": torch.zeros(3, 900, 4), "cls_logits": logits},
        [torch.tensor(anchors)] * 3,
        torch.tensor(match.gt_index),
    )
    torch.testing.assert_close(total / (labels > 0).sum(), expected["classification"])


def test_hard_negatives_by_hand():
    sample = fastiou.sample_anchors([-1, 0, -1, -2, -1, -1], size=4, losses=[2, 9, np.nan, 9, 2, np.inf])
    assert (sample.positive.tolist(), sample.negative.tolist()) == ([1], [0, 2, 5])


def contested_frames():
    """Where some box has two partners. SORT and OC-SORT solve only then."""
    frames = [boxes.astype(float) for boxes, _ in programs.walkers(60, 60)[::4]]
    pairs = list(itertools.pairwise(frames))
    assert all((fastiou.pairwise(*pair) > 0.3).sum(0).max() > 1 for pair in pairs)
    return pairs


def as_set(pairs):
    return set(map(tuple, pairs.tolist()))


def test_sort():
    associate, differences = peers.need("sort_tracker.sort").associate_detections_to_trackers, 0
    for tracks, found in contested_frames():
        expected = as_set(associate(found, tracks)[0][:, ::-1])
        assert as_set(fastiou.match_boxes(tracks, found, solve_first=True).pairs) == expected
        differences += as_set(fastiou.match_boxes(tracks, found).pairs) != expected
    assert differences > 0


def test_oc_sort():
    association, rng, differences = peers.need("ocsort.association"), np.random.default_rng(0), 0
    for tracks, boxes in contested_frames():
        found, earlier = (np.column_stack([rows, rng.uniform(0.5, 1, len(rows))]) for rows in (boxes, tracks))
        headings = np.exp(2j * np.pi * rng.random(len(tracks)))
        dy, dx = association.speed_direction_batch(found, earlier)
        bonus = (0.5 - abs(np.angle((dx + 1j * dy) / headings[:, None])) / np.pi) * 0.2 * found[:, 4]
        velocities = np.column_stack([headings.imag, headings.real])
        expected = as_set(association.associate(found, tracks, 0.3, velocities, earlier, 0.2)[0][:, ::-1])
        assert as_set(fastiou.match_boxes(tracks, boxes, bonus=bonus, solve_first=True).pairs) == expected
        differences += as_set(fastiou.match_boxes(tracks, boxes, solve_first=True).pairs) != expected
    assert differences > 0


@pytest.mark.parametrize("kind", ["iou", "giou"])
@pytest.mark.parametrize("solve_first", [False, True])
def test_bonus_with_classes_and_a_broken_prediction(kind, solve_first):
    solve = peers.need("scipy.optimize").linear_sum_assignment
    a, b = scenes.boxes(40, 1, float, 150), scenes.boxes(31, 2, float, 150)
    values, bonus = fastiou.pairwise(a, b, kind), np.random.default_rng(0).normal(0, 0.3, (40, 31))
    allowed = np.arange(40)[:, None] % 2 == np.arange(31) % 2
    allowed[5], gains = False, values - 0.1 + bonus
    table = np.where(allowed, gains, -1e3) if solve_first else np.where(allowed & (values > 0.1), gains.clip(0), 0)
    pairs = np.column_stack(solve(table, maximize=True))
    pairs = pairs[(allowed & (values > 0.1) & ((gains > 0) | solve_first))[tuple(pairs.T)]]
    a[5] = bonus[5] = np.nan
    options = {"classes_a": np.arange(40) % 2, "classes_b": np.arange(31) % 2, "solve_first": solve_first}
    assert_array_equal(fastiou.match_boxes(a, b, kind, threshold=0.1, bonus=bonus, **options).pairs, pairs)
    assert fastiou.match_boxes([], b, bonus=[], solve_first=solve_first).unmatched_b.tolist() == list(range(31))
    with pytest.raises(ValueError, match=r"bonus must have shape \(40, 31\)"):
        fastiou.match_boxes(a, b, bonus=bonus.T)


def test_yolox_s_head_as_mmdet_reads_it(torch):
    peers.mmdet()
    module, rng = peers.need("mmdet.models.dense_heads.yolox_head"), np.random.default_rng(0)
    maps = [
        [torch.tensor(rng.normal(mean, 1.5, (2, depth, 20, 20)), dtype=torch.float32)]
        for mean, depth in [(-2, 6), (0.5, 4), (-1, 1)]
    ]

    def batched_nms(boxes, scores, labels, settings):  # mmcv's needs its compiled operators
        keep = peers.need("torchvision.ops").batched_nms(boxes, scores, labels, settings["iou_threshold"])
        return torch.column_stack([boxes, scores])[keep], keep

    head = module.YOLOXHead(6, 1, strides=[8])
    settings = peers.need("mmengine").ConfigDict(score_thr=0.2, nms={"iou_threshold": 0.5})
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(module, "batched_nms", batched_nms)
        theirs = head.predict_by_feat(*maps, [{}, {}], settings)
    scores, deltas, objectness = (level.flatten(2).mT for (level,) in maps)
    boxes = head._bbox_decode(head.prior_generator.grid_priors([(20, 20)], device="cpu", with_stride=True)[0], deltas)
    for ours in (
        fastiou.postprocess(boxes, scores, objectness=objectness, logits=True, score_threshold=0.2),
        fastiou.postprocess(boxes, scores.sigmoid(), objectness=objectness.sigmoid(), score_threshold=0.2),
    ):
        assert len(ours[0].boxes) > 30
        torch.testing.assert_close([own[:3] for own in ours], [(own.bboxes, own.scores, own.labels) for own in theirs])
    with pytest.raises(ValueError, match="pass logits=True"):
        fastiou.postprocess(boxes, scores, objectness=objectness)


def test_faster_r_cnn_s_head_with_a_box_for_each_class(torch):
    heads = peers.need("torchvision.models.detection.roi_heads").RoIHeads(
        *[None] * 3, 0.5, 0.5, 1, 1, None, 0.05, 0.5, 100
    )
    generator, proposals = torch.Generator().manual_seed(0), torch.tensor(scenes.boxes(300, extent=300))
    logits, deltas = (torch.randn(300, width, generator=generator) for width in (5, 20))
    theirs = heads.postprocess_detections(logits, deltas, [proposals], [(400, 400)])
    boxes = fastiou.decode_deltas(deltas.reshape(300, 5, 4), proposals[:, None], weights=(10, 10, 5, 5))
    options = {"multi_label": True, "only_classes": range(1, 5), "score_threshold": 0.05, "max_output": 100}
    ours = fastiou.postprocess(
        fastiou.clip(boxes, width=400, height=400), logits.softmax(1), per_class_boxes=True, **options
    )
    torch.testing.assert_close(ours[:3], [part[0] for part in theirs], atol=1e-3, rtol=0)


@pytest.mark.parametrize("threshold", [None, -1, 0, 1e-30, 0.3, 0.999, 1, 5])
def test_logits_equal_their_sigmoids_at_any_threshold(threshold):
    boxes, logits = scenes.boxes(500, extent=5000), np.random.default_rng(0).normal(0, 4, (500, 3)).astype("f")
    options = {"score_threshold": threshold, "multi_label": True, "max_output": None}
    expected = fastiou.postprocess(boxes, 1 / (1 + np.exp(-logits)), **options)
    np.testing.assert_equal(fastiou.postprocess(boxes, logits, logits=True, **options), expected)


@pytest.mark.parametrize("ratio", range(1, 12))
def test_a_whole_number_of_negatives_for_each_positive(ratio):
    assert (
        len(fastiou.sample_anchors([0] * 7 + [-1] * 99, size=None, positive_fraction=1 / (1 + ratio)).negative)
        == 7 * ratio
    )


def test_objectness_that_is_no_probability_is_refused_wherever_it_is():
    with pytest.raises(ValueError, match="objectness holds values outside"):
        fastiou.postprocess([[0, 0, 9, 9]], [[0.2]], objectness=[5.0])
