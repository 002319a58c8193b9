"""`pairwise` and `paired`: values, layout and options."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import fastiou
import peers
import reference
import scenes
from scenes import KINDS

TOLERANCE = {np.float32: 2e-6, np.float64: 1e-12}
every_kind = pytest.mark.parametrize("kind", KINDS)


@every_kind
def test_values_match_the_reference_and_both_backends_agree(kind, dtype, backend):
    for count_a, count_b in [(1, 1), (7, 3), (3, 7), (65, 64), (300, 5), (258, 1030)]:
        a = np.vstack([scenes.boxes(count_a, 1, dtype, 300), scenes.grid_boxes(9, 1, dtype)])
        b = np.vstack([scenes.boxes(count_b, 2, dtype, 300), scenes.grid_boxes(9, 2, dtype)])
        result = fastiou.pairwise(a, b, kind, backend=backend)
        assert result.dtype == dtype
        assert_allclose(result, reference.pairwise(a, b, kind), rtol=0, atol=TOLERANCE[dtype])
        assert_array_equal(result, fastiou.pairwise(a, b, kind, backend="cython"))
        assert_array_equal(result, fastiou.paired(a[:, None], b, kind, backend=backend))


@every_kind
@pytest.mark.parametrize(("scale", "shift"), [(1e-17, 0), (1e14, 0), (1, 3e6), (1, -3e6)])
def test_accuracy_holds_at_any_scale_and_far_from_the_origin(kind, dtype, scale, shift):
    boxes = (scenes.boxes(200, 3, np.float64, 100) * scale + shift).astype(dtype)
    result = fastiou.pairwise(boxes, boxes, kind)
    assert_allclose(result, reference.pairwise(boxes, boxes, kind), rtol=0, atol=TOLERANCE[dtype])
    assert (result.diagonal() == 1).all()


@every_kind
def test_coordinates_at_the_limit_overflow_nothing(kind, dtype):
    big = 1e18 if dtype is np.float32 else 1e150
    boxes = np.array([[-1, -1, 1, 1], [-1, -1, -1, -1], [1, 1, 1, 1], [0, -1, 1, 1]], dtype) * dtype(big)
    assert_allclose(fastiou.pairwise(boxes, boxes, kind), reference.pairwise(boxes, boxes, kind), atol=2e-6)


@pytest.mark.parametrize("kind", ["ciou", "ioa"])
@pytest.mark.parametrize("workers", [1, 2, 5, -1])
def test_swap_order_and_workers_change_no_bit(kind, backend, workers):
    a, b = scenes.boxes(5000, 1), scenes.boxes(7, 2)
    expected = np.stack([fastiou.paired(a, box, kind) for box in b], axis=1)
    swapped = fastiou.pairwise(a, b, kind, backend=backend, workers=workers)
    plain = fastiou.pairwise(a, b, kind, backend=backend, workers=workers, order="c")
    assert swapped.flags.f_contiguous
    assert plain.flags.c_contiguous
    assert_array_equal(swapped, expected)
    assert_array_equal(plain, expected)
    assert_array_equal(fastiou.paired(a, b[0], kind, backend=backend, workers=workers), expected[:, 0])
    assert fastiou.pairwise(b, a, kind, backend=backend).flags.c_contiguous


@every_kind
def test_anchor_grids_whose_tiles_most_gts_miss(kind, dtype):
    anchors, gts = scenes.retinanet_anchors(400, 640).boxes.astype(dtype), scenes.ground_truth(30, size=(400, 640))
    assert np.array_equal(fastiou.pairwise(anchors, gts, kind), fastiou.paired(anchors[:, None], gts, kind))


@pytest.mark.parametrize("width", range(1, 19))
def test_narrow_results_write_nothing_outside_themselves(width):
    for height in (1, 2, 9, 257):
        a, b, memory = scenes.boxes(height, 1), scenes.boxes(width, 2), np.full(height * width + 32, 7, "f")
        fastiou.pairwise(a, b, "giou", out=memory[16:-16].reshape(height, width))
        assert_array_equal(memory[16:-16], fastiou.paired(a[:, None], b, "giou").ravel())
        assert (memory[:16] == 7).all()
        assert (memory[-16:] == 7).all()


@pytest.mark.parametrize(("lead_a", "lead_b"), [((3,), (3,)), ((2, 1), (3,)), ((), (2,)), ((2,), ()), ((0,), (1,))])
@pytest.mark.parametrize("height", [5, 300])
def test_leading_axes_broadcast(lead_a, lead_b, height, backend):
    a = scenes.boxes(int(np.prod(lead_a)) * height, 1).reshape(*lead_a, height, 4)
    b = scenes.boxes(int(np.prod(lead_b)) * 6, 2).reshape(*lead_b, 6, 4)
    expected = reference.pairwise(a, b, "ioa", np.float32)
    assert_array_equal(fastiou.pairwise(a, b, "ioa", backend=backend, workers=2), expected, strict=True)
    best = fastiou.best_match(a, b, "ioa", backend=backend)
    assert_array_equal(best.index, expected.argmax(-1))


@pytest.mark.parametrize("kind", KINDS[:4])
def test_against_torchvision(kind, dtype, backend):
    a, b = scenes.boxes(200, 1, dtype), scenes.boxes(300, 2, dtype)
    expected = peers.torchvision_matrix(kind)(peers.tensor(a), peers.tensor(b)).numpy()
    assert_allclose(fastiou.pairwise(a, b, kind, backend=backend), expected, rtol=0, atol=0 if kind == "iou" else 2e-6)


@pytest.mark.parametrize("name", ["coco_val2014", "mot20_01"])
@pytest.mark.parametrize("kind", ["iou", "ciou"])
def test_real_boxes_against_torchvision(name, kind, backend):
    boxes = scenes.real(name)["gt_boxes"][:1500]
    expected = peers.torchvision_matrix(kind)(peers.tensor(boxes), peers.tensor(boxes)).numpy()
    result = fastiou.pairwise(boxes, boxes, kind, backend=backend)
    assert_allclose(result, expected, rtol=0, atol=0 if kind == "iou" else 3e-6)


def test_inclusive_format_equals_cython_bbox():
    a, b = scenes.grid_boxes(40, 1, float), scenes.grid_boxes(50, 2, float)
    assert_allclose(fastiou.pairwise(a, b, fmt="xyxy_inclusive"), peers.need("cython_bbox").bbox_overlaps(a, b))


def test_known_values(backend):
    def value(a, b, kind, **options):
        return fastiou.pairwise(a, b, kind, backend=backend, **options)

    tiny = [8.5, 47.25, 8.50002, 47.25002]
    for kind in KINDS:
        assert value([7, 9, 7, 9], [7, 9, 7, 9], kind) == 0
        assert value(tiny, tiny, kind) == 1
    assert -1 <= value([90, 90, 10, 10], [40, 40, 60, 60], "giou", inverted="clamp") <= 0
    for narrow in (np.float16, np.int16):
        a, b = np.array([0, 0, 400, 300], narrow), np.array([100, 0, 500, 300], narrow)
        assert_allclose([value(a, b, "iou"), value(a, b, "diou")], [[[0.6]], [[97 / 170]]], rtol=1e-6)
    assert value(np.uint8([10, 10, 20, 20]), np.uint8([30, 30, 40, 40]), "iou") == 0
    assert value([0.125, 0.125, 0.25, 0.25], [0.375, 0.125, 0.5, 0.25], "iou") == 0
    assert_allclose(value([2, 5, 12, 5], [0, 0, 10, 10], "CIoU"), -0.0663934426, atol=1e-10)
    a, b = [[0, 0, 8, 2], [1, 1, 4, 7]], [[2, 0, 6, 6], [10, 10, 12, 14], [0, 1, 8, 3]]
    assert_allclose(value(a, b, "giou"), [[-1 / 12, -6 / 7, 1 / 3], [127 / 560, -9 / 11, -17 / 84]])
    assert_allclose(value(a, b, "diou"), [[21 / 100, -1 / 2, 70 / 219], [159 / 592, -109 / 232, 17 / 112]])
    ciou = [[0.159851384, -0.569747248, 0.319634703], [0.268524462, -0.469827586, 0.0682885602]]
    assert_allclose(value(a, b, "ciou"), ciou, atol=1e-9)


coordinate = st.one_of(st.integers(-8, 8).map(float), st.integers(-(2**24), 2**24).map(lambda n: n / 1024))
box = st.tuples(*[coordinate] * 4).map(lambda c: (min(c[::2]), min(c[1::2]), max(c[::2]), max(c[1::2])))
box_lists = st.lists(box, min_size=1, max_size=12)


@given(box_lists, box_lists, st.sampled_from([np.float32, np.float64]), st.integers(-20, 20))
def test_properties(a, b, dtype, power):
    a, b = np.array(a, dtype), np.array(b, dtype)
    values = {kind: fastiou.pairwise(a, b, kind) for kind in KINDS}
    for kind, lowest in zip(KINDS, [0, -1, -1, -1.5, -3, -1.03, 0, 0], strict=True):
        assert ((lowest <= values[kind]) & (values[kind] <= 1)).all()
        assert_allclose(values[kind], reference.pairwise(a, b, kind), rtol=0, atol=TOLERANCE[dtype])
        assert_array_equal(fastiou.pairwise(a * 2.0**power, b * 2.0**power, kind), values[kind])
        if kind != "ioa":
            assert_array_equal(fastiou.pairwise(b, a, kind).T, values[kind])
    assert (values["ciou"] <= values["diou"]).all()
    assert (values["diou"] <= values["iou"]).all()
    assert (values["giou"] <= values["iou"]).all()


@pytest.mark.parametrize("layout", ["c", "fortran", "strided", "overlapping", "unaligned"])
def test_out(layout, backend):
    a, b = scenes.boxes(1200, 1), scenes.boxes(4, 2)
    expected = fastiou.pairwise(a, b, "ioa")
    out = {
        "c": np.empty((1200, 4), "f"),
        "fortran": np.empty((1200, 4), "f", order="F"),
        "strided": np.empty((1200, 8), "f")[::-1, ::2],
        "overlapping": a.reshape(4, 1200).T,
        "unaligned": np.empty(1200 * 16 + 1, "u1")[1:].view("f").reshape(1200, 4),
    }[layout]
    assert fastiou.pairwise(a, b, "ioa", out=out, backend=backend) is out
    assert_array_equal(out, expected)


def test_bad_out_or_input_leaves_out_untouched():
    a, out = scenes.boxes(3), np.full((3, 3), 7, "f")
    with pytest.raises(ValueError, match="row 2"):
        fastiou.pairwise(a, a * np.float32([[1], [1], [-1]]), out=out)
    with pytest.raises(ValueError, match=r"shape, \(3, 2\)"):
        fastiou.pairwise(a, a[:2], out=out)
    with pytest.raises(TypeError, match="float64"):
        fastiou.pairwise(a, a.astype(float), out=out)
    with pytest.raises(ValueError, match="C-contiguous"):
        fastiou.pairwise(a, a, out=out.T, order="C")
    with pytest.raises(ValueError, match="read-only"):
        fastiou.pairwise(a, a, out=np.broadcast_to(out, (3, 3)))
    assert (out == 7).all()


def test_an_oversized_result_is_refused():
    boxes = np.zeros((3_000_000, 4), "f")
    with pytest.raises(fastiou.TooLargeError, match=r"36,000.0 GB.*best_match and overlapping_pairs"):
        fastiou.pairwise(boxes, boxes)


@every_kind
def test_jit_equals_pairwise(kind, dtype):
    numba, measure = peers.need("numba"), getattr(fastiou.jit, kind)
    a, b = scenes.boxes(30, 1, dtype, 200), scenes.boxes(30, 2, dtype, 200)
    diagonal = numba.njit(lambda a, b: np.array([measure(a[i], b[i]) for i in range(len(a))]))
    assert_array_equal(diagonal(a, b), fastiou.paired(a, b, kind), strict=True)


def test_jit_widens_integers_and_refuses_other_lengths():
    peers.need("numba")
    assert fastiou.jit.iou(np.uint8([0, 0, 200, 200]), (0, 0, 200, 100.0)) == 0.5
    with pytest.raises(ValueError, match="4 numbers"):
        fastiou.jit.iou(np.zeros(3), np.zeros(4))
