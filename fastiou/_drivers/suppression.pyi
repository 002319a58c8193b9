from typing import Any, TypeAlias

from fastiou._arguments.inputs import Inputs
from fastiou._backends.cython.common import Kind
from fastiou._runtime.types import Array

_Criterion: TypeAlias = tuple[Kind, float]

class Candidates:
    boxes: Array
    """Kernel rows."""
    scores: Array
    classes: Array | None
    order: Array
    """From best to worst, without those under the score threshold."""
    ids: Array | None
    """Dense class numbers, in that order."""
    class_count: int
    floor: float | None
    """The score threshold, in the precision of the scores."""
    def __init__(self, boxes: Array, classes: Array | None, order: Array) -> None: ...
    def suppress(
        self, criterion: _Criterion, most: int = ..., algorithm: str | None = ..., workers: int | None = ...
    ) -> tuple[Array, Array]:
        """The kept indices, and for each rank the rank of the box that took it."""

def read_candidates(
    inputs: Inputs, boxes: object, scores: object, classes: object, score_threshold: object
) -> Candidates: ...
def read_criterion(inputs: Inputs, kind: object, threshold: float, beta: float = ...) -> _Criterion: ...
def read_cap(name: str, cap: int | None) -> int: ...

# These take the public arguments by position, after the type of their result: a small call would notice keywords.
def nms(*arguments: object) -> Any: ...
def nms_groups(record: type, *arguments: object) -> Any: ...
def merge_boxes(record: type, *arguments: object) -> Any: ...
