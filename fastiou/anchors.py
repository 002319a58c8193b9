"""Anchors that are checked and indexed once."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fastiou._arguments.inputs import CheckedBoxes, Inputs
from fastiou._arguments.options import integer, items_of
from fastiou._backends.cython.tables import kernels_for
from fastiou._drivers import rowwise
from fastiou._formulas.shapes import PLAIN_FORMATS
from fastiou._formulas.shapes.description import Shape
from fastiou._formulas.shapes.upright import UPRIGHT
from fastiou._runtime.types import Array, Data

# Sorting must tighten the index by this factor to repay writing results out of order.
_WORTH_SORTING = 6


class Anchors(CheckedBoxes):
    """Boxes of any shape, checked and indexed once. Immutable, picklable, and safe to share between threads.

    Any function that takes boxes takes these, in any `fmt` of their shape. `level_sizes` counts the anchors of
    each pyramid level, which must be stored one level after another. `match_atss` needs them.

    >>> anchors = fastiou.Anchors([[5, 5, 10, 10]], fmt="cxcywh")
    >>> anchors.boxes
    array([[ 0.,  0., 10., 10.]])
    """

    __slots__ = ("_boxes", "_derived", "_level_sizes", "_shape")

    def __init__(
        self,
        boxes: Data[Any],
        *,
        level_sizes: Sequence[int] | None = None,
        fmt: str = "xyxy",
        inverted: str = "raise",
    ) -> None:
        if isinstance(boxes, Anchors):
            fmt, level_sizes = _plain_name(boxes._shape), boxes._level_sizes if level_sizes is None else level_sizes
        inputs = Inputs(fmt, inverted)
        plain = rowwise.plain_boxes(inputs, inputs.one_set(inputs.admit(boxes, "boxes"), "boxes"), "boxes").copy()
        # A corner can pass the limit where no size does.
        Inputs(_plain_name(inputs.fmt.shape)).box_sets(**{"boxes, as corners,": plain})
        self._hold(plain, inputs.fmt.shape, level_sizes)

    def _hold(self, plain: Array, shape: Shape, level_sizes: Sequence[int] | None) -> None:
        self._boxes, self._shape = plain, shape
        self._level_sizes: tuple[int, ...] | None = None
        if level_sizes is not None:
            self._level_sizes = checked_level_sizes(level_sizes, len(plain))
        # Kernel rows and indexes. Two threads may both compute one, which is harmless and needs no lock.
        self._derived: dict[Any, Any] = {}
        self._index(plain.dtype.type)

    @property
    def boxes(self) -> Array:
        """Read-only, in the first format of their shape, such as `xyxy` or `cxcywh_rad`."""
        return np.asarray(self._boxes.data.toreadonly())  # unlike a flag, this cannot be undone

    @property
    def level_sizes(self) -> tuple[int, ...]:
        """The number of anchors on each level, or of all the anchors if no levels were given."""
        return (len(self),) if self._level_sizes is None else self._level_sizes

    def to_numpy(self) -> Array:
        """A writable copy of `boxes`."""
        return self._boxes.copy()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self._boxes, dtype) if copy else np.asarray(self.boxes, dtype)

    def __len__(self) -> int:
        return len(self._boxes)

    def __repr__(self) -> str:
        shape = "" if self._shape is UPRIGHT else f" {self._shape.name}"
        return f"<Anchors: {len(self)} {self._boxes.dtype}{shape} boxes, level_sizes={self.level_sizes}>"

    def __reduce__(self) -> tuple[Any, ...]:
        # Users store pickles, so `_restore` must keep its name, its module and its arguments.
        return _restore, (self._boxes, self._level_sizes, _plain_name(self._shape))

    def _kernel_rows(self, dtype: Any) -> Array:
        if dtype not in self._derived:
            inputs = Inputs(_plain_name(self._shape))
            self._derived[dtype] = inputs.unchecked(inputs.admit(self._boxes.astype(dtype, copy=False), "boxes"))
        return self._derived[dtype]

    def _index(self, dtype: Any) -> Any:
        if ("boxes", dtype) not in self._derived:
            self._derived["boxes", dtype] = tightest_index(self._kernel_rows(dtype), with_aspect=True)
        return self._derived["boxes", dtype]

    def _centre_index(self, dtype: Any) -> Any:
        if ("centres", dtype) not in self._derived:
            self._derived["centres", dtype] = centre_index(self._kernel_rows(dtype))
        return self._derived["centres", dtype]


def _plain_name(shape: Shape) -> str:
    return PLAIN_FORMATS[shape.name].name


def _restore(boxes: Array, level_sizes: tuple[int, ...] | None, fmt: str = "xyxy") -> Anchors:
    """Values are not checked again: version 0.1 stored corners of up to twice the limit."""
    inputs, anchors = Inputs(fmt), Anchors.__new__(Anchors)
    rows = inputs.numbers(inputs.one_set(inputs.admit(boxes, "boxes"), "boxes"))
    anchors._hold(rows.copy(), inputs.fmt.shape, level_sizes)
    return anchors


def adopted(corners: Array, level_sizes: Sequence[int], name: str) -> Anchors:
    """`Anchors` that take over new upright corners, without a copy."""
    anchors = Anchors.__new__(Anchors)
    anchors._hold(Inputs().box_sets(**{name: corners})[0], UPRIGHT, level_sizes)
    return anchors


def checked_level_sizes(level_sizes: Sequence[int], count: int) -> tuple[int, ...]:
    sizes = tuple(integer("level_sizes", size) for size in items_of("level_sizes", level_sizes))
    if sum(sizes) != count:
        raise ValueError(f"level_sizes {sizes} add up to {sum(sizes)}, but there are {count} anchors")
    return sizes


def tightest_index(corners: Array, with_aspect: bool, workers: int | None = 1) -> Any:
    """Keep a grid's own order, in which results are written fastest, and sort any other."""
    kernels = kernels_for(corners)
    as_given = kernels.Index(corners, with_aspect, workers=workers)
    if as_given.spread() <= _WORTH_SORTING * as_given.box_spread():
        return as_given
    rearranged = kernels.Index(corners, with_aspect, kernels.spatial_order(corners), workers=workers)
    return rearranged if as_given.spread() > _WORTH_SORTING * rearranged.spread() else as_given


def centre_index(rows: Array) -> Any:
    """An index of points (N, 2), or of the centres of corners (N, 4), in the given order."""
    kernels = kernels_for(rows)
    return kernels.Index(kernels.point_boxes(rows), False)
