"""Overlaps between boxes: the matrix, aligned pairs, the best partner, and sparse pairs.

| `kind` | value | range |
|---|---|---|
| `iou` | intersection / union | [0, 1] |
| `giou` | IoU − the share of the enclosing box that neither box covers | [−1, 1] |
| `diou` | IoU − (distance of the centres / diagonal of the enclosing box)² | [−1, 1] |
| `ciou` | DIoU − a penalty on differing aspect ratios | [−1.5, 1] |
| `ioa` | intersection / area of the box from `boxes_a` | [0, 1] |
| `ios` | intersection / the smaller area | [0, 1] |
"""

from functools import partial
from typing import Any, Generic, NamedTuple

from numpy import ndarray

from fastiou import _dense, _sparse, _tensors
from fastiou._inputs import Inputs, Prepared
from fastiou._options import KINDS, choose, number
from fastiou._types import Data, Out

_compiled_pairwise = _dense.pairwise  # a small call would notice the look-up


class BestMatch(NamedTuple, Generic[Out]):
    """For each row of `boxes_a`, its best row of `boxes_b` (int64, −1 if there is none) and their overlap."""

    index: Out  # type: ignore[assignment]
    value: Out


class Pairs(NamedTuple, Generic[Out]):
    """The entries of a sparse matrix, sorted by row and then by column."""

    rows: Out
    cols: Out
    values: Out


def pairwise(
    boxes_a: Data[Out],
    boxes_b: Data[Out],
    kind: str = "iou",
    *,
    fmt: str = "xyxy",
    inverted: str = "raise",
    order: str = "A",
    out: Any = None,
    backend: str = "auto",
    workers: int | None = None,
) -> Out:
    """The overlap of every box in `boxes_a` (..., N, 4) with every box in `boxes_b` (..., M, 4), as (..., N, M).

    Leading axes broadcast. Differentiable in both arguments, with CIoU's α held constant.

    Args:
        kind: `iou`, `giou`, `diou`, `ciou`, `ioa` or `ios`.
        fmt: `xyxy`, `xywh`, `cxcywh`, `yxyx` or `xyxy_inclusive`.
        inverted: `raise` for a negative width or height, or `clamp` it to 0.
        order: With `A`, a tall and narrow result is a transposed view, which is faster to fill.
            With `C` the result is always C-contiguous. The values are the same.
        out: An array or CPU tensor of the result's shape and dtype, to fill and return.
        backend: `auto` (Cython), `cython` or `numba`.
        workers: The number of threads, −1 for every core, or None to use threads only where they pay.

    >>> fastiou.pairwise([[0, 0, 4, 4]], [[0, 0, 4, 2], [2, 0, 6, 4]]).round(3)
    array([[0.5  , 0.333]])
    """
    if type(boxes_a) is type(boxes_b) is ndarray or not _tensors.needs_torch(boxes_a, boxes_b):
        return _compiled_pairwise(boxes_a, boxes_b, kind, fmt, inverted, order, out, backend, workers)
    return _tensors.backend().pairwise(boxes_a, boxes_b, kind, fmt, inverted, order, out, backend, workers)


def paired(
    boxes_a: Data[Out],
    boxes_b: Data[Out],
    kind: str = "iou",
    *,
    fmt: str = "xyxy",
    inverted: str = "raise",
    backend: str = "auto",
    workers: int | None = None,
) -> Out:
    """The overlap of box i with box i. The leading axes of the two (..., 4) arguments broadcast.

    Differentiable, and with the options of `pairwise`.

    >>> fastiou.paired([[0, 0, 4, 4], [0, 0, 1, 1]], [[0, 0, 4, 2], [0, 0, 1, 1]])
    array([0.5, 1. ])
    """
    if _tensors.needs_torch(boxes_a, boxes_b):
        return _tensors.backend().paired(boxes_a, boxes_b, kind, fmt, inverted, backend, workers)
    return _dense.paired(boxes_a, boxes_b, kind, fmt, inverted, backend, workers)


def best_match(
    boxes_a: Data[Out],
    boxes_b: Data[Out],
    kind: str = "iou",
    *,
    fmt: str = "xyxy",
    inverted: str = "raise",
    backend: str = "auto",
    workers: int | None = None,
) -> BestMatch[Out]:
    """The `argmax` and `max` of each row of `pairwise`, in memory that grows with N + M.

    The lowest index wins a tie, so a box that overlaps nothing has index 0 and IoU 0. With no `boxes_b` the
    index is −1 and the value 0. Tensors from any device are copied to the CPU and back, detached.

    >>> fastiou.best_match([[0, 0, 4, 4]], [[9, 9, 10, 10], [0, 0, 4, 2]])
    BestMatch(index=array([1]), value=array([0.5]))
    """
    return _dense.best_match(BestMatch, boxes_a, boxes_b, kind, fmt, inverted, backend, workers)


@_tensors.untraced
def overlapping_pairs(
    boxes_a: Data[Out],
    boxes_b: Data[Out] | None = None,
    kind: str = "iou",
    *,
    threshold: float = 0.0,
    fmt: str = "xyxy",
    inverted: str = "raise",
) -> Pairs[Out]:
    """The entries of `pairwise` above `threshold`, found through a spatial index.

    With one set, each pair comes once (row < column) and no box is paired with itself; `ioa`, which is not
    symmetric, gives both directions. Below a threshold of 0 disjoint boxes can pass, so every pair is computed.
    Tensors from any device are copied to the CPU and back, detached.

    >>> fastiou.overlapping_pairs([[0, 0, 4, 4], [9, 9, 10, 10], [0, 0, 4, 2]])
    Pairs(rows=array([0]), cols=array([2]), values=array([0.5]))
    """
    inputs, chosen = Inputs(fmt, inverted), choose("kind", kind, KINDS)
    threshold = number("threshold", threshold, high=1)
    if boxes_b is None:
        a = b = inputs.box_sets(boxes_a=boxes_a)[0]
    else:
        a, b = inputs.box_sets(boxes_a=boxes_a, boxes_b=boxes_b)
    kernels = inputs.kernels

    def index_of(given: Any, corners: Any, partners: int) -> Any:
        if isinstance(given, Prepared):
            return given._index(inputs.dtype)
        return _sparse.index_for(kernels, chosen, corners, partners)

    boxes = index_of(boxes_a, a, len(b))
    if boxes_b is None:
        others, join = boxes, kernels.Join.ONCE if chosen.mirror == chosen.code else kernels.Join.BOTH_WAYS
    else:
        others, join = index_of(boxes_b, b, len(a)), kernels.Join.ALL
    search = partial(kernels.find_pairs, chosen, boxes, others, threshold, join)
    advice = "Raise the threshold, or use best_match."
    rows, cols, values = _sparse.listed(search, len(a), len(b), _sparse.BYTES_PER_PAIR, advice)
    cols, rows, values = kernels.sorted_by(cols, len(b), rows, values)
    return inputs.outputs(Pairs, *kernels.sorted_by(rows, len(a), cols, values))
