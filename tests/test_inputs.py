"""The door: every input form gives the clean result, and bad input names its cause."""

import decimal

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastiou
import peers
import scenes
from scenes import FORMATS

A, B = scenes.grid_boxes(600, 1, float, 100), scenes.grid_boxes(7, 2, float, 100)
FORMS = {
    "slice": lambda x: np.hstack([x, x])[:, :4],
    "every other column": lambda x: np.repeat(x, 2, axis=1)[:, ::2],
    "fortran": np.asfortranarray,
    "reversed": lambda x: x[::-1, ::-1].copy()[::-1, ::-1],
    "big-endian": lambda x: x.astype(">f8"),
    "unaligned": lambda x: np.frombuffer(b"0" + x.tobytes(), float, offset=1).reshape(x.shape),
    "read-only": lambda x: np.broadcast_to(x, x.shape),
    "lists": lambda x: x.tolist(),
    "list of arrays": list,
    "masked, with nothing masked": np.ma.array,
    "decimals": lambda x: [[decimal.Decimal(v) for v in row] for row in x.tolist()],
    "frame": lambda x: peers.need("pandas").DataFrame(x),
    "nullable frame": lambda x: peers.need("pandas").DataFrame(x).astype("Int64"),
    "tensor": peers.tensor,
    "list of tensors": lambda x: list(peers.tensor(x)),
    "anchors": fastiou.Anchors,
    **{name: lambda x, name=name: x.astype(name) for name in ["u1", "i2", "i8", "f2", "f4", "longdouble"]},
}


@pytest.mark.parametrize("form", FORMS)
def test_any_form_gives_the_clean_result(form, backend):
    given = FORMS[form](A.copy())
    assert_array_equal(fastiou.pairwise(given, B, "ciou", backend=backend), fastiou.pairwise(A, B, "ciou"))
    assert_array_equal(np.array(given, float) if form != "tensor" else given.numpy(), A)


@pytest.mark.parametrize("fmt", FORMATS)
@pytest.mark.parametrize("layout", ["slice", "fortran", "read-only"])
def test_formats(fmt, layout):
    a, b = (FORMS[layout](fastiou.convert(x, "xyxy", fmt)) for x in (A, B))
    for inverted in ("raise", "clamp"):
        result = fastiou.pairwise(a, b, "diou", fmt=fmt.upper(), inverted=inverted)
        assert_array_equal(result, fastiou.pairwise(A, B, "diou"))
    assert_array_equal(fastiou.pairwise(fastiou.Anchors(A), b, fmt=fmt), fastiou.pairwise(A, B))
    assert_array_equal(fastiou.area(a, fmt=fmt), (A[:, 2] - A[:, 0]) * (A[:, 3] - A[:, 1]))
    clipped = fastiou.convert(fastiou.clip(a, width=50, height=30, fmt=fmt), fmt, "xyxy")
    assert_array_equal(clipped, A.clip(0, [50, 30, 50, 30]))


def test_convert():
    rows = {"xyxy": [1, 2, 5, 10], "xywh": [1, 2, 4, 8], "cxcywh": [3, 6, 4, 8], "yxyx": [2, 1, 10, 5]}
    rows["xyxy_inclusive"] = [1, 2, 4, 9]
    for source in FORMATS:
        for destination in FORMATS:
            assert fastiou.convert([rows[source]], source, destination).tolist() == [rows[destination]]
    assert fastiou.convert(fastiou.Anchors(rows["xywh"], fmt="xywh"), "xywh", "yxyx").tolist() == [rows["yxyx"]]
    assert not np.shares_memory(fastiou.convert(A, "xyxy", "xyxy"), A)
    assert fastiou.convert(np.float32([1e6, 0, 0.01, 1]), "xywh", "cxcywh")[0, 2] == np.float32(0.01)


def test_convert_and_clip_pass_any_value_through():
    assert_array_equal(fastiou.convert([[np.nan, 5, 1, 1]], "xyxy", "xywh"), [[np.nan, 5, np.nan, -4]])
    assert_array_equal(fastiou.clip([[np.nan, 5, np.inf, 1]], width=9, height=9), [[np.nan, 5, 9, 1]])
    assert_array_equal(fastiou.clip([[0, 5, 1, 1]], width=9, height=9, inverted="clamp"), [[0, 5, 1, 5]])


