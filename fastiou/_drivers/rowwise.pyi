from typing import Any

from fastiou._arguments.inputs import Inputs
from fastiou._backends.cython.common import Unread
from fastiou._formulas.coders import Coder
from fastiou._formulas.shapes.description import Format
from fastiou._runtime.types import Array

def mapped(
    key: tuple[str, ...],
    rows: Array | Unread,
    settings: tuple[float, ...] = (),
    references: Array | Unread | None = None,
    out: Array | None = None,
    workers: int | None = 1,
) -> Array:
    """Run a generated loop over contiguous float rows."""

def converted(rows: Array, source: Format, destination: Format) -> Array:
    """The same array, if the formats are the same."""

def convert(boxes: object, src: str, dst: str) -> Any: ...
def area(boxes: object, fmt: str, inverted: str) -> Any: ...
def areas(inputs: Inputs, admitted: object) -> Array:
    """Where the format has sizes, their product as they were given."""

def areas_of_kernel_rows(rows: Array) -> Array: ...
def plain_boxes(inputs: Inputs, admitted: object, name: str, in_kernel: bool = False) -> Any:
    """Checked, in their shape's first format. With `in_kernel` they may be `Unread`, for `mapped` to read."""

def plain_predictions(inputs: Inputs, admitted: object, in_kernel: bool = False) -> Any:
    """Unchecked, in their shape's first format."""

def in_call_format(inputs: Inputs, plain: Array) -> Array: ...
def chosen_boxes(inputs: Inputs, admitted: object, rows: Array, chosen: Array) -> Array:
    """Some of the admitted boxes, whose kernel rows are `rows`, clamped and in the call's format."""

def usable_predictions(inputs: Inputs, admitted: object, rows: Array, were_clamped: bool) -> Array | None:
    """Which predictions would pass the checks, or None if all would."""

def coded(
    coder: Coder,
    rows: Array | Unread,
    references: Array | Unread,
    settings: tuple[float, ...],
    names: tuple[str, str],
    workers: int | None = 1,
) -> Array:
    """Boxes are in their shape's first format."""
