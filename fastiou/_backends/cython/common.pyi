from typing import Any

from fastiou._formulas.measure import Measure
from fastiou._formulas.shapes.description import Shape
from fastiou._runtime.types import Array

SIZES: dict[str, int]

class Kind:
    """A measure on a shape, with its constant: what a call's `kind` and `fmt` come to."""

    measure: Measure
    shape: Shape
    constant: float
    code: int
    """Its place in the kernels' table."""
    cost: int
    """The time of a pair, where an upright IoU takes 2."""
    reads_aspect: bool
    zero_when_apart: bool
    meets_if_positive: bool
    is_symmetric: bool
    """To the bit."""
    def __init__(
        self,
        measure: Measure,
        shape: Shape,
        constant: float,
        *,
        code: int,
        cost: int,
        reads_aspect: bool,
        is_symmetric: bool,
    ) -> None: ...

class Loop:
    """A generated loop, and the widths of its rows. A result of width 0 is one number, with no axis."""

    width: int
    reference_width: int
    result_width: int
    cost: int
    """The time of a row, in the units of `Kind.cost`."""

class Reader:
    """The loops from one format to kernel rows, for each way to treat an inverted box."""

    limit: float
    faults: Loop | None
    def __init__(
        self,
        *,
        keeping: Loop,
        clamping: Loop,
        ordering: Loop,
        faults: Loop | None,
        pullback: Loop,
        area: Loop,
        kinds: dict[str, Kind],
        is_corners: bool,
        has_sizes: bool,
        limit: float,
    ) -> None: ...

class Unread:
    """The caller's rows, which a kernel checks and converts as it goes. Only the Cython jobs below may hold them."""

    rows: Array
    reader: Reader

class MatrixJob:
    kind: Kind
    mirrored: bool
    """The columns are the measure's first argument."""
    rows: Array
    columns: Array
    row_sets: Array | None
    """For each matrix of a batch, which set of `rows` it uses."""
    column_sets: Array | None
    band: int
    """The rows in a unit."""
    out: Array
    """C-contiguous (matrices, rows, columns)."""

class PairedJob:
    """A side shorter than `out` repeats. Numba's units are pairs."""

    kind: Kind
    boxes_a: Array
    boxes_b: Array
    out: Array

class BestJob:
    kind: Kind
    by_rows: bool
    """The vectors run along `others`, and not along `boxes`."""
    boxes: Array
    index: Any
    """Of `boxes`, or None."""
    others: Array
    partners: Array
    values: Array

def ranking(scores: Array, threshold: float | None) -> Array | int:
    """The indices of the contiguous float scores above the threshold, best first. For a bad score, its index."""

def dense_ids(classes: Array) -> tuple[Array, int]:
    """Renumber int64 classes into a range not much longer than their count. Returns (ids, range)."""

def grouped(order: Array, groups: Array, group_count: int) -> Array:
    """Rearrange a permutation by `groups[item]`, keeping its order within each group."""

def precision_curves(
    *, starts: Array, slots: Array, counts: Array, gt_index: Array, gt_ignored: Array, totals: Array, points: Array
) -> tuple[Array, Array, Array]:
    """By class and threshold: the precision at each recall in `points`, the area under the curve, and the hits.

    Detections lie by class from `starts`, best first. Each has its row of `gt_index` (or -1) in `slots`, and in
    `counts` whether it is a false positive if it takes no gt. `totals` has each class's gts that are not ignored.
    """

def sorted_by(keys: Array, key_count: int, others: Array, values: Array, /) -> tuple[Array, Array, Array]:
    """One stable counting sort of the three arrays by the first."""

def best_assignment(starts: Array, columns: Array, gains: Array, width: int, /) -> Array: ...
def pairs_and_leftovers(partners: Array, col_total: int, /) -> tuple[Array, Array, Array]: ...
def helper_count() -> int:
    """The helper threads that are alive."""
