"""Box formats, areas and clipping."""

from typing import Any

from numpy import ndarray

from fastiou import _tensors
from fastiou._inputs import Inputs, Prepared
from fastiou._options import CLAMPS, XYXY, choose, number, read_format
from fastiou._types import Data, Out


def convert(boxes: Data[Out], src: str, dst: str) -> Out:
    """Convert boxes (..., 4) between formats, into a new array. Values are not checked. Differentiable.

    The formats are `xyxy`, `xywh`, `cxcywh`, `yxyx` and `xyxy_inclusive` (pixel indices, as in VOC).

    >>> fastiou.convert([[10, 20, 30, 40]], "xywh", "xyxy")
    array([[10., 20., 40., 60.]])
    """
    source, destination = read_format("src", src), read_format("dst", dst)
    if type(boxes) is not ndarray and isinstance(boxes, Prepared):  # which took their own format
        source = XYXY
    if type(boxes) is not ndarray and _tensors.needs_torch(boxes):
        return _tensors.backend().convert(boxes, src, source, destination)
    inputs = Inputs(src)
    rows = inputs.numbers(inputs.admit(boxes, "boxes"))
    return inputs.output(rows.copy() if source == destination else inputs.kernels.convert(rows, source, destination))


def area(boxes: Data[Out], *, fmt: str = "xyxy", inverted: str = "raise") -> Out:
    """The areas (...) of boxes (..., 4). Differentiable.

    >>> fastiou.area([[0, 0, 4, 3]])
    array([12.])
    """
    if type(boxes) is not ndarray and _tensors.needs_torch(boxes):
        return _tensors.backend().area(boxes, fmt, inverted)
    inputs = Inputs(fmt, inverted)
    rows = inputs.admit(boxes, "boxes")
    return inputs.output(inputs.areas(rows, inputs.corners(rows, "boxes")))


def clip(boxes: Data[Out], *, width: float, height: float, fmt: str = "xyxy", inverted: str = "raise") -> Out:
    """Clip boxes (..., 4) to the image [0, width] × [0, height], keeping their format. Differentiable.

    Values are not checked: an inverted box stays inverted unless `inverted="clamp"`.

    >>> fastiou.clip([[-5, 2, 50, 8]], width=20, height=10)
    array([[ 0.,  2., 20.,  8.]])
    """
    clamp = choose("inverted", inverted, CLAMPS)
    if _tensors.needs_torch(boxes, width, height):
        return _tensors.backend().clip(boxes, fmt, clamp, width, height)
    inputs, limits = Inputs(fmt), (number("width", width, 0), number("height", height, 0)) * 2
    rows: Any = inputs.admit(boxes, "boxes")
    corners = inputs.predictions(rows) if clamp else inputs.unchecked_corners(rows)
    return inputs.output(inputs.kernels.clip(corners, inputs.fmt, (0, 0, 0, 0), limits))
