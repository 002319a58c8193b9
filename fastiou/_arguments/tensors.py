"""The arguments of a call that stays on tensors. Values are checked only where reading them stalls nothing."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from fastiou._arguments import messages, precision
from fastiou._arguments.inputs import CheckedBoxes, Inputs
from fastiou._arguments.named_fields import check_format_tag, field_order
from fastiou._arguments.options import CLAMPS, choose, number, read_format, row_shape
from fastiou._formulas.primitives import Row
from fastiou._formulas.shapes import PLAIN_FORMATS
from fastiou._formulas.shapes.description import Format, Inverted
from fastiou._runtime import machine, torch_state

# Besides what autograd saves, a pass holds about this many arrays at once.
_PASSING_ARRAYS = 7


def row_of(rows: Tensor) -> Row:
    return rows.unbind(-1)


def joined(row: Row) -> Tensor:
    return torch.stack(torch.broadcast_tensors(*row), -1)


def _has_own_dtype(value: Any) -> bool:
    return len(torch_state.tensors_among(value)) > 0 or torch_state.has_own_dtype(value)


class TensorInputs:
    """Like `Inputs`: admit every argument, which settles the working dtype, and then read them."""

    def __init__(self, *values: Any, fmt: str = "xyxy", inverted: str = "raise") -> None:
        self.fmt = read_format("fmt", fmt)
        self.clamp = choose("inverted", inverted, CLAMPS)
        self.options = fmt, inverted
        tensors = torch_state.tensors_among(*values)
        self.opaque = torch_state.is_opaque(tensors)
        self.device = ([tensor for tensor in tensors if not tensor.is_cpu] or tensors)[0].device
        self.widest = torch.float32 if torch_state.lacks_float64(self.device) else torch.float64
        self.say = precision.NO_SAY
        self.ours: list[Tensor] = []  # the CPU tensors made here, which nobody else can write to

    @property
    def dtype(self) -> torch.dtype:
        return torch.float32 if precision.is_single(self.say) else self.widest

    def _stacked(self, value: Any, name: str, layout: Any) -> Tensor:
        """A nested list that holds tensors, as one tensor that keeps their gradients."""
        if layout is not None and hasattr(value, "_fields"):
            value = [value[place] for place in field_order(list(value._fields), name, layout)]
        parts = [self.tensor(part, name, layout) for part in value]
        if any(part.shape != parts[0].shape for part in parts):
            raise ValueError(messages.ragged(name))
        # Plain numbers follow the tensors.
        floats = [
            part.dtype
            for part, given in zip(parts, value, strict=True)
            if part.is_floating_point() and _has_own_dtype(given)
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
        elif torch_state.tensors_among(value):
            tensor = self._stacked(value, name, layout)
        elif isinstance(value, (int, float, torch.SymInt, torch.SymFloat)):
            tensor = torch.ones((), dtype=self.widest, device=self.device).mul(value)
        elif torch_state.is_compiling() and not isinstance(value, CheckedBoxes):
            tensor = torch.as_tensor(np.asarray(value))
        else:
            array = value._boxes if isinstance(value, CheckedBoxes) else Inputs().array(value, name, layout)
            if torch_state.is_compiling():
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
        if torch_state.is_compiling() and isinstance(value, (int, float)):
            return value  # a check would fix a dynamic size to its first value
        if torch_state.is_compiling() or torch_state.needs_torch(value):
            tensor = self.tensor(value, name)
            if tensor.ndim > 0:
                raise TypeError(f"{name} must be a number; got shape {tuple(tensor.shape)}")
            if not torch_state.is_opaque([tensor]):
                check(name, tensor, *limits)
            return self.placed(tensor)
        return check(name, value, *limits)

    def admit(self, value: Any, name: str) -> Tensor:
        """Boxes in the call's format."""
        if isinstance(value, CheckedBoxes) and value._shape is not self.fmt.shape:
            raise ValueError(messages.other_shape(name, value._shape, self.fmt))
        tensor = self.admit_rows(value, name, self.fmt.width, self.fmt)
        follows = not (tensor.is_floating_point() and _has_own_dtype(value))
        if follows and not torch_state.is_compiling():
            self._protect_from_float32(value, tensor, name)
        return tensor

    def _protect_from_float32(self, value: Any, tensor: Tensor, name: str) -> None:
        held = torch_state.tensors_among(value)
        if isinstance(value, CheckedBoxes) or (held and torch_state.is_opaque(held)):
            return
        rows = Inputs(*self.options).admit(value, name)
        if (row := precision.first_distorted_by_float32(rows, self.fmt)) is not None:
            if self.widest != torch.float64:
                remedy = f"The {self.device.type} device has no float64, so subtract an origin first."
                raise ValueError(messages.distorted(name, rows, row, "float32", remedy))
            self.say = precision.DOUBLE

    def admit_rows(self, value: Any, name: str, width: int, layout: Any = None) -> Tensor:
        tensor = self.tensor(value, name, layout)
        if tensor.dtype == torch.bool:
            raise TypeError(messages.booleans(name))
        if tensor.is_floating_point() and _has_own_dtype(value):
            self.say = max(self.say, precision.say_of(tensor.dtype.itemsize > 4, tensor.numel() == 0))
        if width == 0 or (tensor.ndim > 1 and tensor.shape[-1] == width):
            return tensor
        return tensor.reshape(row_shape(tuple(tensor.shape), width, name, layout))

    def format_of(self, given: Any) -> Format:
        return PLAIN_FORMATS[self.fmt.shape.name] if isinstance(given, CheckedBoxes) else self.fmt

    def checked(self, given: Any, tensor: Tensor, name: str) -> Tensor:
        """Admitted boxes, placed, and checked where they can be."""
        rows = self.placed(tensor)
        if not self.opaque and not isinstance(given, CheckedBoxes):
            on_cpu = Inputs(*self.options)
            on_cpu.checked(on_cpu.admit(rows, name), name)
        return rows

    @property
    def inverted(self) -> Inverted:
        """For boxes that went through `checked`. Where they could not be, an inverted side counts as 0."""
        return Inverted.CLAMP if self.opaque or self.clamp else Inverted.KEEP

    def require_memory(self, shape: tuple[int, ...], saved_arrays: Callable[[], int]) -> None:
        """Refuse a result of this shape whose forward and backward passes would not fit."""
        if not self.opaque and (size := math.prod(shape) * self.dtype.itemsize) > machine.ALWAYS_FITS // 32:
            machine.require_memory(
                size * (saved_arrays() + _PASSING_ARRAYS),
                f"A result of {math.prod(shape):,} values with gradients",
                "best_match and overlapping_pairs need no matrix, and paired gives the chosen pairs gradients.",
            )

    def check(self, check: Callable[..., object], tensor: Tensor, name: str) -> None:
        """Apply one of the checks of arrays, where the values can be read."""
        if not self.opaque:
            on_cpu = Inputs()
            check(on_cpu, on_cpu.array(tensor, name), name)
