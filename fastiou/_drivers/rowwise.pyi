from typing import Any

from fastiou._arguments.inputs import Inputs
from fastiou._formulas.coders import Coder
from fastiou._formulas.shapes.description import Format
from fastiou._runtime.types import Array

def mapped(
    key: tuple[str, ...],
    rows: Array,
    settings: tuple[float, ...] = (),
    references: Array | None = None,
    out: Array | None = None,
) -> Array:
    """Run a generated loop over contiguous float rows."""

def converted(rows: Array, source: Format, destination: Format) -> Array:
    """The same array, if the formats are the same."""

def convert(boxes: object, source: object, destination: Format) -> Any: ...
def area(boxes: object, fmt: str, inverted: str) -> Any: ...
def areas(inputs: Inputs, admitted: object) -> Array:
    """Where the format has sizes, their product as they were given."""

def areas_of_kernel_rows(rows: Array) -> Array: ...
def plain_boxes(inputs: Inputs, admitted: object, name: str) -> Array:
    """Checked, in their shape's first format."""

def plain_predictions(inputs: Inputs, admitted: object) -> Array:
    """Unchecked, in their shape's first format."""

def in_call_format(inputs: Inputs, plain: Array) -> Array: ...
def chosen_boxes(inputs: Inputs, admitted: object, rows: Array, chosen: Array) -> Array:
    """Some of the admitted boxes, whose kernel rows are `rows`, clamped and in the call's format."""

def usable_predictions(inputs: Inputs, admitted: object, rows: Array, were_clamped: bool) -> Array | None:
    """Which predictions would pass the checks, or None if all would."""

def coded(coder: Coder, rows: Array, references: Array, settings: tuple[float, ...], names: tuple[str, str]) -> Array:
    """Boxes are in their shape's first format."""
