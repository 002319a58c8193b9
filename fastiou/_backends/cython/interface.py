"""What a module built from `kernels.pxi` offers, for mypy. A test holds the two to the same signatures.

Boxes are C-contiguous kernel rows of the module's float width, and indices and classes are int64. `workers` is
a checked option, and `threads` a count.
"""

from typing import Protocol

from fastiou._backends.cython.common import BestJob, Kind, Loop, MatrixJob, PairedJob, Reader, Unread
from fastiou._runtime.types import Array


class Index(Protocol):
    """Boxes in the given order, or rearranged by `order`. `areas` replace the ones that they would have."""

    order: Array | None
    count: int

    def __init__(
        self,
        boxes: Array,
        with_aspect: bool,
        order: Array | None = None,
        areas: Array | None = None,
        workers: int | None = 1,
    ): ...

    def lies_within(self, low: float, high: float, /) -> bool: ...

    def spread(self) -> float:
        """The mean distance around a block's hull: smaller where the order keeps neighbours together."""

    def box_spread(self) -> float:
        """The same for a sample of single boxes, which no order can go below."""


class Scene(Protocol):
    """One image: points, a predicted box and class probabilities for each, and gts that all have area."""

    def __init__(
        self, *, kind: Kind, points: Index, predicted: Array, scores: Array, usable: Array, gts: Array, labels: Array
    ): ...


class SimOTA(Scene, Protocol):
    def assign(
        self, *, strides: Array, radius: float, topk: int, iou_weight: float, background_costs: Array | None
    ) -> Array:
        """`background_costs` are needed where `scores` lacks some classes."""


class TaskAligned(Scene, Protocol):
    def assign(self, *, regions: Array, topk: int, alpha: float, beta: float) -> Array:
        """`regions` are kernel rows: where each gt's points may lie."""


