"""The door for arguments that stay tensors. Values are checked only where reading them stalls nothing."""

import itertools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from fastiou import _machine, _messages, _tensors
from fastiou._inputs import Inputs, Prepared, first_distorted_by_float32
from fastiou._named_fields import check_format_tag, field_order
from fastiou._options import CLAMPS, XYXY, choose, number, read_format
from fastiou._records import Format, Row
from fastiou._torch.primitives import codings

# Besides what autograd saves, a pass holds about this many arrays at once.
_PASSING_ARRAYS = 6


def row_of(rows: Tensor) -> Row:
    return Row(*rows.unbind(-1))


def joined(row: Row) -> Tensor:
    return torch.stack(torch.broadcast_tensors(*row), -1)


class TensorInputs:
    """Like `Inputs`: admit every argument, which settles the working dtype, and then read them."""

    def __init__(self, *values: Any, fmt: str = "xyxy", inverted: str = "raise") -> None:
        self.fmt = read_format("fmt", fmt)
        self.clamp = choose("inverted", inverted, CLAMPS)
        self.options = fmt, inverted
        tensors = _tensors.tensors_among(*values)
        self.opaque = _tensors.is_opaque(tensors)
        self.device = ([tensor for tensor in tensors if not tensor.is_cpu] or tensors)[0].device
        self.widest = torch.float32 if _tensors.lacks_float64(self.device) else torch.float64
        self.widths: list[tuple[bool, int]] = []  # (not empty, bytes) of each argument that has a float dtype
        self.ours: list[Tensor] = []  # the CPU tensors made here, which nobody else can write to

    @property
    def dtype(self) -> torch.dtype:
        widths = [width for filled, width in self.widths if filled] or [width for _, width in self.widths] or [8]
        return torch.float32 if max(widths) <= 4 else self.widest

    def _stacked(self, value: Any, name: str, layout: Any) -> Tensor:
        """A nested list that holds tensors, as one tensor that keeps their gradients."""
        if layout is not None and hasattr(value, "_fields"):
            value = [value[place] for place in field_order(list(value._fields), name, layout)]
        parts = [self.tensor(part, name, layout) for part in value]
        if any(part.shape != parts[0].shape for part in parts):
            raise ValueError(_messages.ragged(name))
        # Plain numbers follow the tensors.
        floats = [
            part.dtype
            for part, given in zip(parts, value, strict=True)
            if part.is_floating_point() and (_tensors.tensors_among(given) or _tensors.has_own_dtype(given))
        ]
        dtype = torch.float32 if floats and torch.float64 not in floats else self.widest
        whole = not any(part.is_floating_point() for part in parts)
        return torch.stack([self.placed(part, part.dtype if whole else dtype) for part in parts])

    def tensor(self, value: Any, name: str, layout: Any = None) -> Tensor:
        """Any array-like as a tensor. `placed` then gives it the working device and dtype."""
        if isinstance(value, Tensor):
            tensor = value
            if type(value) is not Tensor:
                check_format_tag(value, name, layout)
        elif _tensors.tensors_among(value):
            tensor = self._stacked(value, name, layout)
        elif isinstance(value, (int, float, torch.SymInt, torch.SymFloat)):
            tensor = torch.ones((), dtype=self.widest, device=self.device) * value
        elif _tensors.is_compiling() and not isinstance(value, Prepared):
            tensor = torch.as_tensor(np.asarray(value))
        else:
            array = value._boxes if isinstance(value, Prepared) else Inputs().array(value, name, layout)
            if _tensors.is_compiling():
                tensor = torch.from_numpy(array.copy())
            else:
                tensor = torch.from_numpy(array.astype(f"{array.dtype.kind}{min(array.itemsize, 8)}", order="C"))
                self.ours.append(tensor)
        if tensor.is_complex():
            raise TypeError(f"{name} must hold real numbers; got dtype {tensor.dtype}")
        return tensor

    def placed(self, tensor: Tensor, dtype: torch.dtype | None = None) -> Tensor:
        dtype = dtype or self.dtype
        if tensor.device == self.device:
            return tensor if tensor.dtype == dtype else tensor.to(dtype)
        # CUDA stages pageable memory before it returns, so ours may be freed at once. A caller's tensor may be
        # pinned and then reused, and MPS reads the source later.
        unwaited = self.device.type == "cuda" and any(tensor is own for own in self.ours)
        return tensor.to(dtype).to(self.device, non_blocking=unwaited)

    def number(self, name: str, value: Any, *limits: float, check: Callable[..., float] = number) -> Any:
        """A checked number, or a tensor for one that a trace or a gradient follows, or that is on a device."""
        if isinstance(value, (torch.SymInt, torch.SymFloat)):
            return self.placed(self.tensor(value, name))
        if _tensors.is_compiling() and isinstance(value, (int, float)):
            return value  # a check would fix a dynamic size to its first value
        if _tensors.is_compiling() or _tensors.needs_torch(value):
            tensor = self.tensor(value, name)
            if tensor.ndim > 0:
                raise TypeError(f"{name} must be a number; got shape {tuple(tensor.shape)}")
            if not _tensors.is_opaque([tensor]):
                check(name, tensor, *limits)
            return self.placed(tensor)
        return check(name, value, *limits)

    def admit(self, value: Any, name: str) -> Tensor:
        """Boxes in the call's format."""
        tensor = self.admit_rows(value, name, 4, self.fmt)
        follows = not tensor.is_floating_point() or not (_tensors.has_own_dtype(value) or _tensors.tensors_among(value))
        if follows and not _tensors.is_compiling():
            self._protect_from_float32(value, tensor, name)
        return tensor

    def _protect_from_float32(self, value: Any, tensor: Tensor, name: str) -> None:
        held = _tensors.tensors_among(value)
        if isinstance(value, Prepared) or (held and _tensors.is_opaque(held)):
            return
        rows = Inputs(*self.options).admit(value, name)
        if (row := first_distorted_by_float32(rows, self.fmt)) >= 0:
            if self.widest != torch.float64:
                remedy = f"The {self.device.type} device has no float64, so subtract an origin first."
                raise ValueError(_messages.distorted(name, rows, row, "float32", remedy))
            self.widths.append((True, 8))

    def admit_rows(self, value: Any, name: str, width: int, layout: Any = None) -> Tensor:
        tensor = self.tensor(value, name, layout)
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

    def broadcast(self, first: Any, second: Any, first_name: str, second_name: str) -> tuple[int, ...]:
        for m, n in zip(first[::-1], second[::-1], strict=False):
            if m != n and m != 1 and n != 1:
                raise ValueError(_messages.no_broadcast(first_name, tuple(first), second_name, tuple(second)))
        pairs = list(itertools.zip_longest(first[::-1], second[::-1], fillvalue=1))
        return tuple(n if m == 1 else m for m, n in pairs[::-1])

    def require_memory(self, shape: tuple[int, ...], saved_arrays: Callable[[], int]) -> None:
        """Refuse a result of this shape whose forward and backward passes would not fit."""
        if not self.opaque and (size := math.prod(shape) * self.dtype.itemsize) > _machine.ALWAYS_FITS // 32:
            _machine.require_memory(
                size * (saved_arrays() + _PASSING_ARRAYS),
                f"A result of {math.prod(shape):,} values with gradients",
                "best_match and overlapping_pairs need no matrix, and paired gives the chosen pairs gradients.",
            )

    def check(self, check: Callable[..., object], tensor: Tensor, name: str) -> None:
        """Apply one of the NumPy door's checks, where the values can be read."""
        if not self.opaque:
            door = Inputs()
            check(door, door.array(tensor, name), name)
