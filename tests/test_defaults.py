"""A default never guesses: input with two readings is an error that names the remedy, and the remedy works."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fastiou
import scenes

ANCHORS = scenes.retinanet_anchors(128, 128)
GTS = scenes.ground_truth(4, size=(128, 128))


def test_a_box_for_each_class_or_a_batch_of_one_class():
    boxes, scores = scenes.boxes(15).reshape(5, 3, 4), np.full((5, 3), 0.5)
    with pytest.raises(ValueError, match=r"per_class_boxes=True.*scores\[\.\.\., None\]"):
        fastiou.postprocess(boxes, scores)
    assert len(fastiou.postprocess(boxes, scores[..., None])) == 5


@pytest.mark.parametrize("form", [np.asarray, fastiou.Anchors])
def test_atss_needs_its_levels(form):
    with pytest.raises(ValueError, match="level_sizes"):
        fastiou.match_atss(form(ANCHORS.boxes), GTS)
    given = fastiou.match_atss(form(ANCHORS.boxes), GTS, level_sizes=ANCHORS.level_sizes)
    assert_array_equal(given.gt_index, fastiou.match_atss(ANCHORS, GTS).gt_index)


def test_lengths_in_pixels_are_not_applied_to_normalised_boxes():
    normalised = fastiou.Anchors(ANCHORS.boxes / 128, level_sizes=ANCHORS.level_sizes)
    with pytest.raises(ValueError, match=r"normalised.*Pass margin"):
        fastiou.match_atss(normalised, GTS / 128)
    scaled = fastiou.match_atss(normalised, GTS / 128, margin=0.01 / 128)
    assert_array_equal(scaled.gt_index, fastiou.match_atss(ANCHORS, GTS).gt_index)

    points, boxes, scores, gts, labels = scenes.head_predictions(4, side=128)
    scene = points.xy / 128, boxes / 128, scores, gts / 128, labels
    with pytest.raises(ValueError, match=r"normalised.*Pass min_size"):
        fastiou.match_task_aligned(*scene)
    expected = fastiou.match_task_aligned(points, boxes, scores, gts, labels)
    assert_array_equal(fastiou.match_task_aligned(*scene, min_size=16 / 128).gt_index, expected.gt_index)


def test_queries_in_pixels_need_the_image_size():
    queries, logits, labels = scenes.boxes(30, extent=100)[None], np.zeros((1, 30, 1)), [[0] * 4]
    with pytest.raises(ValueError, match=r"pixels.*image_size"):
        fastiou.match_queries(queries, logits, [GTS], labels)
    (expected,) = fastiou.match_queries(queries / 128, logits, [GTS / 128], labels)
    (match,) = fastiou.match_queries(queries, logits, [GTS], labels, image_size=(128, 128))
    assert_array_equal(match.pairs, expected.pairs)


def test_bare_rows_are_not_taken_for_one_box_an_image():
    with pytest.raises(ValueError, match="one array for each image"):
        fastiou.match_queries(np.ones((4, 3, 4)), np.zeros((4, 3, 1)), GTS / 128, [0] * 4)
    with pytest.raises(ValueError, match="one array for each model"):
        fastiou.fuse_boxes(GTS.tolist(), [1] * 4)


@pytest.mark.parametrize(
    "grid",
    [
        {"image_size": (300, 300), "feature_sizes": [(38, 38)]},
        {"image_size": (64, 64), "feature_sizes": [(8, 8)], "strides": [4]},
        {"image_size": (64, 64), "feature_sizes": [(8, 8)], "strides": [16]},
        {"image_size": (64, 128), "feature_sizes": [(16, 8)], "strides": [8]},
    ],
)
def test_a_grid_must_cover_its_image(grid):
    for call in (
        lambda: fastiou.grid_points(**grid),
        lambda: fastiou.grid_anchors(sizes=[8], **grid),
        lambda: fastiou.match_shapes([[(8, 8)]], GTS, **grid),
    ):
        with pytest.raises(ValueError, match="more than a cell"):
            call()


def test_rounding_must_not_empty_an_anchor():
    grid = {"image_size": (8, 8), "strides": [4], "sizes": [0.5]}
    with pytest.raises(ValueError, match=r"without area.*mmdet"):
        fastiou.grid_anchors(**grid)
    assert fastiou.area(fastiou.grid_anchors(**grid, style="mmdet")) == pytest.approx(0.25, abs=1e-5)


def test_options_that_could_only_give_nonsense():
    match = fastiou.match_anchors(ANCHORS, GTS)
    with pytest.raises(ValueError, match=r"threshold must lie in .*1\]; got 50"):
        fastiou.overlapping_pairs(GTS, threshold=50)
    with pytest.raises(ValueError, match="area_range"):
        fastiou.match_detections(GTS, [1] * 4, GTS, area_range=(96, 32))
    with pytest.raises(ValueError, match="also background"):
        fastiou.assign_targets(match, ANCHORS, GTS, [0] * 4, background=0)
    with pytest.raises(ValueError, match="weights apply only"):
        fastiou.assign_targets(match, ANCHORS, GTS, [0] * 4, coder="boxes", weights=(10, 10, 5, 5))
