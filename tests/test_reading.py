"""Boxes are read in three ways: by a small call, in a pass of their own, or by the kernel. All must agree."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal, assert_equal

import fastiou
import scenes

FORMATS = [*scenes.FORMATS, *scenes.SHAPE_SCENES]
LAYOUTS = [
    np.array,
    np.asfortranarray,
    lambda rows: np.hstack([rows, rows])[:, : rows.shape[1]],
    lambda rows: rows[::-1].copy()[::-1],
]
LONG = 2300


def scene(fmt, count, seed=0, dtype="f"):
    if fmt in scenes.SHAPE_SCENES:
        return scenes.SHAPE_SCENES[fmt](count, seed, dtype, 300)
    return fastiou.convert(scenes.boxes(count, seed, dtype, 300), "xyxy", fmt)


def calls(fmt, boxes, few):
    """Each takes its boxes as one set, or, with a batch axis, through the general pass."""
    found = {
        "tall": lambda rows: fastiou.pairwise(rows, few, "giou", fmt=fmt),
        "tall in C order": lambda rows: fastiou.pairwise(rows, few, fmt=fmt, order="C"),
        "wide": lambda rows: fastiou.pairwise(few, rows, "ioa", fmt=fmt),
        "against nothing": lambda rows: fastiou.pairwise(rows, few[:0], fmt=fmt),
        "paired": lambda rows: fastiou.paired(boxes, rows, fmt=fmt),
        "best of a few": lambda rows: fastiou.best_match(rows, few, fmt=fmt).index,
        "best of many": lambda rows: fastiou.best_match(few, rows, "diou", fmt=fmt).value,
        "best of none": lambda rows: fastiou.best_match(rows, few[:0], fmt=fmt).index,
        "best for none": lambda rows: fastiou.best_match(few[:0], rows, fmt=fmt).index,
        "area": lambda rows: fastiou.area(rows, fmt=fmt),
    }
    if fmt in scenes.FORMATS:
        found["encode_deltas"] = lambda rows: fastiou.encode_deltas(boxes, rows, fmt=fmt)
    return found


@pytest.mark.parametrize("fmt", FORMATS)
@pytest.mark.parametrize(("count", "dtype"), [(1, "f"), (19, "d"), (128, "f"), (700, "f"), (LONG, "f"), (LONG, "d")])
def test_every_way_gives_the_same_values(fmt, count, dtype):
    boxes, other = scene(fmt, count, 1, dtype), scenes.RELATED.get(fmt, ["cxcywh_rad"])[0]
    found = calls(fmt, scene(fmt, count, 2, dtype), scene(fmt, 5, 3, dtype))
    found["convert"] = lambda rows: fastiou.convert(rows, fmt, other)
    if fmt in scenes.FORMATS:
        found["clip"] = lambda rows: fastiou.clip(rows, width=200, height=100, fmt=fmt, inverted="clamp")
        found["decode_deltas"] = lambda rows: fastiou.decode_deltas(boxes / 999, rows, fmt=fmt)
    for name, call in found.items():
        expected = call(boxes[None])[0]
        for layout in LAYOUTS:
            assert_array_equal(call(layout(boxes)), expected, name, strict=True)


@pytest.mark.parametrize("fmt", FORMATS)
def test_small_nms_equals_the_general_one(fmt):
    for count in (1, 9, 16, 17, 128):
        boxes, scores = scene(fmt, count), np.random.default_rng(count).integers(0, 9, count) / 9
        for layout in LAYOUTS:
            assert_equal(
                fastiou.nms(layout(boxes), scores, 0.1, fmt=fmt), fastiou.nms_groups(boxes, scores, 0.1, fmt=fmt).keep
            )


@pytest.mark.parametrize("fmt", [*scenes.FORMATS, "cxcywh_rad", "xyzxyz", "segment"])
@pytest.mark.parametrize(("count", "row"), [(9, 0), (9, 8), (LONG, 0), (LONG, 1023), (LONG, 1024), (LONG, LONG - 1)])
def test_every_way_names_the_first_bad_row(fmt, count, row):
    sound = scene(fmt, count)
    side = 2 if fmt == "cxcywh_rad" else -1
    for column, junk in [
        (0, np.nan),
        (1, np.nan),
        (1, -np.inf),
        (0, -2e18),
        (side, 2e18),
        (side, np.nan),
        (side, -1e4),
    ]:
        boxes = sound.copy()
        boxes[[row, -1], column] = junk
        for call in calls(fmt, sound, sound[:5]).values():
            for layout in LAYOUTS[:2]:
                with pytest.raises(ValueError, match=f" row {row},"):
                    call(layout(boxes))


def test_a_bad_long_side_leaves_out_as_it_was():
    boxes, out = scenes.boxes(LONG), np.full((LONG, 3), 7, np.float32)
    boxes[-1, 0] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        fastiou.pairwise(boxes, boxes[:3], out=out)
    assert (out == 7).all()


@pytest.mark.parametrize("fmt", scenes.FORMATS)
def test_a_long_side_is_clamped(fmt):
    boxes = scenes.boxes(LONG, extent=300).round()
    flat = boxes.copy()
    boxes[::3, 2], flat[::3, 2] = boxes[::3, 0] - 6, boxes[::3, 0]
    given, expected = (fastiou.convert(rows, "xyxy", fmt) for rows in (boxes, flat))
    assert_array_equal(fastiou.area(given, fmt=fmt, inverted="clamp"), fastiou.area(flat))
    assert_array_equal(
        fastiou.pairwise(given, given[1:3], fmt=fmt, inverted="clamp"), fastiou.pairwise(expected, given[1:3], fmt=fmt)
    )
