"""The result of the functions that return boxes."""

from typing import Generic, NamedTuple

from fastiou._runtime.types import Out


class Detections(NamedTuple, Generic[Out]):
    """Final detections, best first."""

    boxes: Out
    """One row each, in the call's `fmt`."""
    scores: Out
    classes: Out
    """int64, and all 0 where no classes were given. Labels that are text come back as a NumPy array of them."""
    indices: Out
    """int64: the input row that each comes from. For a merged or fused box, its best member's."""
