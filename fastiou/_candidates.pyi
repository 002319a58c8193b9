from typing import Any, TypeAlias

from fastiou._inputs import Inputs
from fastiou._records import Kind
from fastiou._types import Array

_Criterion: TypeAlias = tuple[Kind, float, float]

class Candidates:
    corners: Array
    scores: Array
    classes: Array | None
    order: Array
    ids: Array | None
    class_count: int
    floor: float | None
    def __init__(self, kernels: Any, corners: Array, classes: Array | None, order: Array) -> None: ...
    def suppress(self, criterion: _Criterion, most: int = ..., algorithm: str | None = ...) -> tuple[Array, Array]: ...

def read_candidates(
    inputs: Inputs, boxes: object, scores: object, classes: object, score_threshold: object
) -> Candidates: ...
def read_criterion(kind: str, threshold: float, beta: float = ...) -> _Criterion: ...
def read_cap(name: str, cap: int | None) -> int: ...
def nms(*public_arguments: object) -> Any: ...
