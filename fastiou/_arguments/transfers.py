"""Copies from and to a device. Each copy from one waits for it, so a call's arguments travel together."""

import math
import sys
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from fastiou._arguments.inputs import Inputs
from fastiou._runtime import machine, torch_state
from fastiou._runtime.types import Array

_ALIGNMENT = 16


def is_on_device(value: Any) -> bool:
    return torch_state.is_tensor(value) and not value.is_cpu


def _travels(value: Any) -> bool:
    """torchvision's `BoundingBoxes` go on their own, so that their format is still checked."""
    return is_on_device(value) and not hasattr(value, "format")


def _replaced(value: Any, copies: Iterator[Any]) -> Any:
    if isinstance(value, (list, tuple)) and torch_state.tensors_among(value):
        parts = [_replaced(part, copies) for part in value]
        return value._make(parts) if hasattr(value, "_make") else parts
    return next(copies) if _travels(value) else value


def fetched(inputs: Inputs, *values: Any) -> Sequence[Any]:
    """The values, with their tensors on the CPU, in one copy. The results will go back to the device."""
    tensors = [tensor for tensor in torch_state.tensors_among(*values) if _travels(tensor)]
    if not tensors:
        return values
    torch_state.refuse_recording("an argument")
    inputs.note_tensor(tensors[0])
    starts = np.cumsum([0, *[-(-tensor.nbytes // _ALIGNMENT) * _ALIGNMENT for tensor in tensors]]).tolist()

    def views(buffer: Any) -> Iterator[Any]:
        for tensor, start in zip(tensors, starts, strict=False):
            yield buffer[start : start + tensor.nbytes].view(tensor.dtype).view(tensor.shape)

    packed = tensors[0].new_empty(starts[-1], dtype=sys.modules["torch"].uint8)
    for view, tensor in zip(views(packed), tensors, strict=True):
        view.copy_(tensor.detach())
    return _replaced(values, views(packed.cpu()))


def _leaves_cpu(inputs: Inputs) -> bool:
    return inputs.device is not None and inputs.device.type != "cpu"


def scattered(inputs: Inputs, shape: tuple[int, ...], places: tuple[Array, ...], values: Array) -> Any:
    """A result that is 0 but at a few places. It is built where it goes."""
    if _leaves_cpu(inputs):
        sent = inputs.output(values)
        return sent.new_zeros(shape).index_put_(tuple(inputs.output(np.stack(places))), sent)
    machine.require_memory(math.prod(shape) * values.itemsize, f"A result of shape {shape}", "Work in parts.")
    result = np.zeros(shape, values.dtype)
    result[places] = values
    return inputs.output(result)


def records(inputs: Inputs, record: Any, images: Sequence[Sequence[Array]]) -> list[Any]:
    """A named tuple of results for each image. To a device, each field goes in one copy."""
    if not _leaves_cpu(inputs):
        return [inputs.outputs(record, *arrays) for arrays in images]
    fields = [inputs.output(np.concatenate(parts)).split(list(map(len, parts))) for parts in zip(*images, strict=True)]
    return [record(*parts) for parts in zip(*fields, strict=True)]
