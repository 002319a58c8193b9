from typing import Any

from fastiou._backends.cython.common import Kind
from fastiou._runtime.types import Array

# These three take the public arguments by position: a small call would notice keywords.
def pairwise(
    boxes_a: object,
    boxes_b: object,
    kind: object,
    fmt: str,
    inverted: str,
    order: str,
    out: object,
    backend: str,
    workers: int | None,
    /,
) -> Any: ...
def paired(
    boxes_a: object, boxes_b: object, kind: object, fmt: str, inverted: str, backend: str, workers: int | None, /
) -> Any: ...
def best_match(
    record: type,
    boxes_a: object,
    boxes_b: object,
    kind: object,
    fmt: str,
    inverted: str,
    backend: str,
    workers: int | None,
    /,
) -> Any: ...
def paired_values(kind: Kind, a: Array, b: Array, on_numba: bool = False, workers: int | None = 1) -> Array:
    """Of kernel rows."""

def best_partners(
    kind: Kind, admitted: object, a: Array, b: Array, on_numba: bool = False, workers: int | None = 1
) -> tuple[Array, Array]:
    """(partners, values) for kernel rows `a` against `b`. `admitted` is `a` as it came, which may have an index."""
