"""A batch equals a loop over its images, however it is given, and costs little traffic from a device."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal, assert_equal

import fastiou
import peers
import scenes

COUNTS = (3, 0, 9, 1)
IMAGES = [scenes.head_predictions(9, seed, side=128, classes=6, sides=(12, 80)) for seed in range(4)]
POINTS, ANCHORS = IMAGES[0][0], fastiou.grid_anchors(image_size=(128, 128), strides=[8, 16], sizes=[24, 64])
BOXES, SCORES, PADDED, PADDED_LABELS = (np.stack([image[field] for image in IMAGES]) for field in range(1, 5))
VALID = np.arange(9) < np.array(COUNTS)[:, None]
GTS, LABELS = ([own[:count] for own, count in zip(padded, COUNTS, strict=True)] for padded in (PADDED, PADDED_LABELS))

# Functions of the images' predicted boxes and scores, their gts and labels, and options.
ASSIGNERS = {
    "anchors": lambda boxes, scores, gts, labels, **options: fastiou.match_anchors(ANCHORS, gts, **options),
    "plain anchors": lambda boxes, scores, gts, labels, **options: fastiou.match_anchors(ANCHORS.boxes, gts, **options),
    "own anchors": lambda boxes, scores, gts, labels, **options: fastiou.match_anchors(
        boxes, gts, valid=scores[..., :1] > 0.05, ignore_boxes=boxes[..., 100:103, :], **options
    ),
    "atss": lambda boxes, scores, gts, labels, **options: fastiou.match_atss(ANCHORS, gts, **options),
    "simota": lambda *scene, **options: fastiou.match_simota(POINTS, *scene, nearest_fallback=True, **options),
    "task aligned": lambda *scene, **options: fastiou.match_task_aligned(POINTS, *scene, final_topk=3, **options),
}
every_assigner = pytest.mark.parametrize("name", ASSIGNERS)


def looped(name):
    matches = [ASSIGNERS[name](*image) for image in zip(BOXES, SCORES, GTS, LABELS, strict=True)]
    unmatched = [(image, gt) for image, match in enumerate(matches) for gt in match.unmatched_gt]
    return [
        np.reshape(unmatched, (-1, 2)) if i == 2 else np.stack(parts)
        for i, parts in enumerate(zip(*matches, strict=True))
    ]


def with_junk():
    return np.where(VALID[..., None], PADDED, np.float32([np.nan, 9, -np.inf, 0])), np.where(
        VALID, PADDED_LABELS, np.nan
    )


@every_assigner
@pytest.mark.parametrize("workers", [None, 3])
def test_assigners(name, workers):
    expected, (gts, labels) = looped(name), with_junk()
    assert (expected[0] >= 0).any(axis=1).tolist() == [True, False, True, True]
    for truth, options in [
        ((GTS, LABELS), {}),
        (([own.tolist() for own in GTS], [own.tolist() for own in LABELS]), {}),
        ((gts, labels), {"gt_valid": VALID}),
        ((gts, labels[..., None]), {"gt_valid": VALID[..., None].astype("f")}),
    ]:
        assert_equal(list(ASSIGNERS[name](BOXES, SCORES, *truth, workers=workers, **options)), expected)


@every_assigner
def test_indices_count_the_padding_and_an_empty_batch_has_a_shape(name):
    front = ASSIGNERS[name](
        BOXES, SCORES, *[np.roll(part, 2, 1) for part in with_junk()], gt_valid=np.roll(VALID, 2, 1)
    )
    assert_array_equal(front.gt_index[[0, 3]], np.where((plain := looped(name)[0]) >= 0, plain + 2, plain)[[0, 3]])
    empty = ASSIGNERS[name](BOXES[:0], SCORES[:0], PADDED[:0], PADDED_LABELS[:0])
    assert (empty.gt_index.shape, empty.unmatched_gt.shape) == ((0, plain.shape[1]), (0, 2))


def test_unmatched_gts_and_a_mask_for_one_image():
    gts = [[[0, 0, 9, 9], [50, 50, 59, 59], [0, 0, 0, 0]]] * 2
    options = {"gt_valid": [[1, 1, 0], [0, 1, 1]], "fmt": "xyxy_inclusive"}
    assert fastiou.match_anchors([[0, 0, 9, 9]], gts, **options).unmatched_gt.tolist() == [[0, 1], [1, 1]]
    assert fastiou.match_anchors([[0, 0, 9, 9]], gts[0], gt_valid=[0, 1, 0]).gt_index.tolist() == [-1]


@pytest.mark.parametrize(
    ("references", "coder"), [(ANCHORS, None), (POINTS, None), (BOXES, "boxes"), (POINTS.xy[None], None)]
)
def test_targets_and_samples(references, coder):
    name = "anchors" if references is ANCHORS else "simota"
    match, (gts, labels) = ASSIGNERS[name](BOXES, SCORES, GTS, LABELS), with_junk()
    each = (
        np.broadcast_to(references, (4, *references.shape[1:]))
        if isinstance(references, np.ndarray)
        else [references] * 4
    )
    expected = [
        fastiou.assign_targets(*image, coder=coder) for image in zip(match.gt_index, each, GTS, LABELS, strict=True)
    ]
    targets = fastiou.assign_targets(match, references, gts, labels, gt_valid=VALID, coder=coder, workers=2)
    assert_equal(targets[:3], [np.stack([image[field] for image in expected]) for field in range(3)])
    assert targets.num_positive == sum(image.num_positive for image in expected) > 0
    assert_equal(targets.split([5, match.gt_index.shape[1] - 5])[0][:3], [part[:, :5] for part in targets[:3]])

    generators = np.random.default_rng(7).spawn(4)
    samples = [
        fastiou.sample_anchors(own, size=20, rng=rng) for own, rng in zip(match.gt_index, generators, strict=True)
    ]
    assert_equal(fastiou.sample_anchors(match, size=20, rng=7, workers=2), samples)


def test_the_functions_that_return_a_list():
    (gts, labels), grid = with_junk(), {"image_size": (128, 128), "strides": [8]}
    expected = [fastiou.match_shapes([[(20, 20)]], own, **grid) for own in GTS]
    assert_equal(fastiou.match_shapes([[(20, 20)]], gts, gt_valid=VALID, workers=2, **grid), expected)
    expected = fastiou.match_queries(BOXES, SCORES, GTS, LABELS, image_size=(128, 128))
    assert_equal(
        fastiou.match_queries(BOXES, SCORES, gts, labels, gt_valid=VALID, image_size=(128, 128), workers=2), expected
    )
    assert_equal(fastiou.postprocess(BOXES, SCORES, workers=2), list(map(fastiou.postprocess, BOXES, SCORES)))
    assert_equal(fastiou.best_match(BOXES, PADDED, workers=2), fastiou.best_match(BOXES, PADDED, workers=1))


def test_records_a_series_of_arrays_and_a_list_of_matches():
    expected, series = fastiou.match_anchors(ANCHORS, GTS), peers.need("pandas").Series
    records = [np.rec.fromarrays(own.T[::-1], names="y2,x2,y1,x1") for own in GTS]
    for gts in (records, series(GTS, index=list("abcd"))):
        assert_equal(fastiou.match_anchors(ANCHORS, gts), expected)
        assert_equal(fastiou.anchor_report(ANCHORS, gts).by_size, fastiou.anchor_report(ANCHORS, GTS).by_size)
    matches = [fastiou.match_anchors(ANCHORS, own) for own in GTS]
    targets = fastiou.assign_targets(matches, ANCHORS, series(GTS), series(LABELS))
    assert_equal(targets, fastiou.assign_targets(expected, ANCHORS, GTS, LABELS))


def test_lists_of_quads():
    quads = scenes.quads(4).reshape(4, 4, 2)
    assert fastiou.match_anchors(quads, list(quads), fmt="xyxyxyxy").gt_index.tolist() == [0, 1, 2, 3]
    for batch in ([quads, quads[::-1]], np.stack([quads, quads[::-1]]), [quads.reshape(4, 8), quads[::-1].tolist()]):
        assert fastiou.match_anchors(quads, batch, fmt="xyxyxyxy").gt_index.tolist() == [[0, 1, 2, 3], [3, 2, 1, 0]]
    assert fastiou.match_anchors(quads, [[], quads[:1]], fmt="xyxyxyxy").gt_index[:, 0].tolist() == [-1, 0]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ASSIGNERS["simota"](BOXES, SCORES, GTS[0], LABELS[0]), "batch of 4, but gt_boxes holds one image"),
        (lambda: ASSIGNERS["simota"](BOXES[0], SCORES[0], GTS, LABELS), "one image, but gt_boxes holds a batch of 4"),
        (lambda: ASSIGNERS["simota"](BOXES, SCORES, GTS, LABELS[:3]), "gt_labels must have 4 items"),
        (lambda: ASSIGNERS["simota"](BOXES, SCORES, GTS, [*LABELS[:3], [9]], workers=2), "in image 3: gt_labels"),
        (lambda: fastiou.match_anchors(ANCHORS, [GTS[0], GTS[0][0]]), r"gt_boxes\[1\] must be rows"),
        (lambda: fastiou.match_anchors(ANCHORS, with_junk()[0]), "in image 0: gt_boxes row 3.*NaN"),
        (lambda: fastiou.match_anchors(GTS, GTS), "as many rows in each image"),
        (lambda: fastiou.match_anchors(ANCHORS, PADDED[None]), "one image or of a batch"),
        (lambda: fastiou.assign_targets(np.full(len(ANCHORS), -1), ANCHORS, GTS, LABELS), "match holds one image"),
        (lambda: fastiou.assign_targets([0], [0, 0, 1, 1], [0, 0, 1, 1], [0], gt_valid=[0]), "gt_valid masks"),
    ],
)
def test_errors(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.fixture
def compare(torch):
    """Run a function on CPU tensors and on a device, require equal results, and return the device's traffic."""
    from torch.utils._pytree import tree_map_only

    import devices

    def run(function, *arguments, precision=torch.float32, **options):
        def as_tensor(array):
            return torch.tensor(array).to(precision) if array.dtype.kind == "f" else torch.tensor(array)

        arguments, options = tree_map_only(np.ndarray, as_tensor, (arguments, options))
        expected = function(*arguments, **options)
        arguments, options = tree_map_only(torch.Tensor, devices.Remote, (arguments, options))
        with devices.Traffic() as traffic:
            result = function(*arguments, **options)
        torch.testing.assert_close(devices.held(result), expected, rtol=0, atol=0)
        return traffic

    return run


