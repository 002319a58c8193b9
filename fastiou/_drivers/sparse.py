"""Sparse pairs for `overlapping_pairs` and `match_boxes`: when to sort, and how much memory to take."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from fastiou._backends.cython.common import Kind
from fastiou._backends.cython.tables import kernels_for
from fastiou._runtime import machine
from fastiou._runtime.types import Array

if TYPE_CHECKING:
    from fastiou._backends.cython.interface import Index

SORT_FROM = 100  # with fewer boxes on either side, measuring every pair is as fast as sorting
EXPECTED_PAIRS_PER_BOX = 16
BYTES_PER_PAIR = 48  # two copies while sorting, each of two indices and a value
BYTES_PER_EDGE = 16  # a column and a gain


def index_for(
    kind: Kind,
    rows: Array,
    partners: int,
    classes: Array | None = None,
    class_count: int = 1,
    areas: Array | None = None,
    workers: int | None = 1,
) -> "Index":
    """With classes, those of one class lie together."""
    sort = classes is not None or len(rows) >= SORT_FROM <= partners
    order = kernels_for(rows).spatial_order(rows, classes, class_count) if sort else None
    return kernels_for(rows).Index(rows, kind.reads_aspect, order, areas, workers)


def listed(
    search: Callable[[int, int], tuple[int, Array, Array, Array]], height: int, width: int, bytes_each: int, advice: str
) -> list[Array]:
    """The arrays of `search(capacity, most)`, which returns how many pairs there are and as many as fit."""
    capacity = min(height * width, EXPECTED_PAIRS_PER_BOX * max(height, width))
    count, *pairs = search(capacity, machine.ALWAYS_FITS // bytes_each + capacity)
    if count > capacity:  # that pass only counted, so nothing large was allocated
        if count * bytes_each > machine.ALWAYS_FITS:
            count = search(0, machine.memory_budget().free // bytes_each)[0]
        machine.require_memory(count * bytes_each, f"Holding {count:,} or more pairs", advice)
        capacity = count + 1
        count, *pairs = search(capacity, count)
        if count >= capacity:
            raise ValueError("the boxes changed during the call; is another thread writing to them?")
    return pairs
