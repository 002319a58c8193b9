"""Overlaps between boxes: the matrix, aligned pairs, the best partner, and sparse pairs.

| `kind` | value | range |
|---|---|---|
| `iou` | intersection / union | [0, 1] |
| `giou` | IoU − the share of the enclosing box that neither box covers | [−1, 1] |
| `diou` | IoU − (distance of the centres / diagonal of the enclosing box)² | [−1, 1] |
| `ciou` | DIoU − a penalty on differing aspect ratios | [−1.5, 1] |
| `eiou` | DIoU − penalties on differing widths and heights | [−3, 1] |
| `siou` | IoU − penalties on distance, its direction, and shape | [−1.03, 1] |
| `NWD(scale)` | a Gaussian distance that is above 0 for boxes that are apart | [0, 1] |
| `probiou` | the closeness of two rotated boxes as Gaussians | [0, 1] |
| `ioa` | intersection / area of the box from `boxes_a` | [0, 1] |
| `ios` | intersection / the smaller area | [0, 1] |
"""

from functools import partial
from typing import Any, Generic, NamedTuple

from numpy import ndarray

from fastiou._arguments.inputs import CheckedBoxes, Inputs
from fastiou._arguments.options import KindLike, MeasureWithConstant, number, uses_triton
from fastiou._backends.cython import common
from fastiou._drivers import dense, sparse, torch_drivers, triton_drivers
from fastiou._runtime import torch_state
from fastiou._runtime.types import Data, Out

# A small call would notice a look-up, or a comparison of strings. Literals are interned.
_compiled_pairwise, _compiled_best_match, _AUTO = dense.pairwise, dense.best_match, "auto"


