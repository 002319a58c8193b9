"""Input that says what it holds (column names, format tags, text labels), and numbers that must not merge."""

import collections
import io

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastiou
import peers
import scenes

BOXES, SCORES = scenes.detections(12, per_object=3, dtype=float)
BY_AXIS = BOXES[:, [0, 2, 1, 3]]
NAMES = ["XMin", "XMax", "YMin", "YMax"]
NAMED = {
    "pandas": lambda x, names: peers.need("pandas").DataFrame(x, columns=names),
    "polars": lambda x, names: peers.need("polars").DataFrame(x, schema=names, orient="row"),
    "arrow": lambda x, names: peers.need("pyarrow").table(list(x.T), names=names),
    "records": lambda x, names: np.rec.fromarrays(x.T, names=names).view(np.ndarray),
    "named tuples": lambda x, names: [collections.namedtuple("Box", names)(*row) for row in x.tolist()],
    "rows of a frame": lambda x, names: [row for _, row in NAMED["pandas"](x, names).iterrows()],
}
frame = NAMED["pandas"]


@pytest.mark.parametrize("form", NAMED)
def test_columns_are_put_in_order(form):
    given = NAMED[form](BY_AXIS, NAMES)
    assert_array_equal(fastiou.pairwise(given, BOXES), fastiou.pairwise(BOXES, BOXES))
    assert_array_equal(fastiou.nms(given, SCORES), fastiou.nms(BOXES, SCORES))
    assert_array_equal(fastiou.Anchors(given, fmt="yxyx").boxes, BOXES)


def test_columns_are_put_in_order_beside_a_gradient(torch):
    pred = torch.tensor(BOXES, requires_grad=True)
    assert not fastiou.box_loss(pred, frame(BY_AXIS, NAMES)).any()
    assert (fastiou.paired(pred, frame(BY_AXIS, NAMES)) == 1).all()
    assert fastiou.area(collections.namedtuple("Box", NAMES)(*pred[0, [0, 2, 1, 3]])) == fastiou.area(BOXES[0]).item()


@pytest.mark.parametrize(
    ("names", "fmt"),
    [
        ("x_min x_max y_min y_max", "xyxy"),
        ("x0 x1 y0 y1", "xyxy"),
        ("X1 X2 Y1 Y2", "xyxy_inclusive"),
        ("left right top bottom", "xyxy"),
        ("gt.minx gt.maxx gt.miny gt.maxy", "xyxy"),
        ("xmin_px xmax_px ymin_px ymax_px", "xyxy"),
        ("bb_left bb_width bb_top bb_height", "xywh"),
        ("x w y h", "xywh"),
        ("x w y h", "cxcywh"),
        ("x_center width y_center height", "cxcywh"),
    ],
)
def test_usual_names(names, fmt):
    assert_array_equal(fastiou.convert(frame(BY_AXIS, names.split()), fmt, fmt), BOXES)


@pytest.mark.parametrize("names", [list("abcd"), [3, 2, 1, 0], ["x0", "x1", "x2", "x3"], ["xmin", "p", "q", "ymax"]])
def test_unknown_names_are_read_by_position(names):
    assert_array_equal(fastiou.area(frame(BOXES, names)), fastiou.area(BOXES))


@pytest.mark.parametrize(
    ("names", "fmt", "remedy"),
    [
        ("x y w h", "xyxy", "fmt='xywh' or 'cxcywh'"),
        ("cx cy w h", "xywh", "fmt='cxcywh'"),
        ("left top width height", "cxcywh", "fmt='xywh'"),
        ("x1 y1 x2 y2", "xywh", "fmt='xyxy'"),
        ("xmin xmax north south", "xyxy", "Rename"),
    ],
)
def test_names_of_another_format_are_refused(names, fmt, remedy):
    with pytest.raises(ValueError, match=remedy):
        fastiou.area(frame(BOXES, names.split()), fmt=fmt)


def test_named_points_sizes_and_distances():
    distances = frame([[1, 3, 2, 4]], ["left", "right", "top", "bottom"])
    assert fastiou.decode_distances(distances, frame([[20, 10]], ["y", "x"]), fmt="xywh").tolist() == [[9, 18, 4, 6]]
    shapes = [frame([[10, 40], [40, 10]], ["height", "width"])]
    assert fastiou.match_shapes(shapes, [0, 0, 40, 10], image_size=(64, 64), strides=[8]).shape == 0


