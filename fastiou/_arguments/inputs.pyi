from typing import Any

from fastiou._backends.cython.common import Kind, Reader, Unread
from fastiou._backends.cython.interface import Index, Kernels
from fastiou._formulas.shapes.description import Format, Shape
from fastiou._runtime.types import Array

class CheckedBoxes:
    """Boxes that were checked once."""

    _boxes: Array
    """In their shape's first format."""
    _shape: Shape
    def _kernel_rows(self, dtype: Any) -> Array: ...
    def _index(self, dtype: Any) -> Index: ...

class Inputs:
    """The arrays of one call. Admit all boxes first, which settles the working dtype, and then read them."""

    fmt: Format
    clamp: bool
    device: Any
    """Where the results go, or None if no argument was a tensor."""
    dtype: Any
    kernels: Kernels
    workers: int | None
    """Checked. 1 unless the call allows threads."""
    def __init__(self, fmt: object = ..., inverted: str = ..., workers: object = ...) -> None: ...
    def allow_threads(self, workers: object) -> None: ...
    def kind(self, kind: object) -> Kind: ...
    def format_of(self, boxes: object) -> Format:
        """The call's, unless the boxes took their own."""

    def reader(self, boxes: object = ...) -> Reader: ...
    def note_tensor(self, tensor: Any) -> None:
        """The first tensor that is not on the CPU decides where the results go."""

    def array(self, value: object, name: str, layout: object = ...) -> Array:
        """Any array-like of real numbers or booleans. `layout` is the format or the fields that its names must fit."""

    def admit(self, value: object, name: str) -> Any:
        """Boxes in the call's format, as an array or as `CheckedBoxes`. They have a say in the working dtype."""

    def admit_rows(self, value: object, name: str, width: int, layout: object = ...) -> Array:
        """Rows of `width` numbers (any shape for 0), which have a say in the working dtype."""

    def one_set(self, boxes: Any, name: str) -> Any:
        """Refuse the batch axes that a function for one image cannot take."""

    def checked(self, boxes: Any, name: str) -> Array:
        """Admitted boxes as checked kernel rows: the caller's own memory, if it holds those already."""

    def checked_in_kernel(self, boxes: Any, name: str, stays_in_format: bool = False) -> Array | Unread:
        """Like `checked`, but a long set is left for one kernel to read. `output` then raises for any fault."""

    def unchecked_in_kernel(self, boxes: Any, stays_in_format: bool = False) -> Array | Unread: ...
    def predictions(self, boxes: Any) -> Array:
        """Like `checked`, but negative sides are clamped and nothing is refused."""

    def unchecked(self, boxes: Any) -> Array: ...
    def numbers(self, boxes: Any) -> Array:
        """Admitted rows, C-contiguous in the working dtype, and otherwise as they are."""

    def box_sets(self, **named: object) -> list[Array]:
        """Admit and check the boxes of one image, by argument name."""

    def output(self, array: Any) -> Any:
        """A result as the caller gets it: a tensor on the inputs' device, if there was a tensor."""

    def outputs(self, record: Any, *arrays: Any) -> Any:
        """A named tuple of results."""
