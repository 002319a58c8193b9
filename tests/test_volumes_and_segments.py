"""Cuboids, yawed cuboids and segments, against exact arithmetic, MONAI and real labels."""

import io
import itertools

import exact
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastiou
import peers
import reference
import scenes

TOLERANCE = {np.dtype("f"): 2e-6, np.dtype("d"): 1e-12}
YAWED = ["lidar", "lidar_bottom", "kitti"]
CAR = {
    "kitti": [1.5, 1.8, 4, 2, 1.6, 10, 0.3],
    "lidar": [10, -2, -0.85, 4, 1.8, 1.5, -0.3 - np.pi / 2],
    "lidar_bottom": [10, -2, -1.6, 4, 1.8, 1.5, -0.3 - np.pi / 2],
}
LESION = {"xyzxyz": [1, 2, 3, 5, 8, 13], "xyzwhd": [1, 2, 3, 4, 6, 10], "cxcyczwhd": [3, 5, 8, 4, 6, 10]}
every_kind = pytest.mark.parametrize("kind", scenes.SHAPE_KINDS)


def assert_exact(a, b, kind, fmt):
    allowed = TOLERANCE[a.dtype]
    if fmt in YAWED:
        sides = np.hstack([fastiou.convert(boxes, fmt, "lidar")[:, 3:6] for boxes in (a, b)])
        allowed = allowed * sides.max(1) / sides.min(1)
    assert (abs(fastiou.paired(a, b, kind, fmt=fmt) - exact.paired(a, b, kind, fmt)) <= allowed).all()


@every_kind
@pytest.mark.parametrize("fmt", YAWED)
def test_yawed_values_near_and_far_from_the_origin(fmt, kind, dtype):
    a, b = (scenes.yawed(24, seed, float, 60) for seed in (1, 2))
    b[:4], b[4:8, :6], b[8:12, 6] = a[:4], a[4:8, :6], a[8:12, 6] + np.pi
    for boxes in (a, b):
        boxes[::2, :3] += [5e5, 4e6, 3e5]
    a, b = (fastiou.convert(boxes, "lidar", fmt).astype(dtype) for boxes in (a, b))
    assert_exact(a, b, kind, fmt)
    assert (fastiou.paired(a, a, kind, fmt=fmt) == 1).all()


