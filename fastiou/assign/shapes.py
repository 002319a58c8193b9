"""YOLO's matching of gts to anchor shapes and grid cells."""

from collections.abc import Sequence
from typing import Any, Generic, NamedTuple

import numpy as np

from fastiou._arguments import per_box
from fastiou._arguments.inputs import Inputs
from fastiou._arguments.named_fields import SIZE_FIELDS
from fastiou._arguments.options import choose, items_of, number, require_shape, switch
from fastiou._arguments.transfers import fetched
from fastiou._drivers import dense, rowwise
from fastiou._drivers.batches import LabelledBatch
from fastiou._formulas.shapes import FORMATS, XYXY
from fastiou._formulas.shapes.upright import UPRIGHT
from fastiou._runtime import machine, torch_state
from fastiou._runtime.types import Array, Data, Out
from fastiou.grids import pyramid


class ShapeMatch(NamedTuple, Generic[Out]):
    """One entry for each positive, all int64, sorted by gt, level, shape, row and column."""

    gt_index: Out
    level: Out
    shape: Out
    """The index of the shape within its level."""
    row: Out
    column: Out
    unmatched_gt: Out


def _from_origin(sizes: Array) -> Array:
    return np.hstack([np.zeros_like(sizes), sizes])


def _with_neighbours(entries: Array, centres: Array, extents: Array) -> list[Array]:
    """Add the cell across the nearer edge on each axis. A centre exactly mid-cell has no nearer edge."""
    parts = [entries]
    for axis, field in ((0, 4), (1, 3)):
        position, cell = centres[:, axis], entries[:, field]
        within = position - cell
        before = (within < 0.5) & (position > 1)
        after = (within > 0.5) & (position < extents[:, axis] - 1)
        for chosen, step in ((before, -1), (after, 1)):
            moved = entries[chosen]
            moved[:, field] += step
            parts.append(moved)
    return parts


@torch_state.untraced
def match_shapes(
    shapes: Sequence[Any] | Array,
    gt_boxes: Data[Out],
    *,
    gt_valid: Data[Out] | None = None,
    image_size: Sequence[int] | None = None,
    feature_sizes: Sequence[Sequence[int]] | None = None,
    strides: Sequence[Any] | None = None,
    rule: str = "iou",
    max_ratio: float = 4.0,
    neighbours: bool = True,
    fmt: str = "xyxy",
    inverted: str = "raise",
    workers: int | None = None,
) -> Any:
    """Match gts to anchor shapes, in the cell that holds the gt's centre (or the nearest cell of the grid).

    Returns a `ShapeMatch`, or a list of them for a batch. The levels are given as for `grid_anchors`.
    Tensors from any device are copied to the CPU and back, detached.

    Args:
        shapes: For each level, its (width, height) shapes in pixels.
        rule: `iou` (YOLOv3) gives a gt the one shape, over all levels, with the best IoU when centres are
            aligned. As in Darknet, a later gt displaces an earlier one from the same place.
            `ratio` (YOLOv5) gives it every shape whose sides are within a factor of `max_ratio` (exclusive)
            of its own. Several gts may then share a place.
        neighbours: With `ratio`, also use the two adjacent cells that are nearest to the centre.
        gt_valid, workers: For a batch, as in `match_anchors`.

    >>> shapes = [[(10, 13), (33, 23)], [(62, 45)]]
    >>> match = fastiou.match_shapes(shapes, [[10, 10, 40, 30]], image_size=(64, 64), strides=[8, 16])
    >>> match.level, match.shape, match.row, match.column
    (array([0]), array([1]), array([2]), array([3]))
    """
    inputs, levels = Inputs(fmt, inverted), pyramid(image_size, feature_sizes, strides)
    require_shape("match_shapes", inputs.fmt, UPRIGHT)
    by_ratio, max_ratio = choose("rule", rule, {"iou": False, "ratio": True}), number("max_ratio", max_ratio, 1)
    shapes, gt_boxes, gt_valid = fetched(inputs, shapes, gt_boxes, gt_valid)
    given = [
        inputs.one_set(inputs.admit_rows(level, "shapes", 2, SIZE_FIELDS), "shapes")
        for level in items_of("shapes", shapes, len(levels))
    ]
    batch = LabelledBatch(inputs, gt_boxes, gt_valid, workers)
    sizes = per_box.points(inputs, np.concatenate(given), "shapes")
    per_box.refuse("shapes", sizes, sizes <= 0, "be positive widths and heights")
    places = np.array([(level, i) for level, part in enumerate(given) for i in range(len(part))], np.int64)

    def one_image(image: int) -> tuple[Array, ...]:
        gts = batch.gts(image)
        # The caller's own sizes and centres decide at a border, not their rounding through the corners.
        source, values = XYXY, gts.rows
        if inputs.fmt.sizes and isinstance(rows := gts.admitted, np.ndarray):
            source, values = inputs.fmt, inputs.numbers(rows if gts.indices is None else rows[gts.indices])
        centres, gt_sizes = np.hsplit(rowwise.converted(values, source, FORMATS["cxcywh"]), 2)

        if by_ratio:
            machine.require_memory(len(centres) * len(sizes) * 48, "Comparing gts with shapes", "Work in parts.")
            with np.errstate(over="ignore"):
                ratios = np.maximum(gt_sizes[:, None] / sizes, sizes / gt_sizes[:, None])
            gt, shape = np.nonzero(ratios.max(axis=2) < max_ratio)
        else:
            boxes = _from_origin(gt_sizes)
            best = dense.best_partners(inputs.kind("iou"), boxes, boxes, _from_origin(sizes))[0]
            gt = np.flatnonzero(best >= 0)
            shape = best[gt]
        place = places.reshape(-1, 2)[shape]
        grids = np.array(levels, inputs.dtype)[place[:, 0]]
        extents = grids[:, 1::-1]
        centres = np.clip(centres[gt] / grids[:, 2:], 0, extents)
        cells = np.minimum(centres, extents - 1).astype(np.int64)
        entries = np.column_stack([gt if gts.indices is None else gts.indices[gt], place, cells[:, ::-1]])

        if not by_ratio:
            entries = entries[::-1][np.unique(entries[::-1, 1:], axis=0, return_index=True)[1]]
        elif switch("neighbours", neighbours):
            entries = np.concatenate(_with_neighbours(entries, centres, extents))
        fields = np.ascontiguousarray(entries[np.lexsort(entries.T[::-1])].T)
        return *fields, gts.unmatched(fields[0])

    return batch.records(ShapeMatch, one_image, batch.work(len(sizes), 0, 100))