class Kernels(Protocol):
    LOOPS: dict[tuple[str, ...], Loop]
    MEASURE_FACTS: dict[str, tuple[int, int, bool]]
    """By shape and measure: its code, its cost for a pair, and whether it reads the aspect."""

    def read_boxes(self, boxes: Unread, workers: int | None, /) -> Array:
        """The kernel rows. A fault is noted in `boxes`."""

    def first_fault(self, boxes: Unread, /) -> int | None: ...

    def usable_corners(self, corners: Array, /) -> Array | None:
        """Which upright predictions would pass the checks, or None if all would."""

    def exceeds(self, numbers: Array, bound: float, /) -> bool: ...

    def map_rows(
        self,
        loop: Loop,
        rows: Array | Unread,
        references: Array | Unread | None,
        settings: tuple[float, ...],
        out: Array | None,
        workers: int | None,
        /,
    ) -> Array:
        """Rows or references that are fewer than those of `out` repeat."""

    def fill_matrices(self, job: MatrixJob, units: int, threads: int, /) -> None: ...

    def fill_paired(self, job: PairedJob, threads: int, /) -> None: ...

    def fill_best(self, job: BestJob, threads: int, /) -> None: ...

    def box_losses(
        self,
        *,
        kind: Kind,
        gradient: Loop,
        logarithmic: bool,
        pred: Array,
        reader: Reader,
        targets: Array,
        given_targets: Array | None,
        weights: Array | None,
        scale_of_sum: float | None,
        by_pred: bool,
        workers: int | None,
    ) -> tuple[Array, Array | None, Array | None]:
        """The weighted losses, or their sum times a scale, and the gradients by `pred` and by `given_targets`.

        Those two are in the reader's format, and `targets` are kernel rows.
        """

    def matrix_gradient(
        self,
        *,
        kind: Kind,
        gradient: Loop,
        reader: Reader,
        given: Array,
        rows: Array,
        columns: Array,
        weights: Array,
        workers: int | None,
    ) -> Array:
        """Of Σ weights × matrix by `given`, which is `rows` in the reader's format. Weights have any strides."""

    def spatial_order(self, boxes: Array, groups: Array | None = None, group_count: int = 1) -> Array:
        """A permutation that puts each group together, and within it neighbours."""

    def find_pairs(
        self,
        capacity: int,
        most: int,
        /,
        *,
        kind: Kind,
        boxes: Index,
        others: Index | None,
        threshold: float,
        workers: int | None,
    ) -> tuple[int, Array, Array, Array]:
        """(count, rows, cols, values), unsorted. Pairs past `capacity` are only counted, until `most` is passed."""

    def find_edges(
        self,
        capacity: int,
        most: int,
        /,
        *,
        kind: Kind,
        boxes: Array,
        classes: Array | None,
        others: Index,
        other_classes: Array | None,
        class_count: int,
        scores: Array | None,
        floor: float,
        threshold: float,
    ) -> tuple[int, Array, Array, Array]:
        """(count, starts, columns, gains), counted as `find_pairs` does.

        `others` is grouped by class. Only overlaps above `floor` can exceed the threshold once `scores` scales them.
        """

    def point_boxes(self, rows: Array, /) -> Array:
        """Points (N, 2), or the centres of corners (N, 4), as boxes without area, which an `Index` can hold."""

    def give_nearest(self, *, points: Index, gts: Array, wanting: Array, vacant: Array, gt_index: Array) -> None:
        """Give each gt in `wanting`, in turn, the nearest point that is still vacant."""

    def suppress(
        self,
        kind: Kind,
        threshold: float,
        boxes: Array,
        order: Array,
        classes: Array | None,
        class_count: int,
        most: int,
        algorithm: str | None,
        workers: int | None,
    ) -> tuple[Array, Array]:
        """The kept indices, and for each rank the rank that took it (itself if kept), as far as it got.

        Here and below `classes` is by rank. `algorithm` ("scan" or "index") lets tests fix the choice.
        """

    def group_hulls(self, boxes: Array, order: Array, taken_by: Array, groups: int, /) -> Array:
        """The hull of each kept box and those that it took, in the order of the kept boxes."""

    def soft_suppress(
        self,
        *,
        kind: Kind,
        threshold: float,
        boxes: Array,
        order: Array,
        scores: Array,
        classes: Array | None,
        class_count: int,
        gaussian: bool,
        sigma: float,
        floor: float,
        single_precision: bool,
        most: int,
    ) -> tuple[Array, Array]:
        """(indices, scores). Scores are float64 and not negative, and come by rank."""

    def matrix_penalties(
        self, *, kind: Kind, threshold: float, boxes: Array, order: Array, classes: Array | None, class_count: int
    ) -> Array:
        """By rank: the largest u² − m² over the better boxes, where m is such a box's own largest overlap."""

    def fuse(
        self, *, iou: Kind, threshold: float, boxes: Array, weights: Array, classes: Array | None, class_count: int
    ) -> tuple[Array, Array, Array]:
        """For boxes that come best first: each one's cluster, and each cluster's first member and fused box."""

    def candidates(self, class_scores: Array, threshold: float, multi_label: bool, /) -> tuple[Array, Array, Array]:
        """(anchors, classes, scores) above the threshold, ordered by anchor and then by class."""

    def match_thresholds(
        self,
        *,
        kind: Kind,
        iou: Kind,
        anchors: Index,
        gts: Array,
        numbers: Array | None,
        is_matched: Array,
        usable: Array | None,
        positive: float,
        negative: float,
        low_quality: str | None,
        floor: float,
        threads: int,
    ) -> tuple[Array, Array]:
        """(gt_index, overlap) for at least one gt, all with area. Unusable anchors are ignored.

        `numbers` are the caller's indices of the gts. The result holds those, and sets them in `is_matched`.
        """

    def atss(
        self, *, iou: Kind, anchors: Array, centres: Index, level_starts: Array, gts: Array, topk: int, margin: float
    ) -> Array:
        """Each anchor's gt. Every gt has area."""

    def add_query_costs(
        self,
        *,
        giou: Kind,
        costs: Array,
        queries: Array,
        gts: Array,
        x_weight: float,
        y_weight: float,
        giou_weight: float,
    ) -> None:
        """Add the L1 distance of (cx, cy, w, h) and −GIoU to class costs of shape (gts, queries)."""

    def match_greedily(
        self,
        *,
        kind: Kind,
        ioa: Kind,
        detections: Array,
        areas: Array | None,
        order: Array,
        groups: Array,
        group_count: int,
        gts: Index,
        gt_groups: Array,
        crowd: Array,
        ignored: Array,
        thresholds: Array,
        most: int,
        as_voc: bool,
    ) -> tuple[Array, Array, Array]:
        """The fields of `_drivers.evaluation.Taken`. `gts` lie by group, and `ignored` has a row an area range."""

    def cover(self, *, kind: Kind, anchors: Index, gts: Array, firsts: Array, floor: float) -> tuple[Array, Array]:
        """Each gt's best value, and how many anchors above `floor` like it best. `firsts`: its image's first gt."""

    # Last, because these names hide the classes above from the rest of this class.
    Index: type[Index]
    SimOTA: type[SimOTA]
    TaskAligned: type[TaskAligned]
