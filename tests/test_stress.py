"""Fuzzed arguments, leaks and very large results. `--hypothesis-profile=long` fuzzes for longer."""

import inspect
import sys
import tracemalloc

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from numpy.testing import assert_array_equal

import fastiou
import scenes

BOXES, SCORES = scenes.detections(5, per_object=2)
LABELS, POINTS, TABLE = np.arange(5) % 2, BOXES[:, :2] + 5, np.tile(SCORES[:, None], 2)
GRID = {"image_size": (64, 64), "strides": [8, 16]}
HEAD = {"points": POINTS, "pred_boxes": BOXES, "pred_scores": TABLE, "gt_boxes": BOXES, "gt_labels": LABELS}
PAIR, SCORED = {"boxes_a": BOXES, "boxes_b": BOXES}, {"boxes": BOXES, "scores": SCORES}
MATCH = fastiou.match_anchors(BOXES, BOXES)
# A sound call of every public function. The fuzzer spoils some of its arguments, given here or not.
CALLS = {
    **dict.fromkeys(["pairwise", "paired", "best_match", "overlapping_pairs"], PAIR),
    **{name: {**SCORED, "classes": LABELS} for name in ["nms", "nms_groups", "merge_boxes", "soft_nms"]},
    **{name: {"pred": BOXES, "target": BOXES[::-1]} for name in ["box_loss", "box_loss_and_grad", "smooth_l1_loss"]},
    "match_anchors": {"anchors": BOXES, "gt_boxes": BOXES},
    "match_atss": {"anchors": BOXES, "gt_boxes": BOXES, "level_sizes": [5]},
    "convert": {"boxes": BOXES, "src": "xyxy", "dst": "xywh"},
    "area": {"boxes": BOXES},
    "clip": {"boxes": BOXES, "width": 50, "height": 50},
    "Anchors": {"boxes": BOXES},
    "grid_anchors": {**GRID, "sizes": [16, 32]},
    "grid_points": GRID,
    "encode_deltas": {"boxes": BOXES, "anchors": BOXES},
    "decode_deltas": {"deltas": BOXES, "anchors": BOXES},
    "encode_distances": {"boxes": BOXES, "points": POINTS},
    "decode_distances": {"distances": BOXES, "points": POINTS},
    "assign_targets": {"match": MATCH, "anchors": BOXES, "gt_boxes": BOXES, "gt_labels": LABELS},
    "sample_anchors": {"match": MATCH},
    "match_simota": {**HEAD, "strides": np.full(5, 8)},
    "match_task_aligned": HEAD,
    "match_shapes": {**GRID, "shapes": [[(30, 40)], [(80, 60)]], "gt_boxes": BOXES},
    "match_boxes": {**PAIR, "classes_a": LABELS, "classes_b": LABELS},
    "match_queries": {
        "pred_boxes": BOXES[None],
        "pred_logits": TABLE[None],
        "gt_boxes": [BOXES],
        "gt_labels": [LABELS],
        "image_size": (99, 99),
    },
    "match_detections": {**SCORED, "gt_boxes": BOXES, "classes": LABELS, "gt_classes": LABELS},
    "fuse_boxes": {"boxes": [BOXES], "scores": [SCORES], "classes": [LABELS]},
    "average_precision": {**SCORED, "gt_boxes": BOXES, "images": LABELS, "gt_images": LABELS},
    "anchor_report": {"anchors": BOXES, "gt_boxes": [BOXES]},
    "fit_shapes": {"gt_boxes": BOXES, "count": 2},
    "postprocess": {"boxes": BOXES, "scores": TABLE},
}
# These pass non-finite values through by design.
PASS_THROUGH = {
    "convert",
    "clip",
    "decode_deltas",
    "decode_distances",
    "box_loss",
    "box_loss_and_grad",
    "smooth_l1_loss",
}

DTYPES = st.sampled_from(["f2", "f4", "f8", ">f4", "g", "i1", "u1", "i8", "u8", "?", "c8", "U1"])
SHAPES = st.sampled_from(
    [(), (0,), (2,), (4,), (5,), (0, 4), (5, 0), (5, 1), (5, 2), (5, 4), (1, 5, 4), (1, 5, 2), (0, 5, 4)]
)
NUMBERS = st.sampled_from(
    [0, 1, -1, 2, 7, 0.5, 1e-40, 1e17, 1e300, 2**40, 2**63, -(2**70), 10**400, np.nan, np.inf, -np.inf]
)
WORDS = st.sampled_from(
    [
        *scenes.KINDS,
        *scenes.FORMATS,
        *scenes.SHAPE_SCENES,
        "probiou",
        "mmrotate",
        "matrix",
        "clamp",
        "C",
        "mean",
        "ssd",
        "linear",
        "ratio",
        "focal",
        "max",
        "",
    ]
)
JUNK = st.one_of(
    NUMBERS,
    WORDS,
    st.sampled_from([None, True, {}, [], [[]], [None], 1j, b"x", MATCH, fastiou.Anchors(BOXES), fastiou.Anchors([])]),
    st.lists(NUMBERS, max_size=5),
    arrays.arrays(DTYPES, SHAPES),
    arrays.arrays(DTYPES, SHAPES).map(lambda array: [array]),
    arrays.arrays("f4", (5, 2, 2), elements=st.floats(-(2.0**59), 2.0**59, width=32)).map(
        lambda x: np.sort(x, 1).reshape(5, 4)
    ),
)


