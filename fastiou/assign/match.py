"""The result of an assigner."""

from typing import Any, Generic, NamedTuple

import numpy as np

from fastiou._arguments.inputs import Inputs
from fastiou._drivers import rowwise
from fastiou._runtime.types import Array, Out

BACKGROUND = -1
"""In `Match.gt_index` and `Targets.labels`: a negative example."""
IGNORED = -2
"""In `Match.gt_index` and `Targets.labels`: an anchor to leave out of the loss."""


class Match(NamedTuple, Generic[Out]):
    """Which gt each anchor or point is to predict."""

    gt_index: Out
    """(N,) int64: a gt's index, `BACKGROUND` or `IGNORED`."""
    overlap: Out
    """(N,) From `match_anchors`, each anchor's best overlap. From the others, a positive's with its gt, or 0."""
    unmatched_gt: Out
    """int64, ascending: the gts that have no positive anchor. It does not say how well the others are covered."""


class GroundTruth:
    """The gts that have area. Kernels see only those, so no rule can match any other, padding included."""

    def __init__(self, rows: Array) -> None:
        rows = rows.copy()  # kernels read a gt more than once, and must find the same box
        areas = rowwise.areas_of_kernel_rows(rows)
        self.count = len(rows)
        self.indices: Array | None = None if areas.all() else np.flatnonzero(areas)
        self.rows: Array = rows if self.indices is None else rows[self.indices]

    def unmatched(self, matched: Array) -> Array:
        """Given the caller's indices of matched gts, with repeats."""
        return np.flatnonzero(np.bincount(matched, minlength=self.count) == 0)

    def result(self, inputs: Inputs, gt_index: Array, overlap: Array, *more: Array, record: Any = Match) -> Any:
        """Turn a kernel's gt indices into the caller's."""
        positives = np.flatnonzero(gt_index >= 0)
        if self.indices is not None:
            gt_index[positives] = self.indices[gt_index[positives]]
        return inputs.outputs(record, gt_index, overlap, self.unmatched(gt_index[positives]), *more)


def read_gt_index(inputs: Inputs, match: Any) -> Array:
    if not hasattr(match, "gt_index") or not hasattr(match, "overlap"):
        raise TypeError(f"match must be the Match that an assigner returned; got {type(match).__name__}")
    gt_index = inputs.array(match.gt_index, "match.gt_index")
    if gt_index.ndim != 1 or gt_index.dtype.kind != "i":
        raise ValueError(f"match.gt_index must be signed integers (N,); got {gt_index.dtype} {gt_index.shape}")
    return gt_index
