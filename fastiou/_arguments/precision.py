"""The rule for a call's working dtype, and whether narrowing to it would harm a box."""

import numpy as np

from fastiou._arguments import messages
from fastiou._backends.cython import float64
from fastiou._backends.cython.tables import LOOPS
from fastiou._formulas.shapes.description import Format
from fastiou._runtime.types import Array

# An argument's say in the working dtype. The highest wins, and the odd ones mean float32.
NO_SAY, EMPTY_SINGLE, EMPTY_DOUBLE, SINGLE, DOUBLE = range(5)


def say_of(is_wider_than_float32: bool, is_empty: bool) -> int:
    """Of an argument with a float dtype of its own."""
    if is_empty:
        return EMPTY_DOUBLE if is_wider_than_float32 else EMPTY_SINGLE
    return DOUBLE if is_wider_than_float32 else SINGLE


def is_single(say: int) -> bool:
    return say % 2 == 1


def first_distorted_by_float32(rows: Array, fmt: Format) -> int | None:
    """The flat index of the first row in which float32 would change a side by over 1%."""
    exact = np.require(rows, np.float64, ["C", "A"])
    distorted = float64.map_rows(LOOPS[True]["distorted", fmt.name], exact, None, (), None, 1)
    return int(distorted.argmax()) if np.count_nonzero(distorted) else None


def refuse_distortion_by_float64(integers: Array, fmt: Format, name: str) -> None:
    """For integers beyond 2⁵³, which not even float64 holds."""
    if not fmt.shape.is_aligned:
        return

    def sides(rows: Array) -> Array:
        first, second = np.split(rows.reshape(-1, fmt.width), 2, axis=1)
        return (first + second) - first if fmt.sizes else second - first

    exact = sides(integers.astype(object))
    distorted = np.flatnonzero((abs(sides(integers.astype(np.float64)) - exact) > abs(exact) / 100).any(axis=1))
    if len(distorted) > 0:
        raise ValueError(messages.distorted(name, integers, distorted[0], "float64", "Subtract an origin first."))
