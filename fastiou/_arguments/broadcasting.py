"""Leading axes that broadcast."""

import math
from collections.abc import Sequence

import numpy as np

from fastiou._arguments import messages
from fastiou._runtime import machine
from fastiou._runtime.types import Array


def broadcast_shape(first: Sequence[int], second: Sequence[int], first_name: str, second_name: str) -> tuple[int, ...]:
    """In plain Python, so that `torch.compile` can follow it with sizes that are symbols."""
    padded = [1] * (len(second) - len(first)) + list(first)
    others = [1] * (len(first) - len(second)) + list(second)
    for m, n in zip(padded, others, strict=True):
        if m != n and m != 1 and n != 1:
            raise ValueError(messages.no_broadcast(first_name, tuple(first), second_name, tuple(second)))
    return tuple([n if m == 1 else m for m, n in zip(padded, others, strict=True)])


def _repeatable(rows: Array, shape: tuple[int, ...]) -> Array:
    own = rows.shape[:-1]
    while own and own[0] == 1:
        own = own[1:]
    if own == shape[len(shape) - len(own) :]:
        return rows
    return np.ascontiguousarray(np.broadcast_to(rows, (*shape, rows.shape[-1])))


def aligned(first: Array, second: Array, first_name: str, second_name: str) -> tuple[Array, Array, tuple[int, ...]]:
    """Broadcast rows for a kernel that repeats a shorter side. Returns both, and the common leading shape."""
    if first.shape[:-1] == second.shape[:-1]:
        return first, second, first.shape[:-1]
    shape = broadcast_shape(first.shape[:-1], second.shape[:-1], first_name, second_name)
    size = math.prod(shape) * max(first.shape[-1], second.shape[-1]) * first.itemsize
    machine.require_memory(size, f"Broadcasting to {shape} rows", "Check the shapes, or work in parts.")
    return _repeatable(first, shape), _repeatable(second, shape), shape