def tagged(fmt, **options):
    boxes = [[20, 20, 40, 40.0], [30, 20, 40, 40]]
    return peers.need("torchvision.tv_tensors").BoundingBoxes(boxes, format=fmt, canvas_size=(99, 99), **options)


@pytest.mark.parametrize("requires_grad", [False, True])
@pytest.mark.parametrize(
    "call",
    [
        lambda boxes, fmt: fastiou.pairwise(boxes, boxes, fmt=fmt),
        lambda boxes, fmt: fastiou.pairwise([boxes], boxes.tolist(), fmt=fmt),
        lambda boxes, fmt: fastiou.convert(boxes, fmt, fmt),
        lambda boxes, fmt: fastiou.clip(boxes, width=30, height=30, fmt=fmt),
        lambda boxes, fmt: fastiou.box_loss(boxes, boxes.flip(0), fmt=fmt),
        lambda boxes, fmt: fastiou.box_loss(boxes.flip(0), boxes, fmt=fmt),
        lambda boxes, fmt: fastiou.nms(boxes, [1, 2], 0.55, fmt=fmt),
        lambda boxes, fmt: fastiou.fuse_boxes([boxes], [[1, 1]], fmt=fmt).boxes,
    ],
)
def test_torchvision_s_format_tag_must_agree(torch, call, requires_grad):
    boxes = tagged("CXCYWH", requires_grad=requires_grad)
    with pytest.raises(ValueError, match=r"format CXCYWH.*'xyxy'.*\.format"):
        call(boxes, "xyxy")
    result = call(boxes, boxes.format)
    assert type(result) is torch.Tensor
    assert torch.equal(result, call(torch.tensor(boxes.tolist(), requires_grad=requires_grad), "cxcywh"))


def test_tagged_boxes_give_the_right_value():
    boxes = tagged("CXCYWH")
    assert_allclose(fastiou.pairwise(boxes, boxes, fmt=boxes.format), [[1, 0.6], [0.6, 1]])


def test_containers_say_what_to_pass():
    yolo = peers.ultralytics("engine.results").Boxes(np.ones((3, 6)), (99, 99))
    for container in (peers.need("supervision").Detections(BOXES), yolo):
        with pytest.raises(TypeError, match=r"Pass its \.xyxy"):
            fastiou.pairwise(container, BOXES)


def test_five_columns_may_hold_an_angle():
    with pytest.raises(ValueError, match=r"rotated.*Only if the other columns are scores"):
        fastiou.area(np.ones((3, 5)))


def test_a_column_of_lists():
    column = peers.need("pandas").read_json(io.StringIO('[{"bbox": [0, 0, 2, 3]}, {"bbox": [1, 1, 1.5, 4]}]')).bbox
    assert fastiou.area(column, fmt="xywh").tolist() == [6, 6]
    assert fastiou.area(peers.need("polars").Series(BOXES.tolist())).tolist() == fastiou.area(BOXES).tolist()


def test_the_bfloat16_of_jax():
    bfloat16 = peers.need("ml_dtypes").bfloat16
    boxes, scores = BOXES.astype(bfloat16), np.full(12, 0.3, bfloat16)
    assert_array_equal(fastiou.area(boxes), fastiou.area(boxes.astype("f")), strict=True)
    assert len(fastiou.nms(boxes, scores, score_threshold=0.3)) == 0  # both round up to 0.30078


def test_masks_in_lists_are_not_lost():
    rows = np.ma.masked_equal([[0, 0, 1, 1], [0, 0, 9, 2]], 9)
    for given in (list(rows), [rows], [[0, 0, 1, 1], list(rows[1])]):
        with pytest.raises(ValueError, match="masked"):
            fastiou.area(given)


LABELS = {
    "list": list,
    "array": np.array,
    "bytes": lambda words: np.array(words, "S"),
    "column": lambda words: peers.need("pandas").Series(words),
    "categorical": lambda words: peers.need("pandas").Series(words, dtype="category"),
}


