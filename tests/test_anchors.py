"""`Anchors`, the grids and the coders."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastiou
import peers
import scenes


def test_anchors_are_immutable_and_independent():
    boxes = scenes.boxes(10)
    anchors = fastiou.Anchors(boxes)
    boxes[:] = 0
    assert_array_equal(anchors.boxes, scenes.boxes(10))
    with pytest.raises(ValueError, match="WRITEABLE"):
        anchors.boxes.flags.writeable = True
    with pytest.raises(AttributeError):
        anchors.boxes = boxes
    with pytest.raises(ValueError, match="add up to 9"):
        fastiou.Anchors(boxes, level_sizes=[4, 5])


def test_a_pickle_holds_only_boxes_and_level_sizes():
    anchors = scenes.retinanet_anchors(128, 128)
    fastiou.match_atss(anchors, np.array([[0.0, 0, 50, 50]]))
    stored = pickle.dumps(anchors)
    assert len(stored) < anchors.boxes.nbytes + 400
    assert_array_equal(pickle.loads(stored).boxes, anchors.boxes, strict=True)
    assert pickle.loads(stored).level_sizes == anchors.level_sizes


def test_the_first_release_s_pickle_still_opens():
    anchors = pickle.loads(Path(__file__).with_name("anchors-0.1.pickle").read_bytes())
    assert_array_equal(anchors.boxes, np.float32([[0, 0, 4, 4], [1, 2, 3, 5], [2, 2, 9, 9]]), strict=True)
    assert anchors.level_sizes == (2, 1)


def test_anchors_without_levels_stay_so_in_a_pickle():
    stored = Path(__file__).with_name("anchors-0.2.pickle").read_bytes()
    for anchors in map(pickle.loads, [stored, pickle.dumps(fastiou.Anchors(np.float32([[0, 0, 4, 4], [1, 2, 3, 5]])))]):
        assert_array_equal(anchors.boxes, np.float32([[0, 0, 4, 4], [1, 2, 3, 5]]), strict=True)
        assert anchors.level_sizes == (2,)
        with pytest.raises(ValueError, match="level_sizes"):
            fastiou.match_atss(anchors, [[0, 0, 4, 4]])


def test_corners_past_the_limit_are_refused_when_built_but_open_when_stored():
    with pytest.raises(ValueError, match=r"as corners, row 0.*limit"):
        fastiou.Anchors(np.float32([[9e17, 0, 9e17, 1]]), fmt="xywh")
    corners = np.float32([[9e17, 0, 1.8e18, 1]])
    assert_array_equal(fastiou.anchors._restore(corners, (1,)).boxes, corners, strict=True)


def test_grid_anchors_equal_torchvision_s(torch):
    detection = peers.need("torchvision.models.detection.anchor_utils")
    sizes, ratios, maps = ((5, 40, 50), (64, 80, 101)), ((0.5, 1.0, 2.0), (0.3, 1.0, 3.0)), [(13, 25), (7, 13)]
    images = detection.ImageList(torch.empty(1, 3, 106, 200), [(106, 200)])
    (expected,) = detection.AnchorGenerator(sizes, ratios)(images, [torch.empty(1, 1, *size) for size in maps])
    anchors = fastiou.grid_anchors(image_size=(106, 200), feature_sizes=maps, sizes=sizes, ratios=ratios)
    assert_array_equal(anchors.boxes, expected.numpy(), strict=True)
    assert anchors.level_sizes == (13 * 25 * 9, 7 * 13 * 9)


@pytest.mark.parametrize("offset", [0.0, 0.5])
def test_grids_equal_mmdet_s(offset):
    mmdet, strides, maps = peers.mmdet(), [8, 16, 32], [(13, 25), (7, 13), (4, 7)]
    generator = mmdet.AnchorGenerator(
        strides, [0.5, 1.0, 2.0], octave_base_scale=4, scales_per_octave=3, center_offset=offset
    )
    sizes = [[4 * stride * 2 ** (i / 3) for i in range(3)] for stride in strides]
    anchors = fastiou.grid_anchors(image_size=(100, 200), strides=strides, sizes=sizes, offset=offset, style="mmdet")
    assert_array_equal(anchors.boxes, np.vstack(generator.grid_priors(maps, device="cpu")))
    expected = np.vstack(mmdet.MlvlPointGenerator(strides, offset).grid_priors(maps, device="cpu", with_stride=True))
    points = fastiou.grid_points(feature_sizes=maps, strides=strides, offset=offset)
    assert_array_equal(np.column_stack([points.xy, points.strides]), expected[:, :3])


def test_bad_grids():
    with pytest.raises(ValueError, match="two of"):
        fastiou.grid_points(strides=[8])
    with pytest.raises(ValueError, match="sizes must have 2 items"):
        fastiou.grid_anchors(image_size=(64, 64), strides=[8, 16], sizes=[32])
    with pytest.raises(fastiou.TooLargeError):
        fastiou.grid_anchors(image_size=(10**7, 10**7), strides=[1], sizes=[32])


def test_deltas_against_torchvision():
    boxes, anchors, weights = scenes.boxes(50, 1, float), scenes.boxes(50, 2, float), (10, 10, 5, 5)
    coder = peers.detection_utils().BoxCoder(weights)
    deltas = fastiou.encode_deltas(boxes, anchors, weights=weights)
    assert_allclose(deltas, coder.encode_single(peers.tensor(boxes), peers.tensor(anchors)), atol=1e-12)
    deltas[::5, 2:] = 100  # past the clamp
    expected = coder.decode_single(peers.tensor(deltas), peers.tensor(anchors))
    assert_allclose(fastiou.decode_deltas(deltas, anchors, weights=weights), expected, atol=1e-9)


@pytest.mark.parametrize("fmt", scenes.FORMATS)
def test_coders_round_trip_and_broadcast(fmt):
    boxes = fastiou.convert(scenes.boxes(30, 1, float), "xyxy", fmt).reshape(3, 10, 4)
    anchors, points = fastiou.Anchors(scenes.boxes(10, 2)), scenes.boxes(3, 3)[:, None, :2]
    deltas = fastiou.encode_deltas(boxes, anchors, fmt=fmt)
    assert_array_equal(deltas[2], fastiou.encode_deltas(boxes[2], anchors, fmt=fmt))
    assert_allclose(fastiou.decode_deltas(deltas, anchors, fmt=fmt), boxes)
    assert_allclose(fastiou.decode_distances(fastiou.encode_distances(boxes, points, fmt=fmt), points, fmt=fmt), boxes)


@pytest.mark.parametrize("classes", [3, 5])
def test_deltas_for_each_class_decode_as_in_torchvision(classes):
    proposals, deltas = scenes.boxes(5), np.random.default_rng(0).normal(0, 0.3, (5, 4 * classes)).astype("f")
    expected = peers.detection_utils().BoxCoder((1.0,) * 4).decode_single(*map(peers.tensor, (deltas, proposals)))
    boxes = fastiou.decode_deltas(deltas.reshape(5, classes, 4), proposals[:, None])
    assert_allclose(boxes.reshape(5, -1), expected, atol=1e-3)
    for wrong in (deltas, deltas.reshape(5, classes, 4)[:, :2]):
        with pytest.raises(ValueError, match=r"anchors\[:, None\]"):
            fastiou.decode_deltas(wrong, proposals)


def test_coder_edges():
    flat = [[5, 5, 5, 9], [0, 0, 4, 4]]
    assert np.isfinite(fastiou.encode_deltas(flat, flat[::-1])).all()
    assert fastiou.encode_distances([[0, 0, 30, 9]], [[-2, 4]]).tolist() == [[-2, 4, 32, 5]]
    assert fastiou.encode_distances([[0, 0, 30, 9]], [[-2, 4]], max_distance=15).tolist() == [[0, 4, 15, 5]]
    assert np.isnan(fastiou.decode_deltas([[0, 0, np.nan, 0]], flat[1])[0, ::2]).all()
    with pytest.raises(ValueError, match=r"points\[0, 1\] is nan"):
        fastiou.encode_distances(flat, [[0, np.nan]])


def test_a_grid_beyond_the_limit_names_its_arguments():
    with pytest.raises(ValueError, match=r"sizes, strides and offset.*float32 limit"):
        fastiou.grid_anchors(image_size=(64, 64), strides=[16], sizes=[32], offset=1e17)