def arrays_in(value):
    if isinstance(value, (tuple, list)):
        return [array for part in value for array in arrays_in(part)]
    return [value] if isinstance(value, np.ndarray) else []


def test_every_public_function_is_fuzzed():
    functions = {name for name in fastiou.__all__ if inspect.isfunction(getattr(fastiou, name))}
    assert functions - {"show_config"} == set(CALLS) - {"Anchors"}


def check_spoiled(name, sound, junk, data):
    function = getattr(fastiou, name)
    parameters = list(inspect.signature(function).parameters)
    arguments = sound | data.draw(st.dictionaries(st.sampled_from(parameters), junk, min_size=1, max_size=2))
    given_arrays = arrays_in([value for key, value in arguments.items() if key != "out"])
    before = [array.tobytes() for array in given_arrays]
    try:
        result, message = function(**arguments), None
    except (ValueError, TypeError) as error:
        result, message = None, str(error)
    assert [array.tobytes() for array in given_arrays] == before
    if message is not None:
        assert any(word in message for word in [*parameters, "may use"]), message
    elif name not in PASS_THROUGH:
        assert all(np.isfinite(array).all() for array in arrays_in(result))


@pytest.mark.parametrize("name", CALLS)
@given(data=st.data())
def test_spoiled_arguments_give_a_sound_result_or_a_clear_error(name, data):
    check_spoiled(name, CALLS[name], JUNK, data)


FOR_EVERY_SHAPE = [
    *["pairwise", "paired", "best_match", "overlapping_pairs", "area", "convert", "Anchors", "match_anchors"],
    *["assign_targets", "anchor_report", "encode_deltas", "decode_deltas", "nms", "nms_groups", "soft_nms"],
    *["postprocess", "match_boxes", "match_detections", "average_precision", "box_loss", "box_loss_and_grad"],
]


@pytest.mark.slow
@pytest.mark.parametrize("name", FOR_EVERY_SHAPE)
@given(data=st.data(), fmt=st.sampled_from(list(scenes.SHAPE_SCENES)))
def test_spoiled_arguments_of_the_other_shapes(name, data, fmt):
    rows = scenes.SHAPE_SCENES[fmt](5, 0, np.float32, 60)
    sound = {
        key: [rows]
        if isinstance(value, list)
        else rows
        if np.ndim(value) == 2 and value.shape == BOXES.shape
        else value
        for key, value in CALLS[name].items()
        if key != "match"
    }
    sound |= {"src": fmt, "dst": scenes.RELATED[fmt][0]} if name == "convert" else {"fmt": fmt}
    if name == "assign_targets":
        sound |= {"match": MATCH, "coder": "boxes"}
    if name.endswith("deltas") and rows.shape[1] == 5:
        sound["rule"] = "detectron2"
    assume(not (name.endswith("deltas") and fmt == "xyxyxyxy"))
    getattr(fastiou, name)(**sound)
    odd = st.one_of(st.floats(-(2.0**39), 2.0**39, width=32), st.sampled_from([0, 1, 90, np.pi / 2, 1e-30, 1e-44]))
    odd_rows = arrays.arrays("f8", rows.shape, elements=odd).map(np.float32)
    check_spoiled(name, sound, st.one_of(JUNK, odd_rows, odd_rows.map(np.abs), st.just("clamp")), data)


@pytest.mark.parametrize("name", CALLS)
def test_calls_leak_nothing(name):
    function, repeats = getattr(fastiou, name), 300

    def growth():
        start = tracemalloc.get_traced_memory()[0]
        for _ in range(repeats):
            function(**CALLS[name])
        return tracemalloc.get_traced_memory()[0] - start

    references = sys.getrefcount(BOXES)
    tracemalloc.start()
    try:
        assert any(growth() < 2000 for _ in range(15))  # Python's and NumPy's free lists fill up first
    finally:
        tracemalloc.stop()
    assert sys.getrefcount(BOXES) <= references  # garbage from other tests may be collected meanwhile


@pytest.mark.slow
@pytest.mark.skipif(fastiou._runtime.machine.memory_budget().free < 15e9, reason="needs 9 GB")
@pytest.mark.parametrize(("height", "width"), [(46_400, 46_400), (27_000_000, 80)])
def test_more_than_two_to_the_31_cells(height, width, backend):
    a, b = np.tile(scenes.boxes(200, 1), (height // 200, 1)), scenes.boxes(width, 2)
    result = fastiou.pairwise(a, b, backend=backend)
    assert result.size > 2**31
    assert_array_equal(result[-200:], fastiou.pairwise(a[:200], b))
    assert_array_equal(result[height // 2 :][:200], result[:200])