@every_assigner
def test_assigners_on_a_device(torch, compare, name):
    scores, (gts, labels) = SCORES.copy(), with_junk()
    scores[0, ::3, 5] = np.nan
    trips = 2 if name in ("simota", "task aligned") else 1  # the labels come first, as they say what else is read
    for precision in (torch.float32, torch.bfloat16):
        traffic = compare(ASSIGNERS[name], BOXES, scores, gts, labels, gt_valid=VALID, precision=precision)
        assert (traffic.fetches, traffic.waits) == (trips, 0)
    assert compare(ASSIGNERS[name], BOXES, scores, GTS, [own.tolist() for own in LABELS]).fetches == 1
    assert compare(ASSIGNERS[name], BOXES[2], scores[2], GTS[2], LABELS[2]).fetches == trips


def test_logits_on_a_device_are_refused(torch):
    import devices

    with devices.Traffic(), pytest.raises(ValueError, match="not logits"):
        ASSIGNERS["simota"](BOXES, devices.Remote(torch.tensor(SCORES - 0.002)), GTS, LABELS)


def test_the_other_functions_on_a_device(compare):
    gt_index = fastiou.match_anchors(ANCHORS, GTS).gt_index
    assert compare(fastiou.assign_targets, gt_index, ANCHORS, GTS, LABELS).fetches == 1
    assert compare(fastiou.sample_anchors, gt_index, losses=gt_index * 0.5, rng=0).fetches == 1
    assert compare(fastiou.match_queries, BOXES, SCORES, GTS, LABELS, image_size=(128, 128)).fetches == 1


