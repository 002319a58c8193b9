"""Whether an argument holds the rows of one image or those of a batch."""

from typing import Any

import numpy as np

from fastiou._arguments.inputs import CheckedBoxes, Inputs
from fastiou._arguments.named_fields import POINT_FIELDS
from fastiou._arguments.options import items_of
from fastiou._formulas.shapes.description import Format
from fastiou._formulas.shapes.quad import QUAD


def _is_list(value: Any) -> bool:
    """Or a column of objects, as pandas gives for an array in each group."""
    is_column = getattr(value, "ndim", 0) == 1 and getattr(getattr(value, "dtype", None), "kind", "") == "O"
    return is_column or isinstance(value, (list, tuple))


def first_shape(value: Any) -> tuple[int, ...]:
    """The shape that `value` would have if all its items were like the first."""
    if type(value) is np.ndarray and value.dtype.kind == "f":
        return value.shape
    if _is_list(value):
        return (len(value), *first_shape(next(iter(value)))) if len(value) else (0,)
    shape = value._boxes.shape if isinstance(value, CheckedBoxes) else tuple(getattr(value, "shape", ()))
    fields = getattr(getattr(value, "dtype", None), "names", None)
    return (*shape, len(fields)) if fields else shape


def _leading_axes(value: Any, fmt: Format | None) -> int:
    """Before those of a row. An empty list stands for no rows, so it counts as an axis."""
    shape = first_shape(value)
    if fmt is not None and fmt.shape is QUAD and shape[-2:] == (4, 2):
        return len(shape) - 2
    return len(shape) - (shape[-1:] != (0,) or shape == (0, 0))


def holds_images(value: Any, fmt: Format | None) -> bool:
    """Of boxes in `fmt`, or of points for None."""
    if isinstance(value, CheckedBoxes) or (type(value) is np.ndarray and value.ndim == 2 and not value.dtype.names):
        return False  # the usual cases, which a small call would notice
    return _leading_axes(value, fmt) > 1


def admitted(inputs: Inputs, value: Any, name: str, are_points: bool = False) -> Any:
    return inputs.admit_rows(value, name, 2, POINT_FIELDS) if are_points else inputs.admit(value, name)


def admitted_images(inputs: Inputs, value: Any, name: str, are_points: bool = False) -> Any:
    """The rows of each image of a batch: a list of arrays, or one array with a leading axis."""
    if not _is_list(value):
        rows = admitted(inputs, value, name, are_points)
        if rows.ndim != 3:
            raise ValueError(f"{name} must be the rows of one image or of a batch; got shape {rows.shape}")
        return rows
    for number, image in enumerate(value):
        if _leading_axes(image, None if are_points else inputs.fmt) != 1:
            raise ValueError(
                f"{name} is a list of images, so {name}[{number}] must be rows, with an axis even for one; "
                f"got shape {first_shape(image)}"
            )
    return [admitted(inputs, image, f"{name}[{number}]", are_points) for number, image in enumerate(value)]


def columns_by_image(inputs: Inputs, value: Any, name: str, images: int) -> list[Any]:
    """Labels, scores or masks: a list with one item an image, or one array with a leading axis."""
    return items_of(name, value if _is_list(value) else inputs.array(value, name), images)