@pytest.mark.parametrize("form", LABELS)
def test_classes_as_text(form):
    numbers = np.arange(12) % 3
    words = np.array(["dog", "cat", "007"])[numbers].tolist()
    text, other = LABELS[form](words), LABELS[form](words[:0:-1])
    for function in (fastiou.nms, fastiou.nms_groups, fastiou.soft_nms):
        np.testing.assert_equal(function(BOXES, SCORES, classes=text), function(BOXES, SCORES, classes=numbers))
    for found, expected in [
        [fastiou.merge_boxes(BOXES, SCORES, classes=classes) for classes in (text, numbers)],
        [fastiou.fuse_boxes([BOXES, []], [SCORES, []], [classes, []]) for classes in (text, numbers)],
    ]:
        assert_array_equal(found.boxes, expected.boxes)
        assert list(found.classes) == list(np.asarray(text)[expected.indices])
    pairs = [(text, other), (numbers, numbers[:0:-1])]
    np.testing.assert_equal(*[fastiou.match_boxes(BOXES, BOXES[1:], classes_a=a, classes_b=b) for a, b in pairs])
    np.testing.assert_equal(
        *[fastiou.match_detections(BOXES, SCORES, BOXES[1:], classes=a, gt_classes=b) for a, b in pairs]
    )


def test_text_beside_tensors(torch):
    found = fastiou.merge_boxes(torch.tensor(BOXES[:1]), [1], classes=["cat"])
    assert (type(found.boxes), found.classes.tolist()) == (torch.Tensor, ["cat"])


@pytest.mark.parametrize("classes", [["1", 1], ["cat", None], ["cat", np.nan]])
def test_text_mixed_with_anything_else_is_refused(classes):
    with pytest.raises(ValueError, match=r"all text or all numbers.*classes\[1\]"):
        fastiou.nms(BOXES[:2], SCORES[:2], classes=classes)
    with pytest.raises(TypeError, match="classes_a holds text, classes_b holds numbers"):
        fastiou.match_boxes(BOXES[0], BOXES[0], classes_a=classes[:1], classes_b=[1])


def test_large_integers_stay_apart():
    same, large = [[0, 0, 1, 1]] * 3, [2**53, 2**53 + 1, 0]
    for classes in (np.array(large, object), [*large[:2], 0.0]):
        assert len(fastiou.nms(same, [3, 2, 1], classes=classes)) == 3
    assert fastiou.nms(same, np.array(large, object)).tolist() == [1]
    with pytest.raises(ValueError, match=r"row 1.*float64 would change a side"):
        fastiou.area(np.array([[0, 0, 2**60, 1], [2**60, 0, 2**60 + 9, 1]]))


FAR = [
    ([[500000.1, 5400000.1, 500000.3, 5400000.2]], [[5e5, 5.4e6, 500001, 5400001]], "xyxy"),
    ([[500000.1, 5400000.1, 0.2, 0.1]], [[5e5, 5.4e6, 1, 1]], "xywh"),
    (np.array([[2**26 + 1, 0, 2**26 + 2, 1]]), [[2**26, 0, 2**26 + 8, 1]], "xyxy"),
]


@pytest.mark.parametrize(("small", "large", "fmt"), FAR)
def test_lists_and_integers_are_not_narrowed_where_that_would_harm(small, large, fmt, backend):
    assert_array_equal(fastiou.paired(small, np.float32(large), "ioa", fmt=fmt, backend=backend), [1.0], strict=True)
    assert fastiou.pairwise(np.float32(large), small, "ios", fmt=fmt) == 1
    assert fastiou.paired(large, np.float32(large), fmt=fmt).dtype == np.float32


@pytest.mark.parametrize(("small", "large", "fmt"), FAR)
def test_nor_beside_a_gradient(torch, small, large, fmt):
    pred = torch.tensor(large, dtype=torch.float32, requires_grad=True)
    assert fastiou.paired(small, pred, "ioa", fmt=fmt) == 1
    assert fastiou.box_loss(pred, small, "iou", fmt=fmt) < 0.99


def test_nor_in_jit():
    peers.need("numba")
    with pytest.raises(ValueError, match="over 1%"):
        fastiou.jit.ioa(FAR[2][0][0], np.float32(FAR[2][1][0]))
