"""What the door says about bad input: the argument, the row, its values and the likely cause."""

import math
from typing import Any

import numpy as np

from fastiou._options import FORMATS
from fastiou._records import Format
from fastiou._types import Array


def place(name: str, flat_index: int, shape: tuple[int, ...]) -> str:
    index = tuple(map(int, np.unravel_index(flat_index, shape)))
    return f"{name} row {index[0] if len(index) == 1 else index}"


def not_numbers(name: str, value: object, array: Array) -> str:
    if array.ndim == 0:
        return f"{name} must be an array of real numbers; got {type(value).__name__}"
    cause = "missing values, text and rows of different lengths are the usual causes"
    return f"{name} must hold real numbers; got dtype {array.dtype} ({cause})"


def wrong_width(name: str, shape: tuple[int, ...], width: int) -> str:
    text = f"{name} must have shape (..., {width}); got {shape}."
    if shape and shape[-1] > width:
        text += f" If the other columns are scores or classes, pass {name}[:, :{width}]."
    if len(shape) > 1 and shape[-2] == width:
        text += " If each column is one item, transpose it."
    return text


def bad_box(name: str, boxes: Array, flat_index: int, fmt: Format, dtype: Any, limit: float) -> str:
    row = boxes[np.unravel_index(flat_index, boxes.shape[:-1])]
    subject = f"{place(name, flat_index, boxes.shape[:-1])}, [{', '.join(map(str, row))}],"
    if not np.isfinite(row).all():
        return f"{subject} has a NaN or infinite coordinate. Look for missing data or a model that diverged."
    if max(map(math.fabs, row)) > limit:
        remedy = "Use float64, or rescale." if dtype is np.float32 else "Rescale the boxes."
        bound = f"±1e{math.log10(limit):.0f}"
        return f"{subject} lies beyond the {np.dtype(dtype)} limit of {bound}, where areas overflow. {remedy}"
    fmt_name = next(key for key, known in FORMATS.items() if known == fmt)
    return (
        f"{subject} has a negative width or height as fmt={fmt_name!r}. Is that the right fmt? "
        "Pass inverted='clamp' to treat such a side as 0."
    )


def booleans(name: str) -> str:
    return f"{name} must hold numbers, not booleans; was a mask passed in its place?"


def no_broadcast(first_name: str, first: tuple[int, ...], second_name: str, second: tuple[int, ...]) -> str:
    return f"the leading axes of {first_name}, {first}, and of {second_name}, {second}, do not broadcast"


def ragged(name: str) -> str:
    return f"{name} is not rectangular: its rows differ in length"
