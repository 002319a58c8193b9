"""Association for trackers."""

from typing import Any, Generic, NamedTuple

import numpy as np

from fastiou import _columns, _machine, _sparse, _tensors, _threads
from fastiou._inputs import Inputs
from fastiou._options import KINDS, choose, overlap_threshold
from fastiou._types import Array, Data, Out

_DENSE_CELLS = 4_000_000  # a larger component that is mostly empty goes to the sparse solver


class Matches(NamedTuple, Generic[Out]):
    """A one-to-one matching. All are int64 and ascending."""

    pairs: Out
    """(K, 2): an index into the first set, and one into the second."""
    unmatched_a: Out
    unmatched_b: Out


def _solve(rows: Array, cols: Array, gains: Array, height: int, width: int) -> tuple[Array, Array]:
    """The partial matching with the largest total gain, of one component."""
    if height * width <= max(_DENSE_CELLS, 8 * len(gains)):
        _machine.require_memory(16 * height * width, "Matching one crowd of boxes", "Raise the threshold.")
        matrix = np.zeros((height, width))
        matrix[rows, cols] = gains
        rows, cols = _threads.load("scipy.optimize").linear_sum_assignment(matrix, True)
        real_pairs = matrix[rows, cols] > 0
    else:
        # This solver matches every row, so each gets a column of its own that gains nothing. Its costs
        # must not be 0, and whole numbers keep its price updates from getting lost in rounding.
        costs = 1 + np.rint(np.concatenate([1 - gains / gains.max(), np.ones(height)]) * 2.0**36)
        own = np.arange(height)
        places = np.int32(np.concatenate([rows, own])), np.int32(np.concatenate([cols, width + own]))
        graph = _threads.load("scipy.sparse").csr_array((costs, places))
        rows, cols = _threads.load("scipy.sparse.csgraph").min_weight_full_bipartite_matching(graph)
        real_pairs = cols < width
    return rows[real_pairs], cols[real_pairs]


def _best_partners(kernels: Any, rows: Array, cols: Array, gains: Array, height: int, width: int) -> Array:
    partners, components = kernels.settle_components(rows, cols, gains, height, width)
    if components:
        row_places, col_places = np.full(height, -1, np.int64), np.full(width, -1, np.int64)
        for edges in components:
            own_rows, edge_rows = kernels.renumber_edges(rows, edges, row_places)
            own_cols, edge_cols = kernels.renumber_edges(cols, edges, col_places)
            chosen_rows, chosen_cols = _solve(edge_rows, edge_cols, gains[edges], len(own_rows), len(own_cols))
            partners[own_rows[chosen_rows]] = own_cols[chosen_cols]
    return partners


@_tensors.untraced
def match_boxes(
    boxes_a: Data[Out],
    boxes_b: Data[Out],
    kind: str = "iou",
    *,
    threshold: float = 0.3,
    classes_a: Data[Out] | None = None,
    classes_b: Data[Out] | None = None,
    scores_b: Data[Out] | None = None,
    fmt: str = "xyxy",
    inverted: str = "raise",
) -> Matches[Out]:
    """Pair a tracker's predictions `boxes_a` with detections `boxes_b`, maximising Σ(overlap − threshold).

    That is `lap.lapjv` on 1 − overlap with `cost_limit=1 - threshold`. A prediction that is inverted or not
    finite stays unmatched. Tensors from any device are copied to the CPU and back, detached.

    Args:
        threshold: Only overlaps above it can be paired.
        classes_a, classes_b: Given together, they keep boxes of different classes apart.
        scores_b: The detections' scores, by which the overlaps are multiplied first, as in ByteTrack.
            A negative overlap is left alone, because a low score would raise it.

    >>> fastiou.match_boxes([[0, 0, 10, 10], [50, 50, 60, 60]], [[1, 0, 11, 10]])
    Matches(pairs=array([[0, 0]]), unmatched_a=array([1]), unmatched_b=array([], dtype=int64))
    """
    inputs, chosen = Inputs(fmt, inverted), choose("kind", kind, KINDS)
    threshold = overlap_threshold("threshold", threshold, chosen)
    if (classes_a is None) != (classes_b is None):
        raise ValueError("give both classes_a and classes_b, or neither")
    tracks = inputs.one_set(inputs.admit(boxes_a, "boxes_a"), "boxes_a")
    (b,), a, kernels = inputs.box_sets(boxes_b=boxes_b), inputs.unchecked_corners(tracks), inputs.kernels
    height, width, usable = len(a), len(b), kernels.usable_rows(a)
    a = a if usable is None else a[usable]

    floor = threshold if scores_b is None else 0.0 if threshold >= 0 else -np.inf
    indexes = _sparse.index_for(kernels, chosen, a, width), _sparse.index_for(kernels, chosen, b, len(a))
    rows, cols, values = _sparse.find_pairs(kernels, chosen, *indexes, floor)
    rows = rows if usable is None else np.flatnonzero(usable)[rows]
    if scores_b is not None:
        scores = _columns.non_negative(inputs, scores_b, "scores_b", width, "boxes_b")
        values = np.where(values > 0, values * scores[cols], values).astype(values.dtype)
    gains = values.astype(np.float64) - float(values.dtype.type(threshold))
    if classes_a is not None:
        ids_a = _columns.class_ids(inputs, classes_a, "classes_a", height, "boxes_a")
        gains[ids_a[rows] != _columns.class_ids(inputs, classes_b, "classes_b", width, "boxes_b")[cols]] = 0
    if scores_b is not None or classes_a is not None:
        allowed = gains > 0
        rows, cols, gains = rows[allowed], cols[allowed], gains[allowed]
    partners = _best_partners(kernels, rows, cols, gains, height, width)
    return inputs.outputs(Matches, *kernels.pairs_and_leftovers(partners, width))
