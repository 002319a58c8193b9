"""What is said about bad input: the argument, the row, its values and the likely cause."""

import math
from typing import Any

import numpy as np

from fastiou._formulas.shapes import FORMATS
from fastiou._formulas.shapes.description import Format, Shape
from fastiou._formulas.shapes.quad import QUAD
from fastiou._runtime.types import Array

NEEDS_GPU_TENSORS = "backend='triton' needs torch tensors on an NVIDIA or AMD GPU"


def place(name: str, flat_index: int, shape: tuple[int, ...]) -> str:
    index = tuple(map(int, np.unravel_index(flat_index, shape)))
    return f"{name} row {index[0] if len(index) == 1 else index}"


def not_numbers(name: str, value: object, array: Array) -> str:
    if array.ndim == 0:
        return f"{name} must be an array of real numbers; got {type(value).__name__}"
    cause = "missing values, text and rows of different lengths are the usual causes"
    return f"{name} must hold real numbers; got dtype {array.dtype} ({cause})"


def wrong_width(name: str, shape: tuple[int, ...], width: int, layout: object) -> str:
    given = shape[-1] if shape else 0
    as_format = f" as fmt={layout.name!r}" if isinstance(layout, Format) else ""
    text = f"{name} must have shape (..., {width}){as_format}; got {shape}."
    fitting = [fmt for fmt in FORMATS.values() if fmt.width == (8 if shape[-2:] == (4, 2) else given)]
    if isinstance(layout, Format) and fitting:
        text += (
            f" If these are {fitting[0].shape.name} boxes, pass fmt={' or '.join(repr(fmt.name) for fmt in fitting)}."
        )
    if name == "deltas" and given > width and given % width == 0:
        text += f" For a box a class, pass deltas.reshape(N, -1, {width}) and anchors[:, None]."
    elif given > width:
        text += f" Only if the other columns are scores or classes, pass {name}[:, :{width}]."
    if len(shape) > 1 and shape[-2] == width:
        text += " If each column is one item, transpose it."
    return text


def other_shape(name: str, shape: Shape, fmt: Format) -> str:
    return (
        f"{name} are {shape.name} Anchors, but fmt={fmt.name!r} is {fmt.shape.name}. Pass a fmt of their shape, "
        "or use convert to give the anchors or the other boxes the same one."
    )


def bad_box(name: str, boxes: Array, flat_index: int, fmt: Format, dtype: Any, limit: float) -> str:
    row = boxes[np.unravel_index(flat_index, boxes.shape[:-1])]
    subject = f"{place(name, flat_index, boxes.shape[:-1])}, [{', '.join(map(str, row))}],"
    if not np.isfinite(row).all():
        return f"{subject} has a NaN or infinite coordinate. Look for missing data or a model that diverged."
    if max(math.fabs(row[column]) for column in fmt.lengths) > limit or max(map(math.fabs, row)) > float(
        np.finfo(dtype).max
    ):
        remedy = "Use float64, or rescale." if dtype is np.float32 else "Rescale the boxes."
        bound = f"±1e{math.log10(limit):.0f}"
        return f"{subject} lies beyond the {np.dtype(dtype)} limit of {bound}, where areas overflow. {remedy}"
    if fmt.shape is QUAD:
        return f"{subject} crosses itself. Give the corners in order, or pass inverted='clamp' to have that done."
    return (
        f"{subject} has a negative {'width or height' if fmt.width in (4, 5) else 'side'} as fmt={fmt.name!r}. "
        "Is that the right fmt? Pass inverted='clamp' to treat such a side as 0."
    )


def booleans(name: str) -> str:
    return f"{name} must hold numbers, not booleans; was a mask passed in its place?"


def no_broadcast(first_name: str, first: tuple[int, ...], second_name: str, second: tuple[int, ...]) -> str:
    text = f"the leading axes of {first_name}, {first}, and of {second_name}, {second}, do not broadcast."
    if len(second) == 1 and len(first) == 2 and first[0] == second[0]:
        text += f" For several rows of {first_name} to each of {second_name}, pass {second_name}[:, None]."
    return text


def container(name: str, value: object, attribute: str) -> str:
    return f"{name} is a {type(value).__name__}, which holds more than boxes. Pass its .{attribute}."


def distorted(name: str, boxes: Array, flat_index: int, dtype: str, remedy: str) -> str:
    row = boxes[np.unravel_index(flat_index, boxes.shape[:-1])]
    return (
        f"{place(name, flat_index, boxes.shape[:-1])}, [{', '.join(map(str, row))}], is too small for its distance "
        f"from the origin: {dtype} would change a side by over 1%. {remedy}"
    )


def ragged(name: str) -> str:
    return f"{name} is not rectangular: its rows differ in length"