@every_kind
@pytest.mark.parametrize("fmt", ["xyzxyz", "segment"])
def test_aligned_values(fmt, kind, dtype):
    a, b = (scenes.SHAPE_SCENES[fmt](100, seed, dtype, 60) for seed in (1, 2))
    assert_exact(a, b, kind, fmt)
    assert_exact(a + dtype(4e6), b + dtype(4e6), kind, fmt)
    ends = np.sort(np.random.default_rng(0).integers(0, 4, (2, 200, 2, a.shape[1] // 2)), axis=2)  # many are empty
    assert_exact(*ends.reshape(2, 200, -1).astype(dtype), kind, fmt)


@every_kind
@pytest.mark.parametrize("rows", [CAR, LESION, {"segment": [2, 8], "segment_centred": [5, 6]}])
def test_one_box_in_every_format_gives_one_value(rows, kind):
    first = next(iter(rows))
    other = np.add(rows[first], 0.25)
    values = [fastiou.paired(rows[fmt], fastiou.convert(other, first, fmt), kind, fmt=fmt) for fmt in rows]
    assert 0.3 < values[0] < 1
    assert_allclose(values, [values[0]] * len(rows))
    for source, destination in itertools.product(rows, repeat=2):
        assert_allclose(fastiou.convert(rows[source], source, destination), [rows[destination]])


def test_volumes_and_lengths():
    assert_allclose([fastiou.area(row, fmt=fmt) for fmt, row in CAR.items()], 10.8)
    assert_array_equal([fastiou.area(row, fmt=fmt) for fmt, row in LESION.items()], 240)
    assert fastiou.area([[2, 8], [3, 3]], fmt="segment").tolist() == [6, 0]


@pytest.mark.parametrize("fmt", YAWED)
def test_nested_and_stacked_heights_and_whole_turns(fmt):
    boxes = np.array(
        [[0, 0, 0, 4, 2, 1, 0.4], [0, 0, 0, 4, 2, 3, 0.4 + 6 * np.pi], [0, 0, 2, 4, 2, 1, 0.4 - 3 * np.pi]]
    )
    boxes = fastiou.convert(boxes, "lidar", fmt)
    assert_allclose(fastiou.pairwise(boxes, boxes, fmt=fmt), [[1, 1 / 3, 0], [1 / 3, 1, 0], [0, 0, 1]], rtol=1e-12)
    assert fastiou.nms(boxes, [3, 2, 1], 0.3, fmt=fmt).tolist() == [0, 2]
    short, tall = scenes.yawed(2000, 1, "f"), scenes.yawed(2000, 1, "f")
    tall[:, 2], tall[:, 5] = tall[:, 2] + 1.7, 100
    assert fastiou.paired(tall, short, "ios", fmt="lidar").min() > 1 - 1e-5
    assert fastiou.paired(tall, short, "ios", fmt="lidar").max() <= 1


def test_between_cuboids_and_yawed_cuboids():
    boxes = scenes.cuboids(50, 1, float, 100)
    for fmt in YAWED:
        turned = fastiou.convert(boxes, "xyzxyz", fmt)
        assert_allclose(fastiou.pairwise(turned, turned, fmt=fmt), fastiou.pairwise(boxes, boxes, fmt="xyzxyz"))
        assert_allclose(fastiou.convert(turned, fmt, "xyzxyz"), boxes)
    across, along = 4 * np.cos(0.3) + 1.8 * np.sin(0.3), 4 * np.sin(0.3) + 1.8 * np.cos(0.3)
    assert_allclose(fastiou.convert(CAR["kitti"], "kitti", "cxcyczwhd"), [[10, -2, -0.85, along, across, 1.5]])
    with pytest.raises(ValueError, match="segment"):
        fastiou.convert([[0, 1]], "segment", "xyxy")


@pytest.mark.parametrize(
    ("fmt", "row"),
    [("xyzxyz", [0, 0, 5, 1, 1, 4]), ("xyzwhd", [0, 0, 0, 1, 1, -1]), ("segment", [5, 4]), ("kitti", [-1] * 7)],
)
def test_inverted_boxes(fmt, row):
    with pytest.raises(ValueError, match=r"row 0.*negative"):
        fastiou.pairwise([row], [], fmt=fmt)
    assert fastiou.area([row], fmt=fmt, inverted="clamp") == 0
    assert fastiou.paired([row], [row], fmt=fmt, inverted="clamp") == 0


def test_a_predicted_height_that_is_negative_runs_down_from_the_bottom():
    assert fastiou.box_loss([0, 0, 2, 4, 2, -2, 0], [0, 0, 0, 4, 2, 2, 0], fmt="lidar_bottom") == 0


def test_volumes_that_would_overflow_are_refused():
    huge = np.float32([[-1e12, -1e12, -1e12, 1e12, 1e12, 1e12]])
    assert fastiou.pairwise(huge, huge, "giou", fmt="xyzxyz") == 1
    with pytest.raises(ValueError, match="±1e12"):
        fastiou.pairwise(2 * huge, huge, fmt="xyzxyz")


def test_monai():
    utilities, coders = peers.need("monai.data.box_utils"), peers.need("monai.apps.detection.utils.box_coder")
    a, b = scenes.cuboids(60, 1, extent=100), scenes.cuboids(60, 2, extent=100)
    assert_allclose(fastiou.pairwise(a, b, fmt="xyzxyz"), utilities.box_iou(a, b), atol=1e-6)
    assert_allclose(fastiou.pairwise(a, b, "giou", fmt="xyzxyz"), utilities.box_giou(a, b), atol=1e-6)
    for ours, theirs in [("xyzwhd", "xyzwhd"), ("cxcyczwhd", "cccwhd")]:
        assert_allclose(fastiou.convert(a, "xyzxyz", ours), utilities.convert_box_mode(a, dst_mode=theirs), 1e-6)
    boxes, scores = scenes.proposals(scenes.cuboids(40), 800)
    assert_array_equal(fastiou.nms(boxes, scores, fmt="xyzxyz"), utilities.non_max_suppression(boxes, scores, 0.5))
    options = {"weights": (10, 10, 10, 5, 5, 5), "fmt": "xyzxyz"}
    coder, deltas = coders.BoxCoder(options["weights"]), fastiou.encode_deltas(a, b, **options)
    assert_allclose(deltas, coder.encode_single(peers.tensor(a), peers.tensor(b)), atol=1e-5)
    assert_allclose(
        fastiou.decode_deltas(3 * deltas, b, **options),
        coder.decode_single(peers.tensor(3 * deltas), peers.tensor(b)),
        atol=1e-3,
        rtol=1e-5,
    )


@pytest.mark.parametrize("fmt", YAWED)
def test_the_yawed_coder(fmt):
    box, anchor = (fastiou.convert(row, "lidar", fmt) for row in ([11, 3, 1, 8, 3, 1, 7], [10, 1, 0, 4, 3, 2, 0.5]))
    deltas = fastiou.encode_deltas(box, anchor, fmt=fmt)
    assert_allclose(deltas, [[1 / 5, 2 / 5, 1 / 2, np.log(2), 0, np.log(0.5), 6.5]], atol=1e-12)
    assert_allclose(fastiou.decode_deltas(deltas, anchor, fmt=fmt), box)


def test_the_segment_coder():
    assert_allclose(fastiou.encode_deltas([3, 11], [2, 6], fmt="segment"), [[0.75, np.log(2)]])
    assert_allclose(fastiou.decode_deltas([0.75, np.log(2)], [4, 4], fmt="segment_centred"), [[7, 8]])


LABEL_COLUMNS = [
    "type",
    "truncated",
    "occluded",
    "alpha",
    "left",
    "top",
    "right",
    "bottom",
    "height",
    "width",
    "length",
    "x",
    "y",
    "z",
    "rotation_y",
]
LABELS = """\
Car 0.00 0 0.10 600 170 700 240 1.50 1.80 4.00 2.00 1.60 10.00 0.30
DontCare -1 -1 -10 500 160 540 190 -1 -1 -1 -1000 -1000 -1000 -10
DontCare -1 -1 -10 300 160 340 190 -1000 -1000 -1000 -10 -1 -1 -1
"""


def test_a_kitti_label_file(dtype):
    labels = np.loadtxt(io.StringIO(LABELS), dtype, usecols=range(8, 15))
    assert fastiou.pairwise(labels, labels, fmt="kitti").tolist() == [[1, 0, 0], [0, 0, 0], [0, 0, 0]]
    assert_allclose(fastiou.area(fastiou.convert(labels, "kitti", "lidar"), fmt="lidar"), [10.8, 0, 0], 1e-6)


@pytest.mark.parametrize(
    ("columns", "fmt", "expected"),
    [
        ("x y z l w h", "xyzwhd", "Rename them"),
        ("x y z dx dy dz", "xyzxyz", "Pass fmt='xyzwhd' or 'cxcyczwhd'"),
        ("x y z dx dy dz heading", "kitti", "Pass fmt='lidar'"),
        ("x y z w l h other", "lidar", "Rename them"),
        ("start_time duration", "segment_centred", "Rename them"),
        ("start_frame num_frames", "segment", "Rename them"),
        ("x y z dx dy dz heading", "lidar", [0, 1, 2, 3, 4, 5, 6]),
        ("x y z w l h rot", "lidar", [0, 1, 2, 4, 3, 5, 6]),
    ],
)
def test_names_that_could_be_misread(columns, fmt, expected):
    rows = np.rec.fromrecords([tuple(range(len(columns.split())))], names=columns.split())
    if isinstance(expected, list):
        assert fastiou.convert(rows, fmt, fmt).tolist() == [expected]
    else:
        with pytest.raises(ValueError, match=expected):
            fastiou.area(rows, fmt=fmt)


def test_named_columns():
    pandas = peers.need("pandas")
    frame = pandas.read_csv(io.StringIO(LABELS), sep=" ", names=LABEL_COLUMNS)
    as_mmdet3d = frame[["x", "y", "z", "length", "height", "width", "rotation_y"]]
    for boxes in (frame.iloc[:, 8:], as_mmdet3d, pandas.read_csv(io.StringIO(LABELS), sep=" ", header=None).loc[:, 8:]):
        assert fastiou.pairwise(boxes, CAR["kitti"], fmt="kitti").tolist() == [[1], [0], [0]]
    with pytest.raises(ValueError, match="Pass fmt='kitti'"):
        fastiou.area(as_mmdet3d, fmt="lidar")
    lesion = pandas.DataFrame([[1, 5, 2, 8, 3, 13]], columns=["x1", "x2", "y1", "y2", "z1", "z2"])
    assert fastiou.paired(lesion, LESION["xyzxyz"], fmt="xyzxyz") == 1
    for columns in (["t_end", "t_start"], ["end_time", "start_time"], ["t-end", "t-start"]):
        assert fastiou.area(pandas.DataFrame([[8, 2]], columns=columns), fmt="segment") == 6
    with pytest.raises(ValueError, match="do not fit fmt='segment'"):
        fastiou.area(pandas.DataFrame([[2, 6]], columns=["start", "duration"]), fmt="segment")


@pytest.mark.parametrize("kind", ["iou", "giou", "diou"])
def test_times_in_any_unit(kind):
    seconds = np.sort(np.random.default_rng(0).integers(0, 60, (300, 2)))
    expected, unix = fastiou.pairwise(seconds, seconds, kind, fmt="segment"), seconds + 1_700_000_000
    for times in (seconds / 64, unix, unix.tolist(), unix.astype(np.int32), unix * 10**9):
        assert_allclose(fastiou.pairwise(times, times, kind, fmt="segment"), expected, atol=1e-6)
    assert fastiou.paired(np.float32([0, 2e9]), unix[:1], "ios", fmt="segment") == 1
    found = fastiou.overlapping_pairs(unix, kind=kind, fmt="segment")
    assert_array_equal(found[:2], np.nonzero(np.triu(expected > 0, 1)))


@pytest.mark.parametrize("stretch", [(1, 1, 100), (100, 100, 1), (100, 1, 1), (0, 0, 0)])
def test_searches_in_thin_and_flat_scenes(stretch):
    boxes = fastiou.convert(scenes.cuboids(1500, extent=150), "xyzxyz", "cxcyczwhd")
    boxes[:, :3] *= stretch
    boxes[::50, 3:] *= [0, 1, 30]
    matrix, scores = fastiou.pairwise(boxes, boxes, fmt="cxcyczwhd"), np.random.default_rng(0).random(1500)
    found = fastiou.overlapping_pairs(boxes, threshold=0.05, fmt="cxcyczwhd")
    assert_array_equal(found[:2], np.nonzero(np.triu(matrix > np.float32(0.05), 1)))
    keep = reference.nms_groups(matrix, scores, 0.4, np.zeros(1500))[0]
    assert fastiou.nms(boxes, scores, 0.4, fmt="cxcyczwhd").tolist() == keep
    best = fastiou.best_match(fastiou.Anchors(boxes, fmt="cxcyczwhd"), boxes[:400], fmt="cxcyczwhd")
    assert_allclose(best[1], matrix[:, :400].max(1), atol=1e-6)


@pytest.mark.parametrize("kind", ["iou", "giou", "diou"])
def test_kitti_tracks(kind):
    data = scenes.real("kitti_3d")
    for boxes in (data["gt_boxes3d"], data["det_boxes3d"]):
        assert (fastiou.paired(boxes, boxes, kind, fmt="kitti") == 1).all()
    frames = zip(*(scenes.images("kitti_3d", side, first="boxes3d")[::25] for side in ("det_", "gt_")), strict=True)
    for (found,), (labels,) in frames:
        if len(labels):
            assert_exact(found, labels[fastiou.best_match(found, labels, "giou", fmt="kitti").index], kind, "kitti")


def temporal_iou(a, b):
    shared = (np.minimum(a[:, None, 1], b[:, 1]) - np.maximum(a[:, None, 0], b[:, 0])).clip(0)
    with np.errstate(invalid="ignore"):
        return np.nan_to_num(shared / (np.diff(a) + np.diff(b).T - shared))


def test_activitynet_and_thumos():
    videos = zip(
        *(scenes.images("activitynet_segments", side, first="segments") for side in ("det_", "gt_")), strict=True
    )
    for (found,), (labels,) in videos:
        assert_array_equal(fastiou.pairwise(found, labels, fmt="segment"), temporal_iou(found, labels))
    for labels, classes in scenes.images("thumos14_segments", "gt_", "class", first="segments"):
        scores = np.arange(len(labels))
        keep = reference.nms_groups(temporal_iou(labels, labels), scores, 0.5, classes)[0]
        assert fastiou.nms(labels, scores, classes=classes, fmt="segment").tolist() == keep