class NWD(MeasureWithConstant):
    """The normalised Wasserstein distance, exp(−√(ρ² + (Δw² + Δh²) / 4) / scale), to pass as a `kind`.

    It suits tiny boxes, whose IoU jumps with each pixel. `scale` is a length in the boxes' unit, such as their
    mean size. Its authors use 12.8 pixels.

    >>> fastiou.pairwise([[0, 0, 10, 6]], [[4, 2, 12, 12]], fastiou.NWD(12.8)).round(4)
    array([[0.6519]])
    """

    def __init__(self, scale: float) -> None:
        super().__init__("nwd", scale)

    @property
    def scale(self) -> float:
        return self._constant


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
    kind: KindLike = "iou",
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
        kind: `iou`, `giou`, `diou`, `ciou`, `eiou`, `siou`, `NWD(scale)`, `probiou`, `ioa` or `ios`.
        fmt: `xyxy`, `xywh`, `cxcywh`, `yxyx` or `xyxy_inclusive`, or a format of another shape, such as `cxcywh_rad`,
            whose rows are then as wide as it needs. The manual's conventions list them.
        inverted: `raise` for a negative width or height, or `clamp` it to 0.
        order: With `A`, a tall and narrow result is a transposed view, which is faster to fill.
            With `C` the result is always C-contiguous. The values are the same.
        out: An array or CPU tensor of the result's shape and dtype, to fill and return.
        backend: `auto` (Cython, or torch for devices and some gradients), `cython`, `numba`, or `triton` on a GPU.
        workers: The number of threads, −1 for every core, or None to use threads only where they pay.

    >>> fastiou.pairwise([[0, 0, 4, 4]], [[0, 0, 4, 2], [2, 0, 6, 4]]).round(3)
    array([[0.5  , 0.333]])
    """
    if backend is not _AUTO and uses_triton(backend):
        return triton_drivers().pairwise(boxes_a, boxes_b, kind, fmt, inverted, order, out, workers)
    if type(boxes_a) is type(boxes_b) is ndarray or not torch_state.needs_torch(boxes_a, boxes_b):
        return _compiled_pairwise(boxes_a, boxes_b, kind, fmt, inverted, order, out, backend, workers)
    return torch_drivers().pairwise(boxes_a, boxes_b, kind, fmt, inverted, order, out, backend, workers)


def paired(
    boxes_a: Data[Out],
    boxes_b: Data[Out],
    kind: KindLike = "iou",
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
    if backend is not _AUTO and uses_triton(backend):
        return triton_drivers().paired(boxes_a, boxes_b, kind, fmt, inverted, workers)
    if torch_state.needs_torch(boxes_a, boxes_b):
        return torch_drivers().paired(boxes_a, boxes_b, kind, fmt, inverted, backend, workers)
    return dense.paired(boxes_a, boxes_b, kind, fmt, inverted, backend, workers)


def best_match(
    boxes_a: Data[Out],
    boxes_b: Data[Out],
    kind: KindLike = "iou",
    *,
    fmt: str = "xyxy",
    inverted: str = "raise",
    backend: str = "auto",
    workers: int | None = None,
) -> BestMatch[Out]:
    """The `argmax` and `max` of each row of `pairwise`, in memory that grows with N + M.

    The lowest index wins a tie, so a box that overlaps nothing has index 0 and IoU 0. With no `boxes_b` the
    index is −1 and the value 0. Tensors are detached, and go to the CPU and back unless `backend` is `triton`.

    >>> fastiou.best_match([[0, 0, 4, 4]], [[9, 9, 10, 10], [0, 0, 4, 2]])
    BestMatch(index=array([1]), value=array([0.5]))
    """
    if backend is not _AUTO and uses_triton(backend):
        return BestMatch(*triton_drivers().best_match(boxes_a, boxes_b, kind, fmt, inverted, workers))
    return _compiled_best_match(BestMatch, boxes_a, boxes_b, kind, fmt, inverted, backend, workers)


@torch_state.untraced
def overlapping_pairs(
    boxes_a: Data[Out],
    boxes_b: Data[Out] | None = None,
    kind: KindLike = "iou",
    *,
    threshold: float = 0.0,
    fmt: str = "xyxy",
    inverted: str = "raise",
    workers: int | None = None,
) -> Pairs[Out]:
    """The entries of `pairwise` above `threshold`, found through a spatial index.

    With one set, each pair comes once (row < column) and no box is paired with itself; `ioa`, which is not
    symmetric, gives both directions. Below a threshold of 0 disjoint boxes can pass, so every pair is computed.
    `workers` is as in `pairwise`. Tensors from any device are copied to the CPU and back, detached.

    >>> fastiou.overlapping_pairs([[0, 0, 4, 4], [9, 9, 10, 10], [0, 0, 4, 2]])
    Pairs(rows=array([0]), cols=array([2]), values=array([0.5]))
    """
    inputs = Inputs(fmt, inverted, workers)
    chosen = inputs.kind(kind)
    threshold = number("threshold", threshold, high=1)
    if boxes_b is None:
        a = b = inputs.box_sets(boxes_a=boxes_a)[0]
    else:
        a, b = inputs.box_sets(boxes_a=boxes_a, boxes_b=boxes_b)

    def index_of(given: Any, rows: Any, partners: int) -> Any:
        if isinstance(given, CheckedBoxes):
            return given._index(inputs.dtype)
        return sparse.index_for(chosen, rows, partners, workers=inputs.workers)

    others = None if boxes_b is None else index_of(boxes_b, b, len(a))
    search = partial(
        inputs.kernels.find_pairs,
        kind=chosen,
        boxes=index_of(boxes_a, a, len(b)),
        others=others,
        threshold=threshold,
        workers=inputs.workers,
    )
    advice = "Raise the threshold, or use best_match."
    rows, cols, values = sparse.listed(search, len(a), len(b), sparse.BYTES_PER_PAIR, advice)
    cols, rows, values = common.sorted_by(cols, len(b), rows, values)
    return inputs.outputs(Pairs, *common.sorted_by(rows, len(a), cols, values))