@pytest.mark.parametrize("multi_label", [False, True])
@pytest.mark.parametrize(
    "options",
    [{}, {"logits": True, "score_threshold": 0.56}, {"objectness": 3 * SCORES[..., 0], "score_threshold": 0.1}],
)
def test_postprocess_on_a_device(torch, compare, options, multi_label):
    boxes, scores = BOXES.copy(), SCORES.copy()
    boxes[1, ::5], scores[0, ::3, 2], scores[2, ::4, 1] = np.nan, np.nan, np.inf
    assert len(fastiou.postprocess(boxes, scores, **options)[0].boxes) > 5
    for precision in (torch.float32, torch.float16):
        traffic = compare(fastiou.postprocess, boxes, scores, multi_label=multi_label, precision=precision, **options)
        assert (traffic.fetches, traffic.waits) == (1, 1)
    compare(fastiou.postprocess, boxes[0], scores[0], multi_label=multi_label, out_fmt="xywh")
    compare(fastiou.postprocess, boxes[:, :, None] + np.arange(6, dtype="f")[:, None], scores, per_class_boxes=True)


@pytest.mark.slow
@pytest.mark.parametrize("source", ["synthetic", "coco_val2014"])
def test_a_training_batch_moves_under_a_fifth_of_its_predictions(compare, source):
    points, boxes, scores, gts, labels = zip(*[scenes.head_predictions(7, seed) for seed in range(16)], strict=True)
    if source != "synthetic":
        gts, labels = zip(
            *[(own.astype("f"), ids % 80) for own, ids in scenes.images(source, "gt_", "class")[:16]], strict=True
        )
    boxes, scores = np.stack(boxes), np.stack(scores)
    for assigner in (fastiou.match_task_aligned, fastiou.match_simota):
        traffic = compare(lambda *scene, assigner=assigner: assigner(points[0], *scene), boxes, scores, gts, labels)
        assert (traffic.bytes < (boxes.nbytes + scores.nbytes) / 5, traffic.fetches) == (True, 2)
    head = np.stack([scenes.yolo_head(seed).T for seed in range(16)])
    traffic = compare(
        fastiou.postprocess, head[..., :4], head[..., 4:], score_threshold=0.001, multi_label=True, fmt="cxcywh"
    )
    assert (traffic.bytes < head.nbytes / 10, traffic.fetches) == (True, 1)
