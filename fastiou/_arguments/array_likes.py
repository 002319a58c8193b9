"""From whatever users hold to a NumPy array of real numbers. Plain arrays never come this way."""

import numbers
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from fastiou._arguments import messages, named_fields
from fastiou._runtime import torch_state
from fastiou._runtime.nested import holds_only
from fastiou._runtime.types import Array

_PLAIN_TYPES = frozenset([float, int, bool, str, np.ndarray, *np.sctypeDict.values()]) - {np.void}


def from_tensor(tensor: Any, name: str, layout: Any) -> Array:
    torch_state.refuse_recording(name)
    if type(tensor) is not sys.modules["torch"].Tensor:
        named_fields.check_format_tag(tensor, name, layout)
    if tensor.dtype.itemsize < 4 and tensor.dtype.is_floating_point:  # NumPy lacks bfloat16
        tensor = tensor.detach().float()
    try:
        return tensor.numpy(force=True)
    except RuntimeError as error:
        raise TypeError(f"{name} has no values to read; call this outside torch.func transforms") from error


def _unwrapped(value: Any, name: str, layout: Any, note_tensor: Callable[[Any], None]) -> Any:
    """Something that `np.asarray` reads rightly. It would drop masks and column names, in nested lists too."""
    if type(value) is list or type(value) is tuple:
        if holds_only(value, _PLAIN_TYPES):
            return value
        return [_unwrapped(part, name, layout, note_tensor) for part in value]
    if type(value) in _PLAIN_TYPES and not (type(value) is np.ndarray and value.dtype.names):
        return value
    if torch_state.is_tensor(value):
        note_tensor(value)
        return from_tensor(value, name, layout)
    if isinstance(value, np.ndarray) and np.ma.is_masked(value):
        raise ValueError(f"{name} has masked entries; drop or fill them first")
    names = None if layout is None else named_fields.column_names(value)
    if names is None:
        # The containers of supervision and ultralytics, and of detectron2 and mmdet.
        for attribute in () if hasattr(value, "dtypes") else ("xyxy", "tensor"):
            if hasattr(value, attribute):
                raise TypeError(messages.container(name, value, attribute))
        return _unwrapped(list(value), name, layout, note_tensor) if isinstance(value, (list, tuple)) else value
    order = named_fields.field_order(names, name, layout)
    if isinstance(value, tuple):
        return _unwrapped([value[place] for place in order], name, None, note_tensor)
    array = np.asarray(value)
    if array.dtype.names:
        return np.stack([array[names[place]] for place in order], axis=-1)
    return array if order == sorted(order) else array.take(order, axis=-1)


def as_array(value: Any, name: str, layout: Any, note_tensor: Callable[[Any], None]) -> Array:
    """Of any dtype. `layout` is the format or the fields that column names must fit, or None."""
    value = _unwrapped(value, name, layout, note_tensor)
    try:
        return np.asarray(value)
    except ValueError as error:
        raise ValueError(messages.ragged(name)) from error


def _from_objects(objects: Array, name: str) -> Array:
    """float64, unless that would merge whole numbers which an integer dtype keeps apart."""
    try:
        array = objects.astype(np.float64)
    except OverflowError:
        raise ValueError(f"{name} holds a number too large for float64") from None
    if 2.0**53 <= np.abs(array).max(initial=0) <= 2.0**64:
        wholes = [int(number) for number in objects.flat]
        for limits in (np.iinfo(np.int64), np.iinfo(np.uint64)):
            if wholes == list(objects.flat) and limits.min <= min(wholes) <= max(wholes) <= limits.max:
                return np.array(wholes, limits.dtype).reshape(array.shape)
    return array


def as_real_numbers(array: Array, given: object, name: str) -> Array:
    """For an array whose dtype is none of NumPy's integers, floats and booleans."""
    if array.dtype.kind in "biuf":
        return array
    if array.dtype == object:  # as from nullable columns, database rows, or a column of lists
        kinds = set(map(type, array.flat))
        if all(
            issubclass(kind, numbers.Number) and not issubclass(kind, (complex, np.complexfloating)) for kind in kinds
        ):
            return _from_objects(array, name)
        if array.ndim == 1 and all(issubclass(kind, (list, tuple, np.ndarray)) for kind in kinds):
            rows = as_array(array.tolist(), name, None, lambda tensor: None)
            if rows.ndim > 1:
                return as_real_numbers(rows, given, name)
    elif np.can_cast(array.dtype, np.float32):  # the narrow floats of JAX, such as bfloat16
        return array.astype(np.float32)
    raise TypeError(messages.not_numbers(name, given, array))
