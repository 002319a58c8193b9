"""The grids of anchors and points that detection heads predict on, ordered by level, row, column and shape."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fastiou._arguments.options import choose, finite, integer, is_sequence, items_of, positive_number
from fastiou._runtime import machine, torch_state
from fastiou._runtime.types import Array
from fastiou.anchors import Anchors, adopted
from fastiou.boxes import area


class Points(NamedTuple):
    """Cell centres `xy` (N, 2) in pixels, the stride of each, and the number on each level.

    `strides` is (N,), or (N, 2) for x and y if the two differ on any level.
    """

    xy: Array
    strides: Array
    level_sizes: tuple[int, ...]


def coordinates(points: Any) -> Any:
    """The (N, 2) of an argument that may be `Points`."""
    return points.xy if isinstance(points, Points) else points


class Level(NamedTuple):
    rows: int
    columns: int
    stride_x: float
    stride_y: float

    def tiled(self, pattern: Array, offset: float = 0.0) -> Array:
        """Rows of (x, y) pairs, moved to each cell in turn, row by row."""
        x, y = (
            (np.arange(count, dtype=np.float32) + np.float32(offset)) * np.float32(stride)
            for count, stride in [(self.columns, self.stride_x), (self.rows, self.stride_y)]
        )
        # NumPy is quick only along a long last axis, so a whole row of cells is moved at once.
        first_row = np.repeat(pattern.reshape(1, -1, 2), self.columns, 0)
        first_row[..., 0] += x[:, None]
        is_y = np.arange(first_row.size, dtype=np.int32) & 1
        grid = y[:, None] * is_y.astype(np.float32)
        grid += first_row.ravel()
        return grid.reshape(-1, pattern.shape[-1])


def pyramid(image_size: Any, feature_sizes: Any, strides: Any) -> list[Level]:
    """The levels, from any two of the three."""
    if sum(part is not None for part in (image_size, feature_sizes, strides)) < 2:
        raise ValueError("give two of image_size, feature_sizes and strides")
    if image_size is not None:
        height, width = (integer("image_size", side, 1) for side in items_of("image_size", image_size, 2))
    if strides is not None:
        pairs = [items_of("strides", s, 2) if is_sequence(s) else (s, s) for s in items_of("strides", strides)]
        steps = [(positive_number("strides", x), positive_number("strides", y)) for x, y in pairs]
    if feature_sizes is None:
        shapes = [[int(-(-height // y)), int(-(-width // x))] for x, y in steps]
    else:
        given = items_of("feature_sizes", feature_sizes, None if strides is None else len(steps))
        shapes = [[integer("feature_sizes", n, 1) for n in items_of("feature_sizes", size, 2)] for size in given]
    if strides is None:
        steps = [(width // columns, height // rows) for rows, columns in shapes]
        if not all(map(all, steps)):
            raise ValueError(f"feature_sizes {shapes} exceed image_size {(height, width)}")
    if not shapes:
        raise ValueError("strides and feature_sizes must describe at least one level")
    levels = [Level(rows, columns, x, y) for (rows, columns), (x, y) in zip(shapes, steps, strict=True)]
    if image_size is not None and feature_sizes is not None:
        for number, level in enumerate(levels):
            _require_cover(number, level, height, width)
    return levels


def _require_cover(number: int, level: Level, height: int, width: int) -> None:
    tall, wide = level.rows * level.stride_y, level.columns * level.stride_x
    if abs(tall - height) > level.stride_y or abs(wide - width) > level.stride_x:
        raise ValueError(
            f"level {number}, with feature_sizes {level[:2]} and strides (x={level.stride_x:g}, y={level.stride_y:g}), "
            f"spans {tall:g} × {wide:g} and misses image_size {(height, width)} by more than a cell. "
            "Pass the network's own strides with one of feature_sizes and image_size."
        )


def _require_grid(count: int) -> None:
    machine.require_memory(count * 160, f"A grid of {count:,} places", "Check the sizes and the strides.")


def _positive_numbers(name: str, values: Any) -> Array:
    given = items_of(name, values) if is_sequence(values) else [values]
    return np.array([positive_number(name, value) for value in given], np.float32)


@torch_state.untraced
def grid_anchors(
    *,
    sizes: Sequence[Any],
    ratios: Sequence[Any] = (0.5, 1.0, 2.0),
    image_size: Sequence[int] | None = None,
    feature_sizes: Sequence[Sequence[int]] | None = None,
    strides: Sequence[Any] | None = None,
    offset: float = 0.0,
    style: str = "torchvision",
) -> Anchors:
    """float32 anchors for a feature pyramid. Give any two of `image_size`, `feature_sizes` and `strides`.

    Args:
        sizes: For each level, a size or several: the square root of the anchor's area, in pixels.
        ratios: Height / width, for all levels or for each. Within a cell, the size varies fastest.
        image_size: The padded (height, width).
        feature_sizes: (rows, columns) for each level. By default ⌈image_size / stride⌉.
        strides: For each level, a number or (x, y). By default ⌊image_size / feature size⌋, as in torchvision.
            A level that then misses the image by more than a cell is an error.
        offset: Where the anchors sit in their cell, in strides: 0 for its corner and 0.5 for its centre.
        style: `torchvision` rounds each shape's corners to whole pixels, and `mmdet` does not.

    >>> fastiou.grid_anchors(image_size=(64, 64), strides=[16, 32], sizes=[32, 64])
    <Anchors: 60 float32 boxes, level_sizes=(48, 12)>
    """
    rounds = choose("style", style, {"torchvision": True, "mmdet": False})
    offset, levels = finite("offset", offset), pyramid(image_size, feature_sizes, strides)
    by_level = any(map(is_sequence, items_of("ratios", ratios)))
    all_ratios = items_of("ratios", ratios, len(levels)) if by_level else [ratios] * len(levels)
    grids, count = [], 0
    for level, size, ratio in zip(levels, items_of("sizes", sizes, len(levels)), all_ratios, strict=True):
        sides, stretch = _positive_numbers("sizes", size), np.sqrt(_positive_numbers("ratios", ratio))[:, None]
        half = np.stack([(1 / stretch) * sides, stretch * sides], axis=-1).reshape(-1, 2) / 2
        half = half.round() if rounds else half
        centre = np.array([offset * level.stride_x, offset * level.stride_y], np.float32)
        count += level.rows * level.columns * len(half)
        _require_grid(count)
        grids.append(level.tiled(np.hstack([centre - half, centre + half])))
    anchors = adopted(np.concatenate(grids), [len(grid) for grid in grids], "from sizes, strides and offset, anchor")
    if not area(anchors).all():
        remedy = "Give sizes in pixels, or pass style='mmdet'." if rounds else "They are too small for float32 here."
        raise ValueError(f"rounding leaves some anchors of sizes {sizes} without area. {remedy}")
    return anchors


@torch_state.untraced
def grid_points(
    *,
    image_size: Sequence[int] | None = None,
    feature_sizes: Sequence[Sequence[int]] | None = None,
    strides: Sequence[float] | None = None,
    offset: float = 0.5,
) -> Points:
    """The float32 cell centres of an anchor-free head, (index + offset) × stride, in pixels.

    The levels are given as for `grid_anchors`.

    >>> fastiou.grid_points(image_size=(8, 16), strides=[8]).xy
    array([[ 4.,  4.],
           [12.,  4.]], dtype=float32)
    """
    offset, levels = finite("offset", offset), pyramid(image_size, feature_sizes, strides)
    level_sizes = tuple(level.rows * level.columns for level in levels)
    _require_grid(sum(level_sizes))
    xy = np.concatenate([level.tiled(np.zeros((1, 2), np.float32), offset) for level in levels])
    steps = np.array([level[2:] for level in levels], np.float32)
    return Points(
        xy, np.repeat(steps[:, 0] if (steps[:, 0] == steps[:, 1]).all() else steps, level_sizes, 0), level_sizes
    )
