"""The result of an assigner."""

from typing import Any, Generic, NamedTuple

from fastiou._arguments.inputs import Inputs
from fastiou._runtime.types import Array, Out

BACKGROUND = -1
"""In `Match.gt_index` and `Targets.labels`: a negative example."""
IGNORED = -2
"""In `Match.gt_index` and `Targets.labels`: an anchor to leave out of the loss."""


class Match(NamedTuple, Generic[Out]):
    """Which gt each anchor or point is to predict. For a batch, `gt_index` and `overlap` are (B, N)."""

    gt_index: Out
    """(N,) int64: a gt's index, `BACKGROUND` or `IGNORED`."""
    overlap: Out
    """(N,) From `match_anchors`, each anchor's best overlap. From the others, a positive's with its gt, or 0."""
    unmatched_gt: Out
    """int64, ascending: the gts that have no positive anchor. It does not say how well the others are covered.
    For a batch it is (K, 2): the image and the gt."""


def gt_index_of(match: Any) -> Any:
    """Of an assigner's result, of a list with one for each image, or of a bare `gt_index`."""
    if isinstance(match, list) and match and hasattr(match[0], "gt_index"):
        return list(map(gt_index_of, match))
    return getattr(match, "gt_index", match)


def read_gt_index(inputs: Inputs, gt_index: Any) -> Array:
    """(N,), or (B, N) for a batch."""
    gt_index = inputs.array(gt_index, "match.gt_index")
    if gt_index.ndim not in (1, 2) or gt_index.dtype.kind != "i":
        raise ValueError(
            "match must be a Match or its gt_index, signed integers (N,) or (B, N); "
            f"got {gt_index.dtype} {gt_index.shape}"
        )
    return gt_index
