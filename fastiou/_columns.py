"""The door for what comes with boxes, one value a row: scores, classes and masks."""

from typing import Any

import numpy as np

from fastiou import _cython
from fastiou._inputs import Inputs
from fastiou._options import number
from fastiou._types import Array

_INT64 = np.dtype(np.int64)
_KERNELS_FOR: dict[Any, Any] = {np.dtype(np.float32): _cython.float32, np.dtype(np.float64): _cython.float64}


def column(inputs: Inputs, value: Any, name: str, count: int, owner: str) -> Array:
    """Shape (count,). A single column (count, 1) will do, and so will a lone number for one box."""
    array = inputs.array(value, name)
    if array.shape == (count,):
        return array
    if array.shape == (count, 1) or (array.ndim == 0 and count == 1) or array.size == count == 0:
        return array.reshape(count)
    raise ValueError(f"{name} must hold one value for each of the {count} rows of {owner}; got shape {array.shape}")


def refuse(name: str, array: Array, bad: Array, requirement: str) -> None:
    """Raise for the first value that `bad` marks."""
    if bad.any():
        index = tuple(map(int, np.argwhere(bad)[0]))
        raise ValueError(f"{name} must {requirement}; {name}[{', '.join(map(str, index))}] is {array[index]}")


def class_ids(inputs: Inputs, value: Any, name: str, count: int, owner: str) -> Array:
    """Contiguous int64, from integers or from whole numbers stored as floats."""
    array = column(inputs, value, name, count, owner)
    if array.dtype.kind == "f":
        whole = (np.floor(array) == array) & (np.abs(array) < np.array([2.0**63]))
        refuse(name, array, ~whole, "hold whole numbers (were scores passed in their place?)")
    elif array.dtype.kind == "u" and array.itemsize == 8:
        refuse(name, array, array >= 2**63, "fit in int64")
    return np.ascontiguousarray(array if array.flags.aligned else array.copy(), _INT64)


def label_indices(inputs: Inputs, value: Any, name: str, count: int, owner: str, wanted: Array | None,
                  classes: int) -> Array:
    """Labels that index a table of scores. Only the `wanted` rows are checked and returned."""
    labels = class_ids(inputs, value, name, count, owner)
    chosen = labels if wanted is None else labels[wanted]
    if len(chosen) > 0 and chosen.view(np.uint64).max() >= classes:
        bad = (labels < 0) | (labels >= classes)
        if wanted is not None:
            bad &= np.isin(np.arange(count), wanted)
        refuse(name, labels, bad, f"lie in [0, {classes}), as there are scores for {classes} classes")
    return chosen


def mask(inputs: Inputs, value: Any, name: str, count: int, owner: str) -> Array:
    """Contiguous booleans, from booleans or from 0 and 1."""
    return as_flags(column(inputs, value, name, count, owner), name)


def as_flags(array: Array, name: str) -> Array:
    if array.dtype.kind != "b":
        refuse(name, array, (array != 0) & (array != 1), "be a mask of booleans, not indices")
    return np.asarray(array, bool, order="C")


def non_negative(inputs: Inputs, value: Any, name: str, count: int, owner: str) -> Array:
    """Contiguous finite float64."""
    array = np.array(column(inputs, value, name, count, owner), np.float64)
    if count > 0 and not (array.min() >= 0 and array.max() < np.inf):
        refuse(name, array, ~((array >= 0) & (array < np.inf)), "be finite and not negative")
    return array


def floats(array: Array) -> Array:
    """float32 or float64, aligned and in the machine's byte order. Copies only where it must."""
    if array.dtype in _KERNELS_FOR and array.flags.aligned:
        return array
    return array.astype(np.float32 if array.dtype.kind == "f" and array.itemsize <= 4 else np.float64)


def kernels_for(array: Array) -> Any:
    return _KERNELS_FOR[array.dtype]


def score_threshold(name: str, threshold: Any, given: Any, scores: Array) -> float:
    """The threshold, rounded to the dtype that the caller's scores came in."""
    value = number(name, threshold)
    if hasattr(given, "new_tensor") and given.is_floating_point() and given.dtype.itemsize < 4:
        return float(given.new_tensor(value, device="cpu"))
    if scores.dtype.kind != "f" or scores.itemsize >= 8:
        return value
    if abs(value) < 6e4:  # within float16, so nothing overflows
        return float(scores.dtype.type(value))
    with np.errstate(over="ignore"):
        return float(scores.dtype.type(value))


def ranking(scores: Array, threshold: float | None = None, name: str = "scores") -> Array:
    """The indices of the scores above the threshold, best first, with the lowest index first among equals."""
    if scores.itemsize > (8 if scores.dtype.kind == "f" else 4):  # float64 would merge some of these
        refuse(name, scores, ~(scores < np.inf) | ((scores == -np.inf) & (threshold is None)), "be finite")
        order = len(scores) - 1 - np.argsort(scores[::-1], kind="stable")[::-1]
        return order if threshold is None else order[scores[order].astype(object) > threshold]
    values = np.ascontiguousarray(floats(scores))
    order = _KERNELS_FOR[values.dtype].ranking(values, threshold)
    if isinstance(order, int):
        raise ValueError(f"{name} must be finite; {name}[{order}] is {scores[order]}")
    return order


def best_of(scores: Array, most: int) -> Array:
    """`ranking(scores)[:most]` for finite floats, without sorting those that cannot make the cut."""
    if not 0 < 2 * most < len(scores):
        return ranking(scores)[:most]
    cut = np.partition(scores, -most)[-most]
    return ranking(scores, float(np.nextafter(cut, cut.dtype.type(-np.inf))))[:most]
