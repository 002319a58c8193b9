"""The door for arguments that stay tensors. Values are checked only where reading them stalls nothing."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from fastiou import _machine, _messages, _tensors
from fastiou._inputs import Inputs, Prepared
from fastiou._options import CLAMPS, FORMATS, XYXY, choose
from fastiou._records import Format, Row
from fastiou._torch.primitives import codings

_TEMPORARIES = 12  # autograd keeps about this many arrays for IoU, and more for the other kinds


def _stacked(value: Any, name: str, example: Tensor) -> Tensor:
    """A nested list that holds tensors, as one tensor that keeps their gradients."""
    if isinstance(value, Tensor):
        return value
    if not _tensors.tensors_among(value):  # plain numbers follow the tensors
        plain = example.dtype if example.dtype == torch.float32 else torch.float64
        return torch.as_tensor(value, dtype=None if _tensors.has_own_dtype(value) else plain, device=example.device)
    parts = [_stacked(part, name, example) for part in value]
    if any(part.shape != parts[0].shape for part in parts):
        raise ValueError(_messages.ragged(name))
    return torch.stack(parts)


def row_of(rows: Tensor) -> Row:
    return Row(*rows.unbind(-1))


def joined(row: Row) -> Tensor:
    return torch.stack(torch.broadcast_tensors(*row), -1)


class TensorInputs:
    """Like `Inputs`: admit every argument, which settles the working dtype, and then read them."""

    def __init__(self, *values: Any, fmt: str = "xyxy", inverted: str = "raise") -> None:
        self.fmt: Format = choose("fmt", fmt, FORMATS)
        self.clamp = choose("inverted", inverted, CLAMPS)
        self.options = fmt, inverted
        tensors = _tensors.tensors_among(*values)
        self.opaque = _tensors.is_opaque(tensors)
        self.device = ([tensor for tensor in tensors if not tensor.is_cpu] or tensors)[0].device
        self.widths: list[tuple[bool, int]] = []  # (not empty, bytes) of each argument that has a float dtype

    @property
    def dtype(self) -> torch.dtype:
        widths = [width for filled, width in self.widths if filled] or [width for _, width in self.widths] or [8]
        return torch.float32 if max(widths) <= 4 else torch.float64

    def tensor(self, value: Any, name: str) -> Tensor:
        """Any array-like as a tensor. `placed` then gives it the working device and dtype."""
        held = [value] if isinstance(value, Tensor) else _tensors.tensors_among(value)
        if held:
            tensor = _stacked(value, name, held[0])
        elif isinstance(value, (int, float)):
            tensor = torch.full((), value, dtype=self.dtype, device=self.device)
        elif isinstance(value, Prepared):
            tensor = torch.from_numpy(value._boxes.copy())
        elif torch.compiler.is_compiling():
            tensor = torch.as_tensor(np.asarray(value))
        else:
            array = Inputs().array(value, name)
            tensor = torch.from_numpy(array.astype(f"{array.dtype.kind}{min(array.itemsize, 8)}", order="C"))
        if tensor.is_complex():
            raise TypeError(f"{name} must hold real numbers; got dtype {tensor.dtype}")
        return tensor

    def placed(self, tensor: Tensor, dtype: torch.dtype | None = None) -> Tensor:
        dtype = dtype or self.dtype
        if tensor.dtype == dtype and tensor.device == self.device:
            return tensor
        return tensor.to(self.device, dtype, non_blocking=tensor.is_cpu)

    def admit(self, value: Any, name: str, width: int = 4) -> Tensor:
        tensor = self.tensor(value, name)
        if tensor.dtype == torch.bool:
            raise TypeError(_messages.booleans(name))
        if tensor.is_floating_point() and (_tensors.has_own_dtype(value) or _tensors.tensors_among(value)):
            self.widths.append((tensor.numel() > 0, tensor.dtype.itemsize))
        if width == 0 or (tensor.ndim > 1 and tensor.shape[-1] == width):
            return tensor
        if tuple(tensor.shape) in ((width,), (0,), (0, 0)):
            return tensor.reshape(min(tensor.numel(), 1), width)
        raise ValueError(_messages.wrong_width(name, tuple(tensor.shape), width))

    def format_of(self, given: Any) -> Format:
        return XYXY if isinstance(given, Prepared) else self.fmt

    def unchecked_corners(self, given: Any, tensor: Tensor) -> Row:
        return codings.to_corners(self.format_of(given), row_of(self.placed(tensor)))

    def corners(self, given: Any, tensor: Tensor, name: str) -> Row:
        """Checked where they can be. Where not, an inverted side counts as 0."""
        rows = self.placed(tensor)
        if not self.opaque and not isinstance(given, Prepared):
            door = Inputs(*self.options)
            door.corners(door.admit(rows, name), name)
        read = codings.to_clamped_corners if self.opaque or self.clamp else codings.to_corners
        return read(self.format_of(given), row_of(rows))

    def broadcast(self, first: Any, second: Any, first_name: str, second_name: str, times: int = 1) -> tuple[int, ...]:
        """The common leading shape, each place of which is to give `times` results."""
        if first == second and times == 1:
            return tuple(first)
        for m, n in zip(first[::-1], second[::-1], strict=False):
            if m != n and m != 1 and n != 1:
                raise ValueError(_messages.no_broadcast(first_name, tuple(first), second_name, tuple(second)))
        shape = tuple(torch.broadcast_shapes(first, second))
        if not self.opaque:
            count = math.prod(shape) * times
            _machine.require_memory(
                count * self.dtype.itemsize * _TEMPORARIES,
                f"A result of {count:,} values with gradients",
                "best_match and overlapping_pairs need no matrix, and paired gives the chosen pairs gradients.",
            )
        return shape

    def check(self, check: Callable[..., object], tensor: Tensor, name: str) -> None:
        """Apply one of the NumPy door's checks, where the values can be read."""
        if not self.opaque:
            door = Inputs()
            check(door, door.array(tensor, name), name)
