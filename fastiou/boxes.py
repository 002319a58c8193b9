"""Box formats, areas and clipping."""

from numpy import ndarray

from fastiou._arguments.inputs import Inputs
from fastiou._arguments.options import number, read_conversion, read_format, require_shape
from fastiou._drivers import rowwise, torch_drivers
from fastiou._formulas.shapes.upright import UPRIGHT
from fastiou._runtime import torch_state
from fastiou._runtime.types import Data, Out


def convert(boxes: Data[Out], src: str, dst: str) -> Out:
    """Convert boxes between formats, into a new array. Values are not checked. Differentiable.

    It works within a shape, and among upright boxes, rotated boxes and quads, exactly where it can. Otherwise an
    upright box is the hull, and a quad becomes its smallest rotated rectangle, with width ≥ height and an angle in
    [−90°, 90°) that turns +x towards +y.

    >>> fastiou.convert([[10, 20, 30, 40]], "xywh", "xyxy")
    array([[10., 20., 40., 60.]])
    """
    if type(boxes) is not ndarray and torch_state.needs_torch(boxes):
        return torch_drivers().convert(boxes, src, read_conversion(src, dst)[1])
    return rowwise.convert(boxes, src, dst)


def area(boxes: Data[Out], *, fmt: str = "xyxy", inverted: str = "raise") -> Out:
    """The areas (...) of boxes, or their lengths or volumes. Differentiable.

    >>> fastiou.area([[0, 0, 4, 3]])
    array([12.])
    """
    if type(boxes) is not ndarray and torch_state.needs_torch(boxes):
        return torch_drivers().area(boxes, fmt, inverted)
    return rowwise.area(boxes, fmt, inverted)


def clip(boxes: Data[Out], *, width: float, height: float, fmt: str = "xyxy", inverted: str = "raise") -> Out:
    """Clip boxes (..., 4) to the image [0, width] × [0, height], keeping their format. Differentiable.

    Values are not checked: an inverted box stays inverted unless `inverted="clamp"`.

    >>> fastiou.clip([[-5, 2, 50, 8]], width=20, height=10)
    array([[ 0.,  2., 20.,  8.]])
    """
    require_shape("clip", read_format("fmt", fmt), UPRIGHT)
    if torch_state.needs_torch(boxes, width, height):
        return torch_drivers().clip(boxes, width, height, fmt, inverted)
    inputs, size = Inputs(fmt, inverted), (number("width", width, 0), number("height", height, 0))
    corners = rowwise.plain_predictions(inputs, inputs.admit(boxes, "boxes"), True)
    return inputs.output(rowwise.mapped(("clip", inputs.fmt.name), corners, size))
