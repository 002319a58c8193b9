"""Association for trackers."""

import math
from functools import partial
from typing import Any, Generic, NamedTuple

import numpy as np

from fastiou._arguments import per_box
from fastiou._arguments.classes import comparable
from fastiou._arguments.inputs import Inputs
from fastiou._arguments.options import KindLike, overlap_threshold, switch
from fastiou._backends.cython import common
from fastiou._drivers import rowwise, sparse
from fastiou._runtime import torch_state
from fastiou._runtime.types import Array, Data, Out


class Matches(NamedTuple, Generic[Out]):
    """A one-to-one matching. All are int64 and ascending."""

    pairs: Out
    """(K, 2): an index into the first set, and one into the second."""
    unmatched_a: Out
    unmatched_b: Out


def _read_bonus(inputs: Inputs, bonus: Any, shape: tuple[int, int], usable: Array | None) -> Array:
    """The rows of the usable predictions. Those of the others may hold anything."""
    table = inputs.array(bonus, "bonus").astype(np.float64)
    if table.shape != shape and not table.size == math.prod(shape) == 0:
        raise ValueError(f"bonus must have shape {shape}, a row for each of boxes_a; got {table.shape}")
    table = table.reshape(shape)
    is_bad = ~(np.abs(table) <= 1e9)
    per_box.refuse("bonus", table, is_bad if usable is None else is_bad & usable[:, None], "be finite and within ±1e9")
    return table if usable is None else table[usable]


def _rows_of(starts: Array) -> Array:
    return np.repeat(np.arange(len(starts) - 1), np.diff(starts))


def _solved(edges: list[Array], bonus: Array | None, width: int) -> Array:
    """Each row's column, or -1."""
    starts, columns, gains = edges
    if bonus is not None:
        rows = _rows_of(starts)
        gains = gains[: len(rows)] + bonus[rows, columns[: len(rows)]]
        useful = np.flatnonzero(gains > 0)
        starts, columns, gains = np.searchsorted(useful, starts), columns[useful], gains[useful]
    return common.best_assignment(starts, columns, gains, width)


@torch_state.untraced
def match_boxes(
    boxes_a: Data[Out],
    boxes_b: Data[Out],
    kind: KindLike = "iou",
    *,
    threshold: float = 0.3,
    classes_a: Data[Out] | None = None,
    classes_b: Data[Out] | None = None,
    scores_b: Data[Out] | None = None,
    bonus: Data[Out] | None = None,
    solve_first: bool = False,
    fmt: str = "xyxy",
    inverted: str = "raise",
) -> Matches[Out]:
    """Pair a tracker's predictions `boxes_a` with detections `boxes_b`, maximising Σ(overlap − threshold).

    That is `lap.lapjv` on 1 − overlap with `cost_limit=1 - threshold`. A prediction that is inverted or not
    finite stays unmatched. Tensors from any device are copied to the CPU and back, detached.

    Args:
        threshold: Only overlaps above it can be paired.
        classes_a, classes_b: Given together, they keep boxes of different classes apart. Numbers or text.
        scores_b: The detections' scores, by which the overlaps are multiplied first, as in ByteTrack.
            A negative overlap is left alone, because a low score would raise it.
        bonus: (N, M), added to each pair's overlap in the sum, but not in the test against the threshold. It is
            OC-SORT's term for direction, or a similarity of appearance.
        solve_first: Pair as many boxes as possible for the largest sum, and only then drop the pairs that fail the
            threshold, as SORT and OC-SORT do. That takes time and memory for N × M pairs.

    >>> fastiou.match_boxes([[0, 0, 10, 10], [50, 50, 60, 60]], [[1, 0, 11, 10]])
    Matches(pairs=array([[0, 0]]), unmatched_a=array([1]), unmatched_b=array([], dtype=int64))
    """
    inputs = Inputs(fmt, inverted)
    chosen = inputs.kind(kind)
    threshold = overlap_threshold("threshold", threshold, chosen.measure)
    if (classes_a is None) != (classes_b is None):
        raise ValueError("give both classes_a and classes_b, or neither")
    tracks = inputs.one_set(inputs.admit(boxes_a, "boxes_a"), "boxes_a")
    (b,), a, kernels = inputs.box_sets(boxes_b=boxes_b), inputs.unchecked(tracks), inputs.kernels
    height, width, usable = len(a), len(b), rowwise.usable_predictions(inputs, tracks, a, were_clamped=False)
    a = a if usable is None else a[usable]

    ids_a = ids_b = None
    class_count = 1
    if classes_a is not None:
        columns = (classes_a, "classes_a", height, "boxes_a"), (classes_b, "classes_b", width, "boxes_b")
        ids, class_count = common.dense_ids(comparable(inputs, *columns)[1])
        ids_a, ids_b = ids[:height] if usable is None else ids[:height][usable], ids[height:]
    scores, floor = None, threshold
    if scores_b is not None:
        scores = per_box.non_negative(inputs, scores_b, "scores_b", width, "boxes_b")
        if threshold > 0 and (highest := scores.max(initial=0)) > 1:
            floor = 0.999 * threshold / highest

    index = sparse.index_for(chosen, b, len(a), ids_b, class_count)
    search = partial(
        kernels.find_edges,
        kind=chosen,
        boxes=a,
        classes=ids_a,
        others=index,
        other_classes=ids_b,
        class_count=class_count,
        scores=scores,
        floor=floor,
        threshold=threshold,
    )
    edges = sparse.listed(search, len(a), width, sparse.BYTES_PER_EDGE, "Raise the threshold.")
    extra = None if bonus is None else _read_bonus(inputs, bonus, (height, width), usable)
    if not switch("solve_first", solve_first):
        partners = _solved(edges, extra, width)
    else:
        everything = partial(search, floor=-math.inf, threshold=chosen.measure.lowest - 1)
        complete = sparse.listed(everything, len(a), width, 3 * sparse.BYTES_PER_EDGE, "Leave solve_first out.")
        # With every gain above 0, the best matching is one of the largest.
        solved = _solved(complete, None if extra is None else extra - extra.min(initial=0), width)
        partners, rows = np.full(len(a), -1), _rows_of(edges[0])
        passing = rows[edges[1][: len(rows)] == solved[rows]]
        partners[passing] = solved[passing]
    if usable is not None:
        partners, found = np.full(height, -1, np.int64), partners
        partners[usable] = found
    return inputs.outputs(Matches, *common.pairs_and_leftovers(partners, width))