@pytest.mark.parametrize(
    ("a", "b", "expected"),
    [
        (B.astype("f4"), B, "f8"),
        (B.astype("f4"), list(B), "f8"),
        (B.astype("f2"), B.astype("f2"), "f4"),
        (B.astype("f4"), B.astype("i8"), "f4"),
        (B.astype("f4"), B.tolist(), "f4"),
        (B.astype("f4"), np.array([]), "f4"),
        (B.astype("f4")[:0], [], "f4"),
        (list(B.astype("f4")), [], "f4"),
        (B.astype("i2"), B.tolist(), "f8"),
        ([], [], "f8"),
    ],
)
def test_working_dtype(a, b, expected):
    assert fastiou.pairwise(a, b).dtype == fastiou.pairwise(b, a).dtype == expected


@pytest.mark.parametrize("empty", [[], (), np.array([]), np.zeros((0, 4), int)])
def test_empty_input(empty, backend):
    assert fastiou.pairwise(empty, B[:2], backend=backend).shape == (0, 2)
    assert fastiou.pairwise(A, empty, backend=backend).shape == (600, 0)
    assert fastiou.paired(empty, B[:1], backend=backend).shape == (0,)
    assert fastiou.area(empty).shape == (0,)
    assert fastiou.clip(empty, width=1, height=1).shape == (0, 4)


@pytest.mark.parametrize(
    ("boxes", "error", "message"),
    [
        ([[0, 0, 1, 1], [90, 90, 10, 10]], ValueError, r"boxes_b row 1, \[90, 90, 10, 10\].*fmt"),
        ([[[0, 0, 1, 1]], [[0, np.nan, 1, 1]]], ValueError, r"row \(1, 0\).*NaN"),
        ([[0, 0, np.inf, 1]], ValueError, "infinite"),
        (np.float32([[0, 0, 1.5e19, 1.5e19]]), ValueError, "float32 limit of ±1e18"),
        ([[0, 0, 1e60, 1]], ValueError, "float32 limit of ±1e18"),
        (np.array([[0, 0, 1e151, 1]]), ValueError, "float64 limit of ±1e150"),
        (np.zeros((3, 6)), ValueError, r"boxes_b\[:, :4\]"),
        (np.zeros((4, 9)), ValueError, "transpose"),
        ([[0, 0, 1, 1], [0, 0, 1]], ValueError, "differ in length"),
        (np.ma.masked_equal([[0, 0, 1, 2]], 2), ValueError, "masked"),
        ([["0", "0", "1", "1"]], TypeError, "real numbers"),
        ([[0, 0, None, 1]], TypeError, "missing values"),
        (np.zeros((1, 4), complex), TypeError, "complex"),
        (np.zeros((1, 4), bool), TypeError, "booleans"),
        (None, TypeError, "NoneType"),
    ],
)
def test_bad_boxes(boxes, error, message):
    with pytest.raises(error, match=message):
        fastiou.pairwise(B.astype("f"), boxes)


@pytest.mark.parametrize("fmt", FORMATS)
@pytest.mark.parametrize("row", [0, 255, 256, 599])
@pytest.mark.parametrize("column", [2, 3])
def test_an_inverted_side_is_found_anywhere_and_clamps_to_zero(fmt, row, column, dtype):
    boxes = fastiou.convert(A.astype(dtype), "xyxy", fmt)
    boxes[row, column] = -1e-30 if fmt.endswith("wh") else -5
    with pytest.raises(ValueError, match=f"row {row},"):
        fastiou.area(boxes, fmt=fmt)
    assert fastiou.area(boxes, fmt=fmt, inverted="clamp")[row] == 0


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ({"kind": "zIoU"}, "'iou', 'giou'"),
        ({"fmt": "ltrb"}, "'xyxy', 'xywh'"),
        ({"inverted": "swap"}, "'raise', 'clamp'"),
        ({"order": "F"}, "'A', 'C'"),
        ({"backend": "cuda"}, "'auto', 'cython', 'numba'"),
        ({"workers": 0}, "positive"),
    ],
)
def test_bad_options_list_the_valid_ones(option, message):
    with pytest.raises(ValueError, match=message):
        fastiou.pairwise(B, B, **option)


def test_cpu_tensors_go_in_and_out(torch):
    a, b = torch.tensor(A, dtype=torch.float32), torch.tensor(B).bfloat16()
    out = torch.empty(600, 7)
    assert fastiou.pairwise(a, b, out=out) is out
    assert out._version == 1
    result = fastiou.pairwise(A.tolist(), b)
    assert result.dtype == torch.float32
    assert_allclose(result, fastiou.pairwise(A, B), atol=1e-7)
    assert torch.equal(result, out)
    from fastiou._arguments.inputs import Inputs

    assert Inputs().box_sets(a=a)[0].ctypes.data == a.data_ptr()
